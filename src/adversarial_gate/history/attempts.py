"""Ends the fix loop: after two blocked attempts, a new P1 blocks only if the latest delta caused it."""

import re
from collections.abc import Sequence

import msgspec

from adversarial_gate.domain.change import File
from adversarial_gate.domain.config import Config
from adversarial_gate.domain.findings import Finding
from adversarial_gate.domain.report import Gate
from adversarial_gate.history.lineage import Lineage
from adversarial_gate.resolve.changes import read_files
from adversarial_gate.review.code import Code
from adversarial_gate.system import syntax
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest, split_lines
from adversarial_gate.system.tree import Entry

LIMIT = 2
_NAME = re.compile(r"[A-Za-z_]\w*")
_ASSIGNED = re.compile(r"^[ \t]*(?:[\w#]+[ .]){0,4}(\w+)(?:: ?[\w\[\], |]{1,60}?)? ?:?=(?!=)", re.MULTILINE)
_GUARD = re.compile(r"^\W*(?:if|unless|guard|assert|while|with|require)\b(.*)")

Read = dict[str, Entry | None]
"""The files that reviewers read in an attempt, as they were."""


class _History(msgspec.Struct, frozen=True):
    blocked: tuple[Read, ...] = ()
    """The last distinct attempts that were blocked. Pushing the same code again is not a new attempt."""
    spared: tuple[str, ...] = ()


class Attempts:
    def __init__(self, code: Code, config: Config, store: Store, lineage: Lineage, read: Read) -> None:
        self._code, self._config, self._store, self._read = code, config, store, read
        self._name = f"attempts/{digest(lineage.name)}"
        names = (f"attempts/{digest(name)}" for name in lineage.names) if store.names("attempts") else ()
        self._history = next(filter(None, (store.read(name, _History) for name in names)), _History())

    def spared(self, findings: Sequence[Finding]) -> set[str]:
        earlier = [attempt for attempt in self._history.blocked if attempt != self._read]
        fresh = [f for f in findings if f.anchored and not f.carried and f.severity == "P1"]
        spared = {finding.id for finding in fresh if finding.id in self._history.spared}
        if len(earlier) >= LIMIT and fresh and (delta := self._delta(earlier[-1])) is not None:
            spared |= {finding.id for finding in fresh if not _caused(finding, delta)}
        return spared

    def record(self, gate: Gate, spared: frozenset[str]) -> None:
        blocked = self._history.blocked
        if gate == "fail" and self._read and self._read not in blocked:
            blocked = (*blocked[-LIMIT:], self._read)
        history = _History(() if gate == "pass" else blocked, tuple(sorted({*self._history.spared, *spared})))
        if history != self._history:
            self._store.write(self._name, history)

    def _delta(self, last: Read) -> dict[str, File] | None:
        git = self._code.change.head.git
        states = ((path, then, self._code.entry(path)) for path, then in last.items())
        versions = [(path, path, then, now) for path, then, now in states if then != now]
        if any(then and not git.object_id(then.blob) for _, _, then, _ in versions):
            return None
        unseen = {path: file for path, file in self._code.files.items() if path not in last}
        return unseen | {file.path: file for file in read_files(git, versions, self._config)}


def _caused(finding: Finding, delta: dict[str, File]) -> bool:
    """The delta changed the quoted lines, what a name in them stands for, or a condition on such a name."""
    used = set(_NAME.findall(_ASSIGNED.sub("", finding.quote)))
    for file in delta.values():
        old, new = split_lines(file.old_text), split_lines(file.new_text)
        deleted = [old[number - 1] for number in file.deleted]
        edited = "\n".join([*deleted, *(new[number - 1] for number in file.added)])
        if used & {*syntax.defined(edited), *_ASSIGNED.findall(edited)}:
            return True
        if file.path == finding.path:
            sign = "-" if finding.deleted else "+"
            rows = (row for hunk in file.hunks for row in hunk.walk())
            guarded = {
                name for line in deleted for rest in _GUARD.findall(line) for name in _NAME.findall(rest)
            }
            if used & guarded or any(mark == sign and number in finding.lines for mark, _, number in rows):
                return True
    return False
