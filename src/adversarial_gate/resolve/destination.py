"""What the destination of a push already has, and which other commits need no model."""

import re
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase

import msgspec

from adversarial_gate.resolve.branches import Branch, Branches
from adversarial_gate.system.git import Git
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest

_ASKING_SECONDS = 20
_UNANSWERED = "The destination did not list its branches, so commits that it may already have count as new."
_UNFETCHED = (
    "The destination has commits that this clone lacks, so more may count as new. Run `git fetch --prune`."
)


class Push(msgspec.Struct, frozen=True, kw_only=True):
    """One ref of a push."""

    remote: str
    url: str = ""
    local_ref: str
    remote_ref: str
    new: str
    """Any name for what is pushed."""
    old: str = ""
    """A commit that the remote is known to have: the ref's old tip, where there is one."""

    @property
    def name(self) -> str:
        return re.sub("^refs/(heads|tags)/", "", self.remote_ref)

    @property
    def branch(self) -> str:
        """Empty for a tag, or any other ref that is not a branch."""
        return self.name if self.remote_ref.startswith("refs/heads/") else ""


class Destination:
    def __init__(
        self,
        branches: Branches,
        store: Store,
        base: Branch | None,
        pushes: Sequence[Push],
        skip_branches: Sequence[str],
    ) -> None:
        self._branches = branches
        self._skip_branches = skip_branches
        self._bases = {branch.name for branch in (base, branches.trusted) if branch and branch.name}
        self._named = pushes[0].remote
        self._remote = _remote_at(branches, pushes[0])
        self.notes: list[str] = []
        self._tips = self._list_branches(pushes, store)
        """The commit of each of its branches, by name. Other refs that the push names are here in full."""
        for push in pushes:
            if (old := branches.git.commit(push.old) if push.old else None) and not self._is_skipped(old):
                self._tips[push.branch or push.remote_ref] = old

    def is_base(self, branch: str) -> bool:
        return branch in self._bases

    def is_long_lived(self, branch: str) -> bool:
        return self.is_base(branch) or self._branches.is_long_lived(branch)

    def skips(self, branch: str) -> bool:
        return bool(branch) and any(fnmatchcase(branch, pattern) for pattern in self._skip_branches)

    def holds(self, *, to_base: bool, skipped: bool = False) -> list[str]:
        """The tips whose history is not a push's work. For a push to a skipped branch, all count."""
        return list(self._tips.values()) if skipped else self._counted(self._tips, long_lived=to_base)

    def vouched(self, *, to_base: bool) -> list[str]:
        """The tips of the project's upstream, where that is another place."""
        upstream = self._branches.upstream
        if upstream in (None, self._remote):
            return []
        return self._counted(self._branches.of(upstream), long_lived=to_base and upstream == self._named)

    def _counted(self, tips: dict[str, str], *, long_lived: bool) -> list[str]:
        """A skipped branch was never reviewed, and a feature branch is read again as it enters the base."""
        return [
            commit
            for name, commit in tips.items()
            if not self.skips(name) and (self.is_long_lived(name) or not long_lived)
        ]

    def _is_skipped(self, commit: str) -> bool:
        """For a new branch, a runner gives any commit of the remote as the old tip, reviewed or not."""
        skipped = [tip for name, tip in self._tips.items() if self.skips(name)]
        if not skipped or self._branches.commits([commit], skipped):
            return False
        return bool(self._branches.commits([commit], self.holds(to_base=False)))

    def _list_branches(self, pushes: Sequence[Push], store: Store) -> dict[str, str]:
        """From the remote-tracking branches, unless they may be about another place. Then it is asked."""
        url = pushes[0].url
        if not self._remote:
            return self._ask(url or self._named)
        tracked = self._branches.of(self._remote)
        gone = {push.branch for push in pushes if not push.old} & tracked.keys()
        # Git keeps tracking branches when a remote's URL changes, so the last push's address is stored.
        name, address = f"remotes/{digest(self._remote)}", digest(_place(url))
        earlier = (store.read(name, str) or self._cloned_from()) if url and tracked else address
        if earlier not in (None, address) or any(map(self.is_long_lived, gone)):
            tips = self._ask(url or self._named)
        elif earlier is None:
            tips = self._confirmed(url, tracked)
        else:
            tips = tracked = {branch: commit for branch, commit in tracked.items() if branch not in gone}
        if tips != tracked and self._branches.commits(list(tracked.values()), list(tips.values())):
            if earlier:
                store.write(name, "unsettled")  # It is asked again until it has every tracked commit.
        elif url:
            store.write(name, address)
        return tips

    def _confirmed(self, url: str, tracked: dict[str, str]) -> dict[str, str]:
        """Where no earlier address is on record, the tracking branches count unless the remote differs.

        Usually its branches have only moved on since the last fetch, which their new commits show.
        """
        tips = self._listed(url)
        if tips is None:
            return tracked
        fetched = self._branches.git.sizes(tips.values())
        moved = [name for name in tips.keys() & tracked.keys() if tips[name] not in fetched]
        wanted = [f"refs/heads/{name}" for name in moved]
        if moved and not self._branches.git.fetch_privately(url, wanted, self._deadline()):
            return tips | {name: tracked[name] for name in moved}
        return tips

    def _cloned_from(self) -> str | None:
        """Before the first push, only git's log of the clone knows an earlier address."""
        log = self._branches.git.maybe("reflog", "--format=%gs", f"refs/remotes/{self._remote}/HEAD", "--")
        cloned = re.search("(?m)^clone: from (.*)", log or "")
        return digest(_place(cloned[1])) if cloned else None

    def _ask(self, url: str) -> dict[str, str]:
        tips = self._listed(url)
        if tips is None:
            self.notes.append(_UNANSWERED)
        elif len(self._branches.git.sizes(tips.values())) < len(set(tips.values())):
            self.notes.append(_UNFETCHED)
        return tips or {}

    def _deadline(self) -> float:
        return min(self._branches.deadline, time.monotonic() + _ASKING_SECONDS)

    def _listed(self, url: str) -> dict[str, str] | None:
        listing = self._branches.git.online("ls-remote", "--heads", "--", url, deadline=self._deadline())
        if listing is None:
            return None
        return {name: commit for commit, name in re.findall(r"(?m)^(\w+)\trefs/heads/(\S+)", listing)}


def _remote_at(branches: Branches, push: Push) -> str | None:
    """The remote that is fetched from the place that this push goes to. A push URL can lead elsewhere."""
    for remote in sorted(branches.remotes, key=lambda name: name != push.remote):
        if not push.url:
            return remote if remote == push.remote else None
        if _place(_fetch_url(branches.git, remote)) == _place(push.url):
            return remote
    return None


def _fetch_url(git: Git, remote: str) -> str:
    if any(key.endswith(".insteadof") for key, _ in git.config):
        return git.maybe("remote", "get-url", "--", remote) or ""
    return next(iter(git.values(f"remote.{remote}.url")), "")


def _place(url: str) -> str:
    """The host and path, which a repository's HTTPS and SSH addresses have in common."""
    bare = re.sub(r"^([\w+]+://)?([^/@]*@)?", "", url)
    return bare.replace(":", "/", 1).rstrip("/").removesuffix(".git")
