"""From a challenger's opinion to a ruling. Whatever clears or lowers a claim needs a quote of real code."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.findings import Finding, Role, Ruling
from adversarial_gate.history.blockers import Blocker
from adversarial_gate.resolve.kinds import is_prose
from adversarial_gate.review.anchor import Place
from adversarial_gate.review.answers import Opinion
from adversarial_gate.review.assignment import Assignment
from adversarial_gate.review.panel import Member
from adversarial_gate.system import syntax
from adversarial_gate.system.patterns import pattern
from adversarial_gate.system.text import digest
from adversarial_gate.system.tree import Tree

_COMMENT = pattern(r"\s*(//|/\*|\*\s|\*/|--\s|<!--|$)")
_COMMENT_OR_HASH = pattern(rf"\s*#(?![!\[])|{_COMMENT.pattern}")
_HASH_IS_CODE = ("c", "cpp", "csharp", "css", "javascript", "swift", "tsx", "typescript")
_NO_REPAIR = " (This closes nothing: it quotes no code that has changed since.)"


class NoRuling(Exception):
    """The opinion settles nothing. The message tells the challenger why."""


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
        raise NoRuling("a refutation must quote real code")
    if place is None and not claim.anchored:
        raise NoRuling("its quote is not in the code, so the verdict must quote the code that it is about")
    if opinion.verdict not in ("upheld", "partial"):
        return Ruled(ruling, place)
    corrected = _corrected(
        assignment, replace(claim, path=place.path) if place and not claim.anchored else claim, opinion
    )
    if place is None and corrected.severity > claim.severity:
        if opinion.verdict == "partial":
            raise NoRuling("a lowering must quote real code")
        return Ruled(ruling, place)
    if (corrected.severity, corrected.harm, corrected.reach) != (claim.severity, claim.harm, claim.reach):
        ruling = replace(ruling, severity=corrected.severity, harm=corrected.harm, reach=corrected.reach)
    return Ruled(ruling, place)


def recheck(
    assignment: Assignment, claim: Finding, opinion: Opinion, member: Member, blocker: Blocker
) -> Ruled:
    """On an open blocker, which now stands as `claim`. It can only be closed, or left as it is."""
    place = _evidence(assignment, claim, opinion)
    ruling = _ruling(opinion, member, "recheck", place)
    if opinion.verdict not in ("fixed", "refuted"):
        return Ruled(ruling, place)
    if place is None and not (opinion.verdict == "fixed" and assignment.code.entry(claim.path) is None):
        raise NoRuling("a verdict that closes a finding must quote real code")
    # Asking again about the same code is a second roll of the dice, and no new evidence.
    reworked = opinion.verdict == "refuted" and blocker.code not in ("", code_digest(assignment, claim.path))
    if place is None or reworked or _is_new(assignment, claim, place, blocker):
        return Ruled(replace(ruling, verdict="fixed"), place)
    return Ruled(replace(ruling, verdict="unsure", reason=opinion.reason + _NO_REPAIR), place)


def code_digest(assignment: Assignment, path: str) -> str:
    """Stands for a file as it is now, without its comments and blank lines."""
    return digest(_code_lines(path, assignment.change.head.lines(path)))


def holds(lines: Sequence[str], part: Sequence[str]) -> bool:
    """Whether these very lines, with their indentation, stand together."""
    return "\n".join(("", *part, "")) in "\n".join(("", *lines, ""))


def surroundings(lines: Sequence[str], place: Place) -> Sequence[str]:
    """The quoted lines with one more on each side, since a repair may be a move or a deletion."""
    return lines[max(0, place.line - 2) : place.end_line + 1]


def _evidence(assignment: Assignment, claim: Finding, opinion: Opinion) -> Place | None:
    """Punctuation is no evidence, and neither is a comment that the change itself adds."""
    quote = opinion.quote or ""
    if not any(map(str.isalnum, quote)):
        return None
    place = assignment.anchors.exact([opinion.path or "", claim.path], quote, claim.line)
    if place and place.changed and not assignment.target.whole_files and place.quote != claim.quote:
        # The opinion may quote only the comment at the end of a line of code.
        is_code = all(_code_lines(place.path, text.split("\n")) for text in (place.quote, quote))
        return place if is_code else None
    return place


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


def _is_new(assignment: Assignment, claim: Finding, place: Place, blocker: Blocker) -> bool:
    """Whether the quoted code, or what stands beside it, has changed since the blocker was raised."""
    head, in_own_file = assignment.change.head, place.path == claim.path
    if not head.git.object_id(blocker.head):  # That version was never committed, so only its digest is left.
        return blocker.code != code_digest(assignment, place.path) if in_own_file else place.changed
    then = Tree(head.git, blocker.head)
    moved = in_own_file and then.entry(place.path) is None
    before = _code_lines(place.path, then.lines(blocker.finding.path if moved else place.path))
    after = head.lines(place.path)
    if place.deleted:
        quoted = _code_lines(place.path, place.quote.split("\n"))
        return bool(quoted) and holds(before, quoted) and not holds(_code_lines(place.path, after), quoted)
    quoted = _code_lines(place.path, surroundings(after, place))
    return bool(quoted) and not holds(before, quoted)


def _code_lines(path: str, lines: Sequence[str]) -> list[str]:
    if is_prose(path):
        return list(lines)
    comment = _COMMENT if syntax.language_of(path) in _HASH_IS_CODE else _COMMENT_OR_HASH
    return [line for line in lines if not comment.match(line)]
