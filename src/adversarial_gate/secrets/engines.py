"""The maintained scanners that know each provider's keys. Both run in this process, offline.

betterleaks starts faster, but has no wheels past Python 3.13. Kingfisher ships betterleaks' rules.
"""

from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from adversarial_gate.system.errors import Incomplete

REINSTALL = "Reinstall adversarial-gate with its dependencies."


class Match(NamedTuple):
    rule: str
    confidence: str
    start: int
    value: str


Engine = Callable[[str], Iterator[Match]]
"""It is given ASCII text, so that its byte offsets are character offsets."""


def betterleaks(text: str) -> Iterator[Match]:
    from betterleaks import scan_string

    findings = scan_string(text)
    starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0)) if findings else []

    def match(rule: str, confidence: str, full: str, value: str, line: int, column: int) -> Match:
        near = max(0, starts[line - 1] + column - 3)
        start = text.index(full, near) + full.rindex(value) if value in full else text.index(value, near)
        return Match(rule, confidence, start, value)

    for found in findings:
        line, column = found.location.start_line, found.location.start_column
        yield match(found.rule_id, found.confidence, found.match.full, found.match.value, line, column)
        for part in (part for parts in found.component_sets for part in parts["components"]):
            line, column = part["location"]["start_line"], part["location"]["start_column"]
            yield match(part["rule_id"], "part", part["match"]["full"], part["match"]["value"], line, column)


def kingfisher(text: str) -> Iterator[Match]:
    for found in _kingfisher_scanner().scan(text):
        rule = found.rule_id.removeprefix("betterleaks.").rpartition("/")[2]
        start = text.index(found.secret, found.location["start_offset"])
        yield Match(rule, found.confidence if found.visible else "part", start, found.secret)


@cache
def _kingfisher_scanner() -> Any:
    from importlib import import_module

    sdk = import_module("kingfisher_sdk")
    return sdk.Scanner(sdk.Rules(confidence="low"), base64=False)


@cache
def installed() -> tuple[Engine, str]:
    """The engine to use and its release, found without importing it."""
    for engine, module, distribution in (
        (betterleaks, "betterleaks", "betterleaks_py"),
        (kingfisher, "kingfisher_sdk", "kingfisher_secret_scanner"),
    ):
        if (spec := find_spec(module)) and spec.origin:
            releases = Path(spec.origin).parent.parent.glob(f"{distribution}-*")
            return engine, " ".join(sorted(release.name for release in releases))
    raise Incomplete("No secret scanner is installed.", REINSTALL)
