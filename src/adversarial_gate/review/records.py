"""What a reviewer has already read, and so what is left to send it."""

from collections.abc import Sequence
from functools import cached_property

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.change import DISMISSALS_FILE, File
from adversarial_gate.domain.config import Config
from adversarial_gate.resolve.changes import Versions, read_files
from adversarial_gate.resolve.tiers import is_risky
from adversarial_gate.review.answers import Claim
from adversarial_gate.review.code import Code
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest
from adversarial_gate.system.tree import Entry, Tree

Manifest = dict[str, tuple[Entry | None, Entry | None]]
"""Each path's state before (under its old name, if renamed) and after. Answers are stored under it."""
_RECENT, _LOOSELY_CHAINED = 100, 12


class Claimed(msgspec.Struct, frozen=True):
    key: str
    claim: Claim


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """One reviewer's review of the files in `manifest`, first reviews and follow-ups together."""

    base: str
    head: str
    branch: str
    manifest: Manifest
    unshown: frozenset[str] = frozenset()
    """Paths that were only named, or cut. They count as read only while that stays so."""
    claims: tuple[Claimed, ...] = ()
    answers: tuple[str, ...] = ()
    models: tuple[str, ...] = ()


class Start(msgspec.Struct, frozen=True, kw_only=True):
    todo: tuple[File, ...]
    """Each from the state that the reviewer last saw."""
    earlier: Record | None = None
    exact: bool = False
    moved: bool = False
    """The earlier review was on another base."""


def manifest_of(files: Sequence[File]) -> Manifest:
    manifest: Manifest = {file.old_path: (file.old, None) for file in files if file.old_path != file.path}
    return manifest | {f.path: (f.old, f.new) for f in files}


class Records:
    def __init__(self, code: Code, config: Config, store: Store) -> None:
        self._code, self._config, self._store = code, config, store
        self._target, self._git = code.change.target, code.change.head.git
        self.files = tuple(
            file
            for file in code.files.values()
            if file.path != DISMISSALS_FILE and not code.is_private(file.path)
        )
        self.manifest = manifest_of(self.files)
        self.content = digest(self.manifest)
        self.unshown = frozenset(
            file.path for file in self.files if not code.is_shown(file) or code.has_long_line(file)
        )
        self._name = digest(self._target.base, self.content)
        self._deltas: dict[tuple[Versions, ...], tuple[File, ...]] = {}

    def start(self, groups: Sequence[str]) -> Start:
        """Where to go on from. `groups` hold the reviews that are thorough enough."""
        for group in groups:
            record = self._store.read(f"reviews/{group}/{self._name}", Record)
            if record and record.manifest == self.manifest and record.unshown <= self.unshown:
                self._store.touch(f"reviews/{group}/{self._name}")
                return Start(todo=(), earlier=record, exact=True)
        records = [r for group in groups for r in self._store.read_all(f"reviews/{group}", Record, _RECENT)]
        ours = [record for record in records if record.branch == self._target.branch][:_LOOSELY_CHAINED]
        chains = (self._chained(record, records, ours if record in ours else []) for record in records)
        best = max(chains, key=self._closeness, default=None)
        start = best and self._after(best)
        worthwhile = start and (not start.todo or _weight(start.todo) < _weight(self.files))
        if start and worthwhile and not (start.todo and self._target.whole_files):
            return start
        return Start(todo=self.files)

    def save(self, group: str, record: Record) -> None:
        self._store.write(f"reviews/{group}/{self._name}", record)

    @cached_property
    def _fork(self) -> Tree | None:
        """A review from the branch's start also covers a push of its latest commits."""
        fork = self._target.fork
        return (
            Tree(self._git, self._git.tree(fork))
            if fork and self._target.pushing and not self._target.to_base
            else None
        )

    def _is_origin(self, tree: str) -> bool:
        return tree == self._target.base or (self._fork is not None and tree == self._fork.id)

    def _chained(self, record: Record, records: Sequence[Record], ours: Sequence[Record]) -> Record:
        """Reviews of one commit after another add up to a review of them all."""
        seen = {record.head}
        while not self._is_origin(record.base) and record.base not in seen:
            seen.add(record.base)
            before = [other for other in records if other.head == record.base]
            before = before or [other for other in ours if self._leads_to(other, record)][:1]
            if not before:
                break
            first = max(before, key=lambda other: self._is_origin(other.base))
            manifest = dict(first.manifest)
            for path, (old, new) in record.manifest.items():
                origin, reached = manifest.get(path, (old, old))
                if reached == old:
                    manifest[path] = (origin, new)
            claims, answers = first.claims + record.claims, first.answers + record.answers
            unshown = first.unshown | record.unshown
            record = replace(
                record, base=first.base, manifest=manifest, unshown=unshown, claims=claims, answers=answers
            )
        return record

    def _leads_to(self, first: Record, record: Record) -> bool:
        """Whether `record` starts from what `first` reviewed, with prose or a merge in between."""
        if first.base == record.base:
            return False
        states = (
            (self._git.object_id(f"{record.base}:{path}"), new) for path, (_, new) in first.manifest.items()
        )
        return all(blob == (new.blob if new else None) for blob, new in states)

    def _seen(self, record: Record, path: str) -> tuple[Entry | None] | None:
        """The state up to which the record covers a path, if it starts where this change does."""
        if path not in record.manifest or (path in record.unshown and path not in self.unshown):
            return None
        old, new = record.manifest[path]
        ours = self.manifest[path][0] if path in self.manifest else self._code.entry(path)
        return (new,) if old == ours or (self._fork and old == self._fork.entries.get(path)) else None

    def _closeness(self, record: Record) -> tuple[int, bool, int]:
        shared = [path for path in self.manifest if self._seen(record, path)]
        same = [file for file in self.files if self._seen(record, file.path) == (file.new,)]
        settled = _weight(same) - len(self._undone(record)) if same else 0
        return settled, bool(shared) and record.branch == self._target.branch, len(shared)

    def _undone(self, record: Record) -> list[Versions]:
        """Files that were part of the reviewed change, and are not any more. The rest may rely on them."""
        gone = (
            path for path in record.manifest if path not in self.manifest and not self._code.is_private(path)
        )
        states = ((path, record.manifest[path][1], self._code.entry(path)) for path in gone)
        return [
            (path, path, then, now) for path, then, now in states if then != now and self._seen(record, path)
        ]

    def _after(self, record: Record) -> Start:
        moved = not self._is_origin(record.base)
        whole, versions = [], self._undone(record)
        for file in self.files:
            seen = self._seen(record, file.path)
            renamed = file.old_path != file.path and self._seen(record, file.old_path) != (None,)
            if seen is None or renamed or (moved and is_risky(file, self._config)):
                whole.append(file)
            elif seen[0] != file.new:
                versions.append((file.path, file.path, seen[0], file.new))
        lost = [v for v in versions if v[2] and not self._git.object_id(v[2].blob)]
        whole += (self._code.files[v[1]] for v in lost if v[1] in self._code.files)
        kept = tuple(v for v in versions if v not in lost)
        if kept not in self._deltas:
            self._deltas[kept] = read_files(self._git, kept, self._config)
        todo = whole + [self._shorter(delta) for delta in self._deltas[kept]]
        resent = {file.path for file in todo if file is self._code.files.get(file.path)}
        claims = tuple(claimed for claimed in record.claims if claimed.claim.path not in resent)
        if self._target.pathspec and not record.manifest.keys() <= self.manifest.keys():
            claims = tuple(claimed for claimed in claims if claimed.claim.path in self.manifest)
        return Start(todo=tuple(todo), earlier=replace(record, claims=claims), moved=moved)

    def _shorter(self, delta: File) -> File:
        file = self._code.files.get(delta.path)
        if file is None:
            return delta
        return replace(delta, kind=file.kind) if _weight([delta]) <= _weight([file]) else file


def _weight(files: Sequence[File]) -> int:
    return sum(5 + file.lines for file in files)
