"""The project's own instructions for reviewers, as the trusted branch has them."""

import posixpath
import re
from collections.abc import Iterable

from adversarial_gate.resolve.policy import Policy
from adversarial_gate.secrets.masking import Secrets
from adversarial_gate.system import tree
from adversarial_gate.system.git import Git
from adversarial_gate.system.paths import matcher
from adversarial_gate.system.text import split_lines
from adversarial_gate.system.tree import SYMLINK, Entry, Tree, decode_path

BYTE_LIMIT = 24_000
_RECORD = re.compile(rb"\0(\d+) blob (\w+)\t((?:[^\0]*/)?(?i:REVIEW|AGENTS|CLAUDE)\.md)(?=\0)")


class HouseRules:
    def __init__(self, git: Git, secrets: Secrets, policy: Policy, *, apply: bool) -> None:
        self._git, self._secrets = git, secrets
        self.files: dict[str, Entry] = {}
        if not (apply and policy.trusted):
            return
        private = matcher(policy.config.private_paths)
        for mode, blob, name in _RECORD.findall(b"\0" + git.run("ls-tree", "-r", "-z", policy.trusted)):
            path = source = decode_path(name)
            entry: Entry | None = Entry(mode.decode(), blob.decode())
            if entry and entry.mode == SYMLINK:
                link = tree.read(git, path, entry).text
                source = posixpath.normpath(posixpath.join(posixpath.dirname(path), link))
                entry = Tree(git, policy.trusted).entries.get(source)
            # Below the root, `agents.md` is more likely a page of documentation.
            named = "/" not in path or posixpath.basename(path)[:-3].isupper()
            if entry and named and not private(path) and not private(source):
                self.files[path] = entry

    def concerning(self, paths: Iterable[str]) -> str:
        """The rules of the root and of the folders that hold these paths, within the byte limit."""
        paths = tuple(paths)
        chosen: dict[str, str] = {}
        for name in sorted(self.files, key=lambda name: ("REVIEW" not in name.upper(), name.count("/"))):
            folder = name[: name.rfind("/") + 1]
            if any(path.startswith(folder) for path in paths):
                entry = self.files[name]
                text = self._secrets.masked(entry, tree.read(self._git, name, entry).text)
                chosen.setdefault("\n".join(split_lines(text)).strip(), name)
        data = "\n\n".join(f"From {name}:\n{text}" for text, name in chosen.items() if text).encode()
        cut = "\n[The rest is cut for length.]" * (len(data) > BYTE_LIMIT)
        return data[:BYTE_LIMIT].decode(errors="ignore") + cut
