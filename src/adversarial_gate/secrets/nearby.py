"""The general rule: a literal near a telling name is masked, unless it is plainly something else.

*Near* is the name's statement, the `value` field of its record, the entries under it, or its column in a
table. A *literal* is a quoted string, or a bare word in settings, a command or a comment. None blocks.
"""

import re
from collections.abc import Iterator

from adversarial_gate.secrets import layout, linked, literals, tables
from adversarial_gate.secrets.layout import Range
from adversarial_gate.secrets.literals import PROSE, STRING
from adversarial_gate.secrets.names import Name, Tells
from adversarial_gate.secrets.spans import NEAR, Grade, Span
from adversarial_gate.secrets.values import is_variable
from adversarial_gate.system.patterns import pattern

_WORD = pattern(r"\S{3,300}+")
_WHOLE_WORD = pattern(r"""(?<![^\s"'`])(?:[\w.@-]{3,}[=:,%]|<\w+>)*+([^\s"'`]{12,300}?)(?=[\s"'`]|</)""")
_PART_OF_WORD = pattern(r"""[^\s"'`,;:=<>()\[\]{}|\\]{6,300}+(?![(\[=:])""")
_KEY_AS_BYTES = pattern(
    r"""[^\n]{0,40}?[{(\["']\s{0,40}
        ( (?: (?:\(byte\)[ ]?)? -? (?:0x[\da-fA-F]{1,2}|\d{1,3}) ,\s* ){7,}+ \w* | (?:\\x\w\w){8,} )
    | (?i: (?<=key) [ ]:?=[ ] (?:b|[\w.\[\]]{0,40}bytes?\() ) ["'] ([^"'\n%{]{7,200}) ["']""",
    re.VERBOSE,
)
# A default or a string inside a template, as in `${1:-value}` and `{{ 'value' | filter }}`.
_IN_TEMPLATE = pattern(r"""\$\{\w+:[-=]([^\s}]+)\}|\{\{ ?["']([^\s"']+)["']""")
# A string's value may follow a scheme or a user, and stand between escapes.
_WRAPPED = pattern(r"""(?:\\["']|\{noop\}|Bearer |Basic |Token |[\w.@-]{1,40}:(?=\w))?(.*?)(?:\\["'rn])*""")
# What stands before a string that has a name of its own, or by which something is looked up.
_LABEL = pattern(
    r"""(?: (?<!with)(?<!value)(?<!default) (?: (?<=\w)(?:=|:[ ]*|[ ]+=>?[ ]) | ["'](?::|[ ]*=>)[ ]* )
    | [\w\])]\[ | from[ ] | import[ ] | case[ ] | typeof[ ].*
    | \b(?i: get(?!bytes)\w* | on | has(?!h)\w* | contains\w* | (?:starts|ends)_?with | require | import
           | t | _+ | trans\w* | describe | it | test | run | \w*error ) \( )\Z""",
    re.VERBOSE,
)
_AFTER_KEY = pattern(r":| +=>|\] ?=")
# What leads from a string to a name that follows it: a comparison, a pipe or a comment.
_LEADS_TO_NAME = pattern(r"(?: ?[=!]==? ?|\.\w+\(|, (?=\w+\.)| \| |\)*[;,]? +(?:#|//) [\w ]*)[$@]?")
_BODY = pattern(r"\)[^\n(),]*[{:;]?\r?\n")

_COMMAND = pattern(
    r"""[ \t-]*+ (?: (?:run|command|script|shell|cmd|entrypoint|test):[ ] | RUN[ ] | \$[ ] | &&[ ] | @ )?
    (?![A-Z][a-z]+[ ](?![A-Z])) (?=[A-Za-z./])""",
    re.VERBOSE,
)
_END_OF_COMMAND = pattern(r"(?= (?:[|#]|&&))|(?=;\s)|(?<![\\\r])(?=\r?\n)")
_FED = pattern(r"\b(?:echo|printf|yes)( [^|>\n]{1,200}?) ?[|>]")
_FIELD_OF_WORD = pattern(r"""(?:\\[nr]|["'`:=,;%]|\A)([^"'`:=,;\\%]++)(?![:=])""")


def find(text: str, names: list[Name], *, is_settings: bool) -> Iterator[Span]:
    searched = 0
    for name in names:
        if not is_settings and not name.is_of_a_secret and not layout.has_literal(text, name):
            continue  # Most names are of this kind, such as the `key` of a map.
        found = list(linked.find(text, name, is_settings=is_settings))
        if name.is_of_a_login or name.end >= searched:
            low, high = layout.statement(text, name)
            found += _in_statement(text, name, low, high, is_settings)
            if high >= name.end + layout.REACH:
                # On a very long line, this search covers the keys and tokens that follow closely.
                searched = name.end + layout.REACH // 2
        if name.tells is not Tells.LITTLE:
            found += _in_record(text, name, is_settings)
        for start, end in found:
            yield Span(start, end, NEAR, Grade.POSSIBLE)
    for start, end in tables.cells(text, names, is_settings=is_settings):
        if literals.is_value(text[start:end]):
            yield Span(start, end, NEAR, Grade.POSSIBLE)


def _in_statement(text: str, name: Name, low: int, high: int, is_settings: bool) -> Iterator[Range]:
    if key := _KEY_AS_BYTES.match(text, name.end):
        yield key.span(1 if key[1] else 2)
    yield from _strings(text, name, low, high)
    if name.start - low >= layout.REACH or text.count("'", low, name.start) % 2:
        # The search may have begun inside a string or at an apostrophe, and paired the wrong quotes.
        yield from _strings(text, name, name.end + text.startswith(("'", '"'), name.end), high)
    if is_settings:
        for word in _WHOLE_WORD.finditer(text, low, high):
            if literals.is_jumbled(word[1]):
                yield word.span(1)
    if name.is_of_a_login or is_settings:
        yield from _opaque_words(text, name, low, high, is_settings)
    if name.holds_secret:
        for inner in _IN_TEMPLATE.finditer(text, name.end, high):
            yield from _operands(text, *inner.span(1 if inner[1] else 2))
    if name.tells is not Tells.LITTLE and (fed := _FED.search(text, low, name.start)):
        yield from _operands(text, *fed.span(1))
    if is_settings:
        yield from _in_command(text, name, low, high)


def _strings(text: str, name: Name, low: int, high: int) -> Iterator[Range]:
    for string in STRING.finditer(text, low, high):
        start, end = string.span("value")
        if end - start < 5 or start < name.end <= end or _AFTER_KEY.match(text, string.end()):
            continue
        if literals.is_opaque(string["value"], of_login=name.is_of_a_login):
            yield start, end
        elif name.is_of_a_login and (inner := _WRAPPED.fullmatch(text, start, end)):
            is_new = literals.is_plain(inner[1]) and not literals.spells(inner[1], name.text)
            if is_new and _belongs(text, name, start, end):
                yield inner.span(1)


def _belongs(text: str, name: Name, start: int, end: int) -> bool:
    """Whether a string has no other meaning in the name's statement."""
    if start < name.start:
        return name.holds_secret and bool(_LEADS_TO_NAME.fullmatch(text, end + 1, name.start))
    between = STRING.sub("", text[name.end : start - 1].lstrip("\"'"))
    is_later_line = "\n" in between and not layout.is_heading(text, name)
    if is_later_line and _BODY.search(between):
        return False
    is_past_call = layout.open_brackets(between) < 0 or re.search("[=!]=|[?&|]", between)
    if not name.is_of_a_secret and (is_past_call or PROSE.search(between)):
        return False
    label = _LABEL.search(text, max(0, start - 40), start - 1)
    if label is None:
        return True
    if label[0].endswith(" = "):
        return not is_later_line
    # In a map of logins, the label is a user's name.
    return name.tells is Tells.CREDENTIALS and (label[0][0] in "\"'" or between.count("{") > 1)


def _opaque_words(text: str, name: Name, low: int, high: int, is_settings: bool) -> Iterator[Range]:
    for word in _PART_OF_WORD.finditer(text, low, high):
        value = word[0].removesuffix(".")
        start, end = word.start(), word.start() + len(value)
        if start < name.end <= end or value.startswith("-"):
            continue
        is_opaque = literals.is_opaque(value, of_login=name.is_of_a_login)
        if is_opaque and (is_settings or not _is_code(text, start, end)):
            yield start, end


def _is_code(text: str, start: int, end: int) -> bool:
    value = text[start:end]
    if value.isidentifier():
        return is_variable(text, start, end) or text.startswith((")", ",", ";"), end)
    is_pointer = value.rstrip("*&").isidentifier()
    return is_pointer or not re.search(r"\w[!#$%&*@^]", value) or "." in value


def _in_command(text: str, name: Name, low: int, high: int) -> Iterator[Range]:
    """The words that are given to the command or the directive that holds the name."""
    command = _COMMAND.match(text, low)
    line = text[low:high].partition("\n")[0]
    if not command or ": " in text[command.end() : name.start]:
        return
    if name.is_of_a_login and "<<" in line and layout.is_heading(text, name):
        yield from _operands(text, low + len(line), high)
    if not text.startswith((" ", "\t"), name.end) or PROSE.search(STRING.sub("", line.partition(" #")[0])):
        return
    stop = _END_OF_COMMAND.search(text, name.end, high)
    high = stop.start() if stop else high
    first = _WORD.search(text, name.end, high)
    if not first or text[name.end : first.end()].lstrip()[0] in "=:":
        return
    yield from _operands(text, name.end, high if name.is_of_a_login else first.end())
    if name.tells is Tells.PASSWORD and first.start() == name.end + 1 and first[0][0] not in "-\"'<>":
        end = linked.end_of_word(text, name, first.start())
        if literals.is_value(text[first.start() : end]):
            yield first.start(), end


def _operands(text: str, low: int, high: int) -> Iterator[Range]:
    """A word may hold several fields, as in `root:password`. Variables and paths stay."""
    for word in _WORD.finditer(text, low, high):
        if re.match(r"""["']?[$<{]|.*(?://|/.*/|\$[{(])""", word[0]):
            continue
        for field in _FIELD_OF_WORD.finditer(word[0]):
            if literals.is_plain(field[1]):
                yield word.start() + field.start(1), word.start() + field.end(1)


def _in_record(text: str, name: Name, is_settings: bool) -> Iterator[Range]:
    is_secret = literals.is_value if name.holds_secret else literals.is_plain
    for start, end in layout.fields(text, name, is_settings=is_settings):
        if is_secret(text[start:end]):
            yield start, end
