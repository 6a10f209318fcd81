"""Writes a tree's files to a scratch folder, whatever names the tree holds."""

import errno
import os
import re
from pathlib import Path

from adversarial_gate.system.errors import Incomplete
from adversarial_gate.system.git import GitError
from adversarial_gate.system.tree import EXECUTABLE, SUBMODULE, SYMLINK, Tree

CHECKOUT_LIMIT = 100_000_000
"""A file past this many bytes is left out."""

# macOS ignores these characters in names. Windows drops trailing dots and spaces, and has short names.
_IGNORED = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_ESCAPING = re.compile(r"(^|[/\\])(\.{0,2}|\.git[. ]*|git~1)(/|\Z)", re.IGNORECASE)
_NOT_ON_WINDOWS = re.compile(r"[\\:]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d)([./]|$)", re.IGNORECASE)
_BAD_NAME = {errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ}


class Folder:
    """A folder in which no name can reach outside, plant a `.git` or overwrite another file."""

    def __init__(self, root: Path) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self.root = root
        self._made: set[str] = set()

    def write(self, path: str, data: bytes, mode: int) -> bool:
        """False if the name is unsafe, too long, or taken, as it is after a clash of letter case."""
        if _ESCAPING.search(_IGNORED.sub("", path)) or (os.name == "nt" and _NOT_ON_WINDOWS.search(path)):
            return False
        target = os.path.join(self.root, path)
        try:
            if (parent := os.path.dirname(target)) not in self._made:
                os.makedirs(parent, exist_ok=True)
                self._made.add(parent)
            with open(target, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(data)
        except (UnicodeError, RecursionError):
            return False
        except OSError as error:
            # Windows reports a path past its limit as missing.
            if error.errno in _BAD_NAME or (os.name == "nt" and error.errno == errno.ENOENT):
                return False
            remedy = "Free some space, or set TMPDIR to another folder."
            raise Incomplete(f"Could not write to {self.root}: {error.strerror}.", remedy) from None
        return True

    def replace(self, path: str, data: bytes, mode: int) -> None:
        target = self.root / path
        if not target.is_symlink():
            target.chmod(0o600)  # Windows won't delete a read-only file.
        target.unlink()
        self.write(path, data, mode)


def write_checkout(tree: Tree, folder: Path) -> list[str]:
    """Write the tree's real, unmasked files, and return the paths that had to be left out.

    No filter, attribute or hook applies. A symlink that leads outside becomes a file that names its target.
    """
    copy = Folder(folder)
    left_out, links = [], {}
    for path, entry in tree.entries.items():
        if entry.mode == SUBMODULE:
            continue
        found = tree.git.read(entry.blob, CHECKOUT_LIMIT)
        if found is None:
            raise GitError("cat-file", f"the content of {path} ({entry.blob}) is missing")
        size, data = found
        if size > CHECKOUT_LIMIT or not copy.write(path, data, 0o755 if entry.mode == EXECUTABLE else 0o644):
            left_out.append(path)
        elif entry.mode == SYMLINK:
            links[path] = data
    _link(copy, links)
    return left_out


def _link(copy: Folder, links: dict[str, bytes]) -> None:
    """Links come last, so that no file is written through one, and are judged once all of them exist."""
    for path, target in links.items():
        (copy.root / path).unlink()
        try:
            (copy.root / path).symlink_to(os.fsdecode(target))
        except (OSError, ValueError):
            copy.write(path, target, 0o644)
    inside = os.path.realpath(copy.root)
    outside = [path for path in links if not Path(os.path.realpath(copy.root / path)).is_relative_to(inside)]
    for path in outside:
        copy.replace(path, links[path], 0o644)
