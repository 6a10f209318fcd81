"""Layout for a terminal or a log. Every word goes through here, so none of it can act on either."""

import contextlib
import os
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Literal, TextIO

from adversarial_gate.system.text import one_line, squeeze, visible

DEVICE = "CONOUT$" if sys.platform == "win32" else "/dev/tty"
UNLIMITED = sys.maxsize

Style = Literal["", "bold", "dim", "red", "yellow", "green", "cyan"]
Cell = tuple[str, Style]
_CODES = {"bold": "1", "dim": "2", "red": "1;31", "yellow": "1;33", "green": "1;32", "cyan": "36"}
_GAP = "  "


def open_device() -> TextIO:
    """The terminal itself, whatever stdout is. Raises `OSError` if there is none."""
    return open(DEVICE, "w", errors="backslashreplace", opener=lambda path, _: os.open(path, os.O_WRONLY))


def terminal_width() -> int:
    """Under pre-commit stdout is a terminal of no size, so ask the device. A log is not wrapped at all."""
    with contextlib.suppress(KeyError, ValueError):
        if (columns := int(os.environ["COLUMNS"])) > 0:
            return columns
    with contextlib.suppress(OSError), open_device() as device:
        return os.get_terminal_size(device.fileno()).columns or UNLIMITED
    return UNLIMITED


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def inert(line: str) -> str:
    """Break CI log commands. GitHub obeys `::` at the start of a line, and `##[` anywhere in it."""
    return re.sub(r"##(\w*)\[", r"##\1\\[", re.sub(r"^(\s*):(?=:)", r"\1:\\", line))


def cells(text: str) -> int:
    """How many columns a text takes."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )


def clip(text: str, width: int) -> str:
    text = text.expandtabs()[:width]
    while cells(text) > width:
        text = text[:-1]
    return text


def wrap(text: str, width: int) -> list[str]:
    """Break at spaces and between wide characters. Paths and `commands` stay whole, to be copied."""
    lines, used = [""], 0
    for space, word in _words(inert(squeeze(visible(text))), width):
        if used and used + len(space) + cells(word) > width:
            lines.append("")
            used = 0
        piece = space + word if used else word
        lines[-1] += piece
        used += cells(piece)
    return lines


def _words(text: str, width: int) -> Iterator[tuple[str, str]]:
    wide = "\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60"
    closing = "\u3001\u3002\uff01\uff09\uff0c\uff1a\uff1b\uff1f"  # CJK punctuation never starts a line.
    quoted = "`[^`]{1,200}`"
    # The wide ranges take milliseconds to compile, which most runs need not pay.
    pattern = f"(?:{quoted}|[^ ])+" if text.isascii() else f"[{wide}][{closing}]?|(?:{quoted}|[^ {wide}])+"
    for match in re.finditer(f"( ?)({pattern})", text):
        space, word = match.groups()
        parts = word.split(" ") if cells(word) > width else [word]
        yield space, parts[0]
        yield from ((" ", part) for part in parts[1:])


class Page:
    def __init__(self, *, colour: bool = False) -> None:
        self.width = max(40, terminal_width())
        self._colour = colour
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(self._lines).strip("\n") + "\n"

    def blank(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def heading(self, text: str, style: Style = "bold") -> None:
        self.blank()
        self.text(text, style)

    def text(self, text: str, style: Style = "", *, indent: int = 0) -> None:
        for line in wrap(text, self.width - indent):
            self._add(indent, [(line, style)])

    def field(self, label: str, text: str, style: Style = "", *, indent: int = 2, pad: int = 0) -> None:
        """A label, with its text wrapped beside it. An empty text adds nothing."""
        if text.strip():
            self.table([[(one_line(label).ljust(pad), "dim"), (text, style)]], indent=indent)

    def verbatim(self, text: str, *, indent: int = 2) -> None:
        """Code or a program's output, line for line behind a bar."""
        for line in visible(text).removesuffix("\n").split("\n"):
            barred = inert(f"| {line}" if line else "|")
            self._lines.append(" " * indent + self._paint("|", "dim") + barred[1:])

    def fits(self, rows: Sequence[Sequence[Cell]], flexible: int, least: int) -> bool:
        """Whether a table would leave its flexible column `least` columns, or all that it needs."""
        widths = _widths(rows)
        widths[flexible] = min(widths[flexible], least)
        return sum(widths) + len(_GAP) * len(widths) <= self.width

    def table(self, rows: Sequence[Sequence[Cell]], *, flexible: int = -1, indent: int = 2) -> None:
        """Aligned columns. The flexible one is wrapped into the room that the others leave."""
        widths = _widths(rows)
        flexible %= len(widths)
        others = indent + sum(widths) - widths[flexible] + len(_GAP) * (len(widths) - 1)
        widths[flexible] = min(widths[flexible], max(20, self.width - others))
        for row in rows:
            for number, part in enumerate(wrap(row[flexible][0], widths[flexible])):
                texts = ["" if number else _flat(text) for text, _ in row]
                texts[flexible] = part
                padded = [
                    text + " " * (width - cells(text)) for text, width in zip(texts, widths, strict=True)
                ]
                self._add(indent, [(text, style) for text, (_, style) in zip(padded, row, strict=True)])

    def _add(self, indent: int, row: Sequence[Cell]) -> None:
        line = _GAP.join(self._paint(text, style) for text, style in row)
        self._lines.append(inert(" " * indent + line).rstrip())

    def _paint(self, text: str, style: Style) -> str:
        word = text.rstrip()
        return (
            f"\x1b[{_CODES[style]}m{word}\x1b[0m{text[len(word) :]}"
            if self._colour and style and word
            else text
        )


def _flat(text: str) -> str:
    return inert(one_line(text).replace("\t", " "))


def _widths(rows: Sequence[Sequence[Cell]]) -> list[int]:
    return [max(cells(_flat(text)) for text, _ in column) for column in zip(*rows, strict=True)]
