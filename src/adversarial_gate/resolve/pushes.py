"""The two trees for a push: what it adds to the remote."""

import msgspec

from adversarial_gate.domain.change import Target
from adversarial_gate.resolve.branches import DEFAULT_NAMES, Branch, Branches
from adversarial_gate.resolve.targets import merged_tree
from adversarial_gate.system.errors import Incomplete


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


def push_target(branches: Branches, base: Branch | None, push: Push) -> Target:
    git = branches.git
    name = push.remote_ref.removeprefix("refs/heads/")
    tip, old = git.commit(push.new), git.commit(push.old) if push.old else None
    if tip is None:
        raise Incomplete(f"{push.local_ref} is not a commit, so it was not reviewed.", "Review it by hand.")
    to_base = name in {branch.name for branch in (base, branches.trusted) if branch}
    known = [old] if old and to_base else _known(branches, base, push, old, to_base)
    listed = git.text("rev-list", "--boundary", tip, "--not", *known, "--").split()
    commits = tuple(commit for commit in listed if not commit.startswith("-"))
    if branches.shallow_commits().intersection(commits):
        raise Incomplete(
            "This clone is too shallow to tell what the push adds.", "Run `git fetch --unshallow`."
        )
    boundaries = [commit[1:] for commit in listed if commit.startswith("-")] if commits else [tip]
    if len(boundaries) > 1:
        boundaries = git.text("merge-base", "--independent", *boundaries).split()
    fork = git.maybe("merge-base", base.commit, tip) if base and not (to_base and base.local) else None
    local = branches.current if push.local_ref == "HEAD" else push.local_ref.removeprefix("refs/heads/")
    labels = {old: f"the remote's {name}"} | ({base.commit: base.label} if base else {})
    branch = local if git.commit(f"refs/heads/{local}") else name
    return Target(
        base=merged_tree(git, boundaries),
        head=git.tree(tip),
        base_label=" + ".join(labels.get(commit, commit[:10]) for commit in boundaries) or "nothing",
        head_label=f"{local or tip[:10]}, pushed to {name}",
        commit=tip,
        commits=commits,
        boundaries=tuple(boundaries),
        to_base=to_base,
        branch=branch,
        fork=fork,
        pushing=True,
    )


def _known(branches: Branches, base: Branch | None, push: Push, old: str | None, to_base: bool) -> list[str]:
    """Revisions for the commits that are not this push's work."""
    known = [old] if old else []
    if not to_base:
        if push.remote in branches.remotes:
            known.append(f"--remotes={push.remote}")
        known += [branch.commit for branch in (base, branches.trusted) if branch and not branch.local]
        # With a fork as origin, a rebase brings in commits that only the upstream remote has.
        defaults = (f"refs/remotes/{r}/{name}" for r in branches.remotes for name in ("HEAD", *DEFAULT_NAMES))
        known += filter(None, map(branches.git.commit, defaults))
    elif base and not base.local and base.label == f"{push.remote}/{base.name}":
        known.append(base.commit)
    return known
