"""A finding belongs to its hunk. A footprint recognises that hunk in a change, under any file name.

A change holds the hunk if it still makes the quoted edit, in the same surroundings. Where it continues the
same work, a line that was written in the place of the quoted ones counts too.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.change import DISMISSALS_FILE, File
from adversarial_gate.domain.findings import Finding
from adversarial_gate.review.anchor import Anchors
from adversarial_gate.review.pack import heading
from adversarial_gate.system.patterns import pattern
from adversarial_gate.system.text import digest, split_lines, squeeze

_REACH = 20
"""Of a long hunk, only this many lines on each side of the quote belong to the finding."""
_TOKEN = pattern(r"\w+|\S")
_ALIKE, _FEWEST_TOKENS = 0.7, 6


class Footprint(msgspec.Struct, frozen=True):
    """Digests of lines, so that it holds no secret. A changed line's comes after its sign."""

    cause: frozenset[str]
    """The quoted lines. For a finding that quotes no changed line, every line of its hunk."""
    hunk: frozenset[str]
    """The changed lines around them. For a finding outside any hunk, those of the whole change."""
    beside: frozenset[str]
    """The lines just above and below the cause, changed or not."""


class Edit(NamedTuple):
    """One added or deleted line. A rename, a new mode or a binary file is an edit with the sign `=`."""

    mark: str
    path: str
    line: int
    """In the new file."""
    hunk: int
    side: Sequence[str]
    """The lines of the version that has it."""
    offset: int

    @property
    def text(self) -> str:
        return self.side[self.offset] if self.side else ""

    @property
    def is_only_copy(self) -> bool:
        return list(map(str.strip, self.side)).count(self.text.strip()) == 1

    @property
    def neighbours(self) -> set[str]:
        """The nearest line on each side that is more than punctuation."""
        ways = (range(self.offset - 1, -1, -1), range(self.offset + 1, len(self.side)))
        nearest = (next(filter(_has_words, map(self.side.__getitem__, way)), None) for way in ways)
        return {_digest(line) for line in nearest if line}


class Edits:
    """What a change adds and deletes, ready to be searched."""

    def __init__(self, files: Iterable[File]) -> None:
        self._files = {file.path: file for file in files if file.path != DISMISSALS_FILE}
        self._in_file: dict[str, list[Edit]] = {}
        self._by_place: dict[str, dict[str | int, list[Edit]]] = {}

    def footprint(self, finding: Finding) -> Footprint:
        edits = self._of(finding.path) if finding.anchored else []
        sign = "-" if finding.deleted else "+"
        lines, line_of = finding.lines, attrgetter("line")
        first = bisect_left(edits, lines.start - _REACH, key=line_of)
        near = edits[first : bisect_left(edits, lines.stop + _REACH, key=line_of)]
        quoted = [edit for edit in near if edit.mark[0] == sign and edit.line in lines]
        if finding.deleted:
            quoted = [edit for edit in quoted if squeeze(edit.text) in squeeze(finding.quote)] or quoted
        if not quoted:
            return self._around(finding, edits)
        hunks = {edit.hunk for edit in quoted}
        return _footprint(quoted, [edit for edit in near if edit.hunk in hunks])

    def footprint_of_all(self) -> Footprint:
        everything = [edit for path in self._files for edit in self._of(path)]
        return _footprint(everything, everything)

    def find(self, footprint: Footprint, finding: Finding, *, same_work: bool) -> Edit | None:
        """Where the change still makes an edit that the finding is about."""
        held = sum(mark in self._by_mark for mark in footprint.cause)
        if not same_work and 2 * held < len(footprint.cause):  # Other work may share a common line or two.
            return None
        found = []
        for edit in (edit for mark in footprint.cause for edit in self._by_mark.get(mark, ())):
            neighbours = edit.neighbours
            if not edit.side or neighbours & footprint.beside or neighbours == footprint.beside:
                found.append(edit)
            elif self._was_called(edit.path, finding.path):
                # Both neighbours were edited, so its place, function or branch must tell that it is the same.
                in_same_function = finding.within and heading(edit.side[: edit.offset]) == finding.within
                if edit.line == finding.line or in_same_function or (same_work and edit.is_only_copy):
                    found.append(edit)
        return _nearest(found, finding)

    def find_rewritten(self, footprint: Footprint, finding: Finding, *, same_work: bool) -> Edit | None:
        """A new line where the quoted ones stood, on the same branch or beside most of the same hunk."""
        rest = footprint.hunk - footprint.cause
        # Two people who replace one line each delete it, so only added lines show that the work is the same.
        kept = [self._by_mark[mark] for mark in rest if mark[0] == "+" and mark in self._by_mark]
        paths = {path for path in self._files if self._was_called(path, finding.path)}
        if len(kept) > 1 and 2 * len(kept) >= len(rest):
            paths |= {edit.path for edits in kept for edit in edits}
        elif not same_work:
            return None

        still_edited = [path for path in paths if not self._is_undone(footprint, path)]

        def new_at(places: Iterable[str | int]) -> list[Edit]:
            edits = (
                e for path in still_edited for place in places for e in self._added_at(path).get(place, ())
            )
            return [edit for edit in edits if edit.mark not in footprint.hunk]

        found = new_at(footprint.beside)
        if same_work and not found:
            # Its neighbours may be reworded too, as when a variable is renamed, or its file may be gone.
            added = (edit for path in paths or self._files for edit in self._of(path) if edit.mark[0] == "+")
            found = _alike(finding.quote, (edit for edit in added if edit.mark not in footprint.hunk))
        return _nearest(found or new_at([finding.line]), finding)

    def _is_undone(self, footprint: Footprint, path: str) -> bool:
        """Whether nothing new stands between the two unchanged lines that were around the quoted ones."""
        around = footprint.beside - {mark[1:] for mark in footprint.hunk}
        if len(around) != 2:
            return False
        lines = map(_digest, filter(_has_words, split_lines(self._files[path].new_text)))
        kept = [line for line in lines if f"-{line}" not in footprint.hunk]
        return all(kept.count(line) == 1 for line in around) and around in map(frozenset, pairwise(kept))

    def _was_called(self, path: str, name: str) -> bool:
        return name in (path, self._files[path].old_path)

    def _around(self, finding: Finding, edits: list[Edit]) -> Footprint:
        """Unchanged code is broken by what changed around it, or else somewhere in the change."""
        spans = [hunk.new_span for hunk in self._files[finding.path].hunks] if edits else []
        hunks = {number for number, span in enumerate(spans) if set(span) & set(finding.lines)}
        near = [edit for edit in edits if edit.hunk in hunks]
        return _footprint(near, near) if near else self.footprint_of_all()

    @cached_property
    def _by_mark(self) -> dict[str, list[Edit]]:
        found: dict[str, list[Edit]] = {}
        for path in self._files:
            for edit in self._of(path):
                found.setdefault(edit.mark, []).append(edit)
        return found

    def _added_at(self, path: str) -> dict[str | int, list[Edit]]:
        """A file's added lines that hold words, by their number and by each of their neighbours."""
        if path not in self._by_place:
            found = self._by_place[path] = {}
            for edit in self._of(path):
                if edit.mark[0] == "+" and _has_words(edit.text):
                    places: list[str | int] = [edit.line, *edit.neighbours]
                    for place in places:
                        found.setdefault(place, []).append(edit)
        return self._by_place[path]

    def _of(self, path: str) -> list[Edit]:
        if path not in self._in_file:
            self._in_file[path] = list(_edits(self._files[path])) if path in self._files else []
        return self._in_file[path]


def relocated(finding: Finding, edit: Edit, anchors: Anchors) -> tuple[Finding, bool]:
    """The finding where it now stands, given an edit of its hunk, and whether its quote is still there."""
    if not finding.anchored:
        return finding, True
    is_quoted = bool(edit.side) and squeeze(edit.text) in squeeze(finding.quote)
    path, line = (edit.path, edit.line) if is_quoted else (finding.path, finding.line)
    place = anchors.exact([path], finding.quote, line, in_head=not finding.deleted)
    if place and place.path == path:
        return replace(finding, path=path, line=place.line, end_line=place.end_line), True
    return replace(finding, path=edit.path, line=edit.line, end_line=edit.line), False


def _edits(file: File) -> Iterator[Edit]:
    modes = [entry.mode if entry else "" for entry in (file.old, file.new)]
    if file.old_path != file.path or (all(modes) and modes[0] != modes[1]):
        yield Edit("=" + digest(file.old_path, file.path, modes)[:12], file.path, 1, -1, (), 0)
    elif not file.hunks:
        yield Edit("=" + digest(file.path, file.new)[:12], file.path, 1, -1, (), 0)
    old, new = split_lines(file.old_text), split_lines(file.new_text)
    for number, hunk in enumerate(file.hunks):
        for sign, old_line, new_line in hunk.walk():
            if sign != " ":
                side, index = (old, old_line - 1) if sign == "-" else (new, new_line - 1)
                yield Edit(sign + _digest(side[index]), file.path, new_line, number, side, index)


def _footprint(cause: list[Edit], hunk: list[Edit]) -> Footprint:
    telling = [edit for edit in cause if _has_words(edit.text) or not edit.side] or cause
    return Footprint(
        cause=frozenset(edit.mark for edit in telling),
        hunk=frozenset(edit.mark for edit in hunk),
        beside=frozenset(line for edit in telling for line in edit.neighbours),
    )


def _alike(quote: str, edits: Iterable[Edit]) -> list[Edit]:
    """Those that are the quote's longest line but for a name or two."""
    wanted = max((_TOKEN.findall(line) for line in quote.split("\n")), key=len)
    if len(wanted) < _FEWEST_TOKENS:
        return []
    import difflib

    matcher = difflib.SequenceMatcher(b=wanted, autojunk=False)
    for edit in edits:
        matcher.set_seq1(_TOKEN.findall(edit.text[:2000]))
        if all(ratio() >= _ALIKE for ratio in (matcher.real_quick_ratio, matcher.quick_ratio, matcher.ratio)):
            return [edit]
    return []


def _nearest(edits: list[Edit], finding: Finding) -> Edit | None:
    def distance(edit: Edit) -> tuple[bool, int, str, int]:
        return edit.path != finding.path, abs(edit.line - finding.line), edit.path, edit.line

    return min(edits, key=distance, default=None)


def _has_words(line: str) -> bool:
    return any(map(str.isalnum, line))


@lru_cache(maxsize=1 << 16)
def _digest(line: str) -> str:
    return digest(squeeze(line))[:12]
