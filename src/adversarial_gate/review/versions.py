"""What the code was when a blocker was raised or upheld, so that a repair can be told from old code.

Git may not have that tree: it was never committed, or it was the merge that an earlier CI job made.
"""

import binascii
from collections.abc import Sequence

import msgspec

from adversarial_gate.domain.change import Change
from adversarial_gate.resolve.kinds import is_prose
from adversarial_gate.system import syntax
from adversarial_gate.system.git import Git
from adversarial_gate.system.patterns import pattern
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import split_lines
from adversarial_gate.system.tree import Tree

_WHOLE_LINE = r"^\s*(//|/\*|\*\s|\*/|--\s|<!--).*"
_SLASHES, _HASH = r"\s//\s.*", r"^\s*#(?![!\[]).*|\s#\s.*"
_COMMENTS = {
    **dict.fromkeys(
        ("c", "cpp", "csharp", "css", "javascript", "swift", "tsx", "typescript"),
        pattern(f"{_WHOLE_LINE}|{_SLASHES}"),
    ),
    **dict.fromkeys(
        ("go", "java", "kotlin", "php", "rust", "scala", "solidity"),
        pattern(f"{_WHOLE_LINE}|{_SLASHES}|{_HASH}"),
    ),
    "python": pattern(_HASH),
}
_ANY_COMMENT = pattern(f"{_WHOLE_LINE}|{_HASH}")
"""In other languages, such as Lua and Perl, two slashes within a line may be an operator."""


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
    """One for each line of code. Comments and blank lines are left out, and indentation counts."""
    if not is_prose(path):
        comment = _COMMENTS.get(syntax.language_of(path) or "", _ANY_COMMENT)
        lines = [comment.sub("", line) for line in lines]
    return [f"{binascii.crc32(line.rstrip().encode()):x}" for line in lines if line.strip()]
