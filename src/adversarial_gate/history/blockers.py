"""Open blockers. One stays open until its hunk is reverted, it is ruled fixed, or a person dismisses it."""

from collections.abc import Sequence
from functools import cache, cached_property

from msgspec.structs import replace

from adversarial_gate.domain.config import Config
from adversarial_gate.domain.findings import Finding
from adversarial_gate.history.interval import Interval
from adversarial_gate.history.lineage import Lineage
from adversarial_gate.history.trace import Blocker, Trace, marks
from adversarial_gate.review.anchor import Anchors, Place
from adversarial_gate.review.records import Manifest, Records
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest


class Ledger:
    def __init__(
        self, anchors: Anchors, records: Records, config: Config, store: Store, lineage: Lineage
    ) -> None:
        self._records, self._store, self._lineage = records, store, lineage
        self._code, self._target = anchors.code, anchors.code.change.target
        self._traces = {} if self._target.whole_files else _traces(anchors, records, config, store)
        self._claims = {s.key: id for id, one in self._traces.items() for s in one.blocker.finding.sources}
        self.findings = list(filter(None, map(self._standing, self._traces.values())))
        """The blockers that concern this change, where they now stand."""

    @property
    def taken(self) -> set[str]:
        """The ids of other branches' open blockers, which no finding here may replace."""
        here = {finding.id for finding in self.findings}
        return {id for id, trace in self._traces.items() if id not in here and not trace.blocker.closed_on}

    def speaks_for(self, claim: Finding) -> bool:
        """A stored claim of a closed blocker is challenged like a new one, unless the repair still stands."""
        id = self._claims.get(claim.sources[0].key)
        return id is not None and (any(f.id == id for f in self.findings) or self._traces[id].is_repaired())

    def needs_recheck(self, finding: Finding) -> bool:
        return finding.status == "open" and bool(self._traces[finding.id].since)

    def version(self, finding: Finding) -> str:
        """Stands for a blocker and everything that changed since it was raised."""
        return digest(finding.id, self._traces[finding.id].since)

    def is_repair(self, finding: Finding, place: Place | None, *, ruled_fixed: bool) -> bool:
        """The quoted code must be new, or else stand where the faulty code is gone."""
        if place is None:
            return ruled_fixed and self._code.entry(finding.path) is None
        trace = self._traces[finding.id]
        gone = not finding.deleted and trace.place is None
        return gone or (ruled_fixed and trace.is_new(place.path, place.quote))

    def update(self, findings: Sequence[Finding]) -> None:
        for finding in findings:
            trace = self._traces.get(finding.id)
            if trace and finding.carried:
                blocker = self._updated(trace, finding)
            elif finding.blocking and self._has_manifest:
                blocker = self._opened(finding)
            else:
                continue
            if not trace or blocker != trace.blocker:
                self._store.write(f"blockers/{finding.id}", blocker, durable=True)

    @cached_property
    def _has_manifest(self) -> bool:
        """Stores it on first use, ahead of the blockers that name it."""
        return _store_manifest(self._store, self._records)

    def _standing(self, trace: Trace) -> Finding | None:
        blocker = trace.blocker
        finding = replace(blocker.finding, carried=True, status="open")
        if blocker.closed_on == self._records.content:
            return replace(finding, status="fixed")
        ours = not blocker.closed_on and self._lineage.includes(blocker.branch, blocker.commit)
        if not trace.is_present(trace.path if ours else finding.path):
            if not ours or (self._target.pathspec and trace.path not in self._code.files):
                return None
            if trace.is_reverted():
                return replace(finding, status="fixed", note="Its hunk was reverted.")
        elif trace.is_repaired():
            return None
        if place := trace.place or trace.lookalike:
            return replace(finding, path=place.path, line=place.line, end_line=place.end_line, note="")
        return replace(finding, path=trace.path, note="")

    def _opened(self, finding: Finding) -> Blocker:
        file, lines = self._code.files.get(finding.path), finding.lines
        near = (
            [h for h in file.hunks if h.new_start <= lines[-1] and lines[0] <= h.new_span.stop]
            if file
            else []
        )
        hunk = marks(file, near) if file else {}
        sign = "-" if finding.deleted else "+"
        quoted = [mark for (kind, _, new), mark in hunk.items() if kind == sign and new in lines]
        return Blocker(
            finding=finding,
            branch=self._lineage.name,
            commit=self._lineage.commit,
            head=self._target.head,
            content=self._records.content,
            hunk=tuple(dict.fromkeys(hunk.values())),
            cause=tuple(quoted + [mark for mark in hunk.values() if quoted and mark.startswith("-")]),
        )

    def _updated(self, trace: Trace, finding: Finding) -> Blocker:
        blocker = trace.blocker
        kept = replace(blocker.finding, proof=finding.proof, sources=finding.sources)
        if finding.status != "fixed":
            where = (
                {"branch": self._lineage.name, "commit": self._lineage.commit} if blocker.closed_on else {}
            )
            return replace(blocker, finding=kept, closed_on="", repair=None, **where)
        if blocker.closed_on == self._records.content:
            return blocker
        repairs = [(r.path, r.quote) for r in finding.rulings if r.verdict == "fixed"]
        repair = next((quoted for quoted in repairs if trace.is_new(*quoted)), None)
        kept = replace(kept, rulings=finding.rulings, note=finding.note)
        return replace(blocker, finding=kept, closed_on=self._records.content, repair=repair)


def _store_manifest(store: Store, records: Records) -> bool:
    return store.write(f"manifests/{records.content}", records.manifest, durable=True)


def _traces(anchors: Anchors, records: Records, config: Config, store: Store) -> dict[str, Trace]:
    @cache
    def interval(head: str, content: str) -> Interval | None:
        then = store.read(f"manifests/{content}", Manifest)
        if then is None and content == records.content:
            _store_manifest(store, records)
            then = records.manifest
        return None if then is None else Interval(head, then, records.manifest, anchors.code, config)

    traces = {}
    for blocker in store.read_all("blockers", Blocker):
        if since := interval(blocker.head, blocker.content):
            traces[blocker.finding.id] = Trace(blocker, anchors, since)
        else:
            store.damaged.add(store.path(f"blockers/{blocker.finding.id}"))
    return traces
