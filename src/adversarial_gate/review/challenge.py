"""The later rounds: each claim gets its own ruling, from a family that didn't make it."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from adversarial_gate import gate
from adversarial_gate.domain.findings import Finding, Role
from adversarial_gate.domain.outcome import NOT_RECHECKED
from adversarial_gate.domain.report import Gap
from adversarial_gate.history.dismissals import Dismissal
from adversarial_gate.review import rulings
from adversarial_gate.review.answers import ChallengeAnswer, JudgeAnswer, Opinion
from adversarial_gate.review.assignment import Assignment
from adversarial_gate.review.panel import Call, Member, Panel, Result
from adversarial_gate.review.prompts import describe
from adversarial_gate.review.rulings import NoRuling, Ruled, Standing
from adversarial_gate.system.text import count, digest

_BATCH = {"refute": 25, "validate": 1, "judge": 60}
_MOST_OTHERS = 40
_CLEARING = ("upheld", "partial", "unsure", "refuted", "fixed")
"""Of two verdicts on one claim in one answer, the one that clears less counts."""


class StoredOpinion(msgspec.Struct, frozen=True):
    opinion: Opinion
    answer: str
    content: str
    head: str
    """The change and the tree on which it was given."""
    conclusion: str = ""
    argument: str = ""
    """What the author said, if it answers a reply."""


class Question(msgspec.Struct, frozen=True):
    """One claim, to be put to one reviewer."""

    role: Role
    member: Member
    claim: Finding
    blocker: Standing | None = None
    """What is stored of the claim, if it is an open blocker that is re-checked."""

    def name(self, assignment: Assignment) -> str:
        """Where its answer is stored."""
        claim = self.claim
        if self.role == "reply":
            return f"replies/{claim.id}-{self.member.key[:8]}"
        subject = (claim.id, assignment.target.head) if claim.carried else claim.sources[0].key
        rules = assignment.content.terms.get(claim.path)
        return f"verdicts/{digest(self.member.key, assignment.prompts.key(self.role), rules, subject)}"

    def ruled(self, assignment: Assignment, opinion: Opinion) -> Ruled:
        if self.blocker:
            return rulings.recheck(assignment, self.blocker, opinion, self.member)
        return rulings.rule(assignment, self.claim, opinion, self.member, self.role)


class Hearing(msgspec.Struct, frozen=True):
    """The claims with the rulings that they have so far, and what is still to be asked."""

    claims: tuple[Finding, ...]
    questions: tuple[Question, ...]
    gaps: tuple[Gap, ...]
    opinions: tuple[StoredOpinion, ...]
    """Those that the rulings rest on."""


def names(assignment: Assignment, panel: Panel, claims: Sequence[Finding]) -> Iterator[str]:
    """Every name under which an opinion on these claims could be stored."""
    roles: set[Role] = {assignment.strategy, "judge", "reply"}
    for role, member, claim in itertools.product(roles, panel.members, claims):
        yield Question(role, member, claim).name(assignment)


def hear(
    assignment: Assignment,
    panel: Panel,
    claims: Sequence[Finding],
    blockers: Mapping[str, Standing],
    opinions: Mapping[str, StoredOpinion],
) -> Hearing:
    """`blockers` has what is stored of each claim that is carried, by id."""
    heard, used = [], []
    questions: list[Question] = []
    unanswered: list[tuple[Role, Finding]] = []
    for claim in claims:
        blocker = blockers[claim.id] if claim.carried else None
        for role in _roles(assignment):
            if role != "reply" and not _is_due(assignment, claim, role, blocker):
                continue
            found = _route(assignment, panel, opinions, role, claim, None if role == "reply" else blocker)
            if isinstance(found, tuple):
                claim = _with_ruling(assignment, claim, found[0])
                used.append(found[1])
            elif role != "reply":
                claim = replace(claim, note=NOT_RECHECKED) if claim.carried else claim
                if _is_worth_asking(assignment, assignment.dismissals.waive(claim)):
                    questions += [found] if found else []
                    unanswered.append((role, claim))
        heard.append(assignment.dismissals.waive(claim))
    if assignment.in_hook and not _could_change_outcome(assignment, heard, questions):
        unanswered = [
            (role, claim)
            for role, claim in unanswered
            if gate.could_block(claim, assignment.threshold) and all(q.claim is not claim for q in questions)
        ]
        questions = []
    return Hearing(tuple(heard), tuple(questions), tuple(_gaps(assignment, panel, unanswered)), tuple(used))


def plan(assignment: Assignment, panel: Panel, hearing: Hearing) -> list[Call[Any]]:
    """The questions in batches, the most severe first, as far as the budget goes."""
    grouped: dict[tuple[Role, str], list[Question]] = {}
    for question in sorted(hearing.questions, key=lambda question: question.claim.severity):
        grouped.setdefault((question.role, question.member.name), []).append(question)
    batches = [
        questions[start : start + _BATCH[role]]
        for (role, _), questions in grouped.items()
        for start in range(0, len(questions), _BATCH[role])
    ]
    batches.sort(key=lambda batch: batch[0].claim.severity)
    most_calls = assignment.config.budget.most_calls(pushing=assignment.target.pushing)
    calls_left = most_calls - panel.asked("challenge")
    return [call_for(assignment, batch, hearing.claims) for batch in batches[: max(0, calls_left)]]


def call_for(
    assignment: Assignment, batch: Sequence[Question], claims: Sequence[Finding], argument: str = ""
) -> Call[Any]:
    role, member = batch[0].role, batch[0].member
    # Claims with one id say the same about the same code. The order says nothing of their sources.
    asked = sorted({q.claim.id: q.claim for q in reversed(batch)}.values(), key=lambda claim: claim.id)
    described = [describe(claim, role, argument) for claim in asked]
    others = _others(assignment, asked, claims)
    prompt = assignment.prompts.challenge(role, asked, described, others, member)

    def fault(answer: ChallengeAnswer) -> str:
        lacking = {q.claim.id: best for q in batch if isinstance(best := _best(assignment, q, answer), str)}
        return "; ".join(f"no ruling on {id}: {why}" for id, why in lacking.items())

    return Call(
        member=member,
        task="challenge",
        key=digest(member.key, prompt, assignment.target.head),
        prompt=prompt,
        kind=JudgeAnswer if role == "judge" else ChallengeAnswer,
        effort=assignment.effort,
        paths=tuple(sorted({claim.path for claim in asked})),
        findings=tuple(finding | {"role": role} for finding in described),
        others=tuple(others),
        fault=fault,
        about=tuple(batch),
    )


def assemble(assignment: Assignment, results: Sequence[Result[Any]]) -> dict[str, StoredOpinion]:
    """The opinions that are rulings, by the names under which they are stored."""
    found = {}
    for result in results:
        if result.answer is None:
            continue
        for question in result.call.about:
            opinion = _best(assignment, question, result.answer)
            if isinstance(opinion, Opinion):
                conclusion = getattr(result.answer, "conclusion", None) or ""
                version = (assignment.content.key, assignment.target.head)
                found[question.name(assignment)] = StoredOpinion(
                    opinion, result.call.key, *version, conclusion
                )
    return found


def candidates(assignment: Assignment, panel: Panel, role: Role, claim: Finding) -> list[list[Member]]:
    """Who may rule, in ranks. A family that made the claim is the last resort."""
    members = panel.reviewers
    if role != "judge":
        return [[member for member in members if member.family not in claim.families], members]
    named = [member for member in panel.members if member.name == assignment.config.judge and member.reviewer]
    # One judge hears every point; only a dispute goes to a family that has no part in it.
    parties = claim.families | {ruling.family for ruling in claim.rulings}
    return [named, [member for member in members if claim.rulings and member.family not in parties], members]


def _roles(assignment: Assignment) -> list[Role]:
    if assignment.tier == "deep" and assignment.strategy != "judge":
        return [assignment.strategy, "judge", "reply"]
    return [assignment.strategy, "reply"]


def _is_due(assignment: Assignment, claim: Finding, role: Role, blocker: Standing | None) -> bool:
    if blocker:
        is_other_code = blocker.raised.head != assignment.target.head
        return role == assignment.strategy and claim.status == "open" and is_other_code
    if role == assignment.strategy:
        return True
    # The deep tier's judge hears a serious claim that its challenger did not uphold as serious.
    weighed = gate.weigh(claim)
    upheld_as_serious = weighed.is_serious and weighed.confidence == "high"
    return claim.is_serious and bool(claim.rulings) and not upheld_as_serious


def _is_worth_asking(assignment: Assignment, claim: Finding) -> bool:
    if claim.status != "open" or assignment.change.oversize:
        return False
    if claim.anchored and assignment.code.is_private(claim.path):
        return False
    if _needs_ruling(assignment, claim) or assignment.strategy == "judge":
        return True
    return claim.anchored and not assignment.fast


def _needs_ruling(assignment: Assignment, claim: Finding) -> bool:
    """A serious claim needs one under any threshold, since the report says what would have blocked."""
    return claim.is_serious or gate.reaches(claim.severity, assignment.threshold)


def _could_change_outcome(
    assignment: Assignment, claims: Sequence[Finding], questions: Sequence[Question]
) -> bool:
    """A hook waits neither for claims that can't block, nor for a judge when something else blocks anyway."""
    for_judge = [question.claim for question in questions if question.role != assignment.strategy]
    # One that blocks as it stands would be stored as a blocker, which no judge hears.
    if any(gate.blocks(gate.weigh(claim), assignment.tier, "P1") for claim in for_judge):
        return True
    deciding = [question for question in questions if gate.could_block(question.claim, assignment.threshold)]
    if any(question.role == assignment.strategy for question in deciding):
        return True
    disputed = {question.claim.id for question in deciding}
    settled = [claim for claim in claims if claim.id not in disputed]
    return bool(deciding) and gate.decide(settled, (), (), assignment.tier, assignment.threshold)[0] != "fail"


def _route(
    assignment: Assignment,
    panel: Panel,
    opinions: Mapping[str, StoredOpinion],
    role: Role,
    claim: Finding,
    blocker: Standing | None,
) -> tuple[Ruled, StoredOpinion] | Question | None:
    """The ruling that it has, or else who to ask. None if nobody is left."""
    tried = {result.call.member.name: result for result in _results_on(panel, role, claim)}
    for rank in candidates(assignment, panel, role, claim):
        questions = [Question(role, member, claim, blocker) for member in rank]
        for question in questions:
            stored = opinions.get(question.name(assignment))
            if stored and (ruled := _if_it_holds(assignment, question, stored)):
                return ruled, stored
        for question in questions if role != "reply" else ():
            if question.member.name not in tried and panel.can_ask(question.member):
                return question
        # A challenger that is down gives way to the next rank. One that gave no ruling does not.
        if any(member.name in tried and member.state in ("ready", "failed") for member in rank):
            break
    return None


def _if_it_holds(assignment: Assignment, question: Question, stored: StoredOpinion) -> Ruled | None:
    """On later code, a ruling lapses with what it quoted, and nothing new blocks on an old one."""
    try:
        ruled = question.ruled(assignment, stored.opinion)
    except NoRuling:
        return None
    ruled = replace(ruled, ruling=replace(ruled.ruling, argument=stored.argument))
    if stored.content == assignment.content.key or stored.head == assignment.target.head:
        return ruled
    if ruled.place and ruled.place.deleted and not question.claim.deleted:
        return None
    claim = _with_ruling(assignment, question.claim, ruled)
    blocks = gate.decide([claim], (), (), assignment.tier, assignment.threshold)[0] == "fail"
    return None if blocks else ruled


def _with_ruling(assignment: Assignment, claim: Finding, ruled: Ruled) -> Finding:
    if ruled.place and not claim.anchored and ruled.ruling.verdict != "refuted":
        claim = assignment.anchors.moved(claim, ruled.place)
    status = "fixed" if ruled.ruling.verdict == "fixed" else claim.status
    return replace(claim, rulings=(*claim.rulings, ruled.ruling), status=status)


def _best(assignment: Assignment, question: Question, answer: ChallengeAnswer) -> Opinion | str:
    """The answer's opinion on this claim if it is a ruling, or else what is wrong with it."""
    fault = "there is no verdict with its id"
    opinions = [opinion for opinion in answer.verdicts if opinion.id == question.claim.id]
    for opinion in sorted(opinions, key=lambda opinion: _CLEARING.index(opinion.verdict)):
        try:
            question.ruled(assignment, opinion)
        except NoRuling as error:
            fault = str(error)
        else:
            return opinion
    return fault


def _others(
    assignment: Assignment, asked: Sequence[Finding], claims: Sequence[Finding]
) -> list[dict[str, Any]]:
    """The findings and dismissals that `same_as` may name. Those about the same files come first."""
    ids, paths = {claim.id for claim in asked}, {claim.path for claim in asked}
    named: list[Finding | Dismissal] = [c for c in claims if c.status != "fixed" and c.id not in ids]
    # A claim keeps its id when its code moves to another file, but its dismissal needs a challenger's word.
    named += [d for d in assignment.dismissals.about(paths) if d.id not in ids or d.path not in paths]
    others = {
        other.id: {"id": other.id, "path": other.path, "quote": other.quote[:200], "title": other.title}
        for other in named
        if not assignment.code.is_private(other.path)
    }
    return sorted(others.values(), key=lambda other: other["path"] not in paths)[:_MOST_OTHERS]


def _results_on(panel: Panel, role: Role, claim: Finding) -> Iterator[Result[Any]]:
    for result in panel.results:
        asked = result.call.about if result.call.task == "challenge" else ()
        if any((q.role, q.claim.id, q.claim.sources) == (role, claim.id, claim.sources) for q in asked):
            yield result


def _gaps(assignment: Assignment, panel: Panel, unanswered: Sequence[tuple[Role, Finding]]) -> Iterator[Gap]:
    """One gap for each cause that left a claim without a ruling that it needs."""
    nobody = ("No reviewer, or no budget, was left to give a", ".", "Run it again once a reviewer is ready.")
    causes: dict[tuple[str, str, str], set[str]] = {}
    for role, claim in unanswered:
        if role != "judge" and not _needs_ruling(assignment, claim):
            continue
        cause, result = nobody, next(_results_on(panel, role, claim), None)
        if result and result.failure:
            title = "judge" if role == "judge" else "challenger"
            who = f"The {title}, {result.call.member.name}, gave no"
            cause = (who, f": {result.failure.detail[:300]}", result.failure.remedy)
        causes.setdefault(cause, set()).add(claim.id)
    for (who, detail, remedy), ids in causes.items():
        yield Gap(f"{who} ruling on {count(len(ids), 'finding')}{detail}", remedy)
