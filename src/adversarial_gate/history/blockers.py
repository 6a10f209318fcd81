"""Findings that blocked, as they are stored. `review/blockers.py` says which of them concern a change."""

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.findings import Finding
from adversarial_gate.system.state import Store


class Blocker(msgspec.Struct, frozen=True, kw_only=True):
    finding: Finding
    branch: str
    commit: str
    head: str
    """The tree on which it was raised."""
    content: str
    """Stands for the change on which it was raised."""
    hunk: tuple[str, ...]
    cause: tuple[str, ...]
    beside: tuple[str, ...] | None = None
    """These three are its footprint; see `review/footprints.py`. Release 0.1 stored the first two."""
    upheld_on: str = ""
    """The latest tree on which a challenger upheld it again."""
    closed_on: str = ""
    """Stands for the change on which it was found fixed or gone."""
    repair: tuple[str, str] | None = None
    """The path and the code that closed it. It stays closed while they stand."""


def load(store: Store) -> dict[str, Blocker]:
    """By the names under which they are stored, newest first."""
    stored = ((name, store.read(name, Blocker)) for name in store.names("blockers"))
    return {name: blocker for name, blocker in stored if blocker}


def all_open(store: Store) -> list[Finding]:
    """For a run that can't tell which of them its change holds."""
    note = "The run broke before it could tell whether this change holds its hunk."
    findings = (blocker.finding for blocker in load(store).values() if not blocker.closed_on)
    return [replace(finding, carried=True, status="open", note=note) for finding in findings]
