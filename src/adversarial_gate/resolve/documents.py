"""The two trees for `doc`: the files as they are on disk, added to a tree without them."""

import os
from collections.abc import Sequence
from pathlib import Path

from adversarial_gate.domain.change import Target
from adversarial_gate.resolve.kinds import is_prose
from adversarial_gate.system.errors import UsageError
from adversarial_gate.system.git import Git
from adversarial_gate.system.tree import FILE_LIMIT, is_binary


def document_target(git: Git, names: Sequence[str]) -> Target:
    """Files from elsewhere are reviewed alone: nothing of this repository goes with them."""
    paths = list(dict.fromkeys(Path(name).resolve() for name in names))
    related = all(path.is_relative_to(git.root) for path in paths)
    root = git.root if related else Path(os.path.commonpath([path.parent for path in paths]))
    files = {path.relative_to(root).as_posix(): ("100644", _read(path)) for path in paths}
    base = git.edited_tree(git.staged_tree(), dict.fromkeys(files)) if related else git.empty_tree
    return Target(
        base=base,
        head=git.edited_tree(base, files),
        base_label="the repository" if related else "nothing",
        head_label=", ".join(files),
        subject="plan" if all(is_prose(name) or name.endswith(".txt") for name in files) else "files",
        related=related,
    )


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise UsageError(f"{path} is not a file.")
    try:
        with path.open("rb") as file:
            data = file.read(FILE_LIMIT + 1)
    except OSError as error:
        raise UsageError(f"{path} can't be read: {error.strerror}.") from None
    if len(data) > FILE_LIMIT:
        raise UsageError(f"{path} is larger than the limit of {FILE_LIMIT // 10**6} MB.")
    if is_binary(path.name, data):
        raise UsageError(f"{path} is not text. Export it as Markdown or plain text.")
    if not data.strip():
        raise UsageError(f"{path} is empty.")
    return data
