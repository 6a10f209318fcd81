"""Which open blockers concern a change, and what a run leaves open or closes."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, partial

from msgspec.structs import replace

from adversarial_gate import gate
from adversarial_gate.domain.findings import Finding, Threshold
from adversarial_gate.domain.report import Report
from adversarial_gate.history import blockers
from adversarial_gate.history.blockers import Blocker
from adversarial_gate.resolve.changes import read_files
from adversarial_gate.review.anchor import Haystack
from adversarial_gate.review.assignment import Assignment
from adversarial_gate.review.footprints import Edits, Footprint, relocated
from adversarial_gate.review.reuse import Manifest
from adversarial_gate.review.rulings import Standing, holds
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest, split_lines

NOT_RUN_HERE = "It was not run on this code."


def recall(assignment: Assignment, store: Store) -> tuple[Standing, ...]:
    stored = {} if assignment.target.whole_files else blockers.load(store)
    if not stored:
        return ()
    from adversarial_gate.review import versions

    version = cache(partial(versions.load, store))
    found: dict[tuple[str, str, int], Standing] = {}
    for name, blocker in stored.items():
        finding = _as_it_stands(assignment, blocker, _footprint(assignment, store, name, blocker))
        if finding is None:
            continue
        place = (finding.id, finding.path, finding.line)
        if place not in found or (finding.status == "open" and found[place].finding.status != "open"):
            raised, upheld = version(blocker.head), version(blocker.upheld_on or blocker.head)
            listed = finding.status == "open" or blocker.closed_on in ("", assignment.content.key)
            found[place] = Standing(name, blocker, finding, raised, upheld, listed)
    # The same defect in two places is two blockers, and each needs an id of its own for its ruling.
    distinct, seen = [], Counter[str]()
    for (id, _, _), standing in sorted(found.items()):
        seen[id] += 1
        renamed = replace(standing.finding, id=id if seen[id] == 1 else f"{id}-{seen[id]}")
        distinct.append(replace(standing, finding=renamed))
    return tuple(distinct)


def remember(
    assignment: Assignment, store: Store, known: Sequence[Standing], claims: Sequence[Finding]
) -> list[Finding]:
    """Open a blocker for each new finding that blocks, and close those that were fixed. Returns the findings.

    What would block by default is kept under a laxer threshold too, so that silence can't lose it.
    """
    threshold: Threshold = "P2" if assignment.threshold == "P2" else "P1"
    _, findings = gate.decide(claims, (), (), assignment.tier, threshold)
    parts = [part for finding in findings for part in _by_hunk(assignment, finding, claims, threshold)]
    groups = {finding.id: finding for finding in parts}
    carried = {claim.id: claim for claim in claims if claim.carried}
    for standing in known:
        if standing.listed and (claim := carried.get(standing.finding.id)):
            sources = groups.get(claim.id, claim).sources
            blocker = _updated(assignment, standing.blocker, replace(claim, sources=sources))
            if blocker != standing.blocker:
                _store(assignment, store, standing.name, blocker)
    for finding in groups.values():
        # No challenger hears a blocker again on the same code, so one that a hook left unheard stays a claim.
        is_heard = finding.rulings or finding.proven or gate.could_block(finding, assignment.threshold)
        if finding.blocking and not finding.carried and is_heard:
            joined = [claim for claim in claims if claim.anchored and _is_part_of(claim, finding)]
            _open(assignment, store, finding, assignment.target.head, joined)
    return findings


def adopt(assignment: Assignment, store: Store, report: Report) -> list[Finding]:
    """Open the blockers of a review that was made elsewhere. Returns its findings, where they stand here."""
    known = {standing.finding.id for standing in recall(assignment, store)}
    # CI may have reviewed a merge. Then what was pushed is the version that its rulings are about.
    git = assignment.change.head.git
    raised_on = git.object_id(report.head.tree) or git.maybe("rev-parse", "@{upstream}^{tree}")
    findings = []
    for finding in report.findings:
        place = assignment.anchors.exact([finding.path], finding.quote, finding.line)
        findings.append(assignment.anchors.moved(finding, place) if place else finding)
        if place and finding.blocking and finding.id not in known:
            _open(assignment, store, findings[-1], raised_on or assignment.target.head)
    return findings


def _by_hunk(
    assignment: Assignment, group: Finding, claims: Sequence[Finding], threshold: Threshold
) -> list[Finding]:
    """A claim that blocks in another hunk is a blocker of its own, so that it outlasts its group's hunk."""
    others = [claim for claim in claims if group.blocking and _is_part_of(claim, group)]
    footprint = assignment.edits.footprint
    elsewhere = [claim for claim in others if not footprint(claim).cause <= footprint(group).hunk]
    apart = [
        replace(claim, blocking=True)
        for claim in map(gate.weigh, elsewhere)
        if gate.blocks(claim, assignment.tier, threshold)
    ]
    taken = {source for claim in apart for source in claim.sources}
    return [replace(group, sources=tuple(s for s in group.sources if s not in taken)), *apart]


def _is_part_of(claim: Finding, group: Finding) -> bool:
    """Whether a challenger joined it to the claim that speaks for the group."""
    return claim.id != group.id and any(source in group.sources for source in claim.sources)


def _branch(assignment: Assignment) -> str:
    return assignment.target.branch or f"detached in {assignment.change.head.git.git_dir.name}"


def _as_it_stands(assignment: Assignment, blocker: Blocker, footprint: Footprint) -> Finding | None:
    """The blocker's finding in this change, open or fixed. None if it doesn't concern the change."""
    target, edits = assignment.target, assignment.edits
    finding = replace(blocker.finding, carried=True, status="open", note="", elsewhere=())
    closed_here = blocker.closed_on == assignment.content.key
    same_work = blocker.branch == _branch(assignment) or blocker.commit in target.commits
    held = edits.find(footprint, finding, same_work=same_work)
    edit = held or edits.find_rewritten(footprint, finding, same_work=same_work)
    if edit is None:
        gone = closed_here or (same_work and not blocker.closed_on and _is_gone(assignment, finding))
        return replace(finding, status="fixed", note="Its hunk is gone.") if gone else None
    if _repair_stands(assignment, blocker) or (closed_here and not blocker.repair):
        return replace(finding, status="fixed", note=blocker.finding.note)
    rulings = tuple(ruling for ruling in finding.rulings if ruling.role not in ("recheck", "reply"))
    if finding.proof and blocker.head != target.head:
        finding = replace(finding, proof=replace(finding.proof, proven=False, reason=NOT_RUN_HERE))
    if held or not finding.anchored:
        finding, _ = relocated(finding, edit, assignment.anchors)
    else:  # Its line was rewritten, so any copy of its quote is other code.
        finding = replace(finding, path=edit.path, line=edit.line, end_line=edit.line)
    waive = assignment.dismissals.waive
    # In a file that its dismissal doesn't cover, it neither blocks nor speaks for the reviewers' claims.
    if finding.path != blocker.finding.path and waive(blocker.finding).waived and not waive(finding).waived:
        return None
    return replace(finding, rulings=rulings)


def _is_gone(assignment: Assignment, finding: Finding) -> bool:
    """For the report alone: whether the hunk has left the branch, and is not merely outside this review."""
    target = assignment.target
    if target.fork and not target.pathspec and target.base == assignment.change.head.git.tree(target.fork):
        return True
    content = assignment.change.head.content(finding.path)
    quoted = content is not None and any(Haystack(split_lines(content.text)).find(finding.quote))
    return quoted == finding.deleted


def _repair_stands(assignment: Assignment, blocker: Blocker) -> bool:
    if blocker.repair is None:
        return False
    path, code = blocker.repair
    paths = [path] if assignment.code.entry(path) else assignment.code.files  # Its file may be renamed.
    return any(holds(assignment.code.head_lines(one), code.split("\n")) for one in paths)


def _open(
    assignment: Assignment, store: Store, finding: Finding, raised_on: str, joined: Sequence[Finding] = ()
) -> None:
    target, footprint = assignment.target, assignment.edits.footprint(finding)
    for other in map(assignment.edits.footprint, joined):
        if other.cause <= footprint.hunk:
            footprint = Footprint(
                footprint.cause | other.cause, footprint.hunk, footprint.beside | other.beside
            )
    blocker = Blocker(
        finding=finding,
        branch=_branch(assignment),
        commit="" if target.staged or target.commit == target.fork else target.commit or "",
        head=raised_on,
        content=assignment.content.key,
        hunk=tuple(sorted(footprint.hunk)),
        cause=tuple(sorted(footprint.cause)),
        beside=tuple(sorted(footprint.beside)),
    )
    name = f"blockers/{finding.id}"
    taken = store.read(name, Blocker)
    if taken and not taken.closed_on:  # Another hunk has the same code, with the same defect.
        name += "-" + digest(blocker.hunk, blocker.beside)[:8]
    _store(assignment, store, name, blocker)


def _store(assignment: Assignment, store: Store, name: str, blocker: Blocker) -> None:
    from adversarial_gate.review import versions

    if assignment.target.head in (blocker.head, blocker.upheld_on):
        versions.save(store, assignment.change)
    store.write(name, blocker, durable=True)


def _updated(assignment: Assignment, blocker: Blocker, claim: Finding) -> Blocker:
    kept = replace(
        blocker.finding, proof=claim.proof if claim.proven else blocker.finding.proof, sources=claim.sources
    )
    if claim.status != "fixed":
        if any(r.role == "recheck" and r.verdict in ("upheld", "partial") for r in claim.rulings):
            blocker = replace(blocker, upheld_on=assignment.target.head)
        return replace(blocker, finding=kept, closed_on="", repair=None)
    if blocker.closed_on == assignment.content.key:
        return blocker
    repair = None
    closing = next((ruling for ruling in claim.rulings if ruling.verdict == "fixed"), None)
    place = assignment.anchors.exact([closing.path], closing.quote, claim.line) if closing else None
    if place and not place.deleted:
        # With one more line on each side, since a repair may be a move or a deletion.
        lines = assignment.code.head_lines(place.path)[max(0, place.line - 2) : place.end_line + 1]
        repair = (place.path, "\n".join(lines))
    kept = replace(kept, rulings=claim.rulings, note=claim.note)
    return replace(blocker, finding=kept, closed_on=assignment.content.key, repair=repair)


def _footprint(assignment: Assignment, store: Store, name: str, blocker: Blocker) -> Footprint:
    hunk = frozenset(blocker.hunk)
    if blocker.beside is not None:
        return Footprint(frozenset(blocker.cause), hunk, frozenset(blocker.beside))
    # Release 0.1 counted replaced lines as a cause, and stored a manifest for a finding outside any hunk.
    if hunk:
        sign = "-" if blocker.finding.deleted else "+"
        cause = frozenset(mark for mark in blocker.cause if mark[0] == sign) or hunk
        return Footprint(cause, hunk, frozenset(mark[1:] for mark in hunk - cause or hunk))
    manifest, git = store.read(f"manifests/{blocker.content}", Manifest), assignment.change.head.git
    if manifest is None:
        store.damaged.add(store.path(name))
    versions = [
        (path, path, old, new)
        for path, (old, new) in (manifest or {}).items()
        if all(git.object_id(entry.blob) for entry in (old, new) if entry)
    ]
    return Edits(read_files(git, versions, assignment.config)).footprint_of_all()
