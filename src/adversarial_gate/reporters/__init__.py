"""The built-in report formats. Each is a function from a `Report` to text."""

from adversarial_gate.plugins import Factories

FORMATS = ("terminal", "json", "markdown", "sarif", "github", "gitlab")


def register_reporters() -> Factories:
    return {name: f"{__name__}.{name}:render" for name in FORMATS}
