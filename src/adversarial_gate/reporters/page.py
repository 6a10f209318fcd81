"""Layout for a terminal or a log. Every word goes through here, so none of it can act on either."""

import contextlib
import os
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal, TextIO

from adversarial_gate.reporters.phrases import passages
from adversarial_gate.system.text import one_line, split_lines, visible

DEVICE = "CONOUT$" if sys.platform == "win32" else "/dev/tty"

Style = Literal["", "bold", "dim", "red", "yellow", "green", "cyan"]
Cell = tuple[str, Style]
_CODES = {"bold": "1", "dim": "2", "red": "1;31", "yellow": "1;33", "green": "1;32", "cyan": "36"}
_UNLIMITED = 1_000_000
# It stands for a space that must not end a line. `visible` leaves no surrogate in a text.
_GLUE = "\ud800"


def open_device() -> TextIO:
    """The terminal itself, whatever stdout is. Raises `OSError` if there is none."""
    return open(DEVICE, "w", errors="backslashreplace", opener=lambda path, _: os.open(path, os.O_WRONLY))


def terminal_size() -> tuple[int, int]:
    """Columns and rows, or zeros. Under pre-commit stdout is a terminal of no size, so ask the device."""
    if sys.platform == "win32":
        for descriptor in (2, 1):  # Python 3.11 can measure only the standard streams here.
            with contextlib.suppress(OSError, ValueError):
                columns, rows = os.get_terminal_size(descriptor)
                return columns, rows
    else:
        import termios

        with contextlib.suppress(OSError, termios.error), open_device() as device:
            rows, columns = termios.tcgetwinsize(device)
            return columns, rows
    return 0, 0


def wants_colour() -> bool:
    if sys.platform == "win32" and not {"WT_SESSION", "TERM_PROGRAM", "TERM"} & os.environ.keys():
        return False  # The old Windows console prints colour codes as text.
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def inert(line: str) -> str:
    """Break CI log commands. GitHub obeys `::` at the start of a line, and `##[` anywhere in it."""
    return re.sub(r"##(\w*)\[", r"##\1\\[", re.sub(r"^(\s*):(?=:)", r"\1:\\", line))


class Page:
    """Lines of text, wrapped to the terminal. A log is not wrapped at all.

    A `light` page spares the import of rich. It doesn't align one row with the next, and it counts a wide
    character as one column.
    """

    def __init__(self, *, colour: bool = False, light: bool = False) -> None:
        columns = os.environ.get("COLUMNS", "")
        chosen = int(columns) if columns.isdecimal() else 0
        self.width = max(40, chosen or terminal_size()[0] or _UNLIMITED)
        self._colour = colour
        self._light = light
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
        self.table([[(text, style)]], indent=indent)

    def field(self, label: str, text: str, style: Style = "", *, indent: int = 2, pad: int = 0) -> None:
        """A label with its text beside it. Lists and fenced code keep their shape. No text, no field."""
        label = one_line(label).ljust(pad)
        for is_code, passage in passages(text):
            if is_code:
                if label.strip():
                    self.text(label, "dim", indent=indent)
                self.verbatim(passage, indent=indent + len(label) + 2)
            else:
                self.table([[(label, "dim"), (passage, style)]], indent=indent)
            label = " " * len(label)

    def line(self, *cells: Cell, indent: int = 0) -> None:
        """One line that is never wrapped, such as a command to copy."""
        painted = (self._paint(inert(one_line(text)), style) for text, style in cells)
        self._lines.append(" " * indent + " ".join(painted).rstrip())

    def verbatim(self, text: str, *, indent: int = 2, margin: str = "") -> None:
        """Code or a program's output, line for line behind a bar. `margin` stands before the bar."""
        bar = self._paint(f"{margin}|".rjust(indent + 1), "dim")
        self._lines += [bar + inert(f"| {visible(line)}" if line else "|")[1:] for line in split_lines(text)]

    def table(self, rows: Sequence[Sequence[Cell]], *, indent: int = 2) -> None:
        """Aligned columns. The last one is wrapped into the room that the others leave."""
        width = self.width - indent
        safe = [
            [*((inert(one_line(text)), style) for text, style in row[:-1]), _flowing(row[-1], width // 2)]
            for row in rows
        ]
        simple = self._light or (len(rows) == 1 and self.width == _UNLIMITED)
        for line in _wrapped(safe, width) if simple else _grid(safe, width):
            # Wrapping can bring a log command to the start of a line.
            painted = "".join(self._paint(inert(text), style) for text, style in line)
            self._lines.append((" " * indent + painted.replace(_GLUE, " ")).rstrip())

    def _paint(self, text: str, style: Style) -> str:
        word = text.rstrip()
        if not (self._colour and style and word):
            return text
        return f"\x1b[{_CODES[style]}m{word}\x1b[0m{text[len(word) :]}"


def _flowing(cell: Cell, longest: int) -> Cell:
    """Make a text safe, and keep each short `command` in it on one line, to be copied."""
    text = "\n".join(inert(visible(line)) for line in split_lines(cell[0])).expandtabs(4)
    glued = re.sub(r"`[^`\n]+`", lambda m: m[0].replace(" ", _GLUE) if len(m[0]) <= longest else m[0], text)
    return glued, cell[1]


def _wrapped(rows: list[list[Cell]], width: int) -> Iterator[list[Cell]]:
    for *labels, (text, style) in rows:
        start: list[Cell] = [(f"{label}  ", label_style) for label, label_style in labels]
        used = sum(len(label) for label, _ in start)
        wrapper = textwrap.TextWrapper(max(20, width - used), break_long_words=False, break_on_hyphens=False)
        for line in text.split("\n"):
            for part in wrapper.wrap(line) or [""]:
                yield [*start, (part, style)]
                start = [(" " * used, "")]


def _grid(rows: list[list[Cell]], width: int) -> Iterator[list[Cell]]:
    from rich.console import Console
    from rich.style import Style as RichStyle
    from rich.table import Table
    from rich.text import Text

    grid = Table.grid(padding=(0, 2, 0, 0))
    needed = 20
    for column in list(zip(*rows, strict=True))[:-1]:
        grid.add_column(no_wrap=True)
        needed += max(Text(text).cell_len for text, _ in column) + 2
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*(Text(text, RichStyle(meta={"style": style})) for text, style in row))
    # A table that is too wide runs over the edge, since rich would cut its words.
    console = Console(width=max(width, needed), height=1, legacy_windows=False)
    for line in console.render_lines(grid, pad=False):
        yield [(piece.text, piece.style.meta.get("style", "") if piece.style else "") for piece in line]
