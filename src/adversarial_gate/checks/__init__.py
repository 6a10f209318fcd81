"""Deterministic checks. They run before any model, and their hits are facts."""

from adversarial_gate.plugins import Factories


def register_checks() -> Factories:
    return {
        "conflict-marker": f"{__name__}.conflicts:check",
        "python": f"{__name__}.python:check",
        "pattern": f"{__name__}.pattern:check",
        "syntax": f"{__name__}.syntax:check",
        "command": f"{__name__}.command:check",
    }
