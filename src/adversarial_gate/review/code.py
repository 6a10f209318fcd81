"""The code as reviewers may see it: secrets masked, private files withheld."""

import re

from adversarial_gate.domain.change import DISMISSALS_FILE, SUMMARISED, Change, File
from adversarial_gate.domain.config import Config
from adversarial_gate.domain.report import Coverage
from adversarial_gate.resolve.kinds import is_bulk
from adversarial_gate.secrets.masking import Secrets, is_credential_file
from adversarial_gate.system import tree
from adversarial_gate.system.paths import matcher
from adversarial_gate.system.text import split_lines, visible
from adversarial_gate.system.tree import Entry

PRIVATE = "private path"
_NOTEBOOK_IMAGE = re.compile(r'(?<=": ")[A-Za-z0-9+/=]{500,}(?=(\\n)?")')


class Code:
    def __init__(self, change: Change, config: Config, secrets: Secrets) -> None:
        self.change = change
        self.files = {file.path: file for file in change.files}
        self.config = config
        self.secrets = secrets
        self._private = matcher(config.private_paths)
        self._old_paths = {file.path: file.old_path for file in change.files} | change.renames
        self._limit = config.budget.part_bytes
        self._lines: dict[tuple[str, bool], list[str]] = {}

    def is_private(self, path: str) -> bool:
        """A file stays private under a new name."""
        return any(map(self._private, {path, self._old_paths.get(path, path)}))

    def is_withheld(self, path: str) -> bool:
        """The dismissals quote code and call it safe, which would sway a reviewer."""
        names = {path, self._old_paths.get(path, path)}
        return path == DISMISSALS_FILE or self.is_private(path) or any(map(is_credential_file, names))

    def is_shown(self, file: File) -> bool:
        """Whether its diff goes in a prompt. Otherwise it is at most named."""
        return file.kind not in (*SUMMARISED, "too-large") and not self.is_withheld(file.path)

    def coverage(self, file: File) -> tuple[Coverage, str]:
        """How much of the file a reviewer gets, and why if that is not all."""
        if self.is_private(file.path):
            return "none", PRIVATE
        if file.kind == "too-large" and is_bulk(file, self.config):
            return "summary", "generated or data, and larger than 10 MB"
        if file.kind == "too-large":
            return "none", "larger than 10 MB"
        if self.has_long_line(file):
            return "none", "a line is too long for one call"
        if not self.is_shown(file):
            return "summary", file.kind if file.kind in SUMMARISED else "credentials"
        return "full", ""

    def has_long_line(self, file: File) -> bool:
        """Whether it adds a line that no call could hold. An escape takes up to six characters."""
        if (
            len(file.new_text) <= self._limit // 6
            or max(map(len, file.new_text.split("\n"))) <= self._limit // 6
        ):
            return False
        lines = self.new_lines(file)
        return self.is_shown(file) and any(len(lines[number - 1]) > self._limit for number in file.added)

    def entry(self, path: str) -> Entry | None:
        """A path's state in the head tree."""
        return self.files[path].new if path in self.files else self.change.head.entry(path)

    def old_lines(self, file: File) -> list[str]:
        return self._shown(file.path, file.old, file.old_text)

    def new_lines(self, file: File) -> list[str]:
        return self._shown(file.path, file.new, file.new_text)

    def head_lines(self, path: str) -> list[str]:
        if path in self.files:
            return self.new_lines(self.files[path])
        entry = self.entry(path)
        return self._shown(path, entry, tree.read(self.change.head.git, path, entry).text) if entry else []

    def forget(self) -> None:
        """Mask afresh from now on: more secret values are known."""
        self._lines.clear()

    def _shown(self, path: str, entry: Entry | None, text: str) -> list[str]:
        if entry is None or not text or self.is_withheld(path):
            return []
        key = (entry.blob, path.endswith(".ipynb"))
        if key not in self._lines:
            # A mask that takes the whole of a last line must not take the line.
            text = self.secrets.masked(entry, text).replace("\r\n", "\n") + "\n" * (not text.endswith("\n"))
            text = _NOTEBOOK_IMAGE.sub("[image data]", text) if key[1] else text
            self._lines[key] = split_lines(visible(text))
        return self._lines[key]
