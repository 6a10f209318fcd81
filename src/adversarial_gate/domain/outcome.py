"""What the model stage found, and the report that is made of it."""

from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

from adversarial_gate.domain.change import File
from adversarial_gate.domain.findings import Finding, Hit
from adversarial_gate.domain.report import FileReport, Gap, PlannedCall, Report, ReviewerReport, Usage
from adversarial_gate.system.errors import as_incomplete
from adversarial_gate.system.text import squeeze

NOT_RECHECKED = "The code has changed since, but no challenger could say whether that fixed it."


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    findings: tuple[Finding, ...] = ()
    files: tuple[FileReport, ...] = ()
    """Empty if no model was asked."""
    gaps: tuple[Gap, ...] = ()
    notes: tuple[str, ...] = ()
    conclusion: str = ""
    reviewers: tuple[ReviewerReport, ...] = ()
    usage: Usage = Usage()
    answers: tuple[str, ...] = ()
    plan: tuple[PlannedCall, ...] = ()
    spared: frozenset[str] = frozenset()
    """Findings that the rule which ends the fix loop applies to."""


def file_report(file: File, coverage: Literal["full", "summary", "none"], reason: str = "") -> FileReport:
    added = sum(hunk.marks.count("+") for hunk in file.hunks)
    return FileReport(
        path=file.path, coverage=coverage, reason=reason, added=added, deleted=file.lines - added
    )


def recommend(findings: Sequence[Finding], hits: Sequence[Hit], gaps: Sequence[Gap]) -> str:
    """The one thing to do next. `findings` are in rank."""
    if hit := next((hit for hit in hits if hit.blocking), None):
        return f"Fix the {hit.id} hit{_at(hit.path, hit.line)} first ({hit.ref})."
    open_findings = [finding for finding in findings if finding.status == "open"]
    if gaps and not any(finding.blocking for finding in open_findings):
        return f"Don't count this as reviewed. {gaps[0].remedy}"
    if not open_findings:
        return ""
    first = open_findings[0]
    if gaps and first.note == NOT_RECHECKED:
        return f"{first.id} stays open until your edit can be checked. {gaps[0].remedy}"
    verb = (
        "Fix" if first.blocking else "Decide on" if first.confidence in ("contested", "medium") else "Look at"
    )
    return f"{verb} {first.id}{_at(first.path, first.line)} first: {squeeze(first.title)[:200]}"


def gap_of(error: Exception, mask: Callable[[str], str] = str) -> Gap:
    cause = as_incomplete(error)
    return Gap(mask(cause.cause), cause.remedy, cause.lasting)


def broken(error: Exception, mask: Callable[[str], str] = str) -> Report:
    """The report of a run that could not go on."""
    gaps = (gap_of(error, mask),)
    return Report(gate="incomplete", gaps=gaps, recommendation=recommend((), (), gaps))


def combined(reports: Sequence[Report]) -> Report:
    """One report for a push of several refs. The worst leads."""
    ordered = sorted(reports, key=lambda report: ("fail", "incomplete", "pass").index(report.gate))
    lists = ("files", "checks", "findings", "gaps", "notes", "plan", "answers")
    joined = {
        name: tuple(dict.fromkeys(item for r in ordered for item in getattr(r, name))) for name in lists
    }
    usage = sum((report.usage for report in ordered), Usage())
    return msgspec.structs.replace(ordered[0], usage=usage, lines=sum(r.lines for r in ordered), **joined)


def _at(path: str, line: int) -> str:
    return f" at {path}{f':{line}' * bool(line)}" * bool(path)
