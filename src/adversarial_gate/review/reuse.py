"""What a reviewer has already read, and so what is left to send it."""

from collections.abc import Sequence
from functools import cached_property

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.change import DISMISSALS_FILE, File
from adversarial_gate.domain.findings import Finding
from adversarial_gate.resolve.changes import Versions, read_files
from adversarial_gate.resolve.house_rules import HouseRules
from adversarial_gate.resolve.tiers import is_risky
from adversarial_gate.review.code import Code
from adversarial_gate.review.footprints import Footprint
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest
from adversarial_gate.system.tree import Entry, Tree

Manifest = dict[str, tuple[Entry | None, Entry | None]]
"""Each path's state before (under its old name, if renamed) and after."""
_SEARCHED, _SEARCHED_ON_BRANCH = 100, 12


class Content(msgspec.Struct, frozen=True):
    """The part of a change that models may see. Answers are stored under it, never under commit ids."""

    files: tuple[File, ...]
    manifest: Manifest
    key: str
    terms: dict[str, str]
    """For each path, how much of it is shown and under which house rules. A review counts on equal terms."""

    @classmethod
    def of(cls, code: Code, rules: HouseRules) -> "Content":
        files = tuple(
            f for f in code.change.files if f.path != DISMISSALS_FILE and not code.is_private(f.path)
        )
        manifest: Manifest = {file.old_path: (file.old, None) for file in files if file.old_path != file.path}
        manifest |= {file.path: (file.old, file.new) for file in files}
        terms = {file.path: code.coverage(file)[0] + rules.key([file.path])[:8] for file in files}
        return cls(files, manifest, digest(manifest), terms)


class StoredClaim(msgspec.Struct, frozen=True):
    finding: Finding
    footprint: Footprint


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """One reviewer's review of the files in `manifest`, first reviews and follow-ups together."""

    base: str
    head: str
    branch: str
    manifest: Manifest
    terms: dict[str, str]
    claims: tuple[StoredClaim, ...]
    answers: tuple[str, ...]
    models: tuple[str, ...]


class Start(msgspec.Struct, frozen=True, kw_only=True):
    todo: tuple[File, ...]
    """Each from the state in which the reviewer last saw it."""
    earlier: Record | None = None
    """The closest review. Its claims may still hold, even if it saves no reading."""
    exact: bool = False
    follow_up: bool = False
    base_moved: bool = False


def record_name(group: str, base: str, content: Content) -> str:
    return f"reviews/{group}/{digest(base, content.key)}"


class Reuse:
    """Reads the stored reviews. A group holds one reviewer's reviews with one prompt and one effort."""

    def __init__(self, code: Code, content: Content, store: Store) -> None:
        self._code, self._content, self._store = code, content, store
        self._target, self._git = code.change.target, code.change.head.git
        self._deltas: dict[tuple[Versions, ...], tuple[File, ...]] = {}

    def start(self, groups: Sequence[str]) -> Start:
        """Where to go on from, given the groups whose reviews are thorough enough."""
        content = self._content
        for name in (record_name(group, self._target.base, content) for group in groups):
            record = self._store.read(name, Record)
            if record and (record.manifest, record.terms) == (content.manifest, content.terms):
                self._store.touch(name)
                return Start(todo=(), earlier=record, exact=True)
        records = [r for group in groups for r in self._store.read_all(f"reviews/{group}", Record, _SEARCHED)]
        ours = [record for record in records if record.branch == self._target.branch][:_SEARCHED_ON_BRANCH]
        chains = (self._chained(record, records, ours if record in ours else []) for record in records)
        closest = max(chains, key=self._closeness, default=None)
        if closest is None:
            return Start(todo=content.files)
        base_moved = not self._is_origin(closest.base)
        todo = self._left_after(closest, base_moved=base_moved)
        if todo and self._target.whole_files:
            return Start(todo=content.files)
        if todo and _weight(todo) >= _weight(content.files):
            return Start(todo=content.files, earlier=replace(closest, answers=(), models=()))
        return Start(todo=todo, earlier=closest, follow_up=True, base_moved=base_moved)

    @cached_property
    def _fork(self) -> Tree | None:
        """A review from the branch's start also covers a push of its latest commits."""
        target = self._target
        if target.fork and target.pushing and not target.to_base:
            return Tree(self._git, self._git.tree(target.fork))
        return None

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
            record = _joined(max(before, key=lambda other: self._is_origin(other.base)), record)
        return record

    def _leads_to(self, first: Record, record: Record) -> bool:
        """Whether `record` starts from what `first` reviewed, with prose or a merge in between."""
        return first.base != record.base and all(
            self._git.object_id(f"{record.base}:{path}") == (new.blob if new else None)
            for path, (_, new) in first.manifest.items()
        )

    def _has_read(self, record: Record, path: str) -> bool:
        """Whether the record covers some version of a path, from where this change starts."""
        manifest, terms = self._content.manifest, self._content.terms
        if path not in record.manifest or (path in terms and record.terms.get(path) != terms[path]):
            return False
        started = record.manifest[path][0]
        if started == (manifest[path][0] if path in manifest else self._code.entry(path)):
            return True
        return self._fork is not None and started == self._fork.entry(path)

    def _closeness(self, record: Record) -> tuple[int, bool, int]:
        shared = [file for file in self._content.files if self._has_read(record, file.path)]
        same = [file for file in shared if record.manifest[file.path][1] == file.new]
        saved = _weight(same) - len(self._undone(record)) if same else 0
        return saved, bool(shared) and record.branch == self._target.branch, len(shared)

    def _undone(self, record: Record) -> list[Versions]:
        """Files that were part of the reviewed change, and are not any more. The rest may rely on them."""
        return [
            (path, path, then, self._code.entry(path))
            for path, (_, then) in record.manifest.items()
            if path not in self._content.manifest
            and not self._code.is_private(path)
            and then != self._code.entry(path)
            and self._has_read(record, path)
        ]

    def _left_after(self, record: Record, *, base_moved: bool) -> tuple[File, ...]:
        whole, edited = [], self._undone(record)
        for file in self._content.files:
            names = {file.path, file.old_path}
            if (
                not all(self._has_read(record, name) for name in names)
                or (len(names) > 1 and record.manifest[file.old_path][1])
                or (base_moved and is_risky(file, self._code.config))
            ):
                whole.append(file)
            elif (seen := record.manifest[file.path][1]) != file.new:
                edited.append((file.path, file.path, seen, file.new))
        lost = [version for version in edited if version[2] and not self._git.object_id(version[2].blob)]
        whole += (self._code.files[path] for _, path, *_ in lost if path in self._code.files)
        kept = tuple(version for version in edited if version not in lost)
        if kept not in self._deltas:
            self._deltas[kept] = read_files(self._git, kept, self._code.config)
        return (*whole, *map(self._shorter, self._deltas[kept]))

    def _shorter(self, delta: File) -> File:
        whole = self._code.files.get(delta.path, delta)
        return whole if _weight([delta]) > _weight([whole]) else delta


def _joined(first: Record, second: Record) -> Record:
    manifest, terms = dict(first.manifest), dict(first.terms)
    for path, (old, new) in second.manifest.items():
        origin, reached = manifest.get(path, (old, old))
        if reached == old:
            manifest[path] = (origin, new)
            if terms.setdefault(path, second.terms.get(path, "")) != second.terms.get(path):
                terms[path] = ""
    claims, answers = first.claims + second.claims, first.answers + second.answers
    return replace(second, base=first.base, manifest=manifest, terms=terms, claims=claims, answers=answers)


def _weight(files: Sequence[File]) -> int:
    return sum(5 + file.lines for file in files)
