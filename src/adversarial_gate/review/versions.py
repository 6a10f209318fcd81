"""What the code was when a blocker was raised or upheld, so that a repair can be told from old code.

Git may not have that tree: it was never committed, or it was the merge that an earlier CI job made.
"""

import binascii
from collections.abc import Sequence

import msgspec

from adversarial_gate.domain.change import Change
from adversarial_gate.resolve.kinds import is_prose
from adversarial_gate.review.comments import without_comments
from adversarial_gate.system.git import Git
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import split_lines
from adversarial_gate.system.tree import Tree


class Version(msgspec.Struct, frozen=True):
    head: str
    base: str = ""
    changed: dict[str, list[str]] = {}
    """The checksums of each file that differs between the two trees."""

    def checksums(self, git: Git, path: str) -> list[str] | None:
        """None if nothing is left to tell what the file held."""
        if path in self.changed:
            return self.changed[path]
        for tree in (self.head, self.base):
            if tree and git.object_id(tree):
                return checksums(path, Tree(git, tree).lines(path))
        return None

    def is_like(self, tree: Tree, path: str) -> bool:
        """Whether the file has the same code in that tree."""
        return self.checksums(tree.git, path) == checksums(path, tree.lines(path))

    def differs(self, tree: Tree, path: str, old_path: str) -> bool:
        """Whether the file was there, under either name, and is known to have other code in that tree."""
        then = self.checksums(tree.git, path) or self.checksums(tree.git, old_path)
        return bool(then) and then != checksums(path, tree.lines(path))


def save(store: Store, change: Change) -> None:
    head = change.target.head
    if not store.path(f"versions/{head}").exists():
        changed = {file.path: checksums(file.path, split_lines(file.new_text)) for file in change.files}
        store.write(f"versions/{head}", Version(head, change.target.base, changed))


def load(store: Store, head: str) -> Version:
    store.touch(f"versions/{head}")
    return store.read(f"versions/{head}", Version) or Version(head)


def checksums(path: str, lines: Sequence[str]) -> list[str]:
    """One for each line of code. Comments and blank lines are left out; indentation counts."""
    return [checksum for checksum in checksums_by_line(path, lines) if checksum]


def checksums_by_line(path: str, lines: Sequence[str]) -> list[str]:
    """Each keeps the place of its line, and is empty if that holds no code."""
    code = lines if is_prose(path) else without_comments(path, lines)
    return [f"{binascii.crc32(line.rstrip().encode()):x}" if line.strip() else "" for line in code]
