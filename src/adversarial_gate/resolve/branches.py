"""The trusted branch, the base branch, and where a branch left them."""

import re

import msgspec

from adversarial_gate.resolve import ci
from adversarial_gate.system.errors import Incomplete, UsageError
from adversarial_gate.system.git import Git

DEFAULT_NAMES = ("main", "master")


class Branch(msgspec.Struct, frozen=True):
    label: str
    commit: str
    name: str = ""
    """Without the remote."""
    local: bool = False


class Branches:
    def __init__(self, git: Git, remote: str | None, deadline: float) -> None:
        self.git = git
        self.deadline = deadline
        self.event = ci.event()
        self.remotes = git.text("remote").split()
        self.current = git.current_branch()
        # `origin` first: a push to a fork or a mirror is still held to the project's own config.
        self._preferred = sorted(self.remotes, key=lambda name: (name != "origin", name != remote))
        self.trusted = self._find_trusted()

    def source_of_policy(self) -> Branch | None:
        """When CI builds a push to the trusted branch, its tip is the change, so trust what came before."""
        pushed = self.event and self.trusted and self.event.branch in ("", self.trusted.name)
        previous = self.previous_commit() if pushed else None
        return Branch("the previous commit", previous) if previous else self.trusted

    def base(self, configured: str, *, required: bool) -> Branch | None:
        try:
            return self.named(configured, by_user=False) if configured else self.trusted
        except Incomplete:
            if required:
                raise
            return None

    def named(self, name: str, *, by_user: bool) -> Branch:
        """A base from `--base`, taken as git takes it, or from config, which prefers the remote's."""
        remote, _, rest = name.partition("/")
        short = rest if remote in self.remotes else name
        commit = self.git.commit(name)
        found = Branch(name, commit, short, local=short == name) if commit else None
        if not (found and by_user):
            found = self._remote_branch(short) if short == name else found
            found = found or (
                Branch(name, commit, short, local=True) if commit else self._fetch_branch(short)
            )
        if not found and self.event and self._deepen("--unshallow") and (commit := self.git.commit(name)):
            found = Branch(name, commit)
        if found:
            return found
        if by_user:
            raise UsageError(f"--base {name}: there is no such commit. Fetch it, or correct the name.")
        raise Incomplete(f"The configured base, {name}, was not found.", "Fetch it, or pass --base.")

    def merge_base(self, base: Branch, *heads: str) -> str | None:
        """None if there is none, or a shallow clone hides it. In CI, such a clone is deepened."""
        steps = iter(("--deepen=100", "--unshallow"))
        while True:
            found = self.git.maybe("merge-base", base.commit, *heads)
            shallow = self.shallow_commits()
            if found and shallow and shallow.intersection(self.commits(heads, [found])):
                found = None
            step = next(steps, None)
            if found or not (shallow and self.event and step and self._deepen(step, heads[0])):
                return found

    def previous_commit(self) -> str | None:
        """In CI, the commit that a push replaced; empty for a root push."""
        before = self.event.before if self.event else ""
        if not re.fullmatch("[0-9a-f]{40,64}", before):
            return None
        if not before.strip("0"):
            return ""
        if not self.git.commit(before):
            self._fetch(before)
        return self.git.commit(before)

    def commits(self, tips: tuple[str, ...], known: list[str]) -> tuple[str, ...]:
        return tuple(self.git.text("rev-list", *tips, "--not", *known, "--").split())

    def shallow_commits(self) -> set[str]:
        path = self.git.common_dir / "shallow"
        return set(path.read_text().split()) if path.exists() else set()

    def _find_trusted(self) -> Branch | None:
        if self.event and (target := self.event.target):
            return self._remote_branch(target) or self._fetch_branch(target) or self._local_branch(target)
        for remote in self._preferred:
            default = self.git.maybe("symbolic-ref", "-q", f"refs/remotes/{remote}/HEAD") or ""
            for name in (default.removeprefix(f"refs/remotes/{remote}/"), *DEFAULT_NAMES):
                if found := self._remote_branch(name, remote):
                    return found
        if self.event and self._preferred:
            listing = self.git.online(
                "ls-remote", "--symref", self._preferred[0], "HEAD", deadline=self.deadline
            )
            head = re.match(r"ref: refs/heads/(\S+)", listing or "")
            for name in (head[1],) if head else DEFAULT_NAMES:
                if found := self._fetch_branch(name):
                    return found
        return next(filter(None, map(self._local_branch, DEFAULT_NAMES)), None)

    def _remote_branch(self, name: str, remote: str | None = None) -> Branch | None:
        for candidate in [remote] if remote else self._preferred:
            if name and (commit := self.git.commit(f"refs/remotes/{candidate}/{name}")):
                return Branch(f"{candidate}/{name}", commit, name)
        return None

    def _local_branch(self, name: str) -> Branch | None:
        commit = self.git.commit(f"refs/heads/{name}")
        return Branch(name, commit, name, local=True) if commit else None

    def _fetch_branch(self, name: str) -> Branch | None:
        if self.event and self._preferred:
            self._fetch(f"+refs/heads/{name}:refs/remotes/{self._preferred[0]}/{name}")
        return self._remote_branch(name)

    def _fetch(self, source: str) -> bool:
        return self._deepen("--depth=100" if self.shallow_commits() else "--quiet", source)

    def _deepen(self, how: str, *sources: str) -> bool:
        """Fetch from the remote. A source that it doesn't have, such as a local merge, is left out."""
        if not self._preferred:
            return False
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", how)
        attempts = (sources, ()) if how.startswith(("--deepen", "--unshallow")) and sources else (sources,)
        return any(
            self.git.online(*fetch, self._preferred[0], *wanted, deadline=self.deadline) is not None
            for wanted in attempts
        )
