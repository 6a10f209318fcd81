"""The review stage: plan calls from what is known, execute them, assemble the results, and plan again."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.findings import Finding
from adversarial_gate.domain.outcome import gap_of
from adversarial_gate.domain.report import FileReport, Gap, PlannedCall, ReviewerReport, Usage
from adversarial_gate.review import blockers, challenge, coverage, passes
from adversarial_gate.review.assignment import Assignment
from adversarial_gate.review.challenge import Hearing, StoredOpinion
from adversarial_gate.review.panel import Call, Panel, Result
from adversarial_gate.review.passes import Pass
from adversarial_gate.review.reuse import Reuse, record_name
from adversarial_gate.review.rulings import Standing
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import squeeze

if TYPE_CHECKING:
    from adversarial_gate.review.execute import Executor

DRY_RUN = Gap("This was a dry run: nothing was sent.", "Run it without --dry-run.")


class Known(msgspec.Struct, frozen=True):
    """What earlier runs stored about a change, and what this run's calls have added."""

    panel: Panel
    passes: tuple[Pass, ...]
    blockers: tuple[Standing, ...]
    opinions: Mapping[str, StoredOpinion] = {}


class Review(msgspec.Struct, frozen=True, kw_only=True):
    known: Known
    claims: tuple[Finding, ...]
    """One for each reviewer's claim and each open blocker. The gate joins those that are one defect."""
    gaps: tuple[Gap, ...] = ()
    files: tuple[FileReport, ...] = ()
    notes: tuple[str, ...] = ()
    conclusion: str = ""
    answers: tuple[str, ...] = ()
    plan: tuple[PlannedCall, ...] = ()

    @property
    def usage(self) -> Usage:
        paid = {result.call.key for result in self.known.panel.results if result.usage.calls}
        return replace(self.known.panel.usage, reused=len(set(self.answers) - paid))

    @property
    def reviewers(self) -> tuple[ReviewerReport, ...]:
        reports = []
        for member in self.known.panel.members:
            own = [
                one for one in self.known.passes if one.reviewer == member.name and one.has_read_this_version
            ]
            models = [model for one in own for model in one.models]
            reports.append(self.known.panel.report(member, reviewed=bool(own), models=models))
        return tuple(reports)


def recall(assignment: Assignment, panel: Panel, store: Store) -> Known:
    recalled = passes.recall(assignment, panel, Reuse(assignment.code, assignment.content, store))
    return _with_opinions(assignment, Known(panel, recalled, blockers.recall(assignment, store)), store)


def needs_calls(assignment: Assignment, known: Known) -> bool:
    return bool(passes.waiting(known.passes, known.panel) or hear(assignment, known).questions)


def ask(assignment: Assignment, known: Known, executor: "Executor", *, dry_run: bool = False) -> Review:
    """Lock, check again, and make the calls. If it can't finish, what is known so far still stands."""
    store = executor.store
    try:
        if needs_calls(assignment, known):
            known = replace(known, panel=executor.probe(known.panel))
        if needs_calls(assignment, known):
            if dry_run:
                return _dry_run(assignment, known, executor)
            with executor.lock():
                known = recall(assignment, known.panel, store)
                while calls := plan(assignment, known, executor):
                    known = _stored(assignment, assemble(assignment, known, executor.execute(calls)), store)
    except Exception as error:
        unfinished = conclude(assignment, known)
        return replace(unfinished, gaps=(gap_of(error, executor.secrets.mask),))
    finished = conclude(assignment, known)
    return replace(finished, notes=(*finished.notes, *executor.snapshot.notes))


def plan(assignment: Assignment, known: Known, executor: "Executor") -> list[Call[Any]]:
    """The next round's calls: the reviews, then the challenges, then the judge."""
    reviews = passes.plan(assignment, known.passes, known.panel, executor.is_answered)
    return reviews or challenge.plan(assignment, known.panel, hear(assignment, known))


def assemble(assignment: Assignment, known: Known, results: Sequence[Result[Any]]) -> Known:
    known = replace(known, panel=known.panel.after(results))
    if results[0].call.task == "review":
        return replace(known, passes=tuple(passes.assemble(assignment, one, results) for one in known.passes))
    return replace(known, opinions={**known.opinions, **challenge.assemble(assignment, results)})


def hear(assignment: Assignment, known: Known) -> Hearing:
    stored = {standing.finding.id: standing for standing in known.blockers}
    return challenge.hear(assignment, known.panel, _claims(assignment, known), stored, known.opinions)


def conclude(assignment: Assignment, known: Known) -> Review:
    hearing, made = hear(assignment, known), passes.required(known.passes, known.panel)
    answers = [key for one in known.passes for key in one.answers] + [o.answer for o in hearing.opinions]
    review = Review(
        known=known,
        claims=hearing.claims,
        gaps=hearing.gaps,
        conclusion="\n\n".join(dict.fromkeys(o.conclusion for o in hearing.opinions if o.conclusion)),
        answers=tuple(dict.fromkeys(answers)),
    )
    if assignment.tier == "checks":
        return review
    files = coverage.files(assignment, made)
    return replace(
        review,
        files=tuple(files),
        gaps=(*coverage.gaps(assignment, known.panel, made, files), *hearing.gaps),
        notes=(*coverage.notes(assignment, made), *assignment.prompts.notes()),
    )


def _claims(assignment: Assignment, known: Known) -> list[Finding]:
    """The blockers, and the claims for which no blocker speaks. No two different claims share an id."""
    claims = [standing.finding for standing in known.blockers if standing.listed]
    settled = {source.key for standing in known.blockers for source in standing.finding.sources}
    open_blockers = {_identity(claim): index for index, claim in enumerate(claims) if claim.status == "open"}
    owners = {claim.id: _identity(claim) if claim.status == "open" else None for claim in claims}
    for stored in (claim for one in known.passes for claim in one.claims):
        claim = assignment.rated(stored.finding)
        claim = replace(claim, sources=tuple(replace(one, severity=claim.severity) for one in claim.sources))
        if claim.sources[0].key in settled:
            continue
        index = open_blockers.get(_identity(claim))
        if index is not None and claims[index].severity <= claim.severity:
            claims[index] = replace(claims[index], sources=claims[index].sources + claim.sources)
            continue
        name, number = claim.id, 1
        while owners.setdefault(name, _identity(claim)) != _identity(claim):
            number += 1
            name = f"{claim.id}-{number}"
        claims.append(replace(claim, id=name))
    return claims


def _identity(claim: Finding) -> tuple[str, int, str, str]:
    return claim.path, claim.line, squeeze(claim.quote), claim.title


def _with_opinions(assignment: Assignment, known: Known, store: Store) -> Known:
    opinions = dict(known.opinions)
    for name in challenge.names(assignment, known.panel, _claims(assignment, known)):
        if name not in opinions and (stored := store.read(name, StoredOpinion)):
            store.touch(name)
            opinions[name] = stored
    return replace(known, opinions=opinions)


def _stored(assignment: Assignment, known: Known, store: Store) -> Known:
    """Store the latest round, and look up rulings on the claims that it brought."""
    if known.panel.results[-1].call.task == "review":
        for one in known.passes:
            if one.asked and (record := passes.record(assignment, one)):
                store.write(record_name(one.group, assignment.target.base, assignment.content), record)
        return _with_opinions(assignment, known, store)
    for name, opinion in known.opinions.items():
        store.write(name, opinion)
    return known


def _dry_run(assignment: Assignment, known: Known, executor: "Executor") -> Review:
    calls = plan(assignment, known, executor)
    gaps = [DRY_RUN]
    reviews = [call for call in calls if call.task == "review"]
    for one in passes.waiting(known.passes, known.panel):
        if unread := passes.unread_after(one, reviews):
            gaps.append(coverage.over_budget(one.reviewer, unread))
    planned = (call.planned() for call in calls if not executor.is_answered(call))
    return replace(conclude(assignment, known), gaps=tuple(gaps), plan=tuple(planned))
