"""What became of each finding."""

from typing import Literal

import msgspec

from adversarial_gate.domain.findings import Finding
from adversarial_gate.fix.edits import Patch

Result = Literal["applied", "proposed", "withdrawn", "not fixed", "ambiguous", "contested", "closed"]


class Attempt(msgspec.Struct, kw_only=True, eq=False):
    finding: Finding
    result: Result = "proposed"
    """An attempt that is still in the running is `proposed`."""
    reason: str = ""
    output: str = ""
    """What a check or a test said. It is for the user, and never goes to a model."""
    reviewer: str = ""
    patch: Patch = Patch([])
    diff: str = ""
    review: str = ""
    """How its review went, in words."""
    independent: bool = False
    """Whether a family that didn't write the patch has read all of it."""
    passed: list[str] = []
    notes: list[str] = []
    at_fault: bool = False
    """The patch itself failed, so the next run asks for another."""

    def end(self, result: Result, reason: str, output: str = "", *, at_fault: bool = False) -> None:
        self.result, self.reason, self.output, self.at_fault = result, reason, output, at_fault


def triaged(finding: Finding) -> Attempt:
    """Only a confirmed, fixable finding goes on. The others are the user's to decide."""
    attempt = Attempt(finding=finding)
    if finding.status != "open":
        attempt.end("closed", f"it is already {finding.status}")
    elif finding.confidence == "contested":
        attempt.end("contested", "it was refuted, so it is yours to decide")
    elif finding.confidence != "high" or not finding.anchored:
        attempt.end("ambiguous", "it was not confirmed, so it is yours to decide")
    elif finding.action != "fixable":
        attempt.end("ambiguous", "its reviewer says that it needs investigating, not a patch")
    return attempt


def live(attempts: list[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if attempt.result == "proposed"]
