"""Has findings challenged. A strategy only decides who is asked, and in what batches."""

from collections.abc import Sequence
from typing import Any

import msgspec

from adversarial_gate.domain.config import Effort
from adversarial_gate.domain.findings import Finding, Role, Ruling
from adversarial_gate.domain.report import Gap
from adversarial_gate.history.blockers import Ledger
from adversarial_gate.history.dismissals import Dismissal, Dismissals
from adversarial_gate.review.anchor import Anchors
from adversarial_gate.review.answers import Challenge, Judgement, Opinion
from adversarial_gate.review.panel import Job, Panel
from adversarial_gate.review.prompts import Prompts, describe
from adversarial_gate.review.seats import Seat
from adversarial_gate.system.text import count, digest

_BATCH = {"refute": 25, "validate": 1, "judge": 60}
_MAX_OTHERS = 20


class _Stored(msgspec.Struct, frozen=True):
    ruling: Ruling
    answer: str
    content: tuple[str, str]
    """The change and the head tree that it was given on."""
    conclusion: str = ""


class Challenges:
    def __init__(
        self,
        panel: Panel,
        prompts: Prompts,
        anchors: Anchors,
        ledger: Ledger,
        dismissals: Dismissals,
        content: str,
        effort: Effort,
    ) -> None:
        self._panel, self._prompts, self._anchors = panel, prompts, anchors
        self._ledger, self._dismissals, self._effort = ledger, dismissals, effort
        self._store = panel.session.store
        self._content = (content, panel.code.change.target.head)
        self.gaps: list[Gap] = []
        self.conclusions: dict[str, None] = {}

    def run(self, role: Role, asked: Sequence[Finding], everything: Sequence[Finding]) -> dict[str, Ruling]:
        """A ruling for each finding that got one. Going without is a gap where it could change the gate."""
        rulings: dict[str, Ruling] = {}
        failed: dict[str, Seat] = {}
        budget = self._panel.config.budget.calls
        pending = sorted(asked, key=lambda finding: finding.severity)
        while pending:
            routed: dict[Seat, list[Finding]] = {}
            for finding in pending:
                found = self._route(role, finding, failed.get(finding.id))
                if isinstance(found, Seat):
                    routed.setdefault(found, []).append(finding)
                elif found:
                    rulings[finding.id] = found
            batches = sorted(self._batches(role, routed), key=lambda batch: batch[1][0].severity)[:budget]
            budget -= len(batches)
            jobs = [self._job(role, seat, batch, everything) for seat, batch in batches]
            for (seat, batch), job, answer in zip(batches, jobs, self._panel.run(jobs), strict=True):
                rulings |= self._take(role, seat, batch, job, answer) if answer else {}
                failed |= {finding.id: seat for finding in batch}
            pending = [f for _, batch in batches for f in batch if f.id not in rulings]
        self._note_gaps(role, [f for f in asked if f.id not in rulings], failed)
        return rulings

    def _route(self, role: Role, finding: Finding, failed: Seat | None) -> Ruling | Seat | None:
        """The stored ruling, or else who to ask. A raising family is the last resort."""
        seats = [seat for seat in self._panel.seats if not seat.barred]
        members = [seat for seat in seats if seat in self._panel.members]
        if role == "judge":
            named = [seat for seat in seats if seat.name == self._panel.config.judge]
            parties = finding.families | {ruling.family for ruling in finding.rulings}
            # One judge hears every point; only a dispute goes to a family that has no part in it.
            neutral = [seat for seat in members if finding.rulings and seat.family not in parties]
            ranks = [named, neutral, members]
        else:
            ranks = [[seat for seat in members if seat.family not in finding.families], members]
        if failed and failed.state in ("failed", "ready"):  # It is not down; it gave no valid answer.
            ranks = [] if role == "judge" else [[seat for seat in ranks[0] if seat is not failed]]
        for rank in ranks:
            if stored := next(filter(None, (self._stored(role, seat, finding) for seat in rank)), None):
                return stored
            if ready := self._panel.available(rank):
                return ready[0]
        # One part of its review failed, but it gave this finding, so it may still answer.
        return next((s for s in members if not failed and s.state == "failed" and s.reviewed), None)

    def _batches(self, role: Role, routed: dict[Seat, list[Finding]]) -> list[tuple[Seat, list[Finding]]]:
        size = _BATCH[role]
        return [
            (seat, some[at : at + size]) for seat, some in routed.items() for at in range(0, len(some), size)
        ]

    def _job(self, role: Role, seat: Seat, batch: list[Finding], everything: Sequence[Finding]) -> Job[Any]:
        batch = sorted(batch, key=lambda finding: finding.id)  # An order that says nothing of the source.
        ids, paths = {finding.id for finding in batch}, {finding.path for finding in batch}
        dismissed = (d for finding in batch for d in self._dismissals.at(finding))
        nearby = (f for f in everything if f.id not in ids and f.path in paths and f.anchored)
        related: list[Dismissal | Finding] = [*dismissed, *nearby]
        others = [
            {"id": other.id, "path": other.path, "quote": other.quote[:200], "title": other.title}
            for other in related[:_MAX_OTHERS]
        ]
        prompt = self._prompts.challenge(role, batch, others, has_tools=seat.has_tools)

        def missing(answer: Challenge) -> str:
            lacking = sorted(ids - {opinion.id for opinion in answer.verdicts})
            return f"no verdict on {', '.join(lacking)}" if lacking else ""

        return Job(
            seat=seat,
            task="challenge",
            key=digest(seat.key, prompt),
            prompt=prompt,
            kind=Judgement if role == "judge" else Challenge,
            effort=self._effort,
            paths=tuple(sorted(paths)),
            findings=tuple(describe(finding, role) | {"role": role} for finding in batch),
            missing=missing,
        )

    def _take(
        self, role: Role, seat: Seat, batch: list[Finding], job: Job[Any], answer: Challenge
    ) -> dict[str, Ruling]:
        opinions = {opinion.id: opinion for opinion in answer.verdicts}
        conclusion = (answer.conclusion or "") if isinstance(answer, Judgement) else ""
        self.conclusions[conclusion] = None
        rulings = {}
        for finding in batch:
            if opinion := opinions.get(finding.id):
                ruling = rulings[finding.id] = self._ruling(role, seat, finding, opinion)
                stored = _Stored(ruling, job.key, self._content, conclusion)
                self._store.write(self._names(role, seat, finding)[0], stored)
        return rulings

    def _ruling(self, role: Role, seat: Seat, finding: Finding, opinion: Opinion) -> Ruling:
        """A verdict that clears a finding counts only if it quotes real code."""
        verdict, reason = opinion.verdict, opinion.reason
        paths, quote = (opinion.path or "", finding.path), opinion.quote or ""
        place = self._anchors.anywhere(paths, quote, in_head=finding.carried)
        if finding.carried and verdict in ("fixed", "refuted"):
            fixed = self._ledger.is_repair(finding, place, ruled_fixed=verdict == "fixed")
            verdict = "fixed" if fixed else "unsure"
            reason += "" if fixed else " (This closes nothing: no new code that repairs it was quoted.)"
        elif verdict == "fixed" or (verdict == "refuted" and place is None):
            verdict, reason = (
                "unsure",
                f"{reason} (Counted as unsure: it quotes no code that refutes the finding.)",
            )
        return Ruling(
            reviewer=seat.name,
            family=seat.family,
            role="recheck" if finding.carried else role,
            verdict=verdict,
            reason=reason,
            path=place.path if place else "",
            quote=place.quote if place else "",
            severity=opinion.severity if verdict == "partial" else None,
            condition=opinion.condition or "",
            same_as=opinion.same_as or "",
        )

    def _names(self, role: Role, seat: Seat, finding: Finding) -> list[str]:
        claims = [self._ledger.version(finding)] if finding.carried else [s.key for s in finding.sources]
        return [f"verdicts/{digest(seat.key, self._prompts.key(role), claim)}" for claim in claims]

    def _stored(self, role: Role, seat: Seat, finding: Finding) -> Ruling | None:
        for name in self._names(role, seat, finding):
            stored = self._store.read(name, _Stored)
            if stored and self._still_holds(stored, finding):
                self._store.touch(name)
                self._panel.rests_on(stored.answer)
                self.conclusions[stored.conclusion] = None
                return stored.ruling
        return None

    def _still_holds(self, stored: _Stored, finding: Finding) -> bool:
        """On later code, a refutation lapses with what it quoted, and nothing blocks on an old verdict."""
        ruling = stored.ruling
        if finding.carried or any(a == b for a, b in zip(stored.content, self._content, strict=True)):
            return True
        if ruling.verdict == "refuted":
            return self._anchors.locate(ruling.path, ruling.quote, in_head=True) is not None
        return ruling.verdict == "unsure" or (ruling.severity or finding.severity) > "P1"

    def _note_gaps(self, role: Role, unruled: list[Finding], failed: dict[str, Seat]) -> None:
        causes: dict[Seat | None, int] = {}
        for finding in unruled:
            if role == "judge" or (finding.gate_level and finding.anchored):
                causes[failed.get(finding.id)] = causes.get(failed.get(finding.id), 0) + 1
        who = "The judge" if role == "judge" else "The challenger"
        for seat, number in causes.items():
            if seat:
                cause = f"{who}, {seat.name}, gave no ruling on {count(number, 'finding')}: {seat.detail}"
                self.gaps.append(Gap(cause, seat.remedy))
            else:
                cause = f"No reviewer, or no budget, was left to rule on {count(number, 'finding')}."
                self.gaps.append(Gap(cause, "Run again once a reviewer is ready: the reviews are stored."))
