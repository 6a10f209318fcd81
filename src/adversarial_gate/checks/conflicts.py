"""Conflict markers that a merge left behind."""

import re
from collections.abc import Iterator

from adversarial_gate.checks.base import CheckContext
from adversarial_gate.domain.config import CheckConfig
from adversarial_gate.domain.findings import Hit
from adversarial_gate.system.text import split_lines

# Git labels its markers, and a heading's underline has no label. So `=======` alone never counts.
_MARKER = re.compile(r"(<{7,}|>{7,}) \S")
_USUAL_SIZE = 7


def check(context: CheckContext, config: CheckConfig) -> Iterator[Hit]:
    for file in context.files(config):
        if "<<<<<<< " in file.new_text or ">>>>>>> " in file.new_text:
            added = set(file.added)
            for markers in _conflicts(split_lines(file.new_text)):
                if new := added.intersection(markers):
                    message = "A merge conflict is not resolved."
                    yield Hit(id=config.id, path=file.path, line=min(new), message=message, blocking=True)


def _conflicts(lines: list[str]) -> Iterator[list[int]]:
    """The line numbers of each pair of markers, or of one that has lost its partner."""
    opened: dict[int, list[int]] = {}
    for number, line in enumerate(lines, 1):
        if not (marker := _MARKER.match(line)):
            continue
        size = len(marker[1])
        if line.startswith("<"):
            opened.setdefault(size, []).append(number)
        elif opened.get(size):
            yield [opened[size].pop(), number]
        elif size == _USUAL_SIZE:  # A longer one is more likely a banner.
            yield [number]
    yield from ([number] for number in opened.get(_USUAL_SIZE, ()))
