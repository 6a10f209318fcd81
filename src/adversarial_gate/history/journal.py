"""The run log, and the latest reports of each worktree."""

import time
from collections.abc import Iterator
from typing import Literal

import msgspec

from adversarial_gate.domain.change import Tier
from adversarial_gate.domain.findings import Confidence, Finding, Hit, Severity, Status
from adversarial_gate.domain.report import Gate, Report, State, Usage
from adversarial_gate.history import running
from adversarial_gate.system.errors import UsageError
from adversarial_gate.system.git import Git
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest

Extent = Literal["reviewed", "partly reviewed", "checks only", "not reviewed", "no change", "killed"]
_SEARCHED = 200


class LoggedFinding(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    severity: Severity
    confidence: Confidence
    status: Status
    blocking: bool
    reviewers: tuple[str, ...]


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """One line of `log.jsonl`."""

    time: str
    commit: str
    branch: str
    tier: Tier
    status: Extent
    gate: Gate
    sources: tuple[str, ...] = ()
    """The reviewers that gave a review."""
    states: dict[str, State] = {}
    lines: int = 0
    pushing: bool = False
    background: bool = False
    blocking_hits: int = 0
    findings: tuple[LoggedFinding, ...] = ()
    usage: Usage = Usage()
    hits: dict[str, str] = {}
    """The rule or check of each hit, by the hit's ref."""
    fix: str = ""
    """For a run of `fix`, which is no gate: what it did."""


def record(store: Store, git: Git, report: Report, *, background: bool) -> None:
    store.append("log", _run(report, background))
    keep(store, git, report)


def keep(store: Store, git: Git, report: Report) -> None:
    """Make it this worktree's last report."""
    name = digest(report.base.tree, report.head.tree, report.tier == "checks")
    store.write(f"reports/{running.worktree_key(git)}-{name}", report)


def runs(store: Store) -> list[Run]:
    """Oldest first, with the runs that were killed."""
    killed = map(_killed, running.killed(store))
    return sorted([*killed, *store.entries("log", Run)], key=lambda run: run.time)


def reports(store: Store, git: Git) -> Iterator[Report]:
    """This worktree's, newest first; then those of other worktrees."""
    own = f"reports/{running.worktree_key(git)}-"
    names = sorted(store.names("reports"), key=lambda name: not name.startswith(own))
    return filter(None, (store.read(name, Report) for name in names[:_SEARCHED]))


def find(store: Store, git: Git, name: str) -> Finding | Hit:
    """A finding by its id, or a hit by its ref or, if it is that check's only one, by the check's id."""
    for report in reports(store, git):
        found: list[Finding | Hit] = [finding for finding in report.findings if finding.id == name.lower()]
        hits = {hit.ref: hit for hit in report.checks if name.lower() == hit.ref or name == hit.id}
        if len(hits) > 1:
            raise UsageError(f"{name} has several hits. Name one: {', '.join(hits)}.")
        if found := found or list(hits.values()):
            return found[0]
    raise UsageError(
        f"No recent report has a finding or a check hit {name}. `adversarial-review show` lists the latest. "
        "If it is from CI, paste the command that CI prints, or run `adversarial-review load REPORT.json`."
    )


def _killed(started: running.Started) -> Run:
    """Such a run could not write its own line, and what it spent is not known."""
    return Run(
        time=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(started.time)),
        commit=started.commit,
        branch=started.branch,
        tier="standard",
        status="killed",
        gate="incomplete",
        pushing=started.pushing,
        background=started.background,
    )


def _extent(report: Report) -> Extent:
    if any(reviewer.reviewed for reviewer in report.reviewers):
        return "partly reviewed" if report.gaps else "reviewed"
    if report.gaps:
        return "not reviewed"
    return "checks only" if report.files else "no change"


def _run(report: Report, background: bool) -> Run:
    sources = tuple(reviewer.name for reviewer in report.reviewers if reviewer.reviewed)
    findings = tuple(
        LoggedFinding(
            id=finding.id,
            severity=finding.severity,
            confidence=finding.confidence,
            status=finding.status,
            blocking=finding.blocking,
            reviewers=tuple(dict.fromkeys(source.reviewer for source in finding.sources)),
        )
        for finding in report.findings
    )
    return Run(
        time=report.time,
        commit=report.commit,
        branch=report.branch,
        tier=report.tier,
        status=_extent(report),
        gate=report.gate,
        sources=sources,
        states={reviewer.name: reviewer.state for reviewer in report.reviewers},
        lines=report.lines,
        pushing=report.pushing,
        background=background,
        blocking_hits=sum(hit.blocking for hit in report.checks),
        hits={hit.ref: hit.id for hit in report.checks},
        findings=findings,
        usage=report.usage,
    )
