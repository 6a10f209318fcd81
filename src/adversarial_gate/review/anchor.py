"""Finds the code that a model quotes. The quote decides the place; the model's line only breaks ties."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import msgspec

from adversarial_gate.domain.findings import Finding
from adversarial_gate.review.code import Code
from adversarial_gate.review.pack import header, heading
from adversarial_gate.system.patterns import pattern
from adversarial_gate.system.text import one_line, squeeze

_ELISION = pattern(r"^\s*(?:#|//)?\s*(?:\.\.\.|…|\[\.\.\.\])\s*$", re.MULTILINE)
_INLINE_ELISION = pattern(r"\[?\.\.\.\]?|…")
_WRAPPING = pattern(r"\A\s*```\w*\n|\n```\s*\Z|\A`(?=[^`]+`\Z)|(?<=[^`])`\Z")
_LINE_NUMBER = pattern(r"^\s*(?:L|line |[\w./-]+\.\w+:)?\d+(?::|\t|→| \|) ?", re.MULTILINE | re.IGNORECASE)
_LINE_IN_PATH = pattern(r"(?::|#L|,? \(?lines? )(\d+)[-:L\d]*\)?$")
_QUOTE_LIMIT = 2000
_MOST_MATCHES = 5000
_NEAR_LINES, _NEAR_ENOUGH = 3, 0.7


class Place(msgspec.Struct, frozen=True):
    path: str
    line: int
    end_line: int
    quote: str
    """The whole lines, as the file has them."""
    deleted: bool = False
    changed: bool = False
    """Whether the change added or deleted any of these lines."""


class Haystack:
    """Lines to search with no regard to whitespace."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = lines
        self._squeezed = ["".join(line.split()) for line in lines]
        self._text = "".join(self._squeezed)
        self._ends = list(itertools.accumulate(map(len, self._squeezed)))

    def find(self, quote: str) -> Iterator[range]:
        """The line numbers of each occurrence. What a line of dots leaves out may be anything."""
        first, *rest = needles = _needles(quote)
        if max(map(len, needles)) < 4:  # Too little to mean anything, unless it is a whole line.
            if first and not rest:
                yield from (range(n, n + 1) for n, line in enumerate(self._squeezed, 1) if line == first)
            return
        start = self._text.find(first)
        while start >= 0:
            end = start + len(first)
            for needle in rest:
                if (found := self._text.find(needle, end)) < 0:
                    return
                end = found + len(needle)
            yield range(bisect.bisect_right(self._ends, start) + 1, bisect.bisect_left(self._ends, end) + 2)
            start = self._text.find(first, start + 1)


class Anchors:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._sides: dict[tuple[str, bool], tuple[Haystack, dict[int, int]]] = {}

    def place(self, path: str, quote: str, line: int) -> Place | None:
        """Where a claim belongs, by any of its clues. A claim that is placed still needs its ruling."""
        in_path = _LINE_IN_PATH.search(path)
        line = line or (int(in_path[1][:9]) if in_path else 0)
        return self.exact([path], quote, line) or self._near(path, quote, line)

    def exact(
        self, paths: Sequence[str], quote: str, line: int = 0, *, in_head: bool = False
    ) -> Place | None:
        """Where this very code stands: in one of these paths, or else in any changed file.

        Unless `in_head`, it may be among the deleted lines.
        """
        named = filter(None, map(self._resolve, paths))
        for path in itertools.chain(named, self._changed_files_with(quote)):
            if place := self._in_file(path, quote, line, in_head=in_head):
                return place
        return None

    def moved(self, finding: Finding, place: Place) -> Finding:
        return msgspec.structs.replace(
            finding,
            path=place.path,
            line=place.line,
            end_line=place.end_line,
            deleted=place.deleted,
            anchored=True,
            quote=place.quote,
            within=heading(self._code.head_lines(place.path)[: place.line - 1]),
        )

    def _in_file(self, path: str, quote: str, line: int, *, in_head: bool) -> Place | None:
        file = self._code.files.get(path)
        for new, old in _readings(quote):
            places = list(self._places(path, new, deleted=False))
            if file and not in_head:
                places += self._places(path, old, deleted=True)
            if places:
                return min(places, key=lambda place: _distance(place, line))
        # A rename or a new mode has no line to quote.
        named = file and not in_head and len(quote.strip()) > 8 and squeeze(quote) in squeeze(header(file))
        if named and not self._code.is_private(path):
            return Place(path, 1, 1, quote.strip(), changed=True)
        return None

    def _near(self, path: str, quote: str, line: int) -> Place | None:
        """The line most like a line of the quote, among those around `line` and those that were added."""
        import difflib

        known = self._resolve(path)
        if known is None:
            return None
        haystack, changed = self._side(known, deleted=False)
        around = range(max(1, line - _NEAR_LINES), min(len(haystack.lines), line + _NEAR_LINES) + 1)
        wanted = [squeeze(text)[:300] for text in _LINE_NUMBER.sub("", quote).split("\n")[:20]]
        best, best_score = 0, _NEAR_ENOUGH
        for number in itertools.chain(around, itertools.islice(changed, 500)):
            text = squeeze(haystack.lines[number - 1])[:300] if haystack.lines else ""
            for part in wanted if len(text) > 5 else ():
                matcher = difflib.SequenceMatcher(None, text, part[: len(text) + 5], autojunk=False)
                if matcher.quick_ratio() > best_score and matcher.ratio() > best_score:
                    best, best_score = number, matcher.ratio()
        if not best:
            return None
        return Place(known, best, best, haystack.lines[best - 1][:_QUOTE_LIMIT], changed=best in changed)

    def _changed_files_with(self, quote: str) -> Iterator[str]:
        """The changed files that could hold the quote. Most are ruled out cheaply."""
        starts = {_needles(side)[0] for reading in _readings(quote) for side in reading} - {""}
        for path, text in self._texts.items():
            if any(start in text for start in starts):
                yield path

    @cached_property
    def _texts(self) -> dict[str, str]:
        """Each changed file's header and both its sides, without whitespace."""
        code = self._code
        return {
            path: "".join("".join((header(file), *code.old_lines(file), *code.new_lines(file))).split())
            for path, file in code.files.items()
        }

    @cached_property
    def _shown_names(self) -> dict[str, str]:
        return {one_line(name): f.path for f in self._code.files.values() for name in (f.old_path, f.path)}

    def _resolve(self, path: str) -> str | None:
        """Models give a path as the diff shows it, with a line number, or with a folder in front."""
        if path in self._code.files:
            return path
        shown = self._shown_names
        forward = _LINE_IN_PATH.sub("", path.strip(" `\"'")).replace("\\", "/")
        names = [path, forward, re.sub(r"^(\./|[ab]/|\.\./before/)", "", forward)]
        if re.match("/|[A-Za-z]:/", forward):
            names += [forward[match.end() :] for match in re.finditer("/", forward)]
        for name in names:
            if name in shown or self._code.entry(name):
                return shown.get(name, name)
        endings = {known for name, known in shown.items() if name.endswith(f"/{forward}")}
        return endings.pop() if len(endings) == 1 else None

    def _places(self, path: str, quote: str, *, deleted: bool) -> Iterator[Place]:
        haystack, changed = self._side(path, deleted=deleted)
        for span in itertools.islice(haystack.find(quote), _MOST_MATCHES):
            touched = [changed[number] for number in span if number in changed]
            text = "\n".join(haystack.lines[span.start - 1 : span.stop - 1])
            if len(text) > _QUOTE_LIMIT:
                text = quote[:_QUOTE_LIMIT]
            if not deleted:
                yield Place(path, span[0], span[-1], text, changed=bool(touched))
            elif touched:
                line = max(1, min(touched[0], len(self._code.head_lines(path))))
                yield Place(path, line, line, text, deleted=True, changed=True)

    def _side(self, path: str, *, deleted: bool) -> tuple[Haystack, dict[int, int]]:
        """One side's lines, and for each changed line its place in the new file."""
        if (path, deleted) not in self._sides:
            file = self._code.files.get(path)
            rows = [row for hunk in (file.hunks if file else ()) for row in hunk.walk()]
            if file and deleted:
                side = Haystack(self._code.old_lines(file)), {o: n for mark, o, n in rows if mark == "-"}
            else:
                side = Haystack(self._code.head_lines(path)), {n: n for mark, _, n in rows if mark == "+"}
            self._sides[path, deleted] = side
        return self._sides[path, deleted]


def _needles(quote: str) -> list[str]:
    return [needle for part in _ELISION.split(quote) if (needle := "".join(part.split()))] or [""]


def _distance(place: Place, line: int) -> tuple[bool, bool, bool, int]:
    exact = not place.deleted and place.line <= line <= place.end_line
    return not exact, not place.changed, place.deleted, abs(place.line - line)


def _readings(quote: str) -> Iterator[tuple[str, str]]:
    """The quote's new and old side: as it is, then without what models put around or into code."""
    yield quote, quote
    bare = _LINE_NUMBER.sub("", _WRAPPING.sub("", quote))
    for text in dict.fromkeys((bare, _INLINE_ELISION.sub("\n...\n", bare))):
        if text != quote:
            yield text, text
        lines = [line for line in text.split("\n") if not line.startswith("@@")]
        if any(line.startswith(("+", "-")) for line in lines):
            new = [line.removeprefix("+") for line in lines if not line.startswith("-")]
            old = [line.removeprefix("-") for line in lines if not line.startswith("+")]
            yield "\n".join(new), "\n".join(old)
