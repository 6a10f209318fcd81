"""One `git cat-file` that stays open, so that reading an object starts no process."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from adversarial_gate.system.git_process import GitError, start_git, until


class Found(msgspec.Struct, frozen=True):
    id: str
    size: int
    data: bytes


class Reader:
    """It closes itself whenever git's next answer could not be told from the rest of the last."""

    def __init__(
        self, cwd: Path, settings: Sequence[str], env: Mapping[str, str], *, may_fetch: bool
    ) -> None:
        command = (*settings, "cat-file", "--batch", "--follow-symlinks")
        self._child = start_git(cwd, command, env, stderr=subprocess.DEVNULL)
        self.may_fetch = may_fetch
        self.is_closed = False

    def ask(self, name: str, limit: int, start: int, deadline: float) -> Found | None:
        """None if the object is missing. Past `limit`, only its first `start` bytes are read."""
        if "\n" in name:
            return None
        try:
            if not self.may_fetch:  # Only a read that fetches can take long.
                return self._exchange(name, limit, start)
            with until(deadline, self._child, "fetch"):
                return self._exchange(name, limit, start)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            with self._child:
                self._child.kill()

    def _exchange(self, name: str, limit: int, start: int) -> Found | None:
        asking, answers = self._child.stdin, self._child.stdout
        assert asking and answers
        asking.write(os.fsencode(f"{name}\n"))
        asking.flush()
        fields = answers.readline().split()
        if len(fields) != 3 or not fields[2].isdigit():
            if fields[-1:] != [b"missing"]:  # Git has exited, or has more to say about a symlink.
                self.close()
            return None
        size = int(fields[2])
        if size > limit:
            data = answers.read(start)
            self.close()
        elif len(data := answers.read(size + 1)[:-1]) < size:
            raise GitError("cat-file", f"{name} is cut short")
        return Found(fields[0].decode(), size, data)
