"""The independent reviews: each reviewer's pass over what it has not read yet."""

import msgspec

from adversarial_gate.domain.change import File, Tier
from adversarial_gate.domain.config import Effort
from adversarial_gate.domain.findings import Finding, Source
from adversarial_gate.domain.report import Gap
from adversarial_gate.resolve.tiers import is_risky
from adversarial_gate.review import pack
from adversarial_gate.review.anchor import Anchors
from adversarial_gate.review.answers import Review
from adversarial_gate.review.panel import Job, NeedsCalls, Panel
from adversarial_gate.review.prompts import Prompts
from adversarial_gate.review.records import Claimed, Record, Records, Start
from adversarial_gate.review.seats import LEFT_OUT, Seat
from adversarial_gate.system.text import count, digest, squeeze

_EFFORTS: tuple[Effort, ...] = ("low", "medium", "high")
# A reviewer that hangs must leave time to challenge what the others found.
_REVIEW_SHARE = 0.75


class Pass(msgspec.Struct, kw_only=True):
    seat: Seat
    task: str
    """`review`, or the deep tier's `checklist`."""
    group: str
    start: Start
    claims: list[Claimed]
    answers: list[str]
    unread: set[str]
    over_budget: frozenset[str] | None = None
    """The files of the calls that the budget ruled out, if it ruled any out."""
    answered: bool = False

    @property
    def read_anything(self) -> bool:
        """Of this version. Its review of an earlier one doesn't count."""
        return self.answered or not self.unread


class _Call(msgspec.Struct, frozen=True):
    order: int
    owner: Pass
    part: pack.Part
    key: str


def effort_for(tier: Tier, *, fast: bool) -> Effort:
    return "low" if fast else "high" if tier == "deep" else "medium"


class Passes:
    def __init__(
        self, panel: Panel, prompts: Prompts, anchors: Anchors, records: Records, tier: Tier
    ) -> None:
        self._panel, self._prompts, self._anchors, self._records = panel, prompts, anchors, records
        self._code, self._config, self._tier = panel.code, panel.config, tier
        self._effort = effort_for(tier, fast=panel.session.options.fast)
        self._pieces: dict[tuple[object, ...], list[pack.Piece]] = {}

    def run(self) -> list[Pass]:
        passes = self._plan()
        waiting = [p for p in passes if p.unread and p.seat.state == "ready"]
        calls = sorted((call for p in waiting for call in self._calls(p)), key=lambda call: call.order)
        answers = {call.key: self._panel.stored(call.owner.seat, call.key, Review) for call in calls}
        jobs = self._within_budget([call for call in calls if answers[call.key] is None])
        try:
            results = self._panel.run(jobs, share=_REVIEW_SHARE)
        except NeedsCalls as needed:
            needed.gaps = [_over_budget(one) for one in waiting if one.over_budget is not None]
            raise
        answers |= zip((job.key for job in jobs), results, strict=True)
        for one in waiting:
            self._finish(one, [(call, answers[call.key]) for call in calls if call.owner is one])
        for one in passes:
            one.seat.reviewed |= one.read_anything
        return passes

    def findings(self, passes: list[Pass]) -> list[Finding]:
        return [self._finding(one.seat, claimed) for one in passes for claimed in one.claims]

    def gaps(self, passes: list[Pass]) -> list[Gap]:
        gaps = [_over_budget(one) for one in passes if one.over_budget is not None]
        down = (one.seat for one in passes if one.unread and one.seat.state not in ("ready", *LEFT_OUT))
        gaps += (seat.no_review() for seat in down)
        return list(dict.fromkeys(gaps))

    def _plan(self) -> list[Pass]:
        seats = [seat for seat in self._panel.members if not seat.barred]
        passes = [self._resume(seat, "review") for seat in seats]
        self._panel.available(one.seat for one in passes if one.unread)
        if self._tier == "deep" and seats:
            options = [self._resume(seat, "checklist") for seat in reversed(seats)]
            done = [one for one in options if not one.unread]
            ready = done or [one for one in options if self._panel.available([one.seat])]
            passes += (ready or [one for one in options if one.seat.state not in LEFT_OUT])[:1]
        for one in passes:
            for key in one.answers:
                self._panel.rests_on(key)
            one.seat.models.update(one.start.earlier.models if one.start.earlier else ())
        return passes

    def _resume(self, seat: Seat, task: str) -> Pass:
        enough = _EFFORTS[_EFFORTS.index(self._effort) :]
        groups = [digest(seat.key, self._prompts.key(task), effort) for effort in enough]
        start = self._records.start(groups)
        claims = list(start.earlier.claims) if start.earlier else []
        if not start.exact:  # What an earlier finding quoted may be gone by now.
            claims = [claimed for claimed in claims if self._finding(seat, claimed).anchored]
        answers = list(start.earlier.answers) if start.earlier else []
        unread = {file.path for file in start.todo}
        return Pass(
            seat=seat, task=task, group=groups[0], start=start, claims=claims, answers=answers, unread=unread
        )

    def _calls(self, one: Pass) -> list[_Call]:
        limit = self._config.budget.part_bytes
        shown = filter(self._code.is_shown, one.start.todo)
        pieces = [piece for file in shown for piece in self._pieces_of(file)]
        parts = pack.parts(pieces, limit, lambda file: is_risky(file, self._config)) or [()]
        context = (one.group, self._code.change.target.base, self._records.content)
        return [
            _Call(order, one, part, digest(*context, [(p.file.old, p.file.new, p.text) for p in part]))
            for order, part in enumerate(parts)
        ]

    def _pieces_of(self, file: File) -> list[pack.Piece]:
        key = (file.path, file.old_path, file.old, file.new)
        if key not in self._pieces:
            self._pieces[key] = pack.pieces(file, self._code, self._config.budget.part_bytes)
        return self._pieces[key]

    def _within_budget(self, calls: list[_Call]) -> list[Job[Review]]:
        jobs: list[Job[Review]] = []
        room = self._config.budget.bytes
        for call in calls:
            one = call.owner
            if room >= 0 and len(jobs) < self._config.budget.calls:
                follow_up = one.start.earlier is not None
                prompt = self._prompts.review(
                    one.task, call.part, has_tools=one.seat.has_tools, follow_up=follow_up
                )
                room -= len(prompt.encode())
                if room >= 0:
                    paths = tuple(dict.fromkeys(piece.file.path for piece in call.part))
                    job = Job(
                        seat=one.seat,
                        task="review",
                        key=call.key,
                        prompt=prompt,
                        kind=Review,
                        effort=self._effort,
                        paths=paths,
                    )
                    jobs.append(job)
                    continue
            one.over_budget = frozenset(piece.file.path for piece in call.part).union(one.over_budget or ())
        return jobs

    def _finish(self, one: Pass, results: list[tuple[_Call, Review | None]]) -> None:
        """Take in the answers, and record the files that are now read to their end."""
        missed = {piece.file.path for call, answer in results if answer is None for piece in call.part}
        if all(answer is None for _, answer in results):
            return
        one.unread, one.answered = missed, True
        lasting = list(one.claims)
        for call, answer in results:
            if answer is not None:
                fresh = [Claimed(f"{call.key}:{index}", claim) for index, claim in enumerate(answer.findings)]
                one.claims += fresh
                one.answers.append(call.key)
                lasting += fresh if not call.part or any(p.file.path not in missed for p in call.part) else []
        target = self._code.change.target
        record = Record(
            base=target.base,
            head=target.head,
            branch=target.branch,
            manifest={path: states for path, states in self._records.manifest.items() if path not in missed},
            unshown=self._records.unshown,
            claims=tuple(lasting),
            answers=tuple(one.answers),
            models=tuple(sorted(one.seat.models)),
        )
        # A file that left the change is in no manifest, so nothing could mark it as unread.
        if missed <= self._records.manifest.keys():
            self._records.save(one.group, record)

    def _finding(self, seat: Seat, claimed: Claimed) -> Finding:
        claim = claimed.claim
        place = self._anchors.locate(claim.path, claim.quote, claim.line or 0)
        path, quote = (place.path, place.quote) if place else (claim.path, claim.quote)
        words = {"title": claim.title, "why": claim.why}
        return Finding(
            id="f" + digest(path, squeeze(quote), claim.title)[:7],
            path=path,
            line=place.line if place else max(claim.line or 0, 0),
            end_line=place.end_line if place else 0,
            deleted=bool(place and place.deleted),
            anchored=place is not None,
            quote=quote,
            within=pack.heading(self._code.head_lines(path)[: place.line - 1]) if place else "",
            severity=claim.severity,
            title=claim.title,
            why=claim.why,
            example=claim.example or "",
            fix=claim.fix or "",
            # A reviewer that doesn't say leaves it to `fix` to try.
            action=claim.action or "fixable",
            sources=(
                Source(
                    reviewer=seat.name, family=seat.family, severity=claim.severity, key=claimed.key, **words
                ),
            ),
        )


def _over_budget(one: Pass) -> Gap:
    files = count(len(one.over_budget or one.unread), "file")
    remedy = "Run again to go on from there, or raise [budget] in the config."
    return Gap(f"The budget leaves {files} unread by {one.seat.name}.", remedy)
