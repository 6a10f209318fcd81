"""What every format says, as plain text. Each format makes it safe in its own way."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator

from adversarial_gate import gate
from adversarial_gate.domain.findings import Finding, Hit, Ruling
from adversarial_gate.domain.report import FileReport, Gap, Report, ReviewerReport, Side, State, Usage
from adversarial_gate.system.text import count, digest, one_line, split_lines, squeeze

COMMAND = "adversarial-review"

_VERDICTS = {
    "upheld": "upheld by",
    "partial": "partly upheld by",
    "refuted": "refuted by",
    "unsure": "left unsure by",
    "fixed": "ruled fixed by",
}
_VALIDATED = {"upheld": "confirmed by", "refuted": "rejected by", "unsure": "left ambiguous by"}
_ROLES = {"judge": " as judge", "reply": " after a reply"}
_STATES = {"not_authed": "not logged in", "rate_limited": "rate-limited"}


def unique(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def series(names: Iterable[str]) -> str:
    *others, last = unique(names) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def place(item: Finding | Hit) -> str:
    path = one_line(item.path)
    return f"{path}:{item.line}" if path and item.line > 0 else path or "(whole change)"


def side(tree: Side) -> str:
    return f"{tree.label} (tree {tree.tree[:8]})" if tree.tree else tree.label


def scope(report: Report) -> str:
    """What was reviewed and what that took, in one line."""
    facts = (
        f"{side(report.base)} -> {side(report.head)}; {report.tier} tier" if report.head.tree else "",
        size(report) if report.files else "",
        spent(report.usage, volume=False) if report.usage.calls or report.usage.reused else "",
        *(named(reviewer) for reviewer in report.reviewers if reviewer.models or reviewer.account),
    )
    return "; ".join(filter(None, facts))


def size(report: Report) -> str:
    return f"{count(report.lines, 'line')} in {count(len(report.files), 'file')}"


def tier(report: Report) -> str:
    return f"{report.tier} ({report.tier_reason.rstrip('.')})" if report.tier_reason else report.tier


def open_findings(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.status == "open"]


def readers(report: Report) -> list[str]:
    return [reviewer.name for reviewer in report.reviewers if reviewer.reviewed]


def outcome(report: Report) -> tuple[str, str]:
    """One word for the result, and one or two sentences on what it rests on."""
    if report.gate == "fail":
        numbers = {
            "check hit": sum(hit.blocking for hit in report.checks),
            "finding": sum(finding.blocking for finding in report.findings),
        }
        blockers = series(count(number, f"blocking {noun}") for noun, number in numbers.items() if number)
        missing = " Part of the change was not reviewed." if report.gaps else ""
        return "BLOCKED", f"{blockers or 'The gate failed'}.{missing}{_single(report)}"
    if report.dry_run:
        sent = byte_size(sum(call.bytes for call in report.plan))
        return (
            "DRY RUN",
            f"Nothing was sent. A real run starts with {count(len(report.plan), 'call')} ({sent}).",
        )
    if report.gate == "incomplete":
        what = "This change was not fully reviewed" if readers(report) else "No model reviewed this change"
        effect = "That does not block without --strict."
        if report.strict:
            effect = "That blocks here."
        return "INCOMPLETE", f"{what}. {effect}{_unblocked(report)}{_single(report)}"
    if unblocked := _unblocked(report):
        return "PASS", f"{unblocked.strip()}{_single(report)}"
    if not report.files and not report.checks and not report.findings:
        return "PASS", "The diff is empty: there is nothing to review."
    if not readers(report):
        return "PASS", "No check blocks. No model read this change."
    found = "nothing that blocks" if report.findings else "no findings"
    return "PASS", f"{series(readers(report))} reported {found}.{_single(report)}"


def _unblocked(report: Report) -> str:
    """A sentence or two on the findings that stand although they don't block."""
    standing = [finding for finding in open_findings(report) if not rejected(finding)]
    if not standing:
        return ""
    if report.block_at == "never":
        why = 'and this review is advisory (block_at = "never")'
    elif all(finding.severity > report.block_at for finding in standing):
        why = f"below the {report.block_at} threshold"
    else:
        why = f"unconfirmed or below the {report.block_at} threshold"
    stopped = series(finding.id for finding in standing if gate.blocks(finding, report.tier, "P1"))
    would = f" At the default threshold, {stopped} would have blocked." if stopped else ""
    return f" {count(len(standing), 'open finding')}, {why}.{would}"


def stands(finding: Finding) -> bool:
    """Whether it is open, and nobody has refuted it."""
    return finding.status == "open" and not rejected(finding)


def is_serious(finding: Finding) -> bool:
    """A blocker, or an open P0 or P1 that nobody refuted. It is shown in full, whatever the threshold."""
    return finding.blocking or (stands(finding) and finding.is_serious)


def _single(report: Report) -> str:
    return " This is a single model review." if report.single_model else ""


def finders(finding: Finding) -> str:
    return ", ".join(unique(source.reviewer for source in finding.sources))


def _verb(ruling: Ruling) -> str:
    return (_VERDICTS | _VALIDATED if ruling.role == "validate" else _VERDICTS)[ruling.verdict]


def ruled(ruling: Ruling) -> str:
    return f"{_verb(ruling)} {ruling.reviewer}{_ROLES.get(ruling.role, '')}"


def challenge(finding: Finding) -> str:
    """Such as `upheld by claude and codex`."""
    names: dict[tuple[str, str], list[str]] = {}
    for ruling in finding.rulings:
        names.setdefault((_verb(ruling), _ROLES.get(ruling.role, "")), []).append(ruling.reviewer)
    return ", ".join(f"{verb} {series(who)}{role}" for (verb, role), who in names.items()) or "no ruling"


def provenance(finding: Finding) -> str:
    names = unique(source.reviewer for source in finding.sources)
    who = f"{names[0]} alone" if len(names) == 1 else series(names) or "an earlier run"
    return f"found by {who}, {challenge(finding)}"


def marks(finding: Finding) -> list[str]:
    """What sets a finding apart, other than whether it blocks."""
    said = {
        finding.status: finding.status != "open",
        "proven": finding.proven,
        "quoted code not found": not finding.anchored,
        "deleted code": finding.deleted,
        "still open from an earlier run": finding.carried and stands(finding),
    }
    return [mark for mark, applies in said.items() if applies]


def claim(finding: Finding) -> str:
    title = squeeze(finding.title)
    return f"{title} [{', '.join(marks(finding))}]" if marks(finding) else title


def standing(finding: Finding) -> str:
    """Such as `P1 blocks`."""
    return f"{finding.severity} blocks" if finding.blocking else finding.severity


def case(finding: Finding) -> list[tuple[str, str]]:
    return [("Why", finding.why), ("Example", finding.example), ("Fix", finding.fix)]


def other_claims(finding: Finding) -> list[tuple[str, str]]:
    """The words of each reviewer that put it differently."""
    return [
        (f"{source.reviewer} wrote", f"{source.severity} {sentence(source.title)} {source.why}")
        for source in finding.sources
        if (source.title, source.why) != (finding.title, finding.why)
    ]


def hearing(ruling: Ruling) -> list[tuple[str, str]]:
    return [
        ("The author replied", ruling.argument),
        (capital(ruled(ruling)), ruling.reason),
        ("It would hold if", ruling.condition),
    ]


def aftermath(item: Finding | Hit) -> list[tuple[str, str]]:
    """What became of a finding or a hit after it was raised."""
    if isinstance(item, Hit):
        return [("Allowed", item.waived), ("Pending", pending(item))]
    proof = ""
    if item.proof:
        proof = f"{'Reproduced' if item.proven else 'Not reproduced'}. {item.proof.reason}"
    return [("Proof", proof), ("Dismissed", item.waived), ("Pending", pending(item)), ("Note", item.note)]


def pending(item: Finding | Hit) -> str:
    """A dismissal that waits for a maintainer: its reason, and how to accept it."""
    if not item.pending_dismissal:
        return ""
    label = os.environ.get("ADVERSARIAL_REVIEW_ACCEPT_LABEL") or "accept-dismissals"
    return (
        f"This change dismisses it: {sentence(item.pending_dismissal)} "
        f"A maintainer accepts that with the label `{label}`."
    )


def dismiss_command(item: Finding | Hit, *, portable: bool = True) -> str:
    """A portable command works in any clone of the branch."""
    words: tuple[str, ...] = (COMMAND, "dismiss", item.ref if isinstance(item, Hit) else item.id)
    if portable and isinstance(item, Hit):
        words += (
            "--shared",
            f"--path={item.path}",
            f"--check={item.id}",
            f"--digest={digest(item.evidence)}",
        )
    elif portable and isinstance(item, Finding):
        words = item.dismiss_command or words
    return one_line(shlex.join([*words, "--reason", "TEXT"]))


def passages(text: str) -> Iterator[tuple[bool, str]]:
    """Split a model's text at its code fences. Each passage comes with whether it is code."""
    fence, indent = "", ""
    lines: list[str] = []
    for line in split_lines(text):
        match = re.fullmatch(r"(\s*)(`{3,}+|~{3,}+)([^`]*)", line)
        if match and (not fence or (match[2].startswith(fence) and not match[3].strip())):
            if any(map(str.strip, lines)):
                yield bool(fence), "\n".join(lines).strip("\n")
            indent, fence = ("", "") if fence else (match[1], match[2])
            lines = []
        else:
            lines.append(line.removeprefix(indent))
    if any(map(str.strip, lines)):
        yield bool(fence), "\n".join(lines).strip("\n")


def waivers(report: Report) -> list[tuple[str, str, str, str]]:
    """The handle, place, claim and reason of everything that was dismissed or allowed."""
    hits = [hit for hit in report.checks if hit.waived and not hit.blocking]
    dismissed = [finding for finding in report.findings if finding.status == "dismissed"]
    return [(hit.ref, place(hit), f"[{hit.id}] {hit.message}", hit.waived) for hit in hits] + [
        (f.id, place(f), f"{f.severity} {f.title}", f.waived) for f in dismissed
    ]


def unread(report: Report) -> list[FileReport]:
    """Where no model was to read anything, the outcome says so once."""
    if report.tier == "checks" or report.dry_run or not (readers(report) or report.gaps):
        return []
    return [file for file in report.files if file.coverage != "full"]


def rejected(finding: Finding) -> bool:
    return finding.confidence == "contested"


def validation(report: Report) -> str:
    """The validator's counts. A finding with no clear ruling is ambiguous."""
    confirmed = sum(finding.confidence == "high" for finding in report.findings)
    refuted = sum(map(rejected, report.findings))
    return (
        f"{confirmed} confirmed, {refuted} rejected, {len(report.findings) - confirmed - refuted} ambiguous"
    )


def synthesis(report: Report) -> dict[str, list[Finding]]:
    """The findings of several reviewers, then those of each one alone."""
    groups: dict[str, list[Finding]] = {"several": [], **{f"{name} alone": [] for name in readers(report)}}
    for finding in report.findings:
        if names := unique(source.reviewer for source in finding.sources):
            groups.setdefault("several" if len(names) > 1 else f"{names[0]} alone", []).append(finding)
    return groups


def named(reviewer: ReviewerReport) -> str:
    facts = ", ".join(filter(None, (*reviewer.models, reviewer.account)))
    return f"{reviewer.name} ({facts})" if facts else reviewer.name


def reviewer_remarks(report: Report) -> list[str]:
    """Who could not take part, unless a gap says why, and what limited the others."""
    causes = " ".join(gap.cause for gap in report.gaps)
    absent = [r for r in report.reviewers if r.state != "ready" and not (r.detail and r.detail in causes)]
    return [
        *(f"{reviewer.name}: {state(reviewer, report.gaps)}" for reviewer in absent),
        *(f"{reviewer.name}: {note}" for reviewer in report.reviewers for note in reviewer.notes),
    ]


def state_name(state: State) -> str:
    return _STATES.get(state, state.replace("_", " "))


def state(reviewer: ReviewerReport, gaps: Iterable[Gap] = ()) -> str:
    """A reviewer's state, with its cause and remedy unless these gaps give them."""
    word = state_name(reviewer.state)
    if reviewer.state == "ready":
        word = "reviewed" if reviewer.reviewed else "ready, gave no review"
    told = " ".join(f"{gap.cause} {gap.remedy}" for gap in gaps)
    detail, remedy = ("" if text in told else text for text in (reviewer.detail, reviewer.remedy))
    return f"{sentence(f'{word}: {detail}' if detail else word)} {remedy}".strip()


def sentence(text: str) -> str:
    text = text.strip()
    return f"{text}." if text and text[-1] not in ".!?:\u3002" else text


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def byte_size(number: int) -> str:
    if number < 1000:
        return count(number, "byte")
    return f"{number / 1000:,.1f} kB" if number < 1_000_000 else f"{number / 1_000_000:,.1f} MB"


def dollars(cost: float) -> str:
    return f"${cost:,.2f}" if cost >= 0.1 or not cost else f"${cost:.4f}"


def spent(usage: Usage, *, volume: bool = True) -> str:
    """Calls, cost and time; with `volume`, bytes and tokens too."""
    tokens = volume and (usage.input_tokens or usage.output_tokens)
    parts = (
        count(usage.calls, "call"),
        f"{count(usage.reused, 'answer')} reused" if usage.reused else "",
        f"{byte_size(usage.prompt_bytes)} sent" if volume and usage.prompt_bytes else "",
        f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out" if tokens else "",
        dollars(usage.cost_usd) if usage.cost_usd is not None else "",
        f"{usage.seconds:.1f} s",
    )
    return ", ".join(filter(None, parts))
