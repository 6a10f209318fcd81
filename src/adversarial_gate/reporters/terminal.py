"""The report for a person at a terminal, and for a coding agent that reads a failed push.

What matters most comes last, where a full screen leaves it.
"""

import os
import textwrap

from adversarial_gate.domain.findings import Finding, Hit
from adversarial_gate.domain.report import Report
from adversarial_gate.reporters import phrases
from adversarial_gate.reporters.page import Cell, Page, Style
from adversarial_gate.reporters.phrases import COMMAND, place
from adversarial_gate.system.text import count, split_lines, visible

_OUTCOMES: dict[str, Style] = {"BLOCKED": "red", "INCOMPLETE": "yellow", "PASS": "green", "DRY RUN": "cyan"}
_MOST_WARNINGS, _MOST_FILES, _MOST_CODE_LINES = 20, 10, 6
_MOST_TITLE, _MOST_ARGUMENT = 300, 1500


def render(report: Report, *, colour: bool = False) -> str:
    serious = list(filter(phrases.is_serious, report.findings))
    # A passing run and a commit's checks are the daily cost of the hook, so they don't load rich.
    heavy = bool(report.plan) or (bool(serious) and report.gate != "pass")
    page = Page(colour=colour, light=not heavy)
    _plan(page, report)
    for finding in serious:
        _finding(page, finding, with_example=len(serious) == 1)
    for finding in report.findings:
        if not phrases.is_serious(finding):
            _lesser(page, finding)
    _checks(page, report)
    page.field("judge", report.conclusion, indent=0)
    page.blank()
    _limits(page, report)
    page.blank()
    word, basis = phrases.outcome(report)
    if report.gate == "fail" and not report.gaps:
        basis += " Trying again unchanged gives the same result."
    page.table([[(word, _OUTCOMES[word]), (basis, "bold")]], indent=0)
    page.text(phrases.scope(report), "dim")
    _next_steps(page, report, serious)
    return str(page)


def diagnostic(page: Page, finding: Finding, *, whole: bool) -> None:
    """A finding's title, place and code."""
    page.blank()
    style: Style = "red" if finding.blocking else "yellow"
    title = phrases.claim(finding) if whole else _short(phrases.claim(finding), _MOST_TITLE)
    page.table([[(phrases.standing(finding), style), (finding.id, "dim"), (title, "bold")]], indent=0)
    lines = split_lines(textwrap.dedent("\n".join(split_lines(finding.quote)).expandtabs(4)))
    gutter = max(3, len(str(finding.line + len(lines)))) + 1
    page.table([[(f"--> {place(finding)}", "cyan"), (finding.impact, style)]], indent=gutter - 2)
    shown = lines if whole or len(lines) <= _MOST_CODE_LINES else lines[: _MOST_CODE_LINES - 1]
    room = page.width - gutter - 2
    for number, line in enumerate(shown, finding.line):
        code = visible(line if whole else _short(line, _MOST_TITLE))
        margin = f"{number} " if finding.anchored and not finding.deleted else ""
        for start in range(0, len(code) or 1, room):
            page.verbatim(f"{code[start : start + room]}\n", indent=gutter, margin="" if start else margin)
    if shown != lines:
        page.text(f"... and {len(lines) - len(shown)} more lines", "dim", indent=gutter + 2)


def _finding(page: Page, finding: Finding, *, with_example: bool) -> None:
    """Examples are left to `show` when several findings share the screen."""
    diagnostic(page, finding, whole=False)
    why = f"{finding.why}\nExample: {finding.example}" if with_example and finding.example else finding.why
    for label, text in (("why", why), ("fix", finding.fix)):
        page.field(label, _short(text, _MOST_ARGUMENT))
    _remarks(page, finding)
    page.field("  =", f"{phrases.provenance(finding)}; {finding.action}", "dim")
    page.blank()


def _lesser(page: Page, finding: Finding) -> None:
    text = f"{place(finding)}: {_short(phrases.claim(finding), _MOST_TITLE)}"
    if phrases.rejected(finding):
        text += f" [{phrases.challenge(finding)}]"
    live = phrases.stands(finding)
    page.table([[(finding.severity, "yellow" if live else "dim"), (finding.id, "dim"), (text, "")]], indent=0)
    _remarks(page, finding)


def _remarks(page: Page, item: Finding | Hit) -> None:
    """What the reader can't tell from the title: a doubt, the answer to a reply, a proof or a dismissal."""
    answers = []
    if isinstance(item, Finding):
        answers = [
            (ruling.reviewer, f"{phrases.capital(ruling.verdict)}: {ruling.reason}")
            for ruling in item.rulings
            if ruling.role == "reply" or (ruling.verdict == "unsure" and phrases.is_serious(item))
        ]
    for label, text in (*answers[-1:], *phrases.aftermath(item)):
        page.field(label.lower(), _short(text, _MOST_ARGUMENT))


def _short(text: str, most: int) -> str:
    """One wordy model must not push the rest off the screen."""
    if len(text) <= most:
        return text
    return f"{text[:most]}... (`show` with the ID has the rest)"


def _checks(page: Page, report: Report) -> None:
    blockers = [hit for hit in report.checks if hit.blocking]
    warnings = [hit for hit in report.checks if not hit.blocking and not hit.waived]
    allowed = [hit for hit in report.checks if not hit.blocking and hit.waived]
    groups: dict[Cell, list[Hit]] = {
        ("allowed", "dim"): allowed,
        ("warns", "yellow"): warnings[:_MOST_WARNINGS],
        ("BLOCKS", "red"): blockers,
    }
    for effect, hits in groups.items():
        for hit in hits:
            first, _, output = hit.message.partition("\n")
            page.table([[effect, (hit.ref, "dim"), (f"{place(hit)}: [{hit.id}] {first}", "")]], indent=0)
            page.verbatim(output)
            _remarks(page, hit)
    if more := len(warnings[_MOST_WARNINGS:]):
        page.text(f"and {count(more, 'more warning')}: `{COMMAND} show --format json`", "dim")


def _limits(page: Page, report: Report) -> None:
    """What no model read, who could not take part, and the notes."""
    unread: dict[str, list[str]] = {}
    for file in phrases.unread(report):
        label = "Summarised" if file.coverage == "summary" else "Not read"
        reason = f" ({file.reason.rstrip('.')})" if file.reason else ""
        unread.setdefault(label + reason, []).append(file.path)
    for label, paths in unread.items():
        more = len(paths[_MOST_FILES:])
        rest = f" and {more:,} more (`{COMMAND} show --format json` lists them)" if more else ""
        page.text(f"{label}: {', '.join(paths[:_MOST_FILES])}{rest}")
    for line in (*phrases.reviewer_remarks(report), *report.notes):
        page.text(line)
    if report.findings and report.challenge == "validate":
        page.text(f"Validated: {phrases.validation(report)}.")
    told = report.recommendation
    for gap in report.gaps:
        label = "NOT REVIEWED, by choice" if gap.chosen else "NOT REVIEWED"
        remedy = "" if gap.remedy in told else gap.remedy
        page.table([[(label, "yellow"), (f"{phrases.sentence(gap.cause)} {remedy}", "")]], indent=0)
        told += remedy


def _plan(page: Page, report: Report) -> None:
    if not report.plan:
        return
    shown: dict[str, int] = {}
    rows: list[list[Cell]] = []
    for number, call in enumerate(report.plan, 1):
        first = shown.setdefault(call.prompt, number)
        if first == number:
            page.heading(f"Prompt {number}, to {call.reviewer}")
            page.verbatim(call.prompt, indent=0)
        else:
            page.heading(f"Prompt {number}, to {call.reviewer}: the same as prompt {first}")
        cells = (f"{number}.", call.reviewer, call.task, phrases.byte_size(call.bytes), ", ".join(call.paths))
        rows.append([(text, "") for text in cells])
    page.heading("Plan")
    page.table(rows)
    page.text("Findings add challenge calls. A reviewer with tools can also read the snapshot.", indent=2)
    page.blank()


def _next_steps(page: Page, report: Report, serious: list[Finding]) -> None:
    if report.gate == "fail" and report.pushing and not report.gaps:
        page.text(f"{report.recommendation} Commit, then push again.", "bold")
    elif report.recommendation:
        page.text(report.recommendation, "bold")
    steps = _commands(report, serious)
    widest = max(map(len, steps), default=0)
    commented = all(widest + len(purpose) + 6 <= page.width for purpose in steps.values())
    for command, purpose in steps.items():
        comment = f" # {purpose}" if commented else ""
        page.line((command.ljust(widest), "cyan"), (comment, "dim"), indent=2)


def _commands(report: Report, serious: list[Finding]) -> dict[str, str]:
    """Each command that the reader may want, with its purpose."""
    steps = {}
    if live := [f for f in phrases.open_findings(report) if f.blocking or not phrases.rejected(f)]:
        steps[f"{COMMAND} show {live[0].id}"] = "the whole argument"
    fixable = [f.id for f in serious if f.confidence == "high" and f.action == "fixable"]
    if fixable and report.subject in ("diff", "pull-request"):
        steps[f"{COMMAND} fix {' '.join(fixable)}"] = "have a model patch it"
    blockers = [finding for finding in serious if finding.blocking]
    if blockers:
        steps[f"{COMMAND} reply {blockers[0].id} TEXT"] = "argue, for a new ruling"
    wrong: list[Finding | Hit] = [*(hit for hit in report.checks if hit.blocking and hit.ref), *blockers]
    if (report.strict and not report.pushing) or os.environ.get("CI") or os.environ.get("GITHUB_ACTIONS"):
        # The reader's clone doesn't hold this report, so each blocker needs its own command.
        commands = [phrases.dismiss_command(item) for item in wrong if not item.pending_dismissal]
    else:
        commands = [phrases.dismiss_command(item, portable=False) for item in wrong[:1]]
    return steps | dict.fromkeys(commands, "only if it is wrong")
