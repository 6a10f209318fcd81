"""What became of the code that a blocker quotes: still there, moved, reverted or repaired."""

import re
from collections.abc import Sequence
from functools import cached_property

import msgspec

from adversarial_gate.domain.change import File
from adversarial_gate.domain.findings import Finding
from adversarial_gate.history.interval import TOKEN, Interval
from adversarial_gate.review.anchor import Anchors, Haystack, Place
from adversarial_gate.review.records import Manifest
from adversarial_gate.system import syntax
from adversarial_gate.system.diff import Hunk
from adversarial_gate.system.text import digest, split_lines, squeeze

_COMMENT = re.compile(r"\s*(#\s|//|/\*|\*\s|$)")
_ALIKE, _FEWEST_TOKENS = 0.7, 6


class Blocker(msgspec.Struct, frozen=True, kw_only=True):
    """A finding that blocked, and the change as it was then. Stored under `blockers/<id>`."""

    finding: Finding
    branch: str
    commit: str
    head: str
    content: str
    """Names the change's manifest, which its blockers share under `manifests/<content>`."""
    hunk: tuple[str, ...]
    """Digests of the changed lines in the finding's hunk. Empty if it is about unchanged code."""
    cause: tuple[str, ...]
    """The same for the lines that the finding quotes, and those that they replaced."""
    closed_on: str = ""
    """The content on which it was found fixed or reverted."""
    repair: tuple[str, str] | None = None
    """The path and the new code that fixed it."""


class Trace:
    def __init__(self, blocker: Blocker, anchors: Anchors, interval: Interval) -> None:
        self.blocker = blocker
        self._anchors, self._interval = anchors, interval
        self._finding, self._code = blocker.finding, anchors.code

    @cached_property
    def path(self) -> str:
        """Its file's name now."""
        path = self._finding.path
        return path if self._code.entry(path) else self._interval.renames.get(path, path)

    @cached_property
    def place(self) -> Place | None:
        """The quoted code in its own file, or among the lines that the change adds to another."""
        finding = self._finding
        place = self._anchors.locate(self.path, finding.quote, finding.line, in_head=not finding.deleted)
        if place or finding.deleted:
            return place
        others = self._anchors.holding(finding.quote)
        moved = (self._anchors.locate(other, finding.quote, in_head=True) for other in others)
        return next((place for place in moved if place and place.changed), None)

    @cached_property
    def lookalike(self) -> Place | None:
        """A line added since that is the quoted code but for a name or two."""
        wanted = max((TOKEN.findall(line) for line in self._finding.quote.split("\n")), key=len)
        if len(wanted) < _FEWEST_TOKENS or self._finding.deleted:
            return None
        import difflib

        matcher = difflib.SequenceMatcher(b=wanted, autojunk=False)
        shares = set(wanted).__contains__
        for path in sorted(self.since.keys() & self._code.files.keys()):
            fresh = None
            for number, text, tokens in self._interval.added(path):
                # An upper bound of the ratio that is far quicker than difflib's own.
                if 2 * sum(map(shares, tokens)) / (len(tokens) + len(wanted)) < _ALIKE:
                    continue
                matcher.set_seq1(tokens)
                if matcher.quick_ratio() >= _ALIKE and matcher.ratio() >= _ALIKE:
                    if fresh is None:
                        fresh = set((self._delta(path) or self._code.files[path]).added)
                    if number in fresh:
                        return Place(path, number, number, text, changed=True)
        return None

    @cached_property
    def since(self) -> Manifest:
        """What differs from when it was raised. Of a rebase, only what the quote calls is worth a call."""
        return self._interval.defining(syntax.called(self._finding.quote)) | self._interval.files

    def is_present(self, path: str) -> bool:
        """Whether this change holds the very hunk, on whatever branch."""
        if not self.blocker.hunk:
            return self._interval.is_contained
        file = self._code.files.get(path)
        return file is not None and set(self.blocker.hunk) <= set(marks(file, file.hunks).values())

    def is_reverted(self) -> bool:
        blocker, finding = self.blocker, self._finding
        if blocker.cause and not finding.deleted and (self.place or self.lookalike):
            return False
        if not blocker.hunk:
            return self._interval.is_undone
        if self._code.entry(self.path) == self._interval.then[finding.path][0]:
            return True
        delta = self._delta(self.path) if blocker.cause else None
        if delta is None:
            return False
        near = [hunk for hunk in delta.hunks if hunk.old_span.start - 1 <= finding.line <= hunk.old_span.stop]
        undone = set(marks(delta, near, inverted=True).values())
        # Every faulty line is undone, and nothing new stands in its place.
        return set(blocker.cause) <= undone and all(m in blocker.hunk for m in undone if m.startswith("-"))

    def is_repaired(self) -> bool:
        """Whether the code that fixed it still stands."""
        return self.blocker.repair is not None and self.is_new(*self.blocker.repair)

    def is_new(self, path: str, quote: str) -> bool:
        """Whether the quote touches code that was added since, or borders code that was only deleted."""
        spans = list(Haystack(self._code.head_lines(path)).find(quote))
        if not spans or path not in self.since:
            return False
        if (delta := self._delta(path)) is None:
            return True
        lines = split_lines(delta.new_text)
        prose = syntax.language_of(path) is None
        touched = {number for number in delta.added if prose or not _COMMENT.match(lines[number - 1])}
        for hunk in delta.hunks:
            rows = list(hunk.walk())
            gaps = (rows[run.start()][2] for run in re.finditer(r"(?<!-)-++(?!\+)", hunk.marks))
            touched.update(line for after in gaps for line in (after - 1, after))
        return any(not touched.isdisjoint(span) for span in spans)

    def _delta(self, path: str) -> File | None:
        name = self._finding.path if path == self.path else path
        return self._interval.delta(path, self.since.get(name, (self._code.entry(path),))[0])


def marks(file: File, hunks: Sequence[Hunk], *, inverted: bool = False) -> dict[tuple[str, int, int], str]:
    """A digest of each changed line, after its sign. `inverted` gives the change that these lines undo."""
    old, new = split_lines(file.old_text), split_lines(file.new_text)
    signs = {"+": "-", "-": "+"} if inverted else {"+": "+", "-": "-"}
    return {
        (mark, o, n): signs[mark] + digest(squeeze(old[o - 1] if mark == "-" else new[n - 1]))[:12]
        for hunk in hunks
        for mark, o, n in hunk.walk()
        if mark != " "
    }
