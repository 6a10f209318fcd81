"""The cells under a telling heading, in CSV, Markdown, aligned text, HTML and SQL."""

import re
from collections.abc import Iterator

from adversarial_gate.secrets import layout
from adversarial_gate.secrets.layout import RECORD_REACH, Range
from adversarial_gate.secrets.names import Name
from adversarial_gate.system.patterns import pattern

_HEADINGS = pattern(r"""[\w\s"'`*/()|,;.#\ufeff-]++""")
_SQL_COLUMNS = pattern(r"""\(([\w\s,`"\[\]]++)\)\s*(?i:(values)|from stdin;\r?\n)""")
_SQL_TOKEN = pattern(r"""'(?:[^'\\]|\\.|'')*+'|"[^"\n]*+"|[(),;']|\w+""")
_HTML_TOKEN = pattern(r"<tr\b|<th\b|</table|<td\b[^<>]*+>(?:\s*+<(?!t[rhd])\w[^<>]*+>){0,3}\s*+([^<\r\n]*)")
_MOST_BRACKETS = 5


def cells(text: str, names: list[Name], *, is_settings: bool) -> Iterator[Range]:
    """Empty cells too. A name among the rows of a table is no heading, so each table is read only once."""
    low = high = 0
    for name in names:
        if name.holds_secret and not low <= name.start < high:
            column = list(_column(text, name, is_settings))
            if column:
                low, high = column[0][0], column[-1][1]
            yield from column


def _column(text: str, name: Name, is_settings: bool) -> Iterator[Range]:
    reach = max(0, name.start - RECORD_REACH)
    opened = text.rfind("(", reach, name.start)
    columns = _SQL_COLUMNS.match(text, opened, name.end + RECORD_REACH) if opened >= 0 else None
    if columns and columns.end(1) >= name.end:
        index = text.count(",", opened, name.start)
        if columns[2]:
            return _inserted(text, columns.end(), index)
        return _separated(text, columns.end(), "\t", index)
    if re.search(r"<th\b[^<>]*>[\w\s]*\Z", text[max(0, name.start - 80) : name.start]):
        return _html(text, name.end, text[reach : name.start].rpartition("<tr")[2].count("</th"))
    return _lines(text, name, text.rfind("\n", reach, name.start) + 1, is_settings)


def _lines(text: str, name: Name, low: int, is_settings: bool) -> Iterator[Range]:
    """A row of headings is the first of its shape, and is all short names."""
    rows = layout.next_line(text, name.end)
    if name.start - low > RECORD_REACH or not _HEADINGS.fullmatch(text, low, rows):
        return
    header = text[low:rows].strip()
    above = layout.before(text, low - 1) if low else ""
    if above.startswith(("#", "|=")):
        above = ""
    is_data = is_settings or re.fullmatch(r"\w+(?:[\t;,]\w+)+", header)
    sign = next((sign for sign in ("|\t;," if is_data else "|") if sign in header), "")
    if sign and sign not in above and all(len(cell.split()) <= 4 for cell in header.split(sign)):
        if text.startswith(("\n", "\r\n"), rows):
            rows = layout.next_line(text, rows)  # AsciiDoc sets the headings apart.
        yield from _separated(text, rows, sign, text.count(sign, low, name.start))
    elif is_settings and not sign and "  " in header and "  " not in above.strip():
        yield from _aligned(text, rows, len(re.sub(r"\b\w+ \Z", "", text[low : name.start])))


def _separated(text: str, at: int, sign: str, index: int) -> Iterator[Range]:
    sign = re.escape(sign)
    cell = rf"""(?: *+"(?:[^"]|""){{0,1000}}+")?+[^{sign}\r\n]*+"""
    row = re.compile(rf"(?=[^\n]*{sign})(?:(?:{cell}{sign}){{{index}}}({cell}))?(?:{sign}{cell})*+.*\n")
    while match := row.match(text, at):
        at = match.end()
        value = (match[1] or "").strip(" \t\"'`*")
        start = text.index(value, max(match.start(), match.start(1)))
        yield start, start + len(value)


def _aligned(text: str, at: int, offset: int) -> Iterator[Range]:
    row = re.compile(rf"(?=.*\S  ++\S)(?:.{{{offset}}}(?<!\S)(\S++))?.*\n")
    while match := row.match(text, at):
        at = match.end()
        yield match.span(1) if match[1] else (match.start(), match.start())


def _html(text: str, at: int, index: int) -> Iterator[Range]:
    place = -1  # The row of headings goes on.
    for token in _HTML_TOKEN.finditer(text, at):
        if token[0] == "<tr":
            place = 0
        elif token[1] is not None:
            if place == index:
                yield token.span(1)
            place += 1
        elif place >= 0 or token[0] == "</table" or token.start() > at + RECORD_REACH:
            return


def _inserted(text: str, at: int, index: int) -> Iterator[Range]:
    """The strings at one place of each row after SQL's `VALUES`."""
    depth = place = 0
    for token in _SQL_TOKEN.finditer(text, at):
        sign = token[0][0]
        if token[0] in (";", "'") or depth > _MOST_BRACKETS or (depth <= 0 and sign not in "(,"):
            return
        if sign in "()":
            depth += 1 if sign == "(" else -1
            place = place if depth else 0
        elif sign == "," and depth == 1:
            place += 1
        elif sign in "\"'" and place == index:
            yield token.start() + 1, token.end() - 1
