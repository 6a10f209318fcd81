"""From the runs to the table: what each reviewer, their union, their agreement and the gate would block."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.findings import Finding, Hit
from adversarial_gate.domain.report import Gap, Gate, ReviewerReport, Usage
from adversarial_gate.eval.cases import Case
from adversarial_gate.eval.clones import Missing
from adversarial_gate.eval.intervals import Mean, Rate, bootstrap, wilson
from adversarial_gate.eval.meter import Call, total
from adversarial_gate.eval.replay import Run

Kind = Literal["reviewer", "union", "agreement", "gate"]
Outcome = Literal[
    "caught",
    "missed",
    "blocked elsewhere",
    "seen",
    "not seen",
    "passed",
    "false block",
    "incomplete",
    "not asked",
]


class Arm(NamedTuple):
    """One way of deciding."""

    kind: Kind
    name: str


class Score(msgspec.Struct, frozen=True, kw_only=True):
    kind: Kind
    name: str
    caught: Rate
    false_blocks: Rate
    minor_seen: Rate
    blocked_elsewhere: int
    """Missed defects whose change it would have stopped for another reason."""
    incomplete: int
    not_asked: int
    calls: Mean | None
    """This and the following are for one counted case."""
    tokens: Mean | None
    cost_usd: Mean | None
    seconds: Mean | None
    unpriced_calls: int
    """Calls whose vendor reported no cost. `cost_usd` leaves them out."""


class CaseResult(msgspec.Struct, frozen=True, kw_only=True):
    case: Case
    gate: Gate
    outcomes: tuple[Outcome, ...]
    """In the order of the scores."""
    findings: tuple[Finding, ...]
    checks: tuple[Hit, ...]
    gaps: tuple[Gap, ...]
    reviewers: tuple[ReviewerReport, ...]
    usage: Usage


class Evaluation(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 1
    source: str
    scores: tuple[Score, ...]
    """The gate comes last."""
    cases: tuple[CaseResult, ...]
    missing: tuple[Missing, ...]
    notes: tuple[str, ...]
    usage: Usage
    """Of every case, counted or not."""


GATE = Arm("gate", "gate")


def evaluate(
    source: str, panel: Sequence[str], runs: Sequence[Run], missing: Sequence[Missing], notes: Sequence[str]
) -> Evaluation:
    arms = [Arm("reviewer", name) for name in dict.fromkeys(panel)]
    arms += [Arm("union", "union"), Arm("agreement", "agreement"), GATE]
    usages = [_usage(GATE, run) for run in runs]
    cases = [
        CaseResult(
            case=run.case,
            gate=run.report.gate,
            outcomes=tuple(outcome(arm, run) for arm in arms),
            findings=run.report.findings,
            checks=run.report.checks,
            gaps=run.report.gaps,
            reviewers=run.report.reviewers,
            usage=usage,
        )
        for run, usage in zip(runs, usages, strict=True)
    ]
    return Evaluation(
        source=source,
        scores=tuple(_score(arm, runs) for arm in arms),
        cases=tuple(cases),
        missing=tuple(missing),
        notes=tuple(notes),
        usage=replace(sum(usages, Usage()), seconds=round(sum(usage.seconds for usage in usages), 2)),
    )


def outcome(arm: Arm, run: Run) -> Outcome:
    """A run with any gap counts for no arm, even if it blocked: counting only its hits would flatter."""
    case, report = run.case, run.report
    if report.gaps:
        return "incomplete"
    if not _was_asked(arm, run):
        return "not asked"
    serious = case.clean or case.blocker
    places = [(f.path, f.line, f.end_line) for f in report.findings if _backs(arm, f, to_block=serious)]
    if arm == GATE:
        places += [(hit.path, hit.line, 0) for hit in report.checks if hit.blocking]
    if case.clean:
        return "false block" if places else "passed"
    found = any(case.is_at(*place) for place in places)
    if not serious:
        return "seen" if found else "not seen"
    return "caught" if found else "blocked elsewhere" if places else "missed"


def _was_asked(arm: Arm, run: Run) -> bool:
    """No reviewer is, if a check blocked first or nothing executable changed."""
    readers = {each.name: each.family for each in run.report.reviewers if each.reviewed}
    if arm.kind == "reviewer":
        return arm.name in readers
    return len(set(readers.values())) >= {"gate": 0, "union": 1, "agreement": 2}[arm.kind]


def _backs(arm: Arm, finding: Finding, *, to_block: bool) -> bool:
    """Only the gate hears the challenge. The other arms go by the severity that each reviewer gave."""
    if not finding.anchored or finding.status == "dismissed":
        return False
    if arm == GATE:
        return finding.blocking if to_block else finding.confidence != "contested"
    sources = [source for source in finding.sources if source.severity <= "P1" or not to_block]
    if arm.kind == "reviewer":
        return any(source.reviewer == arm.name for source in sources)
    return len({source.family for source in sources}) >= (1 if arm.kind == "union" else 2)


def _calls(arm: Arm, run: Run) -> list[Call]:
    reviews = [call for call in run.calls if call.task == "review"]
    return (
        run.calls if arm == GATE else [c for c in reviews if arm.kind != "reviewer" or c.reviewer == arm.name]
    )


def _usage(arm: Arm, run: Run) -> Usage:
    usage = total(_calls(arm, run))
    return replace(usage, seconds=max(usage.seconds, run.report.usage.seconds)) if arm == GATE else usage


def _score(arm: Arm, runs: Sequence[Run]) -> Score:
    outcomes = [outcome(arm, run) for run in runs]
    counted = [run for run, got in zip(runs, outcomes, strict=True) if got not in ("incomplete", "not asked")]
    usages = [_usage(arm, run) for run in counted]

    def rate(hit: Outcome, *others: Outcome) -> Rate:
        return wilson([got == hit for got in outcomes if got in (hit, *others)])

    def mean(measure: Callable[[Usage], float | None]) -> Mean | None:
        values = [measure(usage) for usage in usages]
        return bootstrap([value or 0 for value in values]) if any(v is not None for v in values) else None

    return Score(
        kind=arm.kind,
        name=arm.name,
        caught=rate("caught", "missed", "blocked elsewhere"),
        false_blocks=rate("false block", "passed"),
        minor_seen=rate("seen", "not seen"),
        blocked_elsewhere=outcomes.count("blocked elsewhere"),
        incomplete=outcomes.count("incomplete"),
        not_asked=outcomes.count("not asked"),
        calls=mean(lambda usage: usage.calls),
        tokens=mean(lambda usage: usage.input_tokens + usage.output_tokens or None),
        cost_usd=mean(lambda usage: usage.cost_usd),
        seconds=mean(lambda usage: usage.seconds),
        unpriced_calls=sum(call.usage.cost_usd is None for run in counted for call in _calls(arm, run)),
    )
