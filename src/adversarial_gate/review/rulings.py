"""From a challenger's opinion to a ruling. Whatever clears or lowers a claim needs a quote of real code."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.findings import Finding, Role, Ruling
from adversarial_gate.history.blockers import Blocker
from adversarial_gate.resolve.kinds import is_prose
from adversarial_gate.review.anchor import Place
from adversarial_gate.review.answers import Opinion
from adversarial_gate.review.assignment import Assignment
from adversarial_gate.review.panel import Member
from adversarial_gate.system.patterns import pattern

if TYPE_CHECKING:
    from adversarial_gate.review.versions import Version

_WORD = pattern(r"[A-Za-z0-9_]+|\w")
_NO_REPAIR = " (This closes nothing: it quotes no code that has changed since. To argue, use `reply`.)"


class NoRuling(Exception):
    """The opinion settles nothing. The message tells the challenger why."""


class Standing(msgspec.Struct, frozen=True):
    """A stored blocker that concerns this change."""

    name: str
    blocker: Blocker
    finding: Finding
    """Where it now stands, and whether it is still open."""
    raised: "Version"
    upheld: "Version"
    """The code on which it was raised, and the latest on which it was upheld again."""
    listed: bool = True
    """One that was closed on an earlier version is not reported again, but its claims stay settled."""


class Ruled(msgspec.Struct, frozen=True):
    ruling: Ruling
    place: Place | None
    """Where its quote stands."""


def rule(assignment: Assignment, claim: Finding, opinion: Opinion, member: Member, role: Role) -> Ruled:
    """On a claim that is heard for the first time, or that the author disputes."""
    place = _evidence(assignment, claim, opinion)
    ruling = _ruling(opinion, member, role, place)
    if opinion.verdict == "fixed":
        raise NoRuling('"fixed" is only for a finding marked `recheck`')
    if place is None and opinion.verdict == "refuted":
        raise NoRuling("a refutation must quote real code, in whole lines")
    if place is None and not claim.anchored:
        raise NoRuling("its quote is not in the code, so the verdict must quote the code that it is about")
    if opinion.verdict not in ("upheld", "partial"):
        return Ruled(ruling, place)
    if place and not claim.anchored:
        claim = replace(claim, path=place.path)  # The path decides whether it is on a risk path.
    corrected = _corrected(assignment, claim, opinion)
    if place is None and corrected.severity > claim.severity:
        if opinion.verdict == "partial":
            raise NoRuling("a lowering must quote real code, in whole lines")
        return Ruled(ruling, place)
    if (corrected.severity, corrected.harm, corrected.reach) != (claim.severity, claim.harm, claim.reach):
        ruling = replace(ruling, severity=corrected.severity, harm=corrected.harm, reach=corrected.reach)
    return Ruled(ruling, place)


def recheck(assignment: Assignment, standing: Standing, opinion: Opinion, member: Member) -> Ruled:
    """On an open blocker. It can only be closed, or left as it is."""
    place = _evidence(assignment, standing.finding, opinion)
    ruling = _ruling(opinion, member, "recheck", place)
    if opinion.verdict not in ("fixed", "refuted"):
        return Ruled(ruling, place)
    if place is None:
        raise NoRuling("a verdict that closes a finding must quote real code, in whole lines")
    # Asking again about the same code is a second roll of the dice, and no new evidence.
    head, paths = assignment.change.head, {standing.finding.path, place.path}
    was_rejected = all(standing.upheld.is_like(head, path) for path in paths)
    # A repair is new code. What shows that there never was a defect may be old.
    names = (standing.finding.path, standing.blocker.finding.path)
    is_reworked = standing.raised.differs(head, *names) and standing.upheld.differs(head, *names)
    is_refuted = opinion.verdict == "refuted" and is_reworked
    if is_refuted or (_is_new(assignment, standing, place) and not was_rejected):
        return Ruled(replace(ruling, verdict="fixed"), place)
    if is_reworked:
        raise NoRuling("a repair must be shown by quoting the new code, and that code was there before")
    return Ruled(replace(ruling, verdict="unsure", reason=opinion.reason + _NO_REPAIR), place)


def holds(lines: Sequence[str], part: Sequence[str]) -> bool:
    """Whether these very lines, with their indentation, stand together."""
    return "\n".join(("", *part, "")) in "\n".join(("", *lines, ""))


def _evidence(assignment: Assignment, claim: Finding, opinion: Opinion) -> Place | None:
    """A fragment is no evidence, and neither is a comment or a page that the change itself adds."""
    quote = opinion.quote or ""
    place = assignment.anchors.exact([opinion.path or "", claim.path], quote, claim.line)
    if place is None or _is_fragment(assignment, quote, place):
        return None
    if (
        place.changed
        and not assignment.target.whole_files
        and _is_only_words(assignment, claim, quote, place)
    ):
        return None
    return place


def _is_only_words(assignment: Assignment, claim: Finding, quote: str, place: Place) -> bool:
    """Whether it quotes prose or a comment, and the claim is not about that very text."""
    from adversarial_gate.review.comments import without_comments

    if is_prose(place.path):
        return place.path != claim.path
    if place.deleted:
        lines, part = place.quote.split("\n"), slice(None)
    else:
        lines, part = assignment.code.head_lines(place.path), slice(place.line - 1, place.end_line)
    words = Counter(_WORD.findall("\n".join(lines[part])))
    in_code = Counter(_WORD.findall("\n".join(without_comments(place.path, lines)[part])))
    if not in_code:
        return place.quote != claim.quote
    return Counter(word for word in _WORD.findall(quote) if word in words) <= words - in_code


def _is_fragment(assignment: Assignment, quote: str, place: Place) -> bool:
    """A quote must hold two whole words of the code, or be a line that has only one, such as `flush()`."""
    words = set(_WORD.findall(place.quote))
    quoted = words.intersection(_WORD.findall(quote))
    if len(quoted) != 1:
        return not quoted
    # Of a very long line, the place holds only the quote.
    is_line = place.deleted or holds(assignment.code.head_lines(place.path), place.quote.split("\n"))
    return not (is_line and quoted == words and len(place.quote.strip()) > 3)


def _ruling(opinion: Opinion, member: Member, role: Role, place: Place | None) -> Ruling:
    return Ruling(
        reviewer=member.name,
        family=member.family,
        role=role,
        verdict=opinion.verdict,
        reason=opinion.reason,
        path=place.path if place else "",
        quote=place.quote if place else "",
        condition=opinion.condition or "",
        same_as=(opinion.same_as or "").strip(),
    )


def _corrected(assignment: Assignment, claim: Finding, opinion: Opinion) -> Finding:
    """The challenger's facts come first, then a severity that it states, then what the claim said."""
    harm, reach = opinion.harm or claim.harm, opinion.reach or claim.reach
    if harm and reach and (opinion.harm or opinion.reach):
        return assignment.rated(replace(claim, harm=harm, reach=reach))
    if opinion.verdict == "partial" and opinion.severity not in (None, claim.severity):
        return replace(claim, severity=opinion.severity, harm=None, reach=None)
    return claim


def _is_new(assignment: Assignment, standing: Standing, place: Place) -> bool:
    """Whether the quoted code was written, moved or deleted since the blocker was raised."""
    from adversarial_gate.review.versions import checksums, checksums_by_line

    head, raised, blocker = assignment.change.head, standing.raised, standing.blocker
    before, after = raised.checksums(head.git, place.path), head.lines(place.path)
    if before is None:  # Only the blocker's hunk is left to compare with.
        edits = assignment.edits.footprint(assignment.anchors.moved(standing.finding, place)).cause
        return place.changed and not edits.issubset(blocker.hunk)
    if place.deleted:
        quoted = checksums(place.path, place.quote.split("\n"))
        return bool(quoted) and holds(before, quoted) and not holds(checksums(place.path, after), quoted)
    # Code is no newer for having moved from another file.
    origins = {blocker.finding.path}
    if not before and place.path in assignment.code.files:
        origins |= {assignment.code.files[place.path].old_path, *raised.changed}
    earlier = [before, *(raised.checksums(head.git, path) or [] for path in origins)]
    by_line = checksums_by_line(place.path, after)
    quoted = list(filter(None, by_line[place.line - 1 : place.end_line]))
    above = list(filter(None, by_line[max(0, place.line - 2) : place.line - 1]))
    below = list(filter(None, by_line[place.end_line : place.end_line + 1]))
    # Old neighbours show a move or a deletion. A new one shows nothing, unless it guards the faulty line.
    is_faulty_line = place.path == standing.finding.path and place.line == standing.finding.line
    above = [line for line in above if line in before or is_faulty_line]
    below = [line for line in below if line in before]
    now = list(filter(None, by_line))
    if quoted and place.changed and before and _count(now, quoted) > _count(before, quoted):
        return True  # A repair such as `return None` may stand elsewhere in the file too.
    return bool(quoted) and not any(holds(lines, [*above, *quoted, *below]) for lines in earlier)


def _count(lines: Sequence[str], part: Sequence[str]) -> int:
    return sum(lines[at : at + len(part)] == part for at in range(len(lines)))
