"""A person's word that a finding or a check hit is wrong. It covers that one defect, wherever it moves."""

import itertools
import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.change import DISMISSALS_FILE
from adversarial_gate.domain.findings import Finding, Hit
from adversarial_gate.history.shared import SharedFile
from adversarial_gate.system import state
from adversarial_gate.system.text import digest, one_line, squeeze
from adversarial_gate.system.tree import Tree

Item = TypeVar("Item", Finding, Hit)
_UNACCEPTED = (
    "In CI or under --strict, the change's own dismissals and allowances count only with --accept-dismissals."
)


class Dismissal(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Stored under `dismissals/<id>`, or as one line of the shared file."""

    id: str
    reason: str
    time: str
    path: str
    blob: str = ""
    """Its file as it then was, by which git can tell where that was renamed to."""
    part_of: str = ""
    """For a claim that was dismissed with a finding in another file, that finding's id."""
    quote: str
    """The finding's code, or the hit's evidence. A clone that never saw the hit stores a digest of that."""
    title: str
    why: str = ""
    within: str = ""
    check: str = ""
    """For a hit, the rule or check."""
    reviewers: tuple[str, ...] = ()
    by: str = ""
    """Git's `user.name` where it was made."""
    agent: str = ""
    """The coding agent that made it, if one did."""

    def replaces(self, other: "Dismissal") -> bool:
        """A finding keeps its id when its code is copied, and each file's copy is dismissed apart."""
        return (self.id, self.path) == (other.id, other.path)

    @property
    def signed(self) -> str:
        """The reason, with who gave it and when."""
        who = f"the agent {self.agent}, for {self.by or 'its user'}" if self.agent else self.by
        return f"{self.reason} ({', '.join(filter(None, (who, self.time[:10])))})"


SHARED = SharedFile(DISMISSALS_FILE, Dismissal)


def dismiss_command(finding: Finding) -> tuple[str, ...]:
    """The id names the defect. The path and the title let a challenger recognise it in other words."""
    described = (f"--path={one_line(finding.path)}", f"--title={one_line(squeeze(finding.title))[:200]}")
    others = (f"--also={id}:{one_line(path)}" for id, path in finding.elsewhere)
    return (state.NAME, "dismiss", finding.id, "--shared", *described, *others)


class Dismissals:
    """The local ones, the trusted branch's, and those that come with the change."""

    def __init__(self, store: state.Store, head: Tree, trusted: str | None, *, count_own: bool) -> None:
        self._store, self._head, self._trusted, self._count_own = store, head, trusted, count_own
        self._renames: dict[tuple[str, str], bool] = {}

    def waive_hits(self, hits: Sequence[Hit]) -> list[Hit]:
        return [self._waive_hit(hit) for hit in hits]

    def waive(self, finding: Finding) -> Finding:
        """By a challenger's `same_as`; or in its own file by its id, or by the same quote and title."""
        if finding.status != "open":
            return finding
        named = {ruling.same_as for ruling in finding.rulings}
        matches = [dismissal for dismissal in self.about([finding.path]) if dismissal.id in named]
        same = (d for d in self._all if d.id == finding.id or self._is_identical(d, finding))
        matches += [dismissal for dismissal in same if self._is_in(dismissal, finding.path)]
        finding = self._waived(finding, matches)
        return replace(finding, status="dismissed") if finding.waived else finding

    def about(self, paths: Collection[str]) -> list[Dismissal]:
        """The dismissed findings in these files, and those whose own file is gone, as they may have moved."""
        findings = (dismissal for dismissal in self._all if not dismissal.check)
        return [d for d in findings if d.path in paths or self._head.entry(d.path) is None]

    def notes(self, items: Sequence[Finding | Hit]) -> list[str]:
        notes = [_UNACCEPTED] if any(item.pending_dismissal for item in items) else []
        if items and None in itertools.chain(*self._shared):
            notes.append(f"A line of {SHARED.name} is not a dismissal, and was ignored.")
        return notes

    def _waive_hit(self, hit: Hit) -> Hit:
        evidence = hit.evidence or hit.message
        hit = replace(hit, evidence=evidence, ref="c" + digest(hit.id, hit.path, evidence)[:7])
        if hit.waived and not self._count_own:
            hit = replace(hit, waived="", pending_dismissal=hit.waived)
        if not hit.waived:
            same = (d for d in self._all if d.check == hit.id and d.quote in (evidence, digest(evidence)))
            hit = self._waived(hit, [d for d in same if self._is_in(d, hit.path)])
        return replace(hit, blocking=False, pending_dismissal="") if hit.waived else hit

    def _waived(self, item: Item, matches: list[Dismissal]) -> Item:
        if settled := [dismissal for dismissal in matches if not self._all[dismissal]]:
            return replace(item, waived=settled[0].signed if settled[0].agent else settled[0].reason)
        if matches and self._count_own:
            return replace(item, waived=f"{matches[0].signed} (dismissed by this change)")
        return replace(item, pending_dismissal=matches[0].signed) if matches else item

    def _is_identical(self, dismissal: Dismissal, finding: Finding) -> bool:
        if (dismissal.title, squeeze(dismissal.quote)) != (finding.title, squeeze(finding.quote)):
            return False
        if dismissal.within == finding.within:
            return True
        # Its function may have been renamed, unless the same code stands in two places.
        content = self._head.content(finding.path)
        return content is None or squeeze(content.text).count(squeeze(finding.quote)) <= 1

    def _is_in(self, dismissal: Dismissal, path: str) -> bool:
        """Whether this is its file, under the same name or one that git sees as a rename."""
        if dismissal.path in (path, one_line(path)):
            return True
        git, now = self._head.git, self._head.entry(path)
        if now is None or self._head.entry(dismissal.path):
            return False
        blob = dismissal.blob
        if not (re.fullmatch("[0-9a-f]{40,64}", blob) and git.object_id(blob)):
            trusted = Tree(git, self._trusted).entry(dismissal.path) if self._trusted else None
            blob = trusted.blob if trusted else ""
        if blob and (blob, now.blob) not in self._renames:
            old = git.edited_tree(git.empty_tree, {"old": ("100644", blob)})
            new = git.edited_tree(git.empty_tree, {"new": ("100644", now.blob)})
            self._renames[blob, now.blob] = git.text("diff-tree", "-M", "--name-status", old, new)[0] == "R"
        return self._renames.get((blob, now.blob), False)

    @cached_property
    def _all(self) -> dict[Dismissal, bool]:
        """Each dismissal, and whether it comes with the change under review."""
        own, trusted = self._shared
        settled = [*filter(None, trusted), *self._store.read_all("dismissals", Dismissal)]
        return dict.fromkeys(filter(None, own), True) | dict.fromkeys(settled, False)

    @cached_property
    def _shared(self) -> tuple[list[Dismissal | None], list[Dismissal | None]]:
        """The change's own, committed or not, and the trusted branch's."""
        git = self._head.git
        own = SHARED.committed(git, self._head.id) + SHARED.on_disk(git)
        return own, SHARED.committed(git, self._trusted)
