"""The built-in reviewers."""

from adversarial_gate.plugins import Factories


def register_reviewers() -> Factories:
    return {
        "command": f"{__name__}.command:Command",
        "claude": f"{__name__}.claude:Claude",
        "codex": f"{__name__}.codex:Codex",
        "gemini": f"{__name__}.gemini:Gemini",
        "anthropic": f"{__name__}.anthropic_api:Anthropic",
        "openai": f"{__name__}.openai_api:OpenAI",
    }
