"""A person's word that a finding or a check hit is wrong. It covers that one defect, wherever it moves."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.change import DISMISSALS_FILE
from adversarial_gate.domain.findings import Finding, Hit
from adversarial_gate.system import state
from adversarial_gate.system.text import decode, digest, one_line, split_lines, squeeze
from adversarial_gate.system.tree import FILE_LIMIT, Tree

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
    quote: str
    """The finding's code, or the hit's evidence. Empty if it was dismissed in a clone that never saw it."""
    title: str
    why: str = ""
    within: str = ""
    check: str = ""
    """For a hit, the rule or check."""
    reviewers: tuple[str, ...] = ()


def parse_shared(data: bytes) -> tuple[list[Dismissal], list[int]]:
    """The dismissals in the shared file, and the numbers of the lines that are not one."""
    found, bad = [], []
    for number, line in enumerate(split_lines(decode(data)), 1):
        try:
            if line.strip():
                found.append(state.decode(line.encode(), Dismissal))
        except ValueError:
            bad.append(number)
    return found, bad


def dismiss_command(finding: Finding) -> tuple[str, ...]:
    """The id names the defect. The path and the title let a challenger recognise it in other words."""
    described = (f"--path={one_line(finding.path)}", f"--title={one_line(squeeze(finding.title))[:200]}")
    return (state.NAME, "dismiss", finding.id, "--shared", *described)


class Dismissals:
    """The local ones, the trusted branch's, and those that come with the change."""

    def __init__(self, store: state.Store, head: Tree, trusted: str | None, *, count_own: bool) -> None:
        self._store, self._head, self._trusted, self._count_own = store, head, trusted, count_own

    def waive_hits(self, hits: Sequence[Hit]) -> list[Hit]:
        return [self._waive_hit(hit) for hit in hits]

    def waive(self, finding: Finding) -> Finding:
        """Only by its id, by the same path, quote and title, or on a challenger's `same_as`."""
        if finding.status != "open":
            return finding
        named = {finding.id, *(ruling.same_as for ruling in finding.rulings)}
        matches = [d for d in self._all if not d.check and (d.id in named or self._is_identical(d, finding))]
        finding = self._waived(finding, matches)
        return replace(finding, status="dismissed") if finding.waived else finding

    def about(self, paths: Collection[str]) -> list[Dismissal]:
        """The dismissed findings that may be in these files."""
        return [d for d in self._all if not d.check and any(self._may_be_in(d, path) for path in paths)]

    def notes(self, items: Sequence[Finding | Hit]) -> list[str]:
        notes = [_UNACCEPTED] if any(item.pending_dismissal for item in items) else []
        for number in self._shared[2][:1] if items else ():
            notes.append(f"{DISMISSALS_FILE}, line {number}, is not a dismissal, and was ignored.")
        return notes

    def _waive_hit(self, hit: Hit) -> Hit:
        evidence = hit.evidence or hit.message
        hit = replace(hit, evidence=evidence, ref="c" + digest(hit.id, hit.path, evidence)[:7])
        if hit.waived and not self._count_own:
            hit = replace(hit, waived="", pending_dismissal=hit.waived)
        if not hit.waived:
            same = (d for d in self._all if (d.check, d.quote) == (hit.id, evidence))
            hit = self._waived(hit, [d for d in same if self._may_be_in(d, hit.path)])
        return replace(hit, blocking=False, pending_dismissal="") if hit.waived else hit

    def _waived(self, item: Item, matches: list[Dismissal]) -> Item:
        if settled := [dismissal for dismissal in matches if not self._all[dismissal]]:
            return replace(item, waived=settled[0].reason)
        if matches and self._count_own:
            return replace(item, waived=f"{matches[0].reason} (dismissed by this change)")
        return replace(item, pending_dismissal=matches[0].reason) if matches else item

    def _is_identical(self, dismissal: Dismissal, finding: Finding) -> bool:
        if (dismissal.title, squeeze(dismissal.quote)) != (finding.title, squeeze(finding.quote)):
            return False
        if not self._may_be_in(dismissal, finding.path):
            return False
        if dismissal.within == finding.within:
            return True
        # Its function may have been renamed, unless the same code stands in two places.
        content = self._head.content(finding.path)
        return content is None or squeeze(content.text).count(squeeze(finding.quote)) <= 1

    def _may_be_in(self, dismissal: Dismissal, path: str) -> bool:
        """A file that is gone may have been renamed to this one."""
        return dismissal.path == path or self._head.entry(dismissal.path) is None

    @cached_property
    def _all(self) -> dict[Dismissal, bool]:
        """Each dismissal, and whether it comes with the change under review."""
        own, trusted, _ = self._shared
        return dict.fromkeys(own, True) | dict.fromkeys(
            trusted + self._store.read_all("dismissals", Dismissal), False
        )

    @cached_property
    def _shared(self) -> tuple[list[Dismissal], list[Dismissal], list[int]]:
        """The change's own, committed or not; the trusted branch's; and the lines that can't be read."""
        git = self._head.git

        def committed(tree: str | None) -> bytes:
            found = git.read(f"{tree}:{DISMISSALS_FILE}", FILE_LIMIT) if tree else None
            return found[1] if found else b""

        path = git.root / DISMISSALS_FILE
        versions = (
            committed(self._head.id),
            path.read_bytes() if path.is_file() else b"",
            committed(self._trusted),
        )
        head, on_disk, trusted = map(parse_shared, versions)
        return head[0] + on_disk[0], trusted[0], head[1] + on_disk[1] + trusted[1]
