"""How a step tells the user what it is doing, without knowing where that is shown."""

from typing import Protocol


class Progress(Protocol):
    def say(self, text: str) -> None:
        """Write a line that stays, such as a warning."""

    def set(self, key: str, text: str | None) -> None:
        """Show or change the live entry with this key. None removes it."""
