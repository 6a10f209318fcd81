"""Asks for one patch a finding. A stored patch serves until it fails; the next prompt then says so."""

from functools import cache
from string import Template

import msgspec

from adversarial_gate.domain.findings import Finding
from adversarial_gate.fix.attempt import Attempt, live
from adversarial_gate.fix.edits import Editor, Patch
from adversarial_gate.fix.source import Refused, Source
from adversarial_gate.fix.worktree import WorkTree
from adversarial_gate.review.anchor import Haystack
from adversarial_gate.review.asking import ask_each, unanswered
from adversarial_gate.review.panel import Job
from adversarial_gate.review.prompts import READING, describe, fenced, json_lines, template
from adversarial_gate.review.seats import Seat
from adversarial_gate.review.stage import Stage
from adversarial_gate.system.text import digest, one_line, split_lines

_WHOLE_BYTES, _AROUND = 40_000, 150


class _Past(msgspec.Struct, frozen=True):
    """Stored under `fixes/<id>`."""

    failures: int = 0
    failed: Patch | None = None
    why: str = ""
    applied: Patch | None = None


class Proposer:
    def __init__(self, stage: Stage, editor: Editor, work: WorkTree) -> None:
        self._stage, self._editor, self._work = stage, editor, work
        self._store = stage.session.store

    def screen(self, attempt: Attempt, *, as_reviewed: bool) -> None:
        """End an attempt that no patch could help, before one is paid for."""
        finding, applied = attempt.finding, self._past(attempt.finding).applied
        place = self._stage.anchors.locate(finding.path, finding.quote, finding.line)
        staged = applied and all(self._is_staged(e.path, e.replace, e.search) for e in applied.edits)
        if self._stage.code.is_withheld(finding.path):
            attempt.end("not fixed", "no model may see its file")
        elif staged and not (as_reviewed and finding.blocking):
            attempt.end("closed", "its fix is already staged or committed")
        elif not (place or as_reviewed) or (not applied and self._edited_away(finding)):
            attempt.end("not fixed", "the code that it quotes has been edited since the review")
        elif place:
            attempt.finding = msgspec.structs.replace(finding, line=place.line, end_line=place.end_line)

    def propose(self, attempts: list[Attempt]) -> None:
        """A family that raised a finding patches it, so that another one rules on the patch."""
        panel, named = self._stage.panel, {attempt.finding.id: attempt for attempt in live(attempts)}
        seats = [seat for seat in panel.members if not seat.barred]
        ranked = {
            id: sorted(seats, key=lambda seat: seat.family not in attempt.finding.families)
            for id, attempt in named.items()
        }
        with self._stage.engaged():
            answers = ask_each(panel, ranked, cache(lambda id, seat: self._job(named[id].finding, seat)))
        for id, attempt in named.items():
            if id not in answers:
                attempt.end("not fixed", "no patch was given: {}. {}".format(*unanswered(panel.members)))
                continue
            seat, attempt.patch = answers[id]
            attempt.reviewer = seat.name
            if not attempt.patch.edits:
                attempt.end("ambiguous", f"{seat.name} gave no patch, so it is yours to decide")
            elif fault := self._fault(attempt.finding, attempt.patch):
                attempt.end("not fixed", f"the patch can't be applied: {fault}", at_fault=True)

    def remember(self, attempt: Attempt) -> None:
        past = self._past(attempt.finding)
        if attempt.at_fault:
            past = _Past(past.failures + 1, attempt.patch, attempt.reason)
        elif attempt.result == "applied":
            past = msgspec.structs.replace(past, applied=attempt.patch)
        if past != _Past():
            self._store.write(f"fixes/{attempt.finding.id}", past)

    def _past(self, finding: Finding) -> _Past:
        return self._store.read(f"fixes/{finding.id}", _Past) or _Past()

    def _is_staged(self, path: str, new: str, old: str) -> bool:
        content = self._editor.tree.content(path.removeprefix("./"))
        source = Source(content.data if content else b"")
        new, old = source.unescaped(new), source.unescaped(old)
        return new in source.text and (old in new or old not in source.text)

    def _edited_away(self, finding: Finding) -> bool:
        """Whether an unstaged edit removed the quoted lines."""
        content = self._editor.tree.content(finding.path)
        texts = (Source(content.data).text if content else "", self._work.text(finding.path) or "")
        staged, now = (any(Haystack(split_lines(text)).find(finding.quote)) for text in texts)
        return staged and not now

    def _fault(self, finding: Finding, patch: Patch) -> str:
        try:
            if patch.edits:
                self._editor.applied(patch.edits, finding.path, {})
        except Refused as refusal:
            return str(refusal)
        return ""

    def _job(self, finding: Finding, seat: Seat) -> Job[Patch]:
        prompts, past = self._stage.prompts, self._past(finding)
        described = describe(msgspec.structs.replace(finding, carried=False), "refute") | {"fix": finding.fix}
        failed = {"try": past.failures, "patch": msgspec.to_builtins(past.failed), "failure": past.why}
        prompt = prompts.assemble(
            Template(template("fix")).substitute(reading=READING[seat.has_tools]),
            [finding.path],
            prompts.evidence([finding], has_tools=True),
            self._file(finding),
            fenced("This test must pass:", finding.proof.script if finding.proof and finding.proven else ""),
            fenced("An earlier patch failed. Give another:", json_lines([failed] * bool(past.failed))),
            fenced("The finding:", json_lines([described])),
        )
        return Job(
            seat=seat,
            task="fix",
            key=digest(seat.key, prompt),
            prompt=prompt,
            kind=Patch,
            effort=self._stage.effort,
            paths=(finding.path,),
            findings=(described,),
            missing=lambda patch: self._fault(finding, patch),
        )

    def _file(self, finding: Finding) -> str:
        lines = self._stage.code.head_lines(finding.path)
        start = 0
        if sum(map(len, lines)) > _WHOLE_BYTES:
            start = max(0, finding.line - 1 - _AROUND)
            lines = [line[:500] for line in lines[start : finding.line + _AROUND]]
        return fenced(f"{one_line(finding.path)} as it is now, from line {start + 1}:", "\n".join(lines))
