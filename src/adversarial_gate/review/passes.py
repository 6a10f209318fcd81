"""The first round: each reviewer's own pass over what it has not read yet."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from adversarial_gate.domain.change import File
from adversarial_gate.domain.config import Effort
from adversarial_gate.domain.findings import Finding, Source
from adversarial_gate.resolve.tiers import is_risky
from adversarial_gate.review import pack
from adversarial_gate.review.answers import Claim, ReviewAnswer
from adversarial_gate.review.assignment import Assignment
from adversarial_gate.review.footprints import relocated
from adversarial_gate.review.panel import LEFT_OUT, Call, Member, Panel, Result
from adversarial_gate.review.reuse import Record, Reuse, Start, StoredClaim
from adversarial_gate.system.text import digest, squeeze

_EFFORTS: tuple[Effort, ...] = ("low", "medium", "high")


class Pass(msgspec.Struct, frozen=True, kw_only=True):
    reviewer: str
    brief: str
    """`review`, or the deep tier's `checklist`."""
    group: str
    """Where its record is stored."""
    start: Start
    unread: frozenset[str]
    claims: tuple[StoredClaim, ...] = ()
    answers: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    asked: bool = False
    answered: bool = False
    """Whether one of this run's calls gave a whole answer."""

    @property
    def has_read_this_version(self) -> bool:
        return self.answered or not self.unread


class _Share(NamedTuple):
    """Which pass a call belongs to, and over how many of that pass's calls each file is spread."""

    group: str
    calls_by_path: Counter[str]


def recall(assignment: Assignment, panel: Panel, reuse: Reuse) -> tuple[Pass, ...]:
    """Every pass that the panel could make, as far as stored reviews take it."""
    if not assignment.to_read:
        return ()
    passes = []
    for brief in ("review", "checklist") if assignment.tier == "deep" else ("review",):
        for member in panel.reviewers:
            by_effort = [digest(member.key, assignment.prompts.key(brief), effort) for effort in _EFFORTS]
            level = _EFFORTS.index(assignment.effort)
            lighter, groups = by_effort[:level], by_effort[level:]
            start = reuse.start(groups)
            unread = frozenset(file.path for file in start.todo)
            one = Pass(reviewer=member.name, brief=brief, group=groups[0], start=start, unread=unread)
            if earlier := start.earlier:
                claims = earlier.claims if start.exact else tuple(_still_held(assignment, earlier))
                one = replace(one, claims=claims, answers=earlier.answers, models=earlier.models)
            # A lighter review saves no reading, but silence in this one must not drop what it raised.
            if not start.exact and (light := reuse.start(lighter).earlier):
                held = {claim.finding.sources for claim in one.claims}
                raised = (claim for claim in _still_held(assignment, light) if claim.finding.is_serious)
                one = replace(
                    one, claims=(*one.claims, *(c for c in raised if c.finding.sources not in held))
                )
            passes.append(one)
    return tuple(passes)


def required(passes: Sequence[Pass], panel: Panel) -> list[Pass]:
    """Each reviewer's review, and one checklist: one that is under way, or else the last reviewer's."""

    def preference(one: Pass) -> tuple[bool, bool, bool]:
        return bool(one.unread), not one.asked, panel.member(one.reviewer).state != "ready"

    checklists = [
        one
        for one in reversed(passes)
        if one.brief == "checklist" and not (one.unread and panel.member(one.reviewer).state in LEFT_OUT)
    ]
    return [one for one in passes if one.brief == "review"] + sorted(checklists, key=preference)[:1]


def waiting(passes: Sequence[Pass], panel: Panel) -> list[Pass]:
    """Those that need calls. The reviews are one round, so after it none does."""
    if any(one.asked for one in passes):
        return []
    return [
        one for one in required(passes, panel) if one.unread and panel.member(one.reviewer).state == "ready"
    ]


def plan(
    assignment: Assignment, passes: Sequence[Pass], panel: Panel, is_answered: Callable[..., bool]
) -> list[Call[ReviewAnswer]]:
    """The calls that the budget allows, riskiest files first. One with a stored answer is free."""
    code, budget = assignment.code, assignment.config.budget

    @cache
    def parts_of(files: tuple[File, ...]) -> list[pack.Part]:
        pieces = [
            p for file in files if code.is_shown(file) for p in pack.pieces(file, code, budget.part_bytes)
        ]
        return pack.parts(pieces, budget.part_bytes, lambda file: is_risky(file, assignment.config)) or [()]

    wanted = []
    for one in waiting(passes, panel):
        parts = parts_of(one.start.todo)
        share = _Share(one.group, Counter(path for part in parts for path in _paths(part)))
        wanted += [(order, one, part, share) for order, part in enumerate(parts)]
    calls = []
    calls_left, bytes_left = assignment.review_calls, budget.bytes
    for _, one, part, share in sorted(wanted, key=lambda entry: entry[0]):
        member = panel.member(one.reviewer)
        call = _call(assignment, member, one, part, share)
        if is_answered(call):
            calls.append(call)
        elif calls_left > 0 and bytes_left > 0:
            prompt = assignment.prompts.review(one.brief, part, member, follow_up=one.start.follow_up)
            calls_left -= 1
            bytes_left -= len(prompt.encode())
            if bytes_left >= 0:
                calls.append(replace(call, prompt=prompt))
    return calls


def assemble(assignment: Assignment, one: Pass, results: Sequence[Result[ReviewAnswer]]) -> Pass:
    """Take in the claims. A file is read once every call with a piece of it has a whole answer."""
    own = [result for result in results if result.call.about.group == one.group]
    if not own:
        return one
    whole = [result.call for result in own if result.failure is None]
    claims = {claim.finding.sources[0].key: claim for claim in one.claims}
    for result in own:
        for index, claim in enumerate(result.answer.findings if result.answer else ()):
            key = f"{result.call.key}:{index}"
            claims[key] = _placed(assignment, result.call.member, claim, key)
    return replace(
        one,
        unread=unread_after(one, whole),
        claims=tuple(claims.values()),
        answers=tuple(dict.fromkeys((*one.answers, *(result.call.key for result in own if result.answer)))),
        models=tuple(sorted({*one.models, *(result.reply.model for result in own)} - {""})),
        asked=True,
        answered=bool(whole),
    )


def unread_after(one: Pass, calls: Sequence[Call[ReviewAnswer]]) -> frozenset[str]:
    own = [call for call in calls if call.about.group == one.group]
    if not own:
        return one.unread
    return frozenset(own[0].about.calls_by_path - Counter(path for call in own for path in call.paths))


def record(assignment: Assignment, one: Pass) -> Record | None:
    """What to store of a pass that was asked in this run."""
    content, target = assignment.content, assignment.target
    # A file that left the change is in no manifest, so nothing could mark it as unread.
    if not (one.answered or one.claims) or not one.unread <= content.manifest.keys():
        return None
    return Record(
        base=target.base,
        head=target.head,
        branch=target.branch,
        manifest={path: states for path, states in content.manifest.items() if path not in one.unread},
        terms=content.terms,
        claims=one.claims,
        answers=one.answers,
        models=one.models,
    )


def _paths(part: pack.Part) -> tuple[str, ...]:
    return tuple(dict.fromkeys(piece.file.path for piece in part))


def _call(
    assignment: Assignment, member: Member, one: Pass, part: pack.Part, share: _Share
) -> Call[ReviewAnswer]:
    """Without its prompt, which is only written if it will be sent."""
    content = assignment.content
    pieces = [
        (piece.file.old, piece.file.new, piece.text, content.terms.get(piece.file.path)) for piece in part
    ]
    return Call(
        member=member,
        task="review",
        key=digest(one.group, assignment.target.base, content.key, pieces),
        prompt="",
        kind=ReviewAnswer,
        effort=assignment.effort,
        paths=_paths(part),
        fault=lambda answer: answer.unread or "",
        about=share,
    )


def _placed(assignment: Assignment, member: Member, claim: Claim, key: str) -> StoredClaim:
    place = assignment.anchors.place(claim.path, claim.quote, claim.line or 0)
    finding = Finding(
        id="",
        path=claim.path,
        line=claim.line or 0,
        anchored=False,
        quote=claim.quote,
        severity=claim.severity,
        harm=claim.harm,
        reach=claim.reach,
        title=claim.title,
        why=claim.why,
        example=claim.example or "",
        fix=claim.fix or "",
        action=claim.action or "fixable",  # A reviewer that doesn't say leaves it to `fix` to try.
    )
    finding = assignment.rated(assignment.anchors.moved(finding, place) if place else finding)
    source = Source(
        reviewer=member.name,
        family=member.family,
        title=claim.title,
        why=claim.why,
        severity=finding.severity,
        key=key,
    )
    name = "f" + digest(finding.path, finding.within, squeeze(finding.quote), finding.title)[:7]
    finding = replace(finding, id=name, sources=(source,))
    return StoredClaim(finding, assignment.edits.footprint(finding))


def _still_held(assignment: Assignment, earlier: Record) -> Iterator[StoredClaim]:
    """Like a blocker, an earlier claim belongs to its hunk. A lesser one also goes if its quote is edited."""
    same_work = earlier.branch == assignment.target.branch
    for claim in earlier.claims:
        edit = assignment.edits.find(claim.footprint, claim.finding, same_work=same_work)
        if edit:
            finding, intact = relocated(claim.finding, edit, assignment.anchors)
            if intact or finding.is_serious:
                yield StoredClaim(finding, claim.footprint)
