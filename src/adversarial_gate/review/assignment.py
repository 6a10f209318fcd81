"""What the models are asked to review, and how. Every step of the review reads this one value."""

import msgspec
from msgspec.structs import replace

from adversarial_gate import gate
from adversarial_gate.domain.change import Change, File, Target, Tier
from adversarial_gate.domain.config import Config, Effort, Strategy
from adversarial_gate.domain.findings import Finding, Threshold
from adversarial_gate.history.dismissals import Dismissals
from adversarial_gate.resolve.tiers import is_risky
from adversarial_gate.review.anchor import Anchors
from adversarial_gate.review.code import Code
from adversarial_gate.review.footprints import Edits
from adversarial_gate.review.prompts import Prompts
from adversarial_gate.review.reuse import Content


class Assignment(msgspec.Struct, frozen=True, kw_only=True):
    code: Code
    anchors: Anchors
    edits: Edits
    content: Content
    prompts: Prompts
    dismissals: Dismissals
    config: Config
    tier: Tier
    strategy: Strategy
    effort: Effort
    threshold: Threshold
    review_calls: int
    """What is left of the budget for reviews."""
    fast: bool
    in_hook: bool
    private_by_team: tuple[str, ...]
    """The private paths of the trusted config, without those that the change adds."""

    @property
    def change(self) -> Change:
        return self.code.change

    @property
    def target(self) -> Target:
        return self.code.change.target

    @property
    def to_read(self) -> tuple[File, ...]:
        return () if self.tier == "checks" or self.change.oversize else self.content.files

    def rated(self, claim: Finding) -> Finding:
        """With the severity that its facts give. Without both facts, it keeps its own."""
        if not (claim.harm and claim.reach):
            return claim
        unchanged = File(path=claim.path, old_path=claim.path, old=None, new=None, kind="code")
        risky = is_risky(self.code.files.get(claim.path, unchanged), self.config)
        return replace(claim, severity=gate.severity_of(claim.harm, claim.reach, on_risk_path=risky))
