"""Where a secret stands in a text, and how sure the scanner is of it."""

import enum
from collections.abc import Iterable

import msgspec

MASK = "[masked]"
PRIVATE_KEY = "private-key"
UNNAMED = "random-value"
"""The kind of a generated value that nothing says is a secret."""
NEAR = "near-a-name"
"""The kind of a value that only stands near a telling name."""


class Grade(enum.IntEnum):
    """All are masked. `SUSPECT` warns, `LIKELY` blocks outside tests and docs, and `CERTAIN` anywhere."""

    POSSIBLE = 1
    SUSPECT = 2
    LIKELY = 3
    CERTAIN = 4


class Span(msgspec.Struct, frozen=True, array_like=True):
    """It doesn't hold the value, so it can be stored."""

    start: int
    end: int
    kind: str
    grade: Grade


def in_order(spans: Iterable[Span]) -> list[Span]:
    return sorted(set(spans), key=lambda span: (span.start, -span.end, -span.grade, span.kind))


def hide(text: str, spans: Iterable[Span]) -> str:
    """The text with a mask for each span, line for line. The spans are in order, and may overlap."""
    parts, done = [], 0
    for span in spans:
        if span.start >= done:
            parts += [text[done : span.start], MASK]
            done = span.start
        if span.end > done:
            parts.append("\n" * text.count("\n", done, span.end))
            done = span.end
    return "".join(parts) + text[done:]


def shapes(**classes: str) -> bytes:
    """A table for `bytes.translate` that turns a character into its class's letter, or else into a space."""
    letters = {ord(member): ord(letter) for letter, members in classes.items() for member in members}
    return bytes(letters.get(byte, ord(" ")) for byte in range(256))
