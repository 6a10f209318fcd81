"""The reviews of a push: what the destination lacks, with the work that several refs share read once."""

import os
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.change import Target
from adversarial_gate.resolve.branches import Branch, Branches
from adversarial_gate.resolve.changes import differing
from adversarial_gate.resolve.destination import Destination, Push
from adversarial_gate.resolve.targets import merged_tree
from adversarial_gate.resolve.worktree import listing
from adversarial_gate.system.errors import Incomplete
from adversarial_gate.system.git import Git
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import count

_TAG_HEADER = 100
"""Enough bytes for a tag object's first line, which names what it points at."""
_SHALLOW = (
    "This clone is too shallow to tell what the push adds, so all of it counts as new. "
    "Run `git fetch --unshallow` to narrow it."
)


class _Ref(msgspec.Struct, frozen=True):
    push: Push
    tip: str


class _Review(msgspec.Struct):
    ref: _Ref
    target: Target
    earlier_refs: list[str] = []
    """Other refs of the push that point into this one's history."""


def push_targets(
    branches: Branches,
    store: Store,
    base: Branch | None,
    pushes: Sequence[Push],
    skip_branches: Sequence[str],
) -> list[Target]:
    """Between them, the targets hold every commit and annotated tag that the push sends."""
    git = branches.git
    destination = Destination(branches, store, base, pushes, skip_branches)
    refs, others = [], []
    for push in pushes:
        if tip := git.commit(push.new):
            refs.append(_Ref(push, tip))
        else:
            others.append(_bare_object(git, push))
    reviews = _group(branches, base, destination, refs) if refs else []
    return [*map(_finished, reviews), *others]


def _group(
    branches: Branches, base: Branch | None, destination: Destination, refs: Sequence[_Ref]
) -> list[_Review]:
    """A ref gets a review of its own only if it has work that no earlier review reads."""
    git = branches.git
    reviews: list[_Review] = []
    holder: dict[str, _Review] = {}
    for ref in _in_order(branches, destination, refs):
        # History that a long-lived branch brings is that branch's work, and a tag only marks history.
        done = [r.ref.tip for r in reviews if not ref.push.branch or r.target.to_base]
        review = holder.get(ref.tip)
        if review and (review.ref.tip in done or review.ref.tip == ref.tip):
            if review.ref.tip != ref.tip:
                review.earlier_refs.append(ref.push.name)
        else:
            target = _target(branches, base, destination, ref, done)
            target = _without_shared(git, target, [review.target for review in reviews])
            if reviews and target.base == target.head:
                review = review or reviews[0]
                commits = tuple(commit for commit in target.commits if commit not in holder)
                review.target = replace(review.target, commits=commits + review.target.commits)
            else:
                review = _Review(ref, target)
                reviews.append(review)
            for commit in target.commits:
                holder.setdefault(commit, review)
        review.target = replace(review.target, tags=(*review.target.tags, *_tags(git, ref.push.new)))
    return reviews


def _in_order(branches: Branches, destination: Destination, refs: Sequence[_Ref]) -> list[_Ref]:
    """The base branch, long-lived branches, other branches, tags, skipped branches; descendants first."""
    if len(refs) == 1:
        return list(refs)
    commits = branches.commits([ref.tip for ref in refs], destination.holds(to_base=True))
    age = {commit: index for index, commit in enumerate(commits)}

    def rank(ref: _Ref) -> tuple[int, ...]:
        name = ref.push.branch
        kinds = (
            destination.skips(name),
            not destination.is_base(name),
            not destination.is_long_lived(name),
            not name,
        )
        return (*kinds, age.get(ref.tip, len(age)))

    return sorted(refs, key=rank)


def _target(
    branches: Branches, base: Branch | None, destination: Destination, ref: _Ref, done: Sequence[str]
) -> Target:
    """`done` are the tips of refs of this push whose history is not this ref's work."""
    git, push, tip = branches.git, ref.push, ref.tip
    to_base, skipped = destination.is_base(push.branch), destination.skips(push.branch)
    known = [*destination.holds(to_base=to_base, skipped=skipped), *done]
    vouched = destination.vouched(to_base=to_base)
    own, boundaries = branches.work([tip], [*known, *vouched])
    commits = branches.commits([tip], known) if vouched else own

    notes = list(destination.notes)
    if upstream := len(commits) - len(own):
        notes.append(
            f"Already on {branches.upstream}, so checked for secrets only: {count(upstream, 'commit')}."
        )
    if skipped:
        notes.append(
            f"{push.branch} matches `skip_branches`, so it got the checks alone and is not reviewed."
        )
    if branches.shallow_commits().intersection(own):
        notes.append(_SHALLOW)
    if done and own and set(boundaries) - set(known):
        notes.append(
            f"{push.name} is reviewed from where it branched off. Older code that only it still holds is not."
        )

    local = branches.current if push.local_ref == "HEAD" else push.local_ref.removeprefix("refs/heads/")
    labels = {git.commit(push.old) if push.old else None: f"the remote's {push.name}"}
    fork = None
    if base and not (to_base and base.local):
        nearest = branches.nearest(base, [tip])
        labels[nearest.commit] = nearest.label
        fork = git.maybe("merge-base", nearest.commit, tip)
    return Target(
        base=merged_tree(git, boundaries),
        head=git.tree(tip),
        base_label=" + ".join(labels.get(commit, commit[:10]) for commit in boundaries) or "nothing",
        head_label=f"{local or tip[:10]}, pushed to {push.name}",
        commit=tip,
        commits=commits,
        own_commits=own,
        boundaries=boundaries,
        to_base=destination.is_long_lived(push.branch),
        branch=local if git.commit(f"refs/heads/{local}") else push.name,
        fork=fork,
        pushing=True,
        checks_only=skipped,
        notes=tuple(notes),
    )


def _without_shared(git: Git, target: Target, earlier: Sequence[Target]) -> Target:
    """Leave out each file whose very same edit is in the review of a ref that shares its commits."""
    own = set(target.own_commits)
    for other in earlier:
        if own.isdisjoint(other.own_commits):
            continue
        theirs = set(differing(git, other.base, other.head))
        files: dict[str, tuple[str, str] | None] = {}
        for old_path, path, _, new in theirs.intersection(differing(git, target.base, target.head)):
            # A name that `differing` had to escape can't be written back, so that file is read again.
            if "\\" not in old_path + path:
                files.setdefault(os.fsdecode(old_path.encode()), None)
                files[os.fsdecode(path.encode())] = (new.mode, new.blob) if new else None
        if files:
            label = f"{target.base_label} + what it shares with {other.branch}"
            target = replace(target, base=git.edited_tree(target.base, files), base_label=label)
    return target


def _finished(review: _Review) -> Target:
    target = replace(review.target, tags=tuple(dict.fromkeys(review.target.tags)))
    if not review.earlier_refs:
        return target
    note = (
        f"This history also holds {count(len(review.earlier_refs), 'other ref')} of the push: "
        f"{listing(review.earlier_refs)}. Code that only they hold is checked for secrets, and not reviewed."
    )
    return replace(target, notes=(*target.notes, note))


def _tags(git: Git, name: str) -> Iterator[str]:
    """The annotated tag that `name` is, and any tag that it points at in turn."""
    while tag := git.object_id(f"{name}^{{tag}}"):
        yield tag
        content = git.read(tag, _TAG_HEADER * 1000, _TAG_HEADER)
        if not content:
            return
        name = content[1].split(maxsplit=2)[1].decode()


def _bare_object(git: Git, push: Push) -> Target:
    """A ref can point at a tree or a single file, with no commit. All of it is new."""
    tree = git.object_id(f"{push.new}^{{tree}}")
    if not tree:
        blob = git.object_id(f"{push.new}^{{blob}}")
        if not blob:
            raise Incomplete(f"{push.local_ref} is not in this repository.", "Check it with `git fsck`.")
        tree = git.edited_tree(git.empty_tree, {push.name.rpartition("/")[2]: ("100644", blob)})
    return Target(
        base=git.empty_tree,
        head=tree,
        base_label="nothing",
        head_label=f"{push.local_ref}, pushed to {push.name}",
        tags=tuple(_tags(git, push.new)),
        pushing=True,
    )
