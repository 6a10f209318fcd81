"""An immutable git tree, read on demand."""

from functools import cached_property

import msgspec

from adversarial_gate.system.git import Git, GitError
from adversarial_gate.system.text import decode

FILE_LIMIT = 10_000_000
"""A file past this many bytes is not read."""
_SNIFFED = 8000

SYMLINK, SUBMODULE, EXECUTABLE = "120000", "160000", "100755"


class Entry(msgspec.Struct, frozen=True, array_like=True):
    """One state of a file."""

    mode: str
    blob: str


class Content(msgspec.Struct, frozen=True):
    size: int
    data: bytes
    """Only the start of a file that is too large."""
    text: str
    """Empty for a binary file, or one that is too large."""
    binary: bool

    @property
    def too_large(self) -> bool:
        return self.size > FILE_LIMIT


def read(git: Git, path: str, entry: Entry) -> Content:
    """The file's exact bytes: no filter, attribute or setting applies."""
    if entry.mode == SUBMODULE:
        return Content(0, b"", f"Subproject commit {entry.blob}\n", binary=False)
    found = git.read(entry.blob, FILE_LIMIT, _SNIFFED)
    if found is None:
        raise GitError("cat-file", f"the content of {path} ({entry.blob}) is missing")
    size, data = found
    binary = is_binary(path, data)
    return Content(size, data, "" if binary or size > FILE_LIMIT else decode(data), binary)


def is_binary(path: str, data: bytes) -> bool:
    start = data[:_SNIFFED]
    if b"\0" not in start or start.startswith((b"#!", b"\xff\xfe", b"\xfe\xff")):
        return False
    from identify.identify import tags_from_filename

    # A NUL in a comment must not hide a source file.
    return "text" not in tags_from_filename(path)


def decode_path(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


class Tree:
    def __init__(self, git: Git, id: str) -> None:
        self.git = git
        self.id = id

    @cached_property
    def entries(self) -> dict[str, Entry]:
        entries = {}
        for record in self.git.run("ls-tree", "-r", "-z", "--full-tree", self.id).split(b"\0")[:-1]:
            meta, _, path = record.partition(b"\t")
            mode, _, blob = meta.decode().split()
            entries[decode_path(path)] = Entry(mode, blob)
        return entries

    def content(self, path: str) -> Content | None:
        entry = self.entries.get(path)
        return read(self.git, path, entry) if entry else None
