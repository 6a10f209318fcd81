"""The two trees for a commit, and for a review by hand or in CI."""

from collections.abc import Sequence

from adversarial_gate.domain.change import Target
from adversarial_gate.domain.options import Options
from adversarial_gate.resolve.branches import Branch, Branches
from adversarial_gate.system.errors import Incomplete, UsageError
from adversarial_gate.system.git import Git

_NOBODY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "-x-"), ("EMAIL", "x"), ("DATE", "1000000000 +0000"))
}
_NAME_A_BASE = "Pass --base REF, or set `base` in the config. --staged reviews only what is staged."


def staged_target(branches: Branches, base: Branch | None) -> Target:
    """What the next commit adds. In a merge, that leaves out the other side's work."""
    git = branches.git
    parents = _parents(git)
    return Target(
        base=merged_tree(git, parents),
        head=git.staged_tree(),
        base_label=" + ".join(("HEAD", "MERGE_HEAD")[: len(parents)]) or "nothing",
        head_label="staged",
        commit=parents[0] if parents else None,
        branch=branches.current,
        fork=git.maybe("merge-base", base.commit, *parents) if base and parents else None,
        staged=True,
    )


def branch_target(branches: Branches, base: Branch | None, options: Options) -> Target:
    """From the merge base to `--head`, or to HEAD with whatever is staged."""
    git = branches.git
    if options.head is None:
        heads, tree, name = _parents(git), git.staged_tree(), branches.current
    elif commit := git.commit(options.head):
        heads, tree = (commit,), git.tree(commit)
        ref = git.maybe("rev-parse", "--symbolic-full-name", options.head) or ""
        name = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else ""
    else:
        raise UsageError(f"--head {options.head}: there is no such commit.")
    if not heads:
        return staged_target(branches, base)
    if branches.event and not options.head:
        name = name or branches.event.branch
    staged = tree != git.tree(heads[0])
    if base is None:
        raise Incomplete("No base branch was found: there is no main or master.", _NAME_A_BASE)
    to_base = options.base is None and name == base.name and not branches.event
    if options.base is None:
        base = _own_base(branches, base, heads[0], name, staged)
    fork = _fork(branches, base, heads, by_user=options.base is not None) if base.commit else None
    return Target(
        base=git.tree(fork) if fork else git.empty_tree,
        head=tree,
        base_label=base.label,
        head_label=(options.head or name or "HEAD") + " + staged" * staged,
        subject="pull-request",
        commit=heads[0],
        commits=branches.commits(heads, [base.commit] if fork else []),
        to_base=to_base,
        branch=name,
        fork=fork,
        staged=staged,
    )


def merged_tree(git: Git, commits: Sequence[str]) -> str:
    """What git would make of merging these commits, with markers where they conflict."""
    if not commits:
        return git.empty_tree
    merged = commits[0]
    for commit in commits[1:]:
        merged = scratch_commit(git, merge(git, merged, commit)[0], merged, commit)
    return git.tree(merged)


def merge(git: Git, ours: str, theirs: str) -> tuple[str, list[bytes]]:
    """The merged tree, and the paths that conflict."""
    options = ("--write-tree", "--allow-unrelated-histories", "--no-messages", "--name-only", "-z")
    tree, *conflicts = git.run("merge-tree", *options, ours, theirs, ok=(0, 1)).split(b"\0")
    return tree.decode(), list(filter(None, conflicts))


def scratch_commit(git: Git, tree: str, *parents: str) -> str:
    flags = (part for parent in parents for part in ("-p", parent))
    return git.text("commit-tree", "--no-gpg-sign", *flags, tree, env=_NOBODY)


def _parents(git: Git) -> tuple[str, ...]:
    merging = git.git_dir / "MERGE_HEAD"
    head = git.commit("HEAD")
    return (head, *(merging.read_text().split() if merging.exists() else ())) if head else ()


def _own_base(branches: Branches, base: Branch, head: str, name: str, staged: bool) -> Branch:
    """The base branch can't be its own base: that would be an empty diff."""
    in_ci = branches.event is not None
    if branches.event and branches.event.is_request:
        return base
    if not (name == base.name or (in_ci and not name and head == base.commit)):
        return base
    if (previous := branches.previous_commit()) is not None:
        return Branch("the previous commit" if previous else "nothing", previous)
    upstream = branches.git.commit(f"{name}@{{upstream}}") if base.local else base.commit
    if upstream and not (in_ci and upstream == head):
        return Branch("its upstream" if base.local else base.label, upstream)
    if staged:
        return Branch("HEAD", head)
    raise Incomplete(f"This is {base.name} itself, and nothing says where the change starts.", _NAME_A_BASE)


def _fork(branches: Branches, base: Branch, heads: tuple[str, ...], *, by_user: bool) -> str:
    if fork := branches.merge_base(base, *heads):
        return fork
    if branches.shallow_commits():
        raise Incomplete(
            f"This clone is too shallow to find where the change left {base.label}.",
            "Run `git fetch --unshallow`.",
        )
    if by_user:
        raise UsageError(f"--base {base.label}: it shares no history with the change.")
    raise Incomplete(f"The change shares no history with {base.label}.", _NAME_A_BASE)
