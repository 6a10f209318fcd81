"""Resolve, check, review, decide, record."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from adversarial_gate import gate
from adversarial_gate.checks.base import CheckContext
from adversarial_gate.checks.run import run_checks
from adversarial_gate.domain.change import Change, Target, Tier
from adversarial_gate.domain.config import Config, Strategy
from adversarial_gate.domain.findings import Hit
from adversarial_gate.domain.outcome import Outcome, broken, file_report, recommend
from adversarial_gate.domain.report import Gap, Report, Side
from adversarial_gate.history import journal
from adversarial_gate.history.dismissals import Dismissals
from adversarial_gate.history.owed import with_owed
from adversarial_gate.history.prune import prune_daily
from adversarial_gate.resolve.branches import Branch, Branches
from adversarial_gate.resolve.changes import read_change
from adversarial_gate.resolve.policy import Policy, tightened, trusted_policy
from adversarial_gate.resolve.tiers import choose_tier
from adversarial_gate.session import Session
from adversarial_gate.system import process
from adversarial_gate.system.errors import Incomplete, UsageError
from adversarial_gate.system.text import now

if TYPE_CHECKING:
    from adversarial_gate.review.stage import Stage

Scope = Callable[[Branches, Branch | None], Target]
"""Finds the two trees, given the base branch."""


def review(session: Session, scope: Scope, remote: str | None = None) -> tuple[Report, Target | None]:
    """One whole run. Whatever goes wrong in it, short of wrong usage, is an `incomplete` report."""
    target = None
    try:
        if process.ACTIVE in os.environ:
            raise Incomplete("This was started from inside another review.", "Nothing: that review goes on.")
        target, policy = resolve(session, scope, remote)
        report = review_target(session, target, policy)
    except UsageError:
        raise
    except Exception as error:
        report = _framed(session, target, broken(error, session.secrets.mask))
    journal.record(session.store, session.git, report, background=session.options.background)
    prune_daily(session.store, session.git)
    trouble = f"{session.store.trouble} This run's results are not stored."
    return replace(report, notes=report.notes + (trouble,) * bool(session.store.trouble)), target


def resolve(session: Session, scope: Scope, remote: str | None = None) -> tuple[Target, Policy]:
    options = session.options
    branches = Branches(session.git, remote, session.deadline(Config()))
    named = branches.named(options.base, by_user=True) if options.base else None
    policy = trusted_policy(session.git, session.options, branches.source_of_policy() or named)
    base = named or branches.base(policy.config.base, required=not options.staged)
    target = replace(scope(branches, base), pathspec=options.pathspec)
    if options.tier != "checks":
        target = with_owed(session.git, session.store, target)
    return target, tightened(session.git, session.options, policy, target)


def review_target(session: Session, target: Target, policy: Policy) -> Report:
    options, config = session.options, policy.config
    change = read_change(session.git, target, config, session.store)
    tier, tier_reason = choose_tier(change, config, options.tier)
    strategy = options.challenge or ("judge" if target.whole_files else config.challenge)
    dismissals = Dismissals(session, change, policy.trusted)

    hits, gaps = check(session, change, config, dismissals)
    stopped = any(hit.blocking for hit in hits)

    stage = None if stopped else _model_stage(session, change, policy, tier, strategy, dismissals)
    outcome = stage.run() if stage else Outcome()
    gaps += [*outcome.gaps, *_damage(session)]

    verdict, findings = gate.decide(outcome.findings, hits, gaps, tier, outcome.spared)
    if stage:
        stage.remember(verdict, findings, outcome)

    unread = (
        "a check blocked first" if stopped else tier_reason if tier == "checks" else "no reviewer read it"
    )
    report = Report(
        gate=verdict,
        tier=tier,
        tier_reason=tier_reason,
        challenge=strategy,
        lines=change.lines,
        files=outcome.files or tuple(file_report(file, "none", unread) for file in change.files),
        checks=tuple(hits),
        findings=tuple(findings),
        reviewers=outcome.reviewers,
        single_model=len({reviewer.family for reviewer in outcome.reviewers if reviewer.reviewed}) == 1,
        gaps=tuple(dict.fromkeys(gaps)),
        notes=(*target.notes, *policy.notes, *dismissals.notes, *outcome.notes),
        recommendation=recommend(findings, hits, gaps),
        conclusion=outcome.conclusion,
        usage=outcome.usage,
        plan=outcome.plan,
        answers=outcome.answers,
    )
    return _framed(session, target, report)


def check(
    session: Session, change: Change, config: Config, dismissals: Dismissals
) -> tuple[list[Hit], list[Gap]]:
    # Rules and linters are about what a change adds; in whole files, every old line would count as new.
    config = replace(config, rules=(), checks=()) if change.target.whole_files else config
    context = CheckContext(
        change=change,
        config=config,
        git=session.git,
        store=session.store,
        secrets=session.secrets,
        deadline=session.deadline(config),
    )
    hits, gaps = run_checks(context, session.registry)
    return dismissals.waive_hits(hits), gaps


def _model_stage(
    session: Session, change: Change, policy: Policy, tier: Tier, strategy: Strategy, dismissals: Dismissals
) -> "Stage | None":
    """A change with nothing to review still meets the blockers that are open on its branch."""
    if not change.files or session.options.tier == "checks":
        return None
    if tier == "checks" and not session.store.names("blockers"):
        return None
    from adversarial_gate.review.stage import Stage

    return Stage(session, change, policy, tier, strategy, dismissals)


def _damage(session: Session) -> list[Gap]:
    """A cache that can't be read is computed again. An open blocker or a dismissal can't be."""
    lost = sorted(
        path for path in session.store.damaged if path.parent.name in ("blockers", "dismissals", "owed")
    )
    remedy = "Restore it, or delete it. If a newer release wrote it, upgrade."
    return [Gap(f"{path} can't be read in full.", remedy) for path in lost]


def _framed(session: Session, target: Target | None, report: Report) -> Report:
    """Add what was reviewed, when, and under which options."""
    usage = replace(report.usage, seconds=round(time.monotonic() - session.started, 2))
    report = replace(
        report, usage=usage, time=now(), strict=session.options.strict, dry_run=session.options.dry_run
    )
    if target is None:
        return report
    return replace(
        report,
        subject=target.subject,
        base=Side(target.base, target.base_label),
        head=Side(target.head, target.head_label),
        commit=target.commit or "",
        branch=target.branch,
        pushing=target.pushing,
    )
