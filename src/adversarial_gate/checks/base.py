"""What a check is given."""

import re
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import msgspec

from adversarial_gate.domain.change import DISMISSALS_FILE, Change, File
from adversarial_gate.domain.config import CheckConfig, Config
from adversarial_gate.domain.findings import Hit
from adversarial_gate.system import process, tree
from adversarial_gate.system.errors import Incomplete
from adversarial_gate.system.git import Git
from adversarial_gate.system.paths import selected
from adversarial_gate.system.state import Store

if TYPE_CHECKING:
    from adversarial_gate.secrets.masking import Secrets

INLINE = "inline allowance"
_ALLOWANCE = re.compile(r"adversarial-review:[ \t]*allow[ \t]+(.{1,200})")


class CheckContext(msgspec.Struct, frozen=True, kw_only=True):
    change: Change
    config: Config
    git: Git
    store: Store
    secrets: "Secrets"
    deadline: float
    """A `time.monotonic` value."""

    def files(self, check: CheckConfig) -> list[File]:
        """The changed files that the check covers, without deleted ones, symlinks and submodules."""
        return [
            file
            for file in self.change.files
            if file.new
            and file.new.mode not in (tree.SYMLINK, tree.SUBMODULE)
            and file.path != DISMISSALS_FILE  # It quotes the very lines that rules hit.
            and selected(file.path, check.paths, check.exclude)
        ]

    def source(self, file: File) -> str:
        """The file's new text. Where it is not valid UTF-8, it is read as Latin-1."""
        if file.new and re.search(r"\\x[89a-f]", file.new_text):
            data = tree.read(self.git, file.path, file.new).data
            try:
                data.decode()
            except UnicodeDecodeError:
                return file.new_text if b"\0" in data else data.decode("latin-1")
        return file.new_text

    def in_time(self, check: CheckConfig) -> None:
        """Raise `Incomplete` once the run's time is up."""
        if process.stopping.is_set() or time.monotonic() > self.deadline:
            raise Incomplete(f"The run's time ran out during the check {check.id!r}.", "Raise --timeout.")


Check = Callable[[CheckContext, CheckConfig], Iterable[Hit]]
"""A check that can't run raises `Incomplete`. The hits that it yielded before that still count.

The runner masks each hit, fills in missing `evidence`, and applies `level` and inline allowances.
"""


def allows(line: str, id: str) -> bool:
    """Whether the line says `adversarial-review: allow <id>`. Several ids are joined by commas."""
    named = re.compile(rf"(?:[^\s,]+,[ \t]*)*{re.escape(id)}(?![\w/]|[.:-]\w)")
    return any(named.match(ids) for ids in _ALLOWANCE.findall(line))


def without_numbers(message: str) -> str:
    """Messages quote lengths, times and line numbers, which an edit shifts. Codes such as E501 stay."""
    return re.sub(r"\b\d+(\.\d+)?(m?s)?\b", "#", message)
