"""The report for a person at a terminal, and for a coding agent that reads a failed push."""

from msgspec.structs import replace

from adversarial_gate.domain.findings import Finding
from adversarial_gate.domain.report import Report
from adversarial_gate.reporters import phrases
from adversarial_gate.reporters.page import Cell, Page, Style
from adversarial_gate.reporters.phrases import COMMAND, place
from adversarial_gate.system.text import count

_OUTCOMES: dict[str, Style] = {"BLOCKED": "red", "INCOMPLETE": "yellow", "PASS": "green", "DRY RUN": "cyan"}
_MOST_WARNINGS = 20
_MOST_FILES = 10
_MOST_TITLE, _MOST_ARGUMENT = 300, 1500


def render(report: Report, *, colour: bool = False) -> str:
    page = Page(colour=colour)
    word, basis = phrases.outcome(report)
    page.table([[(word, _OUTCOMES[word]), (basis, "bold")]], indent=0)
    if _quiet(report):
        _brief(page, report)
    else:
        for section in (_scope, _gaps, _checks, _findings, _waived, _files, _plan, _summary, _next):
            section(page, report)
        page.blank()
    if report.recommendation:
        page.text(report.recommendation, "" if _quiet(report) else "bold")
    return str(page)


def _quiet(report: Report) -> bool:
    return report.gate == "pass" and not (report.dry_run or report.checks or report.findings or report.gaps)


def _brief(page: Page, report: Report) -> None:
    page.text(phrases.scope(report), "dim")
    for reviewer in report.reviewers:
        if reviewer.state != "ready":
            page.text(f"{reviewer.name}: {phrases.state(reviewer)}")
    for label, paths in _unread(report):
        page.text(f"{label}: {paths}")
    for note in report.notes:
        page.text(note)


def _scope(page: Page, report: Report) -> None:
    page.field("base", phrases.side(report.base), indent=0)
    page.field("head", phrases.side(report.head), indent=0)
    if report.files:
        page.field("tier", f"{phrases.tier(report)}; {phrases.size(report)}", indent=0)


def _gaps(page: Page, report: Report) -> None:
    if not report.gaps:
        return
    page.heading("NOT REVIEWED", "yellow")
    for gap in report.gaps:
        page.field("cause", gap.cause, "yellow", pad=6)
        page.field("remedy", gap.remedy)
    if not report.dry_run:
        page.text(phrases.NO_RETRY, indent=2)


def _checks(page: Page, report: Report) -> None:
    blockers = [hit for hit in report.checks if hit.blocking]
    warnings = [hit for hit in report.checks if not hit.blocking and not hit.waived]
    if not blockers and not warnings:
        return
    page.heading("Check hits (facts, not a model's opinion)")
    rows: list[list[Cell]] = [
        [
            ("BLOCKS", "red") if hit.blocking else ("warns ", "yellow"),
            (hit.ref, "dim"),
            (place(hit), "cyan"),
            (f"[{hit.id}] {hit.message}", ""),
        ]
        for hit in blockers + warnings[:_MOST_WARNINGS]
    ]
    if page.fits(rows, -1, 50) and not any("\n" in row[-1][0] for row in rows):
        page.table(rows)
    else:
        for *head, (message, _) in rows:
            first, _, output = message.partition("\n")
            page.table([head])
            page.text(first, indent=4)
            if output.strip():
                page.verbatim(output, indent=4)
    if more := len(warnings[_MOST_WARNINGS:]):
        page.text(f"and {count(more, 'more warning')}: `{COMMAND} show --format json`", "dim", indent=2)


def _findings(page: Page, report: Report) -> None:
    findings = phrases.open_findings(report)
    if findings:
        page.heading("Findings")
        _table(page, findings)
        for finding in findings:
            _argument(page, finding)
    if report.conclusion:
        page.heading("The judge's conclusion")
        page.text(report.conclusion, indent=2)


def _table(page: Page, findings: list[Finding]) -> None:
    """One row a finding where there is room; else its claim and reviewers go below."""
    titles = ("Sev", "Confidence", "ID", "Place", "Claim", "Found by", "Ruling")
    header: list[Cell] = [(title, "dim") for title in titles]
    rows = [_row(finding) for finding in findings]
    if page.fits([header, *rows], 4, 45):
        page.table([header, *rows], flexible=4)
        return
    pads = [max(len(row[column][0]) for row in rows) for column in range(3)]
    for finding, row in zip(findings, rows, strict=True):
        page.table(
            [[*((text.ljust(pad), style) for (text, style), pad in zip(row, pads, strict=False)), row[3]]]
        )
        page.text(*row[4], indent=5)
        page.text(phrases.provenance(finding), "dim", indent=5)


def _row(finding: Finding) -> list[Cell]:
    return [
        (f"{finding.severity} BLOCKS", "red") if finding.blocking else (finding.severity, "yellow"),
        (finding.confidence, ""),
        (finding.id, "dim"),
        (place(finding), "cyan"),
        (
            phrases.claim(replace(finding, title=_short(finding.title, _MOST_TITLE))),
            "bold" if finding.blocking else "",
        ),
        (phrases.finders(finding), ""),
        (phrases.challenge(finding), ""),
    ]


def _argument(page: Page, finding: Finding) -> None:
    """Why and the fix where the finding stands; both sides where it is disputed."""
    fields: list[tuple[str, str]] = []
    if phrases.rejected(finding) or finding.confidence == "medium":
        fields.append(("for", f"{phrases.finders(finding)}: {finding.why or finding.title}"))
        for ruling in finding.rulings:
            label = {"refuted": "against", "unsure": "unsure"}.get(ruling.verdict, "for")
            fields.append((label, f"{ruling.reviewer}: {ruling.reason}"))
    elif finding.confidence == "high" or finding.blocking:
        fields += [("why", finding.why), ("example", finding.example)]
    if finding.confidence == "high" or finding.blocking:
        fields.append(("fix", finding.fix))
    fields += [(label.lower(), text) for label, text in phrases.aftermath(finding)]
    if any(text for _, text in fields):
        page.blank()
        action = f"({finding.action})" if finding.confidence == "high" else ""
        page.table([[(finding.id, "dim"), (place(finding), "cyan"), (action, "dim")]])
        for label, text in fields:
            page.field(label, _short(text, _MOST_ARGUMENT), indent=4, pad=7)


def _short(text: str, most: int) -> str:
    """One wordy model must not push the rest off the screen."""
    return text if len(text) <= most else f"{text[:most]}... (`show` with the ID has the rest)"


def _waived(page: Page, report: Report) -> None:
    if waivers := phrases.waivers(report):
        page.heading("DISMISSED OR ALLOWED", "yellow")
    for handle, where, what, reason in waivers:
        page.table([[(handle, "dim"), (where, "cyan"), (what, "")]])
        page.field("reason", reason, indent=4)
    if fixed := [finding for finding in report.findings if finding.status == "fixed"]:
        page.heading("Fixed since an earlier run", "green")
        page.table([[(f.id, "dim"), (place(f), "cyan"), (f"{f.severity} {f.title}", "")] for f in fixed])


def _unread(report: Report) -> list[tuple[str, str]]:
    """The files that no model read in full, by reason."""
    groups: dict[str, list[str]] = {}
    for file in phrases.unread(report):
        label = "Summarised" if file.coverage == "summary" else "Not read"
        reason = f" ({file.reason.rstrip('.')})" if file.reason else ""
        groups.setdefault(label + reason, []).append(file.path)
    return [(label, _some(paths)) for label, paths in groups.items()]


def _some(paths: list[str]) -> str:
    more = len(paths[_MOST_FILES:])
    rest = f" and {more:,} more (`{COMMAND} show --format json` lists them)" if more else ""
    return ", ".join(paths[:_MOST_FILES]) + rest


def _files(page: Page, report: Report) -> None:
    if unread := _unread(report):
        page.heading("Files that no model read in full")
        for label, paths in unread:
            page.text(f"{label}: {paths}", indent=2)


def _plan(page: Page, report: Report) -> None:
    if not report.plan:
        return
    page.heading("Plan")
    page.table(
        [
            [
                (f"{number}.", "dim"),
                (call.reviewer, "bold"),
                (call.task, ""),
                (phrases.byte_size(call.bytes), ""),
                (", ".join(call.paths), "cyan"),
            ]
            for number, call in enumerate(report.plan, 1)
        ]
    )
    page.text("Findings add challenge calls. A reviewer with tools can also read the snapshot.", indent=2)
    shown: dict[str, int] = {}
    for number, call in enumerate(report.plan, 1):
        first = shown.setdefault(call.prompt, number)
        if first == number:
            page.heading(f"Prompt {number}, to {call.reviewer}")
            page.verbatim(call.prompt, indent=0)
        else:
            page.heading(f"Prompt {number}, to {call.reviewer}: the same as prompt {first}")


def _summary(page: Page, report: Report) -> None:
    page.blank()
    ran = [phrases.named(reviewer) for reviewer in report.reviewers if reviewer.reviewed]
    # Other outcomes have said at the top that no model ran.
    fields = [("models", ", ".join(ran) or "none read this change" * (report.gate == "fail"))]
    fields += [(r.name, phrases.state(r, report.gaps)) for r in report.reviewers if r.state != "ready"]
    if report.findings:
        groups = phrases.synthesis(report).items()
        fields.append(("found by", "; ".join(f"{who}: {_ids(found)}" for who, found in groups)))
        if report.challenge == "validate":
            fields.append(("validated", phrases.validation(report)))
    if report.usage.calls or report.usage.reused:
        fields.append(("usage", phrases.spent(report.usage)))
    fields += [("note", note) for note in report.notes]
    if rows := [(label, text) for label, text in fields if text]:
        page.table([[(label, "dim"), (text, "")] for label, text in rows], indent=0)


def _ids(findings: list[Finding]) -> str:
    return ", ".join(finding.id for finding in findings) or "none"


def _next(page: Page, report: Report) -> None:
    findings = phrases.open_findings(report)
    blockers = [finding for finding in findings if finding.blocking]
    handles = [hit.ref for hit in report.checks if hit.blocking and hit.ref] + [f.id for f in blockers]
    fixable = [f.id for f in blockers or findings if f.confidence == "high" and f.action == "fixable"]
    steps = []
    if findings:
        steps.append((f"show {findings[0].id}", "read the whole argument"))
    if fixable and report.subject in ("diff", "pull-request"):
        steps.append((f"fix {' '.join(fixable)}", "have a model patch it"))
    if handles:
        steps.append((f"dismiss {handles[0]} --reason TEXT", "only if it is wrong"))
    if steps:
        page.heading("Next")
        if handles:
            what = "Fix what blocks, and commit it" if report.pushing else "Fix what blocks"
            again = " Trying again unchanged gives the same result." * (not report.gaps)
            page.text(f"{what}.{again}", indent=2)
        rows: list[list[Cell]] = [[(f"{COMMAND} {step}", "cyan"), (f"# {why}", "dim")] for step, why in steps]
        commented = page.fits(rows, -1, 40)
        # The empty last cell is the one that wraps, so a command stays on one line, to be copied.
        page.table([row if commented else [row[0], ("", "")] for row in rows])
