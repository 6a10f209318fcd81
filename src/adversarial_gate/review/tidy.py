"""From claims and rulings to a list with one finding, and one id, for each defect."""

import itertools
from collections.abc import Sequence

from msgspec.structs import replace

from adversarial_gate import gate
from adversarial_gate.domain.findings import Finding, Ruling
from adversarial_gate.history.dismissals import share_code


def merged(claims: list[Finding]) -> list[Finding]:
    if len(claims) < 2:
        return claims
    from adversarial_gate.review.merge import combine, merge

    repeats: dict[tuple[str, int], list[Finding]] = {}
    for claim in claims:
        repeats.setdefault((claim.id, claim.line), []).append(claim)
    return merge([combine(group) if len(group) > 1 else group[0] for group in repeats.values()])


def distinct(findings: Sequence[Finding], taken: set[str]) -> list[Finding]:
    """The same words about the same code, in two places, would share an id."""
    result, taken = [], set(taken)
    for finding in findings:
        names = itertools.chain([finding.id], (f"{finding.id}-{number}" for number in itertools.count(2)))
        result.append(replace(finding, id=next(name for name in names if name not in taken)))
        taken.add(result[-1].id)
    return result


def ruled(findings: Sequence[Finding], rulings: dict[str, Ruling]) -> list[Finding]:
    result = []
    for finding in findings:
        if ruling := rulings.get(finding.id):
            status = "fixed" if ruling.verdict == "fixed" else finding.status
            earlier = tuple(r for r in finding.rulings if r.role != "recheck")
            finding = replace(finding, rulings=(*earlier, ruling), status=status)
        result.append(finding)
    return result


def folded(findings: Sequence[Finding]) -> list[Finding]:
    """Join what challengers named as duplicates, and what repeats an open blocker.

    A finding joins only one that weighs at least as much, so that folding never lifts a block.
    """
    weighed = {finding.id: gate.weigh(finding) for finding in findings}
    kept: dict[str, Finding] = {}
    order = sorted(findings, key=lambda f: (not f.carried, weighed[f.id].severity))
    for finding in order:
        lead = next((other for other in kept.values() if _absorbs(other, finding, weighed)), None)
        if lead:
            kept[lead.id] = replace(lead, sources=tuple(dict.fromkeys(lead.sources + finding.sources)))
        else:
            kept[finding.id] = finding
    return list(kept.values())


def _absorbs(lead: Finding, finding: Finding, weighed: dict[str, Finding]) -> bool:
    if finding.carried or lead.path != finding.path or not lead.status == finding.status != "fixed":
        return False
    named = any(r.same_as == b.id for a, b in ((lead, finding), (finding, lead)) for r in a.rulings)
    if not lead.carried:
        return named and weighed[lead.id].confidence == weighed[finding.id].confidence == "high"
    from adversarial_gate.review.similarity import same_defect

    return named or (share_code(lead.quote, finding.quote) and same_defect(lead, finding))
