"""The decision. Pure functions: the same claims, hits and gaps always give the same outcome."""

from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace

from adversarial_gate.domain.change import Tier
from adversarial_gate.domain.findings import (
    Confidence,
    Finding,
    Harm,
    Hit,
    Reach,
    Ruling,
    Severity,
    Threshold,
)
from adversarial_gate.domain.report import Gap, Gate

_SEVERITIES: dict[Harm, dict[Reach, Severity]] = {
    "security": {"common": "P0", "supported": "P1", "unusual": "P2"},
    "data": {"common": "P0", "supported": "P1", "unusual": "P2"},
    "crash": {"common": "P0", "supported": "P1", "unusual": "P2"},
    "wrong": {"common": "P1", "supported": "P2", "unusual": "P3"},
    "minor": {"common": "P2", "supported": "P3", "unusual": "P3"},
}
_HARMS: dict[Harm, str] = {
    "security": "a security hole",
    "data": "lost or corrupted data",
    "crash": "a crash",
    "wrong": "a wrong result",
    "minor": "a minor fault",
}
_REACHES: dict[Reach, str] = {
    "common": "in normal use",
    "supported": "in a documented option or supported use",
    "unusual": "in unusual conditions",
}


def severity_of(harm: Harm, reach: Reach, *, on_risk_path: bool) -> Severity:
    if on_risk_path and (harm, reach) == ("wrong", "supported"):
        return "P1"
    return _SEVERITIES[harm][reach]


def reaches(severity: Severity, threshold: Threshold) -> bool:
    return threshold != "never" and severity <= threshold


def could_block(claim: Finding, threshold: Threshold) -> bool:
    """Whether it reaches the threshold, or is serious and would if a challenger found its reach wider."""
    worst = claim.severity
    if claim.is_serious and claim.harm and not claim.carried:
        worst = min(worst, _SEVERITIES[claim.harm]["common"])
    return reaches(worst, threshold)


def decide(
    claims: Sequence[Finding], hits: Sequence[Hit], gaps: Sequence[Gap], tier: Tier, threshold: Threshold
) -> tuple[Gate, list[Finding]]:
    """The outcome, and one finding for each defect, in rank and with `blocking` set."""
    findings = sorted((_joined(group, tier, threshold) for group in _groups(claims)), key=_rank)
    result = outcome(findings, hits, gaps)
    if result == "pass" and any(is_unsettled(claim, threshold) for claim in claims):
        return "incomplete", findings
    return result, findings


def outcome(findings: Sequence[Finding], hits: Sequence[Hit], gaps: Sequence[Gap]) -> Gate:
    if any(finding.blocking for finding in findings) or any(hit.blocking for hit in hits):
        return "fail"
    return "incomplete" if gaps else "pass"


def is_unsettled(claim: Finding, threshold: Threshold) -> bool:
    """Whether it could block, and nobody has ruled on it."""
    unheard = claim.status == "open" and not claim.rulings and not claim.proven
    return unheard and could_block(claim, threshold)


def weigh(claim: Finding) -> Finding:
    """Apply the deciding ruling: it sets the confidence, and may correct the facts and the severity."""
    ruling = _deciding(claim)
    confidence: Confidence
    if claim.proven:
        confidence = "high"
    elif ruling is None:
        confidence = "unverified"
    elif ruling.verdict == "refuted":
        confidence = "contested"
    elif ruling.verdict == "unsure":
        confidence = "medium"
    else:
        confidence = "high"
    if ruling and ruling.severity:
        claim = replace(claim, severity=ruling.severity, harm=ruling.harm, reach=ruling.reach)
    impact = f"{_HARMS[claim.harm]}, {_REACHES[claim.reach]}" if claim.harm and claim.reach else ""
    return replace(claim, confidence=confidence, impact=impact)


def _deciding(claim: Finding) -> Ruling | None:
    """The latest has the last word, unless it is unsure. A re-check can only close a finding."""
    rulings = [ruling for ruling in claim.rulings if ruling.role != "recheck" and not ruling.on_duplicate]
    decisive = [ruling for ruling in rulings if ruling.verdict != "unsure"] or rulings
    return decisive[-1] if decisive else None


def _groups(claims: Sequence[Finding]) -> list[list[Finding]]:
    """Claims are one defect if they say the same of the same code, or if a challenger says that they are."""
    groups: dict[str, list[Finding]] = {}
    for claim in claims:
        groups.setdefault(claim.id, []).append(claim)
    # A blocker that was fixed says nothing about a claim on the code as it is now.
    joinable = {claim.id for claim in claims if claim.status != "fixed"}
    # A claim that followed its code from another file has another id than one that is made there.
    first_ids: dict[tuple[object, ...], str] = {}
    for claim in (claim for claim in claims if claim.id in joinable):
        twin = first_ids.setdefault((claim.path, claim.line, claim.quote, claim.title), claim.id)
        for other in (twin, *(ruling.same_as for ruling in claim.rulings)):
            if other in joinable and groups[claim.id] is not groups[other]:
                joined = groups[other] + groups[claim.id]
                groups |= {member.id: joined for member in joined}
    return list({id(group): group for group in groups.values()}.values())


def _joined(group: Sequence[Finding], tier: Tier, threshold: Threshold) -> Finding:
    """One finding for the group. It blocks if any of its claims does."""
    reasons = {claim.path: claim.waived for claim in group if claim.status == "dismissed"}
    claims = []
    for claim in _with_agreement([weigh(claim) for claim in group]):
        if claim.path in reasons:
            claim = replace(claim, status="dismissed", waived=reasons[claim.path])
        claims.append(replace(claim, blocking=blocks(claim, tier, threshold)))
    lead, *others = sorted(claims, key=_prominence)
    elsewhere = [claim for claim in others if claim.path != lead.path and claim.status == "open"]
    if elsewhere and not lead.note:
        places = ", ".join(sorted({f"{claim.path}:{claim.line}" for claim in elsewhere}))
        lead = replace(lead, note=f"The same defect was also raised at {places}.")
    return replace(
        lead,
        elsewhere=tuple(sorted({*lead.elsewhere, *((claim.id, claim.path) for claim in elsewhere)})),
        sources=tuple(dict.fromkeys(source for claim in (lead, *others) for source in claim.sources)),
        rulings=(*(replace(r, on_duplicate=True) for claim in others for r in claim.rulings), *lead.rulings),
        pending_dismissal=max(claim.pending_dismissal for claim in claims),
    )


def _with_agreement(claims: list[Finding]) -> list[Finding]:
    """Claims that several families made have high confidence. A lesser claim doesn't back a serious one."""
    standing = [claim for claim in claims if claim.anchored and claim.confidence != "contested"]
    agreeing = [claim for claim in standing if claim.is_serious] or standing
    if len({family for claim in agreeing for family in claim.families}) < 2:
        return claims
    return [replace(claim, confidence="high") if claim in agreeing else claim for claim in claims]


def blocks(claim: Finding, tier: Tier, threshold: Threshold) -> bool:
    if claim.status != "open" or not reaches(claim.severity, threshold):
        return False
    if claim.carried:
        return claim.proven or not any(r.role == "reply" and r.verdict == "refuted" for r in claim.rulings)
    if claim.confidence == "medium":
        return claim.severity == "P0" or (claim.severity == "P1" and tier == "deep")
    return claim.confidence == "high"


def _prominence(claim: Finding) -> tuple[object, ...]:
    """Which claim speaks for its group. Among equals, an open blocker keeps its id."""
    confidence = get_args(Confidence).index(claim.confidence)
    stands = claim.status == "open" and claim.confidence != "contested"
    return not claim.blocking, not stands, claim.severity, not claim.carried, confidence


def _rank(finding: Finding) -> tuple[object, ...]:
    confidence = get_args(Confidence).index(finding.confidence)
    place = (finding.path, finding.line)
    return not finding.blocking, finding.status != "open", finding.severity, confidence, place
