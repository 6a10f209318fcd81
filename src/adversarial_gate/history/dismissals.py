"""A person's word that a finding or a check hit is wrong. It follows the code, not the line number."""

from collections.abc import Sequence
from functools import cached_property

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.change import DISMISSALS_FILE, Change
from adversarial_gate.domain.findings import Finding, Hit
from adversarial_gate.session import Session
from adversarial_gate.system import state
from adversarial_gate.system.text import decode, digest, split_lines
from adversarial_gate.system.tree import FILE_LIMIT

_UNACCEPTED = (
    "Under --strict, the change's own dismissals and allowances count only with --accept-dismissals."
)


class Dismissal(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Stored under `dismissals/<id>`, or as one line of the shared file."""

    id: str
    reason: str
    time: str
    path: str
    quote: str
    """The finding's code, or the hit's evidence."""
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
            found += [state.decode(line.encode(), Dismissal)] if line.strip() else []
        except ValueError:
            bad.append(number)
    return found, bad


class Dismissals:
    def __init__(self, session: Session, change: Change, trusted: str | None) -> None:
        self._session, self._change, self._trusted = session, change, trusted
        self._accept = not session.options.strict or session.options.accept_dismissals
        self.notes: dict[str, None] = {}

    def waive_hits(self, hits: Sequence[Hit]) -> list[Hit]:
        return [self._waive_hit(hit) for hit in hits]

    def waive(self, finding: Finding) -> Finding:
        """The same defect at the same code: by its words, or because a challenger said so."""
        if finding.status != "open":
            return finding
        named = {finding.id, *(ruling.same_as for ruling in finding.rulings)}
        reason = self._reason([d for d in self.at(finding) if d.id in named or _same_words(d, finding)])
        return replace(finding, status="dismissed", waived=reason) if reason else finding

    def at(self, finding: Finding) -> list[Dismissal]:
        """Dismissed findings about the code that this one quotes."""
        return [
            dismissal
            for dismissal in self._all
            if not dismissal.check
            and (dismissal.id == finding.id or share_code(dismissal.quote, finding.quote))
            and self._same_file(dismissal, finding.path)
            and (dismissal.within == finding.within or not self._has_twin(finding))
        ]

    def _waive_hit(self, hit: Hit) -> Hit:
        evidence = hit.evidence or hit.message
        hit = replace(hit, evidence=evidence, ref="c" + digest(hit.id, hit.path, evidence)[:7])
        if hit.waived and not self._accept:
            self.notes[_UNACCEPTED] = None
            hit = replace(hit, waived="")
        same = [
            d for d in self._all if (d.check, d.quote) == (hit.id, evidence) and self._same_file(d, hit.path)
        ]
        reason = hit.waived or self._reason(same)
        return replace(hit, waived=reason, blocking=False) if reason else hit

    def _reason(self, matches: list[Dismissal]) -> str:
        if settled := [dismissal for dismissal in matches if not self._all[dismissal]]:
            return settled[0].reason
        if matches and not self._accept:
            self.notes[_UNACCEPTED] = None
        return f"{matches[0].reason} (dismissed by this change)" if matches and self._accept else ""

    def _has_twin(self, finding: Finding) -> bool:
        content = self._change.head.content(finding.path)
        return content is not None and "".join(content.text.split()).count("".join(finding.quote.split())) > 1

    def _same_file(self, dismissal: Dismissal, path: str) -> bool:
        """A file that is gone may have been renamed to this one."""
        return dismissal.path == path or dismissal.path not in self._change.head.entries

    @cached_property
    def _all(self) -> dict[Dismissal, bool]:
        """Each dismissal, and whether it comes with the change under review."""
        git, path = self._session.git, self._session.git.root / DISMISSALS_FILE
        head, trusted = (
            tree and git.read(f"{tree}:{DISMISSALS_FILE}", FILE_LIMIT)
            for tree in (self._change.head.id, self._trusted)
        )
        sources = [(head[1] if head else b"", True), (path.read_bytes() if path.is_file() else b"", True)]
        everything: dict[Dismissal, bool] = {}
        for data, in_change in (*sources, (trusted[1] if trusted else b"", False)):
            found, bad = parse_shared(data)
            everything |= dict.fromkeys(found, in_change)
            if bad:
                self.notes[f"{DISMISSALS_FILE}, line {bad[0]}, is not a dismissal, and was ignored."] = None
        return everything | dict.fromkeys(self._session.store.read_all("dismissals", Dismissal), False)


def share_code(first: str, second: str) -> bool:
    """Whether two quotes have a line in common that is more than punctuation."""
    ours, theirs = ({"".join(line.split()) for line in quote.split("\n")} for quote in (first, second))
    return ours == theirs or any(sum(map(str.isalnum, line)) > 4 for line in ours & theirs)


def _same_words(dismissal: Dismissal, finding: Finding) -> bool:
    from adversarial_gate.review.similarity import same_defect

    shorter, longer = sorted((dismissal.title.casefold(), finding.title.casefold()), key=len)
    extended = dismissal.why == finding.why and f" {shorter} " in f" {longer} "
    return extended or same_defect(
        replace(finding, title=dismissal.title, why=dismissal.why, sources=()), finding
    )
