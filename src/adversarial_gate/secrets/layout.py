"""Which parts of a text belong to a name, by lines, brackets and indentation alone."""

import re
from collections.abc import Iterable, Iterator

from adversarial_gate.secrets.literals import is_opaque
from adversarial_gate.secrets.names import Name
from adversarial_gate.system.patterns import pattern

Range = tuple[int, int]
REACH = 300
"""How far a statement goes on, before and after its name."""
RECORD_REACH = 1500

_REST_OF_WORD = pattern(r"\S{0,300}")
_ARGUMENTS = pattern(r"[ \t]+\(")
_CONTINUES = tuple("=:([{>\\")
# A comment that heads the next line, a prompt that the next line answers, or the start of a here-document.
_HEADING = pattern(r"""[ \t]*+(?:(?:#|//) [\w ]{1,60}:?\r?\n|expect |[^\n<]{1,120}<<-? ?["']?[A-Z])""")
_NO_LITERAL = pattern(
    r"""(?![ \t]*+(?:#|//) )(?:[^\n"'`\\\d]*+(?:(?<=[=:(\[{,>])|(?<=[=:(\[{,>]\r))\n)*+[^\n"'`\\\d]*+\n"""
    r"(?![ \t]+\()"
)
_INDENT = pattern(r"[ \t]*(?:- +)?")
_VALUE = r"""(?: \\?(?P<quote>["'`]) (?P<quoted>[^\n]{1,300}?) \\?(?P=quote)
    | (?P<bare>[^\s"'`<](?:(?!</)[^\r\n]){0,300}) )"""
_FIELD = pattern(
    r"""(?i: value | default | \bcontent | (?<![\w.-])key ) \\?["']? [ ]{0,40} (?:=>|[:=>]) [ ]{0,40}
    (?: [|>][-+]?\r?\n[ ]{0,40} )?"""
    + _VALUE,
    re.VERBOSE,
)
_ENTRY = pattern(
    r"""(?: ^[ \t]*+(?:-[ ])? | [\[{(,][ ]? )
    (?P<label> ["']?[\w.@-]{1,60}["']? [ ]{0,40} (?: => | [:=] | (?=[ ]\S{1,100}\r?$) ) [ ]{0,40} )?+"""
    + _VALUE,
    re.VERBOSE | re.MULTILINE,
)
# The name is itself a value, as in `name: DB_PASSWORD`.
_NAME_FIELD = pattern(
    r"""(?i)(?:name|key|id|type|variable|label)\\?["']? *(?:=>|[:=>]) *\\?["']?[\w/: ]*\Z"""
)
_DATA = pattern(r"(?m)^data:\r?\n((?: .*\n)+)")
_OPENS = pattern(
    r"""["'\]]? [ ]? (?: (?P<assigned>:|:?=>?) | [/\w]* ) [ ]?
    (?: (?P<inline>[\[{]) [^\r\n]+ | (?:[\[{(]|[|>][-+]?)? \r?\n )""",
    re.VERBOSE,
)


def before(text: str, at: int) -> str:
    """The line up to a place."""
    return text[max(0, at - REACH) : at].rpartition("\n")[2]


def next_line(text: str, at: int) -> int:
    """Where it starts, if that is within reach."""
    return text.find("\n", at, at + RECORD_REACH) + 1 or min(len(text), at + RECORD_REACH)


def end_of_reach(text: str, name: Name) -> int:
    """Where a statement that goes on too long is cut. No word is cut in two."""
    rest = _REST_OF_WORD.match(text, name.end + REACH)
    return rest.end() if rest else len(text)


def open_brackets(text: str) -> int:
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))


def is_heading(text: str, name: Name) -> bool:
    """Whether the name's line speaks of the next one."""
    return bool(_HEADING.match(text, name.start - len(before(text, name.start)), name.end + 80))


def has_literal(text: str, name: Name) -> bool:
    """A quick test for code: whether there may be a quote or a digit in the name's statement."""
    low = text.rfind("\n", max(0, name.start - REACH), name.start)
    return low < 0 or not _NO_LITERAL.match(text, low + 1, name.end + REACH)


def statement(text: str, name: Name) -> Range:
    """The name's line, and those that it continues or that continue it."""
    low = name.start - len(before(text, name.start))
    if text.endswith(("\\\n", "\\\r\n"), 0, low):
        low -= len(before(text, low - 1)) + 1
    high = next_line(text, name.end) if is_heading(text, name) else name.end
    limit = name.end + REACH
    while high := text.find("\n", high, limit) + 1:
        last = text[max(0, high - 4) : high].rstrip()[-1:]
        is_open = last == "," and (name.text.startswith("-") or open_brackets(text[name.end : high]) > 0)
        if not is_open and last not in _CONTINUES and not _ARGUMENTS.match(text, high, limit):
            return low, high
    return low, end_of_reach(text, name)


def fields(text: str, name: Name, *, is_settings: bool) -> Iterator[Range]:
    """The `value` field of the name's record, above or below it, and the entries under the name."""
    lead = before(text, name.start)
    if name.text == "Secret" and lead == "kind: ":
        yield from _values(_ENTRY.finditer(text, *_data_of_manifest(text, name)), is_settings)
    elif name.holds_secret and _NAME_FIELD.search(lead[-60:]):
        yield from _values(_FIELD.finditer(text, *_record(text, name, lead)), is_settings)
    elif opens := _OPENS.match(text, name.end, name.end + REACH):
        low, high = opens.span() if opens["inline"] else _block(text, name, lead, is_settings)
        yield from _values(_FIELD.finditer(text, low, high), is_settings)
        if name.holds_secret and (opens["assigned"] or is_settings):
            # Under `passwords` each entry is one. Under `password`, a word with a name is an option.
            is_plural = name.text.lower().endswith(("s", "data", "basic_auth", "basicauth"))
            for entry in _ENTRY.finditer(text, low, high):
                if (
                    is_plural
                    or not entry["label"]
                    or is_opaque(entry["quoted"] or entry["bare"], of_login=True)
                ):
                    yield from _values([entry], is_settings)


def _values(matches: Iterable[re.Match[str]], is_settings: bool) -> Iterator[Range]:
    for match in matches:
        if match["quoted"]:
            yield match.span("quoted")
        elif is_settings or match.string.startswith("</", match.end()):
            value = re.split(r", | #| ?[\]}]\s*$", match["bare"])[0].rstrip()
            yield match.start("bare"), match.start("bare") + len(value)


def _record(text: str, name: Name, lead: str) -> Range:
    """The brackets around the name if they are on its line, or else the lines of its level."""
    line_start, line_end = name.start - len(lead), next_line(text, name.end)
    opened = re.search(r"(?:[{(]|<(?=\w+ ))[^{}()<>]*+\Z", lead)
    closed = re.search(r"[})>]", text[name.end : line_end])
    if opened and closed:
        return line_start + opened.start(), name.end + closed.end()
    depth, low, high = _depth(text, line_start), line_start, line_end
    while low > max(0, line_start - RECORD_REACH) and not _starts_item(text, low, depth):
        above = low - 1 - len(before(text, low - 1))
        if _depth(text, above) < depth or not text[above:low].strip() or _names_another(text, above):
            break
        low = above
    while high < min(len(text), line_end + RECORD_REACH):
        if _depth(text, high) < depth or _starts_item(text, high, depth) or _names_another(text, high):
            break
        high = next_line(text, high)
    return low, high


def _block(text: str, name: Name, lead: str, is_settings: bool) -> Range:
    """The lines that are indented under the name, or the rest of its section."""
    low = high = next_line(text, name.end)
    if is_settings and lead == "[":
        following = text.find("\n[", low - 1, low + RECORD_REACH)
        return low, following if following > 0 else next_line(text, low + RECORD_REACH)
    depth = _depth(text, name.start - len(lead))
    while high < min(len(text), low + RECORD_REACH):
        if _depth(text, high) <= depth and not text.startswith(("\n", "\r\n"), high):
            break
        high = next_line(text, high)
    return low, high


def _data_of_manifest(text: str, name: Name) -> Range:
    """The entries of a Kubernetes Secret, which may stand before or after its `kind`."""
    low = max(0, name.start - RECORD_REACH)
    low = max(low, text.rfind("\n---", low, name.start))
    high = text.find("\n---", name.end, name.end + RECORD_REACH)
    data = _DATA.search(text, low, high + 1 if high > 0 else name.end + RECORD_REACH)
    return data.span(1) if data else (0, 0)


def _depth(text: str, line_start: int) -> int:
    """The dash of a list's item counts as indentation."""
    indent = _INDENT.match(text, line_start, line_start + REACH)
    return len(indent[0]) if indent else 0


def _starts_item(text: str, line_start: int, depth: int) -> bool:
    return "-" in text[line_start : line_start + depth]


def _names_another(text: str, line_start: int) -> bool:
    """A record has one name, so a second name starts the next record."""
    return bool(
        re.match(r"""[\s<"'-]*+(?:[\w-]{0,20}[:-])?name["']? *[:=>]""", text[line_start : line_start + 80])
    )
