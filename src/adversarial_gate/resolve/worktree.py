"""Work that is not committed: the tree that committing it would give, and what a review leaves out."""

import contextlib
import os
import shutil
from collections.abc import Sequence

from adversarial_gate.domain.change import Target
from adversarial_gate.domain.options import Options
from adversarial_gate.system.errors import Incomplete
from adversarial_gate.system.git import Git
from adversarial_gate.system.text import count, one_line
from adversarial_gate.system.tree import decode_path

_MOST_BYTES = 500_000_000
_NAMED = 10


def working_tree(git: Git) -> str:
    """The tree of `git add --all`, with its filters and line endings, made in a copy of the index."""
    _refuse_bulk(git)
    env = _copy_of_index(git)
    if git.index.exists():
        # With the index's own time, git still notices a file that was edited in the instant it was staged.
        shutil.copy2(git.index, env["GIT_INDEX_FILE"])
    # Status 1 is for a path that git can't add. The report names each as left out.
    git.run("-c", "core.safecrlf=false", "add", "--all", "--ignore-errors", env=env, ok=(0, 1))
    return git.text("write-tree", "--missing-ok", env=env)


def _copy_of_index(git: Git) -> dict[str, str]:
    return {"GIT_INDEX_FILE": str(git.scratch / "working-index")}


def _refuse_bulk(git: Git) -> None:
    """Git would copy every one of these files into the scratch folder."""
    sizes = {}
    for name in git.run("ls-files", "-z", "--others", "--exclude-standard").split(b"\0")[:-1]:
        with contextlib.suppress(OSError):
            sizes[name] = (git.root / os.fsdecode(name)).lstat().st_size
    if sum(sizes.values()) > _MOST_BYTES:
        largest = decode_path(max(sizes, key=sizes.__getitem__))
        raise Incomplete(
            f"The untracked files hold over {_MOST_BYTES // 10**6} MB; the largest is {largest}.",
            "List those that you won't commit in .gitignore or .git/info/exclude.",
        )


def left_out(git: Git, options: Options, target: Target) -> list[str]:
    """Notes that name the work which a review by hand doesn't hold."""
    notes = []
    if names := _uncommitted(git, options):
        files = f"{count(len(names), 'uncommitted file')} ({listing(names)})"
        if options.uncommitted:
            notes.append(f"Not reviewed: {files}, which `git add` doesn't take.")
        else:
            notes.append(f"Not reviewed: {files}. `adversarial-review --uncommitted` includes such work.")
    if options.pathspec:
        changed = ("diff-tree", "-r", "-z", "--name-only", target.base, target.head, "--")
        if names := sorted({*_fields(git.run(*changed))} - {*_fields(git.run(*changed, *options.pathspec))}):
            notes.append(
                f"Not reviewed: {count(len(names), 'file')} outside the pathspec ({listing(names)})."
            )
    return notes


def listing(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(map(one_line, names[:_NAMED])) + rest


def _uncommitted(git: Git, options: Options) -> list[str]:
    """The files that differ from the head that these options review."""
    index = _copy_of_index(git) if options.uncommitted else {"GIT_INDEX_FILE": str(git.index)}
    flags = ("--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=untracked")
    staged_is_out = bool(options.head or options.commit)
    # Each line has the index's state, the work tree's state, a space and the path.
    lines = _fields(git.run("status", *flags, env=index))
    names = {line[3:] for line in lines if staged_is_out or line[1] != " "}
    if options.stash:
        stashed = git.run("apply", "--numstat", "-z", str(options.stash), ok=(0, 128))
        names |= {line.split("\t", 2)[-1] for line in _fields(stashed)}
    return sorted(names)


def _fields(output: bytes) -> list[str]:
    return [decode_path(field) for field in output.split(b"\0") if field]
