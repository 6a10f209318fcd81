"""Recognises a branch's own past, across amends, rebases and renames."""

import re
from functools import cached_property

from adversarial_gate.domain.change import Target
from adversarial_gate.system.git import Git


class Lineage:
    def __init__(self, git: Git, target: Target) -> None:
        self._git, self._target = git, target
        self.name = target.branch or f"detached in {git.git_dir.name}"
        self.commit = "" if target.staged or target.commit == target.fork else target.commit or ""
        """The commit that holds the change, if it has one of its own."""

    @cached_property
    def names(self) -> list[str]:
        """The present one first."""
        return [self.name, *re.findall(r"Branch: renamed refs/heads/(\S+) to ", self._reflog)]

    def includes(self, name: str, commit: str) -> bool:
        if name == self.name or name in self.names:
            return True
        fork = self._target.fork
        return commit in self._commits and not (fork and self._git.is_ancestor(commit, fork))

    @cached_property
    def _reflog(self) -> str:
        ref = f"refs/heads/{self._target.branch}"
        return self._git.maybe("log", "-g", "--no-show-signature", "--format=%H %gs", ref, "--") or ""

    @cached_property
    def _commits(self) -> set[str]:
        target = self._target
        own = (
            self._git.text("rev-list", target.commit, f"^{target.fork}")
            if target.commit and target.fork
            else ""
        )
        return {*target.commits, *own.split(), *re.findall(r"(?m)^\w+", self._reflog)}
