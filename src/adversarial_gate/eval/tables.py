"""An evaluation, and a list of cases, for the terminal."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from adversarial_gate.eval.cases import Case
from adversarial_gate.eval.clones import Missing
from adversarial_gate.eval.intervals import Mean, Rate
from adversarial_gate.eval.scores import Evaluation, Score
from adversarial_gate.reporters.page import Page
from adversarial_gate.reporters.phrases import dollars, sentence, spent
from adversarial_gate.system.text import count

_PRESUMED = (
    "Presumed labels come from history: a reverted or fixed commit may have had no serious defect, and one "
    "that nothing blames may have one. Read the gate's errors before you trust the rates."
)


def render(evaluation: Evaluation) -> str:
    page, cases = Page(), [result.case for result in evaluation.cases]
    page.text(_summary(evaluation.source, cases))
    page.blank()
    _rates(page, evaluation.scores, presumed=any(case.clean and case.presumed for case in cases))
    page.blank()
    _costs(page, evaluation.scores)
    page.blank()
    page.text(f"Ranges are 95% intervals. Spent in all: {spent(evaluation.usage)}.")
    errors = [
        (result.outcomes[-1], result.case.title, result.case.description)
        for result in evaluation.cases
        if result.outcomes[-1] in ("missed", "blocked elsewhere", "false block")
    ]
    _section(page, "The gate's errors", errors)
    gaps = Counter(gap for result in evaluation.cases for gap in result.gaps)
    causes = [(count(times, "case"), f"{sentence(gap.cause)} {gap.remedy}") for gap, times in gaps.items()]
    _section(page, "Incomplete, and left out of every rate", causes)
    absent = {
        r.name: r for result in evaluation.cases for r in result.reviewers if not (r.reviewed or result.gaps)
    }
    _section(page, "Not asked", [(r.name, sentence(r.detail)) for r in absent.values() if r.detail])
    _ending(page, cases, evaluation.missing, evaluation.notes)
    return str(page)


def render_list(source: str, cases: Sequence[Case], missing: Sequence[Missing], notes: Sequence[str]) -> str:
    page = Page()
    rows = [(case.title, case.label, _where(case), case.description) for case in cases]
    _section(page, _summary(source, cases), rows)
    _ending(page, cases, missing, notes)
    return str(page)


def _summary(source: str, cases: Sequence[Case]) -> str:
    labels = sorted(Counter(case.label for case in cases).items(), key=lambda item: "clean" in item[0])
    return f"{count(len(cases), 'case')} from {source}: {', '.join(f'{n} {label}' for label, n in labels)}."


def _where(case: Case) -> str:
    return f"{case.path}:{case.line}" if case.line else case.path or ""


def _rates(page: Page, scores: Sequence[Score], *, presumed: bool) -> None:
    false_blocks = "False blocks (presumed)" if presumed else "False blocks"
    columns: dict[str, Callable[[Score], str]] = {
        "Serious defects caught": lambda score: _rate(score.caught),
        false_blocks: lambda score: _rate(score.false_blocks),
    }
    if any(score.minor_seen.of for score in scores):
        columns["Minor defects seen"] = lambda score: _rate(score.minor_seen)
    if any(score.not_asked for score in scores):
        columns["Not asked"] = lambda score: str(score.not_asked)
    _columns(page, "", scores, columns | {"Incomplete": lambda score: str(score.incomplete)})


def _costs(page: Page, scores: Sequence[Score]) -> None:
    def cost(score: Score) -> str:
        mean = _mean(score.cost_usd, dollars)
        return f"at least {mean}" if score.cost_usd and score.unpriced_calls else mean

    columns: dict[str, Callable[[Score], str]] = {
        "Calls": lambda score: f"{score.calls.mean:.1f}" if score.calls else "-",
        "Tokens": lambda score: f"{score.tokens.mean:,.0f}" if score.tokens else "-",
        "Cost": cost,
        "Seconds": lambda score: _mean(score.seconds, "{:.1f}".format),
    }
    _columns(page, "Per case", scores, columns)


def _columns(
    page: Page, corner: str, scores: Sequence[Score], columns: dict[str, Callable[[Score], str]]
) -> None:
    rows = [(_name(score), *(cell(score) for cell in columns.values())) for score in scores]
    _table(page, [(corner, *columns), *rows])


def _name(score: Score) -> str:
    return f"{score.name} alone" if score.kind == "reviewer" else score.name


def _rate(rate: Rate) -> str:
    if rate.low is None:
        return "-"
    return f"{rate.count}/{rate.of} {rate.rate:.0%} ({rate.low * 100:.0f}-{rate.high:.0%})"


def _mean(mean: Mean | None, show: Callable[[float], str]) -> str:
    if mean is None:
        return "-"
    spread = "" if mean.low is None or mean.high is None else f" ({show(mean.low)}-{show(mean.high)})"
    return show(mean.mean) + spread


def _ending(page: Page, cases: Sequence[Case], missing: Sequence[Missing], notes: Sequence[str]) -> None:
    _section(page, f"{count(len(missing), 'case')} missing", [(m.case.title, m.reason) for m in missing])
    if any(case.presumed for case in cases):
        notes = [*notes, _PRESUMED]
    for note in notes:
        page.blank()
        page.text(note)


def _section(page: Page, heading: str, rows: Sequence[Sequence[str]]) -> None:
    if rows:
        page.heading(heading)
        _table(page, rows)


def _table(page: Page, rows: Iterable[Sequence[str]]) -> None:
    page.table([[(text, "") for text in row] for row in rows])
