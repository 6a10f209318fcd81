"""Kingfisher, which knows each provider's keys. It runs in this process, and never tries a key online."""

import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from adversarial_gate.system.errors import Incomplete

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

REINSTALL = "Reinstall adversarial-gate with its dependencies."
_loading = threading.Lock()


class Match(NamedTuple):
    rule: str
    start: int
    value: str
    is_part: bool
    """Whether it only accompanies a key, as an account's name does."""


def prepare() -> bool:
    """Compile the rules now, so that no commit has to. Returns whether they could be cached."""
    return _scanner().rules.cache_status != "bypassed"


def is_loaded() -> bool:
    return _load.cache_info().currsize > 0


def matches(text: str) -> list[Match]:
    """The text must be ASCII, so that the engine's byte offsets are character offsets."""
    found = []
    for finding in _scanner().scan(text):
        rule = finding.rule_id.removeprefix("betterleaks.").rpartition("/")[2].partition(".")[0]
        start = text.index(finding.secret, finding.location["start_offset"])
        found.append(Match(rule, start, finding.secret, is_part=not finding.visible))
    return found


@cache
def release() -> str:
    """Names the installed release, without loading it."""
    spec = find_spec("kingfisher_sdk")
    if spec is None or spec.origin is None:
        raise Incomplete("The secret scanner is not installed.", REINSTALL)
    folders = Path(spec.origin).parent.parent.glob("kingfisher_secret_scanner-*")
    return " ".join(sorted(folder.name for folder in folders))


def _scanner() -> "Scanner":
    with _loading:
        return _load()


@cache
def _load() -> "Scanner":
    try:
        from kingfisher_sdk import Rules, Scanner

        return Scanner(Rules(confidence="low"), base64=False)
    except Exception as error:
        raise Incomplete(f"The secret scanner could not start ({error}).", REINSTALL) from None
