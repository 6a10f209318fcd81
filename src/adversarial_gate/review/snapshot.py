"""The reviewers' private copy of the head tree."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from adversarial_gate.checks.checkout import Folder
from adversarial_gate.review.code import Code
from adversarial_gate.secrets.masking import Secrets, is_credential_file
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import decode
from adversarial_gate.system.tree import Content, Tree, read

_READ_ONLY = 0o444
_WRITTEN = "A reviewer wrote in its snapshot. That copy was thrown away; your files were not touched."


class Snapshot:
    def __init__(self, code: Code, store: Store, scratch: Path, deadline: float) -> None:
        self._code, self._scratch = code, scratch
        self._folder: Path | None = None
        self._written = 0
        self.notes: dict[str, None] = {}

    def folder(self, *, filled: bool) -> Path:
        """Reviewers without tools get an empty one."""
        if filled and self._folder:
            return self._folder
        parent = Path(tempfile.mkdtemp(dir=self._scratch))
        folder = parent / "snapshot"
        folder.mkdir()
        if filled:
            code, known = self._code, self._code.secrets.learnt
            write_snapshot(code.change.head, folder, code.secrets, code.is_withheld)
            _write_before(code, Folder(parent / "before"))
            if code.secrets.learnt > known:
                code.forget()
            parent.touch()  # The file system's own clock is the one to compare with.
            self._folder, self._written = folder, parent.stat().st_mtime_ns
        return folder

    def close(self) -> None:
        """Called once, when no reviewer needs the folder any more."""

    def verify(self) -> None:
        """What one reviewer wrote must not pass for the code in a later round."""
        if self._folder and _newest(str(self._folder)) > self._written:
            self._folder = None
            self.notes[_WRITTEN] = None


def _write_before(code: Code, folder: Folder) -> None:
    """The changed files as they were, under their old paths."""
    for file in code.change.files:
        if file.old and not code.is_withheld(file.path) and not code.is_withheld(file.old_path):
            content = read(code.change.base.git, file.old_path, file.old)
            masked = code.secrets.masked(file.old, content.text)
            folder.write(file.old_path, _shown(content, masked), _READ_ONLY)


def _newest(folder: str) -> int:
    newest, pending = os.stat(folder).st_mtime_ns, [folder]
    while pending:
        with os.scandir(pending.pop()) as entries:
            for entry in entries:
                newest = max(newest, entry.stat(follow_symlinks=False).st_mtime_ns)
                pending += [entry.path] * entry.is_dir(follow_symlinks=False)
    return newest


def write_snapshot(tree: Tree, folder: Path, secrets: Secrets, skip: Callable[[str], bool]) -> None:
    """Write the tree's files, masked and read-only. A symlink becomes a file that names its target."""
    copy = Folder(folder)
    learnt_by: dict[str, int] = {}
    with secrets.batch():
        for path, entry in tree.entries.items():
            if skip(path):
                continue
            content = read(tree.git, path, entry)
            # A credential file is scanned too: its values may recur in a file that gives no hint of them.
            masked = secrets.masked(entry, content.text)
            if not is_credential_file(path) and copy.write(path, _shown(content, masked), _READ_ONLY):
                learnt_by[path] = secrets.learnt
    for path, learnt in learnt_by.items():
        if learnt < secrets.learnt:
            text = decode((folder / path).read_bytes())
            if (masked := secrets.mask(text)) != text:
                copy.replace(path, masked.encode(), _READ_ONLY)


def _shown(content: Content, masked: str) -> bytes:
    if content.binary or content.too_large:
        # An archive or a database can hold secrets that no scan of its bytes would find.
        return (
            f"[{'Binary' if content.binary else 'Large'} file of {content.size:,} bytes, left out]\n".encode()
        )
    # UTF-16 goes as the text that was scanned, which search tools can read as well.
    exact = content.data and masked == content.text and b"\0" not in content.data
    return content.data if exact else masked.encode()
