"""The five-part report: overview, rulings, corrected conclusion, rejections, agreement and disagreement."""

from collections.abc import Iterator

from adversarial_gate.domain.findings import Finding
from adversarial_gate.domain.report import Report
from adversarial_gate.reporters import phrases
from adversarial_gate.reporters.markup import block, bullet, code, document, escape, fields, prose, table
from adversarial_gate.reporters.phrases import place
from adversarial_gate.system.text import count

_STANDINGS = ("accepted", "partly accepted", "rejected", "undecided")


def render(report: Report, *, colour: bool = False) -> str:
    parts = {
        "Overview": _overview,
        "Rulings": _rulings,
        "Corrected conclusion": _conclusion,
        "Rejections": _rejections,
        "Agreement and disagreement": _agreement,
    }
    blocks = ["# Adversarial review"]
    for title, part in parts.items():
        blocks += [f"## {title}", *part(report)]
    return document(blocks)


def summary(report: Report) -> str:
    """The overview alone, for a pull request whose findings have comments of their own."""
    return document(["## Adversarial review", *_overview(report), escape(report.recommendation)])


def comment(finding: Finding) -> str:
    """One finding, for a thread on its line. The host shows the code."""
    blocks = [
        f"**{phrases.standing(finding)}: {escape(phrases.claim(finding))}** ({code(finding.id)})",
        fields([("Impact", finding.impact), *phrases.case(finding), *phrases.aftermath(finding)]),
        escape(phrases.capital(phrases.sentence(phrases.provenance(finding)))),
    ]
    return document([*blocks, *_how_to_dismiss(finding)])


def _how_to_dismiss(finding: Finding) -> Iterator[str]:
    if finding.blocking and not finding.pending_dismissal:
        yield "If it is wrong, dismiss it:"
        yield block(phrases.dismiss_command(finding))


def _overview(report: Report) -> Iterator[str]:
    word, basis = phrases.outcome(report)
    yield f"**{word}.** {escape(basis)}"
    if _unjudged(report):
        yield "**The judge failed to rule.** Each reviewer's raw review is under Rulings."
    for gap in report.gaps:
        label = "Not reviewed, by choice" if gap.chosen else "Not reviewed"
        yield f"> **{label}:** {escape(gap.cause)}\n>\n> **Remedy:** {escape(gap.remedy)}"
    yield fields(
        [
            ("Base", phrases.side(report.base)),
            ("Head", phrases.side(report.head)),
            ("Tier", f"{phrases.tier(report)}; {phrases.size(report)}" if report.files else ""),
            *(
                (phrases.named(r), " ".join([phrases.state(r, report.gaps), *r.notes]))
                for r in report.reviewers
            ),
            ("Validated", phrases.validation(report) if report.challenge == "validate" else ""),
            ("Usage", phrases.spent(report.usage)),
            *(("Note", note) for note in report.notes),
        ]
    )
    rows = [
        [
            code(f.id),
            f"**{phrases.standing(f)}**" if f.blocking else f.severity,
            f.confidence,
            code(place(f)),
            escape(phrases.claim(f)),
            escape(phrases.finders(f)),
            escape(phrases.challenge(f)),
        ]
        for f in report.findings
    ]
    yield table(["ID", "Severity", "Confidence", "Place", "Claim", "Found by", "Ruling"], rows)
    yield fields((f"{hit.ref} awaits a maintainer", phrases.pending(hit)) for hit in report.checks)
    yield fields((f"{f.id} awaits a maintainer", phrases.pending(f)) for f in report.findings)
    yield from _facts(report)
    for number, call in enumerate(report.plan, 1):
        yield f"### Prompt {number}, to {escape(call.reviewer)} ({phrases.byte_size(call.bytes)})"
        yield block(call.prompt)


def _facts(report: Report) -> Iterator[str]:
    hits = [
        [code(h.ref), "**blocks**" if h.blocking else "warns", code(h.id), code(place(h)), escape(h.message)]
        for h in report.checks
        if h.blocking or not h.waived
    ]
    waived = [
        [code(handle), code(where), escape(what), escape(reason)]
        for handle, where, what, reason in phrases.waivers(report)
    ]
    unread = [
        [code(file.path), "summarised" if file.coverage == "summary" else "not read", escape(file.reason)]
        for file in phrases.unread(report)
    ]
    for title, titles, rows in (
        ("Check hits", ["ID", "Effect", "Check", "Place", "Message"], hits),
        ("Dismissed or allowed", ["ID", "Place", "What", "Reason"], waived),
        ("Files that no model read in full", ["File", "Coverage", "Reason"], unread),
    ):
        if rows:
            yield f"### {title}"
            yield table(titles, rows)


def _unjudged(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if _awaits_judge(finding, report)]


def _awaits_judge(finding: Finding, report: Report) -> bool:
    """A blocker from an earlier run is checked again, not judged."""
    due = report.challenge == "judge" and finding.status == "open" and not finding.carried
    return due and not any(ruling.role == "judge" for ruling in finding.rulings)


def _rulings(report: Report) -> Iterator[str]:
    unjudged = _unjudged(report)
    if not report.findings:
        yield "No point was raised." if phrases.readers(report) else "No model gave a review."
    for finding in report.findings:
        if finding not in unjudged:
            standing = phrases.capital(_standing(finding, report))
            yield f"### {code(finding.id)} {standing}: {escape(finding.title)}"
            yield from argument(finding)
            yield from _how_to_dismiss(finding)
    if unjudged:
        yield f"The judge gave no ruling on {count(len(unjudged), 'point')}. The raw reviews follow."
        for name in _sources(report):
            yield f"### Raw review by {escape(name)}"
            yield from list(_raw_review(name, report)) or ["It raised no point."]


def _raw_review(name: str, report: Report) -> Iterator[str]:
    for finding in report.findings:
        for source in finding.sources:
            if source.reviewer == name:
                yield f"#### {source.severity} at {code(place(finding))}: {escape(source.title)}"
                yield prose(source.why)
                if source.why == finding.why:  # A merged finding keeps one source's example and fix.
                    yield fields([("Example", finding.example), ("Fix", finding.fix)])


def argument(finding: Finding) -> Iterator[str]:
    """All that was said for and against one finding."""
    labels = ", ".join([finding.severity, f"confidence {finding.confidence}", *phrases.marks(finding)])
    yield f"{code(place(finding))} ({labels}{', blocks' if finding.blocking else ''})"
    if finding.quote:
        yield block(finding.quote)
    facts = [("Impact", finding.impact), ("Found by", phrases.finders(finding))]
    yield fields([*facts, *phrases.case(finding), *phrases.other_claims(finding)])
    for ruling in finding.rulings:
        yield fields(phrases.hearing(ruling))
        if ruling.quote and ruling.quote != finding.quote:
            yield f"It quotes {code(ruling.path or finding.path)}:"
            yield block(ruling.quote)
    yield fields(phrases.aftermath(finding))


def _standing(finding: Finding, report: Report) -> str:
    if phrases.rejected(finding):
        return "rejected"
    verdicts = [ruling.verdict for ruling in finding.rulings if ruling.verdict in ("upheld", "partial")]
    if finding.confidence != "high" or _awaits_judge(finding, report):
        return "undecided"
    return "partly accepted" if verdicts[-1:] == ["partial"] else "accepted"


def _conclusion(report: Report) -> Iterator[str]:
    yield prose(report.conclusion)
    if _unjudged(report) and not report.conclusion:
        yield "There is none, as the judge failed."
    standing = [f for f in phrases.open_findings(report) if _standing(f, report).endswith("accepted")]
    yield "\n".join(
        bullet(f"{code(f.id)} {f.severity} at {code(place(f))}:", f.fix or f.title) for f in standing
    )
    yield f"**Recommendation:** {escape(report.recommendation)}" if report.recommendation else ""


def _rejections(report: Report) -> Iterator[str]:
    rejected = [finding for finding in report.findings if phrases.rejected(finding)]
    if not rejected:
        yield "No point was rejected."
    for finding in rejected:
        yield f"### {code(finding.id)} {escape(finding.title)}"
        pairs = [(f"Raised by {phrases.finders(finding)}", finding.why or finding.title)]
        for ruling in finding.rulings:
            pairs += phrases.hearing(ruling)
        yield fields(pairs)


def _sources(report: Report) -> list[str]:
    raised = [source.reviewer for finding in report.findings for source in finding.sources]
    return phrases.unique(phrases.readers(report) + raised)


def _agreement(report: Report) -> Iterator[str]:
    if not report.findings:
        yield "There are no points to compare."
        return
    disputed = [
        f for f in report.findings if any(r.verdict in ("refuted", "partial", "unsure") for r in f.rulings)
    ]
    groups = {f"Found by {who}": found for who, found in phrases.synthesis(report).items()}
    yield fields(
        (label, "; ".join(f"{finding.title} ({finding.id})" for finding in found) or "none")
        for label, found in (groups | {"Disputed": disputed}).items()
    )
    rows = []
    for name in _sources(report):
        own = [
            _standing(f, report)
            for f in report.findings
            if any(source.reviewer == name for source in f.sources)
        ]
        rows.append([escape(name), str(len(own)), *(str(own.count(standing)) for standing in _STANDINGS)])
    yield table(["Source", "Raised", *map(phrases.capital, _STANDINGS)], rows)
