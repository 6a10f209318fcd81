"""Everything that a plugin imports. These names keep working from release to release."""

from adversarial_gate.checks.base import Check, CheckContext
from adversarial_gate.domain.change import Change, File
from adversarial_gate.domain.config import CheckConfig, ReviewerConfig
from adversarial_gate.domain.findings import Finding, Hit
from adversarial_gate.domain.report import Report
from adversarial_gate.plugins import Factories, hookimpl
from adversarial_gate.reviewers.base import Reply, Request, Reviewer, ReviewerError
from adversarial_gate.system import process
from adversarial_gate.system.errors import Incomplete
from adversarial_gate.system.text import one_line, split_lines

__all__ = [
    "Change",
    "Check",
    "CheckConfig",
    "CheckContext",
    "Factories",
    "File",
    "Finding",
    "Hit",
    "Incomplete",
    "Reply",
    "Report",
    "Request",
    "Reviewer",
    "ReviewerConfig",
    "ReviewerError",
    "hookimpl",
    "one_line",
    "process",
    "split_lines",
]
