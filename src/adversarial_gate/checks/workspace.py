"""Runs a command in a scratch checkout of a tree."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from adversarial_gate.checks import diagnostics, toolchain
from adversarial_gate.checks.checkout import write_checkout
from adversarial_gate.checks.plan import FILES
from adversarial_gate.system import process
from adversarial_gate.system.git import plain_environment, run_git
from adversarial_gate.system.tree import Tree

# cmd.exe, which runs npm's shims, takes 8,191 characters. Linux and macOS take at least 128 KB.
_ARGUMENT_BYTES = 6_000 if os.name == "nt" else 100_000


class Outcome(NamedTuple):
    code: int
    """The first exit status that is not 0, if there is one."""
    output: str
    crashed: bool


class Workspace:
    def __init__(self, tree: Tree, folder: Path) -> None:
        self.tree, self.folder = tree, folder
        self.left_out = write_checkout(tree, folder)
        toolchain.link(tree.git.root, tree, folder)
        self._track()

    def run(self, argv: Sequence[str], files: Sequence[str], deadline: float) -> Outcome:
        """`{files}` stands for the files. Too many for one command line go in several runs."""
        env = toolchain.environment(self.tree.git.root)
        runs = []
        for batch in _batches(files) if FILES in argv else [[]]:
            words = [part for word in argv for part in (batch if word == FILES else [word])]
            runs.append(process.run(words, cwd=self.folder, env=env, deadline=deadline))
        failed = [run for run in runs if run.code]
        output = "\n".join(text for run in failed for text in (run.stdout, run.stderr))
        return Outcome(
            failed[0].code if failed else 0,
            diagnostics.plain(output, str(self.folder), os.path.realpath(self.folder)).strip(),
            any(diagnostics.crashed(run.code, diagnostics.plain(run.stderr)) for run in failed),
        )

    def rewritten(self, paths: Sequence[str]) -> list[str]:
        """Those of the files that a fixer has changed, which its exit status may not tell."""
        return [
            path
            for path in paths
            if (content := self.tree.content(path))
            and not content.too_large
            and (self.folder / path).is_file()
            and (self.folder / path).read_bytes() != content.data
        ]

    def _track(self) -> None:
        """Make it a repository of its own: scripts ask `git ls-files`, and .gitignore counts only in one."""
        git, own = self.tree.git, self.folder / ".git"
        hashing = "--object-format=" + ("sha1" if len(self.tree.id) == 40 else "sha256")
        run_git(self.folder, ("init", "-q", "--template=", hashing), plain_environment())
        objects = git.run("rev-parse", "--path-format=absolute", "--git-path", "objects")
        (own / "objects" / "info" / "alternates").write_bytes(objects)
        # Git refuses a tree with an unsafe name. The command can do without an index then.
        run_git(self.folder, ("read-tree", self.tree.id), plain_environment(), ok=(0, 128))


@contextlib.contextmanager
def workspace(tree: Tree) -> Iterator[Workspace]:
    """A new one for each command, so that none sees what another wrote."""
    with tempfile.TemporaryDirectory(dir=tree.git.scratch, ignore_cleanup_errors=True) as folder:
        yield Workspace(tree, Path(folder))


def _batches(files: Sequence[str]) -> list[list[str]]:
    batches: list[list[str]] = []
    room = 0
    for path in files:
        # Programs read a leading dash as an option, and many read @name as a file of arguments.
        word = f"./{path}" if path.startswith(("-", "+", "@")) else path
        size = len(word.encode()) + 9  # With its terminator and its pointer.
        if size > room:
            batches.append([])
            room = _ARGUMENT_BYTES
        batches[-1].append(word)
        room -= size
    return batches
