"""`schema`: the config's JSON Schema, for editors."""

import json
from collections.abc import Sequence

import msgspec

from adversarial_gate.cli import arguments
from adversarial_gate.domain.config import Config


def main(argv: Sequence[str]) -> int:
    arguments.new_parser("schema", "Print the JSON Schema of .adversarial-review.toml.").parse_args(argv)
    _, parts = msgspec.json.schema_components([Config], ref_template="#/definitions/{name}")
    # Draft 7 is what TOML editors know.
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **parts.pop("Config"),
        "definitions": parts,
    }
    print(json.dumps(msgspec.to_builtins(schema), indent=2))
    return 0
