"""From the change on which blockers were raised to the present one. All its blockers share the work."""

import re
from functools import cached_property
from typing import NamedTuple

from adversarial_gate.domain.change import File
from adversarial_gate.domain.config import Config
from adversarial_gate.resolve.changes import Versions, differing, read_files
from adversarial_gate.review.code import Code
from adversarial_gate.review.records import Manifest
from adversarial_gate.system import syntax, tree
from adversarial_gate.system.tree import Entry

TOKEN = re.compile(r"\w+|\S")
_MOST_FILES = 300


class Line(NamedTuple):
    number: int
    text: str
    tokens: list[str]


class Interval:
    def __init__(self, head: str, then: Manifest, now: Manifest, code: Code, config: Config) -> None:
        """`head` and `then` are the tree and the manifest of the earlier change."""
        self.then = then
        self._head, self._now, self._code, self._config = head, now, code, config
        self._git = code.change.head.git
        self._deltas: dict[tuple[str, Entry | None], File | None] = {}
        self._added: dict[str, list[Line]] = {}

    @cached_property
    def is_contained(self) -> bool:
        """Whether the present change holds all of the earlier one."""
        return all(self._now.get(path) == states for path, states in self.then.items())

    @cached_property
    def is_undone(self) -> bool:
        return all(self._code.entry(path) == old for path, (old, _) in self.then.items())

    @cached_property
    def renames(self) -> dict[str, str]:
        return {old: new for old, new, *_ in self._versions}

    @cached_property
    def files(self) -> Manifest:
        """Those of either change that differ, as they were and as they are."""
        if self._head == self._code.change.target.head:
            return {}
        then = {path: old for path, (old, _) in self._now.items()}
        then |= {path: new for path, (_, new) in self.then.items()}
        states = {path: (entry, self._code.entry(path)) for path, entry in then.items()}
        return {path: pair for path, pair in states.items() if pair[0] != pair[1] or path not in self.then}

    def defining(self, names: set[str]) -> Manifest:
        """The files that differ and define one of these names, even those that a rebase brought."""
        found = self._definitions if names else ()
        return {path: (old, new) for (_, path, old, new), defined in found if names & defined}

    def delta(self, path: str, then: Entry | None) -> File | None:
        """From that state to now. None if git has let the old content go."""
        if (path, then) not in self._deltas:
            now = self._code.entry(path)
            known = self._git.object_id(then.blob) if then else now
            versions = [(path, path, then, now)]
            self._deltas[path, then] = read_files(self._git, versions, self._config)[0] if known else None
        return self._deltas[path, then]

    def added(self, path: str) -> list[Line]:
        """The lines that the present change adds to one of its files."""
        if path not in self._added:
            file = self._code.files[path]
            lines = self._code.new_lines(file)
            texts = ((number, lines[number - 1]) for number in (file.added if lines else ()))
            self._added[path] = [Line(n, text, TOKEN.findall(text[:2000])) for n, text in texts]
        return self._added[path]

    @cached_property
    def _versions(self) -> list[Versions]:
        head = self._code.change.target.head
        differs = self._head != head and self._git.object_id(self._head)
        return list(differing(self._git, self._head, head)) if differs else []

    @cached_property
    def _definitions(self) -> list[tuple[Versions, set[str]]]:
        return [
            (one, syntax.defined(tree.read(self._git, one[1], one[3]).text))
            for one in self._versions[:_MOST_FILES]
            if one[3]
        ]
