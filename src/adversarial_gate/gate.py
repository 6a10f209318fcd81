"""The decision. Pure functions: the same findings, hits and gaps always give the same outcome."""

from collections.abc import Collection, Sequence
from typing import get_args

from msgspec.structs import replace

from adversarial_gate.domain.change import Tier
from adversarial_gate.domain.findings import Confidence, Finding, Hit, Ruling
from adversarial_gate.domain.report import Gap, Gate

_SPARED = "It doesn't block: two attempts were blocked already, and the latest edit did not cause it."


def decide(
    findings: Sequence[Finding],
    hits: Sequence[Hit],
    gaps: Sequence[Gap],
    tier: Tier,
    spared: Collection[str] = (),
) -> tuple[Gate, list[Finding]]:
    """The outcome, and the findings in rank with `blocking` set."""
    ranked = sorted((_judge(weigh(finding), tier, spared) for finding in findings), key=_rank)
    if any(finding.blocking for finding in ranked) or any(hit.blocking for hit in hits):
        return "fail", ranked
    return "incomplete" if gaps else "pass", ranked


def weigh(finding: Finding) -> Finding:
    """Set the confidence, and the severity that a `partial` verdict gave."""
    ruling = _deciding(finding)
    verdict = ruling.verdict if ruling else None
    confidence: Confidence
    if finding.proven:
        confidence = "high"
    elif verdict == "refuted":
        confidence = "contested"
    elif not finding.anchored:
        confidence = "unverified"
    elif verdict in ("upheld", "partial") or len(finding.families) > 1:
        confidence = "high"
    else:
        confidence = "medium" if verdict else "unverified"
    return replace(finding, confidence=confidence, severity=(ruling and ruling.severity) or finding.severity)


def is_disputed(finding: Finding) -> bool:
    """Whether a reviewer and a challenger disagree on something that would block."""
    weighed = weigh(finding)
    agreed = weighed.confidence == "high" and weighed.gate_level
    return finding.gate_level and bool(finding.rulings) and not finding.carried and not agreed


def _deciding(finding: Finding) -> Ruling | None:
    """The judge has the last word, unless it is unsure. A re-check can only close a finding."""
    rulings = [ruling for ruling in finding.rulings if ruling.role != "recheck"]
    return next(reversed([ruling for ruling in rulings if ruling.verdict != "unsure"] or rulings), None)


def _judge(finding: Finding, tier: Tier, spared: Collection[str]) -> Finding:
    sure = finding.confidence == "high" or (finding.confidence == "medium" and tier == "deep")
    blocking = finding.status == "open" and (
        finding.carried or (finding.gate_level and finding.anchored and sure)
    )
    if blocking and finding.id in spared and finding.severity != "P0" and not finding.carried:
        return replace(finding, blocking=False, note=_SPARED)
    return replace(finding, blocking=blocking)


def _rank(finding: Finding) -> tuple[object, ...]:
    confidence = get_args(Confidence).index(finding.confidence)
    return (
        not finding.blocking,
        finding.status != "open",
        finding.severity,
        confidence,
        finding.path,
        finding.line,
    )
