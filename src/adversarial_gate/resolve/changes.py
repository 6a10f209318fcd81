"""From two trees to the files that differ."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from adversarial_gate import __version__
from adversarial_gate.domain.change import Change, File, Target
from adversarial_gate.domain.config import Config
from adversarial_gate.resolve.kinds import kind_of
from adversarial_gate.system import diff, tree
from adversarial_gate.system.diff import Hunk
from adversarial_gate.system.errors import Incomplete, UsageError
from adversarial_gate.system.git import Git
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest
from adversarial_gate.system.tree import Entry, Tree, decode_path

MAX_FILES = 20_000
MAX_TEXT = 100_000_000
MAX_LINES = 1_000_000

Versions = tuple[str, str, Entry | None, Entry | None]
"""A file's old path, new path, old state and new state."""


def read_change(git: Git, target: Target, config: Config, store: Store | None = None) -> Change:
    versions = list(differing(git, target.base, target.head, target.pathspec))
    if (
        target.pathspec
        and not versions
        and not any(differing(git, git.empty_tree, target.head, target.pathspec))
    ):
        raise UsageError(f"No file matches {' '.join(target.pathspec)}.")
    everything = differing(git, target.base, target.head) if target.pathspec else ()
    renames = {path: old_path for old_path, path, *_ in everything if old_path != path}
    files = read_files(git, versions, config, store)
    return Change(target, Tree(git, target.base), Tree(git, target.head), files, renames)


def differing(git: Git, base: str, head: str, pathspec: Sequence[str] = ()) -> Iterator[Versions]:
    options = ("-r", "-z", "--raw", "--no-abbrev", "-M", "-l1000", "--ignore-submodules=none")
    fields = iter(git.run("diff-tree", *options, base, head, "--", *pathspec).split(b"\0")[:-1])
    for record in fields:
        old_mode, new_mode, old_blob, new_blob, status = record[1:].decode().split()
        old_path = decode_path(next(fields))
        path = decode_path(next(fields)) if status.startswith("R") else old_path
        old = None if status == "A" else Entry(old_mode, old_blob)
        yield old_path, path, old, None if status == "D" else Entry(new_mode, new_blob)


def read_files(
    git: Git, versions: Sequence[Versions], config: Config, store: Store | None = None
) -> tuple[File, ...]:
    if len(versions) > MAX_FILES:
        raise _too_large(f"The change has {len(versions):,} files; the limit is {MAX_FILES:,}.")
    files, size = [], 0
    for old_path, path, old, new in versions:
        before = tree.read(git, old_path, old) if old else None
        after = tree.read(git, path, new) if new else None
        kind = kind_of({old_path, path}, before, after, config)
        unread = after is not None and (after.binary or after.too_large)
        old_text = before.text if before and not unread else ""
        new_text = after.text if after else ""
        size += len(old_text) + len(new_text)
        if size > MAX_TEXT:
            raise _too_large(f"The changed files hold more than {MAX_TEXT // 10**6} MB of text.")
        files.append(
            File(
                path=path,
                old_path=old_path,
                old=old,
                new=new,
                kind=kind,
                old_text=old_text,
                new_text=new_text,
            )
        )
    hunks = _hunks(git, files, store)
    result = tuple(replace(file, hunks=found) for file, found in zip(files, hunks, strict=True))
    if sum(file.lines for file in result) > MAX_LINES:
        raise _too_large(f"The change has more than {MAX_LINES:,} changed lines.")
    return result


def _hunks(git: Git, files: Sequence[File], store: Store | None) -> list[tuple[Hunk, ...]]:
    name = f"diffs/{digest(__version__, [(f.old, f.new, len(f.old_text), len(f.new_text)) for f in files])}"
    hunks = store.read(name, list[tuple[Hunk, ...]]) if store else None
    if hunks is None:
        hunks = diff.hunks([(file.old_text, file.new_text) for file in files], git.scratch)
        if store:
            store.write(name, hunks)
    return hunks


def _too_large(cause: str) -> Incomplete:
    return Incomplete(cause, "Review it in pieces, with --base or a pathspec after `--`.", lasting=True)
