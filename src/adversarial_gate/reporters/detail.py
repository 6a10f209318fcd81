"""One finding or check hit, with all that was said about it: for a terminal, or as a decision record."""

import shlex

from adversarial_gate.domain.findings import Finding, Hit, Reproduction, Ruling
from adversarial_gate.reporters import markdown, markup, phrases
from adversarial_gate.reporters.page import Page
from adversarial_gate.reporters.phrases import COMMAND, place

_PAD = len("would hold if")


def render(item: Finding | Hit, *, colour: bool = False) -> str:
    page = Page(colour=colour)
    if isinstance(item, Hit):
        _hit(page, item)
    else:
        _finding(page, item)
    return str(page)


def decision_record(finding: Finding, date: str, reviewed: str) -> str:
    """Why a finding was not acted on, for whoever raises it again."""
    decision = "dismissed" if finding.status == "dismissed" else phrases.challenge(finding)
    facts = [("Date", date), ("Decision", decision), ("Finding", finding.id), ("Reviewed", reviewed)]
    title = f"# Rejected: {markup.escape(finding.title)}"
    return markup.document([title, markup.fields(facts), "## Both sides", *markdown.argument(finding)])


def _hit(page: Page, hit: Hit) -> None:
    """Not its evidence: for a secret that is only a digest."""
    page.text(f"{hit.ref}  check {hit.id} at {place(hit)}", "bold")
    page.text("It blocks." if hit.blocking else "It doesn't block.", "red" if hit.blocking else "")
    page.verbatim(hit.message)
    page.field("allowed", hit.waived)
    if hit.blocking:
        page.blank()
        page.text(f"If it is wrong: `{COMMAND} dismiss {hit.ref} --reason TEXT`")


def _finding(page: Page, finding: Finding) -> None:
    page.table([[(finding.id, "dim"), (phrases.claim(finding), "bold")]], indent=0)
    effect = "blocks" if finding.blocking else "doesn't block"
    facts = f"{finding.severity}, confidence {finding.confidence}, {finding.action}, {effect}"
    page.table([[(place(finding), "cyan"), (facts, "red" if finding.blocking else "")]], indent=0)
    if finding.quote:
        page.verbatim(finding.quote)
    page.blank()
    for label, text in (*phrases.case(finding), *phrases.aftermath(finding)):
        page.field(label.lower(), text, pad=_PAD)
    for ruling in finding.rulings:
        _ruling(page, ruling)
    if finding.proof:
        _proof(page, finding.proof)


def _ruling(page: Page, ruling: Ruling) -> None:
    page.heading(phrases.capital(phrases.ruled(ruling)))
    fields = {
        "reason": ruling.reason,
        "severity": ruling.severity or "",
        "would hold if": ruling.condition,
        "same as": ruling.same_as,
        "quotes": ruling.path if ruling.quote else "",
    }
    for label, text in fields.items():
        page.field(label, text, pad=_PAD)
    if ruling.quote:
        page.verbatim(ruling.quote)


def _proof(page: Page, proof: Reproduction) -> None:
    page.heading(f"Reproduction by {proof.reviewer}")
    page.field("expects", proof.expect)
    listings = {
        f"Script {proof.path}": proof.script,
        "Command": shlex.join(proof.command),
        "Output with the change": proof.head_output,
        "Output without it": proof.base_output,
    }
    for title, text in listings.items():
        if text:
            page.text(title, "dim", indent=2)
            page.verbatim(text)
