"""The content behind Git LFS pointers, for the secret check. A push uploads it too."""

from functools import cached_property
from pathlib import Path

from adversarial_gate.system import tree
from adversarial_gate.system.git import Git
from adversarial_gate.system.patterns import pattern
from adversarial_gate.system.tree import Content, Entry

MOST_BYTES = 100_000_000
"""For one run. Projects keep gigabytes of media there, and every commit would wait for them."""
_POINTER = pattern(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*"
    rb"oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*\Z"
)


class Files:
    def __init__(self, git: Git) -> None:
        self._git = git
        self._room = MOST_BYTES
        self._blobs: dict[str, str] = {}
        self.unread: set[Entry] = set()
        """The pointers whose content was past the limit."""

    def read(self, path: str, entry: Entry) -> tuple[Entry, Content]:
        """A file, or what it points to. Content that this clone lacks can't be pushed from it."""
        content = tree.read(self._git, path, entry)
        pointer = _POINTER.match(content.data)
        if not pointer:
            return entry, content
        id = pointer[1].decode()
        file = self._folder / id[:2] / id[2:4] / id
        if id not in self._blobs and file.is_file():
            if file.stat().st_size > self._room:
                self.unread.add(entry)
            else:
                self._room -= file.stat().st_size
                # As a blob in the run's own object folder, it is read like any other file.
                self._blobs[id] = self._git.text("hash-object", "-w", "--no-filters", "--", str(file))
        if id not in self._blobs:
            return entry, content
        stored = Entry(entry.mode, self._blobs[id])
        return stored, tree.read(self._git, path, stored)

    @cached_property
    def _folder(self) -> Path:
        storage = self._git.setting("config", "--type=path", "lfs.storage") or "lfs"
        return self._git.common_dir / storage / "objects"
