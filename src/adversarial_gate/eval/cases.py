"""A change with a known answer, and the file format that lists such commits."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec

from adversarial_gate.system.errors import UsageError
from adversarial_gate.system.text import decode, split_lines

NEAR = 5
"""A finding this many lines from a defect is taken to be about it."""
_MOST_ERRORS = 10

Line = Annotated[int, msgspec.Meta(ge=0)]


class Spot(msgspec.Struct, frozen=True, omit_defaults=True):
    """Lines of the changed version. Without a line, the whole file."""

    path: str
    line: Line | None = None
    end_line: Line | None = None

    def is_near(self, path: str, line: int, end_line: int = 0) -> bool:
        if path != self.path or not self.line:
            return path == self.path
        return line - NEAR <= max(self.line, self.end_line or 0) and max(line, end_line) + NEAR >= self.line


class Case(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One row of a case file."""

    repo: str = ""
    commit: str = ""
    """Empty for a bundled case, which has a `name`."""
    name: str = ""
    fix_commit: str | None = None
    path: str | None = None
    """Where the defect is. Without it, a finding anywhere counts."""
    line: Line | None = None
    end_line: Line | None = None
    also: tuple[Spot, ...] = ()
    blocker: bool = True
    """Whether the defect is serious enough to block."""
    clean: bool = False
    presumed: bool = False
    """The label is inferred from history, and nobody has confirmed it."""
    description: str = ""

    @property
    def title(self) -> str:
        return self.name or f"{self.repo} {self.commit[:10]}".strip()

    @property
    def label(self) -> str:
        return "presumed " * self.presumed + (
            "clean" if self.clean else "defect" if self.blocker else "minor"
        )

    def is_at(self, path: str, line: int, end_line: int = 0) -> bool:
        """Whether a finding on these lines is at the defect."""
        if not self.path:
            return True
        spots = (Spot(self.path, self.line, self.end_line), *self.also)
        return any(spot.is_near(path, line, end_line) for spot in spots)


def read_cases(path: Path) -> list[Case]:
    try:
        lines = split_lines(decode(path.read_bytes()))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None
    cases, errors = [], []
    for number, line in enumerate(lines, 1):
        try:
            cases += [_parse(line)] if line.strip() else []
        except (ValueError, RecursionError) as error:
            errors.append(f"{path}, line {number}: {error}")
    if errors:
        more = [f"and {len(errors) - _MOST_ERRORS} more."] * (len(errors) > _MOST_ERRORS)
        raise UsageError("\n".join(errors[:_MOST_ERRORS] + more))
    if not cases:
        raise UsageError(f"{path}: it holds no cases. Each line is one JSON object with a `commit`.")
    return list(dict.fromkeys(cases))


def encode_cases(cases: Iterable[Case]) -> bytes:
    return b"".join(msgspec.json.encode(row) + b"\n" for row in _rows(cases))


def _rows(cases: Iterable[Case]) -> Iterator[dict[str, object]]:
    """`blocker` is spelt out, as it is the field that a person corrects most."""
    for case in cases:
        yield msgspec.to_builtins(case) | ({} if case.clean else {"blocker": case.blocker})


def _parse(line: str) -> Case:
    case = msgspec.json.decode(line, type=Case)
    if not re.fullmatch("[0-9a-fA-F]{7,64}", case.commit):
        raise ValueError("`commit` must be a commit id of 7 or more hex digits")
    if case.line and not case.path:
        raise ValueError("`line` needs a `path`")
    return case
