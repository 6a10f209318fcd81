"""The model stage: stored answers, or else pack, review, anchor, merge and challenge, under a lock."""

import contextlib
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from adversarial_gate import gate
from adversarial_gate.domain.change import Change, Tier
from adversarial_gate.domain.config import Strategy
from adversarial_gate.domain.findings import Finding
from adversarial_gate.domain.outcome import NOT_RECHECKED, Outcome, gap_of
from adversarial_gate.domain.report import Gap, Gate, PlannedCall
from adversarial_gate.history import learnings
from adversarial_gate.history.attempts import Attempts
from adversarial_gate.history.blockers import Ledger
from adversarial_gate.history.dismissals import Dismissals
from adversarial_gate.history.lineage import Lineage
from adversarial_gate.resolve.house_rules import HouseRules
from adversarial_gate.resolve.policy import Policy
from adversarial_gate.review import coverage, tidy
from adversarial_gate.review.anchor import Anchors
from adversarial_gate.review.challenge import Challenges
from adversarial_gate.review.code import Code
from adversarial_gate.review.panel import NeedsCalls, Panel
from adversarial_gate.review.passes import Passes, effort_for
from adversarial_gate.review.prompts import Prompts
from adversarial_gate.review.records import Records
from adversarial_gate.session import Session

_RUNNER_WARNING = (
    "adversarial-review: don't edit tracked files until this review ends; your hook runner would reject "
    "the run. Any edit is saved first. `adversarial-review init` lifts this for pushes."
)


class Stage:
    def __init__(
        self,
        session: Session,
        change: Change,
        policy: Policy,
        tier: Tier,
        strategy: Strategy,
        dismissals: Dismissals,
    ) -> None:
        self.session, self.tier, self.strategy, self.dismissals = session, tier, strategy, dismissals
        self.config = config = policy.config
        self.code = Code(change, config, session.secrets)
        self.anchors = Anchors(self.code)
        self.records = Records(self.code, config, session.store)
        self.lineage = Lineage(session.git, change.target)
        self.panel = Panel(session, policy, self.code)
        rules = HouseRules(session.git, session.secrets, policy, apply=change.target.related)
        self.prompts = Prompts(self.code, rules, session.options, session.store, config.budget.part_bytes)
        self.effort = effort_for(tier, fast=session.options.fast)
        self.ledger = self._read_ledger()

    def run(self) -> Outcome:
        """Check, lock, check again. If it can't finish, the open blockers still stand."""
        try:
            try:
                outcome = self._review()
            except NeedsCalls as needed:
                if self.session.options.dry_run:
                    return self._dry_run(needed)
                with self.engaged():
                    self.ledger = self._read_ledger()
                    outcome = self._review()
        except Exception as error:
            outcome = self._unfinished(gap_of(error, self.session.secrets.mask))
        spared = (
            self._attempts(outcome).spared([gate.weigh(f) for f in outcome.findings])
            if outcome.findings
            else ()
        )
        return self._accounted(replace(outcome, spared=frozenset(spared)))

    def remember(self, verdict: Gate, findings: Sequence[Finding], outcome: Outcome) -> None:
        if not self.code.change.target.whole_files:
            self.ledger.update(findings)
            learnings.from_agreements(self.session.store, findings)
            # What an incomplete attempt missed is not "new" when it turns up later.
            if not (self.session.options.background or outcome.gaps):
                self._attempts(outcome).record(verdict, outcome.spared)

    def _attempts(self, outcome: Outcome) -> Attempts:
        read = {file.path: self.code.entry(file.path) for file in outcome.files if file.coverage != "none"}
        return Attempts(self.code, self.config, self.session.store, self.lineage, read)

    @contextlib.contextmanager
    def engaged(self) -> Iterator[None]:
        """Runs on the same tree or the same change take turns, so the later one finds the answers stored."""
        session, deadline = self.session, self.panel.deadline
        if session.options.under_runner:
            session.progress.say(_RUNNER_WARNING)
        session.progress.set("lock", "waiting for another review of this change")
        # Lock files are never deleted, so their names come from a bounded set.
        with (
            session.store.lock(f"tree-{self.code.change.target.head[:4]}", deadline=deadline),
            session.store.lock(f"change-{self.records.content[:4]}", deadline=deadline),
        ):
            session.progress.set("lock", None)
            self.panel.engaged = True
            yield

    def _review(self) -> Outcome:
        reviews = Passes(self.panel, self.prompts, self.anchors, self.records, self.tier)
        passes = reviews.run() if self.tier != "checks" and self.records.files else []
        claims = [f for f in reviews.findings(passes) if not self.ledger.speaks_for(f)]
        findings = [
            self.dismissals.waive(f)
            for f in tidy.distinct([*self.ledger.findings, *tidy.merged(claims)], self.ledger.taken)
        ]
        challenges = Challenges(
            self.panel,
            self.prompts,
            self.anchors,
            self.ledger,
            self.dismissals,
            self.records.content,
            self.effort,
        )
        asked = list(filter(self._is_open, findings))
        rulings = challenges.run(self.strategy, asked, findings)
        unruled = {finding.id for finding in asked if finding.carried} - rulings.keys()
        findings = [
            replace(f, note=NOT_RECHECKED) if f.id in unruled else f for f in tidy.ruled(findings, rulings)
        ]
        if self.tier == "deep" and self.strategy != "judge":
            disputed = [
                finding for finding in findings if finding.status == "open" and gate.is_disputed(finding)
            ]
            findings = tidy.ruled(findings, challenges.run("judge", disputed, findings))
        if self.session.options.prove or self.config.prove:
            from adversarial_gate.prove.prove import prove

            findings, unproven = prove(self, [self.dismissals.waive(finding) for finding in findings])
            challenges.gaps += unproven
        else:
            findings = [f.with_stale_proof() if f.carried and self._is_open(f) else f for f in findings]
        findings = tidy.folded([self.dismissals.waive(finding) for finding in findings])
        files, unread = coverage.of_files(self.code, passes, self.tier)
        gaps = (
            reviews.gaps(passes) + coverage.of_panel(self.panel, passes, self.tier) + unread + challenges.gaps
        )
        return Outcome(
            findings=tuple(findings),
            files=tuple(files),
            gaps=tuple(gaps or coverage.unexplained(files)),
            notes=(*coverage.notes(self.code, passes), *self.panel.snapshot.notes),
            conclusion="\n\n".join(filter(None, challenges.conclusions)),
        )

    def _is_open(self, finding: Finding) -> bool:
        """Whether a challenge could change anything about it."""
        if self.code.is_private(finding.path):
            return False
        if finding.carried or finding.status != "open":
            return finding.carried and self.ledger.needs_recheck(finding)
        if self.strategy == "judge":
            return True
        lone = len(finding.families) == 1 or self.strategy == "validate"
        return finding.anchored and (finding.gate_level or (lone and not self.session.options.fast))

    def _read_ledger(self) -> Ledger:
        return Ledger(self.anchors, self.records, self.config, self.session.store, self.lineage)

    def _unfinished(self, gap: Gap) -> Outcome:
        return Outcome(findings=tuple(map(self.dismissals.waive, self.ledger.findings)), gaps=(gap,))

    def _dry_run(self, needed: NeedsCalls) -> Outcome:
        plan = tuple(
            PlannedCall(
                reviewer=j.seat.name,
                task=j.task,
                paths=j.paths,
                bytes=len(j.prompt.encode()),
                prompt=j.prompt,
            )
            for j in needed.jobs
        )
        gap = Gap("This was a dry run: nothing was sent.", "Run it without --dry-run.")
        return self._accounted(replace(self._unfinished(gap), plan=plan, gaps=(gap, *needed.gaps)))

    def _accounted(self, outcome: Outcome) -> Outcome:
        panel = self.panel
        reused = sum(not paid for paid in panel.answer_keys.values())
        return replace(
            outcome,
            reviewers=tuple(seat.report() for seat in panel.seats) if self.tier != "checks" else (),
            usage=replace(panel.usage, reused=reused),
            answers=tuple(panel.answer_keys),
        )
