"""One finding or check hit, with all that was said about it: for a terminal, or as a decision record."""

import shlex

from adversarial_gate.domain.findings import Finding, Hit, Reproduction
from adversarial_gate.reporters import phrases, terminal
from adversarial_gate.reporters.page import Page


def render(item: Finding | Hit, *, colour: bool = False) -> str:
    page = Page(colour=colour)
    if isinstance(item, Hit):
        # Its evidence is left out: for a secret, that is only a digest.
        effect = "blocks" if item.blocking else "doesn't block"
        page.text(f"{item.ref}  check {item.id} at {phrases.place(item)} {effect}", "bold")
        page.verbatim(item.message)
    else:
        _finding(page, item)
    page.blank()
    for label, text in phrases.aftermath(item):
        page.field(label.lower(), text)
    if item.blocking:
        page.line(("If it is wrong:", ""), (phrases.dismiss_command(item, portable=False), "cyan"))
    return str(page)


def decision_record(finding: Finding, date: str, reviewed: str) -> str:
    """Why a finding was not acted on, for whoever raises it again."""
    from adversarial_gate.reporters import markdown, markup

    decision = "dismissed" if finding.status == "dismissed" else phrases.challenge(finding)
    facts = [("Date", date), ("Decision", decision), ("Finding", finding.id), ("Reviewed", reviewed)]
    title = f"# Rejected: {markup.escape(finding.title)}"
    return markup.document([title, markup.fields(facts), "## Both sides", *markdown.argument(finding)])


def _finding(page: Page, finding: Finding) -> None:
    terminal.diagnostic(page, finding, whole=True)
    facts = f"{phrases.provenance(finding)}; confidence {finding.confidence}; {finding.action}"
    for label, text in (*phrases.case(finding), ("Status", facts)):
        page.field(label.lower(), text, pad=len("example"))
    for label, text in phrases.other_claims(finding):
        _section(page, label, text)
    for ruling in finding.rulings:
        for label, text in phrases.hearing(ruling):
            _section(page, label, text)
        if ruling.quote:
            page.text(f"It quotes {ruling.path or finding.path}:", "dim", indent=2)
            page.verbatim(ruling.quote)
    if finding.proof:
        _proof(page, finding.proof)


def _section(page: Page, title: str, text: str) -> None:
    if text.strip():
        page.heading(title)
        page.field("", text, indent=0)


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
