"""Finds the code that a model quotes. The quote decides the place; the model's line only breaks ties."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import msgspec

from adversarial_gate.domain.change import File
from adversarial_gate.review.code import Code
from adversarial_gate.review.pack import header
from adversarial_gate.system.text import one_line, squeeze

_ELISION = re.compile(r"^\s*(?:#|//)?\s*(?:\.\.\.|…|\[\.\.\.\])\s*$", re.MULTILINE)
_WRAPPING = re.compile(r"\A\s*```\w*\n|\n```\s*\Z|\A`(?=[^`]+`\Z)|(?<=[^`])`\Z")
_QUOTE_LIMIT = 2000
_MAX_MATCHES = 5000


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
        first, *rest = _needles(quote)
        if len(first) < 4 and not rest:  # Too little to mean anything, unless it is a whole line.
            yield from (
                range(n, n + 1) for n, line in enumerate(self._squeezed, 1) if first and line == first
            )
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
        self.code = code
        self._haystacks: dict[tuple[str, bool], tuple[Haystack, dict[int, int]]] = {}

    def locate(self, path: str, quote: str, line: int = 0, *, in_head: bool = False) -> Place | None:
        """Where the quote stands in the head tree or, unless `in_head`, among the deleted lines."""
        known = self._resolve(path)
        if known is None or self.code.is_withheld(known):
            return None
        file = self.code.files.get(known)
        for new, old in _readings(quote):
            places = list(self._places(known, new, deleted=False))
            if file and not in_head:
                places += self._places(known, old, deleted=True)
            if places:
                return min(places, key=lambda place: _distance(place, line))
        if file and len(quote.strip()) > 8 and squeeze(quote) in squeeze(header(file)):
            return Place(known, 1, 1, quote.strip(), changed=True)  # A rename or a mode has no line to quote.
        return None

    def anywhere(self, paths: Sequence[str], quote: str, *, in_head: bool = False) -> Place | None:
        """In one of these paths, or else in any changed file."""
        candidates = itertools.chain(filter(None, paths), self.holding(quote))
        return next(filter(None, (self.locate(path, quote, in_head=in_head) for path in candidates)), None)

    def holding(self, quote: str) -> Iterator[str]:
        """The changed files in which `locate` could find the quote. Most are ruled out cheaply."""
        starts = {_needles(side)[0] for reading in _readings(quote) for side in reading} - {""}
        found = {path for start in starts for path, text in self._texts.items() if start in text}
        yield from filter(found.__contains__, self.code.files)

    @cached_property
    def _texts(self) -> dict[str, str]:
        """Each changed file's header and both its sides, without whitespace."""
        return {
            path: "".join("".join((header(f), *self.code.old_lines(f), *self.code.new_lines(f))).split())
            for path, f in self.code.files.items()
        }

    @cached_property
    def _shown(self) -> dict[str, str]:
        return {one_line(name): f.path for f in self.code.files.values() for name in (f.old_path, f.path)}

    def _resolve(self, path: str) -> str | None:
        """Models give a path as the diff shows it, or with the snapshot's folder in front."""
        if path in self.code.files:
            return path
        shown, forward = self._shown, path.strip().replace("\\", "/")
        names = [path, forward, re.sub(r"^(\./|[ab]/)", "", forward)]
        if re.match("/|[A-Za-z]:/", forward):
            names += [forward[match.end() :] for match in re.finditer("/", forward)]
        for name in names:
            if name in shown or name in self.code.change.head.entries:
                return shown.get(name, name)
        endings = {known for name, known in shown.items() if name.endswith(f"/{forward}")}
        return endings.pop() if len(endings) == 1 else None

    def _places(self, path: str, quote: str, *, deleted: bool) -> Iterator[Place]:
        haystack, changed = self._haystack(path, deleted)
        for span in itertools.islice(haystack.find(quote), _MAX_MATCHES):
            touched = [changed[number] for number in span if number in changed]
            text = "\n".join(haystack.lines[span.start - 1 : span.stop - 1])
            text = text if len(text) <= _QUOTE_LIMIT else quote[:_QUOTE_LIMIT]
            if not deleted:
                yield Place(path, span[0], span[-1], text, changed=bool(touched))
            elif touched:
                line = max(1, min(touched[0], len(self.code.head_lines(path))))
                yield Place(path, line, line, text, deleted=True, changed=True)

    def _haystack(self, path: str, deleted: bool) -> tuple[Haystack, dict[int, int]]:
        """One side's lines, and for each changed line its place in the new file."""
        if (path, deleted) not in self._haystacks:
            file: File | None = self.code.files.get(path)
            rows = [row for hunk in (file.hunks if file else ()) for row in hunk.walk()]
            if file and deleted:
                side = Haystack(self.code.old_lines(file)), {o: n for mark, o, n in rows if mark == "-"}
            else:
                side = Haystack(self.code.head_lines(path)), {n: n for mark, _, n in rows if mark == "+"}
            self._haystacks[path, deleted] = side
        return self._haystacks[path, deleted]


def _needles(quote: str) -> list[str]:
    return [needle for part in _ELISION.split(quote) if (needle := "".join(part.split()))] or [""]


def _distance(place: Place, line: int) -> tuple[bool, bool, bool, int]:
    exact = not place.deleted and place.line <= line <= place.end_line
    return not exact, not place.changed, place.deleted, abs(place.line - line)


def _readings(quote: str) -> Iterator[tuple[str, str]]:
    """The quote as it is; then as its new and old side, in case diff marks or line numbers came along."""
    yield quote, quote
    bare = re.sub(r"(?m)^\s*\d+(?::|\t|→| \|) ?", "", _WRAPPING.sub("", quote))
    if bare != quote:
        yield bare, bare
    lines = [line for line in bare.split("\n") if not line.startswith("@@")]
    if any(line.startswith(("+", "-")) for line in lines):
        new, old = (
            [line.removeprefix(keep) for line in lines if line[:1] != drop] for keep, drop in ("+-", "-+")
        )
        yield "\n".join(new), "\n".join(old)
