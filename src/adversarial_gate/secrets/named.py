"""Values that are *bound* to a telling name, by an operator or as its default. Only these can block.

`blocking` says whether one does. `nearby` masks the other literals around the name.
"""

import re
from collections.abc import Iterator

from adversarial_gate.secrets import layout
from adversarial_gate.secrets.names import Name, Tells
from adversarial_gate.secrets.spans import Grade, Span
from adversarial_gate.secrets.values import (
    is_random,
    is_scrambled,
    is_variable,
    key_grade,
    looks_chosen,
    password_grade,
)
from adversarial_gate.system.patterns import pattern

BINDING = (Tells.PASSWORD, Tells.SECRET, Tells.TOKEN)
"""The names that are plain enough to block by."""

_LITERAL = r"""(?:
    (?:[bru]|@)?(?P<quote>\\?(?:"{3}|["'`]))(?P<quoted>(?!["'`])(?:(?!(?P=quote))(?:\\.|.)){3,1000}+)(?P=quote)
    | (?P<bare>[^\s"'`,;<(\[{][^\s"'`,;<]{2,999}) )"""
_BOUND = pattern(
    rf"""\\?["'`]?[\])]{{0,2}}                                       # what closes the name
    (?:\??:[ ]?[\w&.<>\[\]|?' ]{{1,30}}?(?=[ ]=[ ]) | [ ](?:string|str)(?=[ ]=) | (?<=\w)\[\d*\])?  # its type
    (?P<operator>
        [ \t]{{0,40}} (?: :[ ][|>]-?(?=\r?\n) | :- | => | [:?!=]?==? | <- | [:>,(] )
        | [ ](?i:is|by|to)(?=[ :]):? | \r?\n[ ]{{1,40}}-[ ] | [ \t] )
    (?P<gap> [\s(\[\\]{{0,80}}?
        (?: (?:new[ ])?[\w.:\[\]-]{{0,24}}(?i:byte|str|secret|from|encode)\w{{0,8}}[( ](?=\w?[\"'])
        | <!\[CDATA\[ | (?P<heredoc><<[<~-]?["']?\w{{1,20}}["']?\r?\n[ \t]{{0,40}}) )? )
    {_LITERAL}""",
    re.VERBOSE,
)
_DEFAULT = pattern(
    rf"""(?P<operator> \|\|=? | \?[?:]=? | [ ]or[ ] | \)[ ]\{{ | (?:[Ee]lse|_or|[Dd]efault)\(
        | (?i:default|value|fallback)["']?[ ]{{0,40}}(?:=>|[:=>]) | <string> )
    (?P<gap>\s{{0,40}}) {_LITERAL}""",
    re.VERBOSE,
)
_HAS_VALUE = pattern(r"""["'][\])]|["']?[ \t]*[=:(.]+[ \t]*+[^\s{|>]""")
_END_OF_ENTRY = pattern(r"\n[ \t]*[-}\])\r\n]|[;}],?\r?\n|(?:\n[^\n]*){5}(?=\n)")
_END_OF_LINE = pattern(r"(?<![=:(\[{,>\\\r])\r?\n")
_CODE = pattern(r"[!*&@:-]*[A-Za-z_$][\w$]*(?:!?[(\[{]|[)\]}:?!\\]*[)\]}:\\]$|(?:[?!]?\.|->|::)[A-Za-z_$])")
# In settings, a value runs to the end of its line, and may hold spaces and signs.
_SETTING = pattern(
    r"(?:[ \t]*=|: [|>]-?\r?\n|:(?= ))[ \t]*([^\s$!&*|>]\S{0,200}?(?: \w+){0,23})[ \t]*(?:[\r\n]| #)"
)
_FULL_NAME = pattern(r"(?:[a-z]+/)?[\w.-]+", re.ASCII)
_LAST_ON_LINE = pattern(r"[ \t]*(?:[\r\n]|\Z|[ ][#\\])")


def find(text: str, name: Name, *, is_settings: bool) -> Iterator[Span]:
    # If the value may be yet to come, the lines of the name's entry count too.
    ending = _END_OF_LINE if _HAS_VALUE.match(text, name.end) else _END_OF_ENTRY
    stop = ending.search(text, name.end, name.end + layout.REACH)
    default = _DEFAULT.search(text, name.end, stop.end() if stop else layout.end_of_reach(text, name))
    for match in (_BOUND.match(text, name.end), default):
        if match and (span := _bound(text, name.start, name.end, match, name.tells, is_settings)):
            yield span


def _bound(
    text: str, name_start: int, name_end: int, match: re.Match[str], tells: Tells, is_settings: bool
) -> Span | None:
    name, operator = text[name_start:name_end], match["operator"].strip()
    start, end = match.span("quoted" if match["quote"] else "bare")
    if match["operator"] in ("=", "==") and "\n" in match["gap"] and (is_random(name) or operator == "=="):
        return None  # It is the padding of base64 that happens to end in a name.
    if not operator and (name.lower() == "pass" or (match["quote"] == "`" and " " in match["quoted"])):
        return None  # It is prose.
    if operator == "-" and not name.startswith("--"):
        return None  # It is the next item of a list, and not an option's value.
    if match["bare"]:
        setting = _SETTING.match(text, name_end) if is_settings else None
        is_fallback = text.endswith("${", 0, name_start) and text.startswith(":", name_end)
        if (is_fallback and match.start() == name_end) or "CDATA" in match["gap"]:
            end = start + len(re.split(r"\}|\]\]", match["bare"])[0])
        elif setting and setting.start(1) == start and _starts_line(text, name_start):
            end = setting.end(1)
        elif not match.groupdict().get("heredoc") and not _is_literal(text, name, match, is_settings):
            return None
        elif text.endswith(("?", "&"), 0, name_start):
            end = start + len(match["bare"].partition("&")[0])
    value = text[start:end]
    if _letters(value) in _letters(name) and not re.search(r"\d", value) and len(value) * 2 > len(name):
        return None  # It only spells the name.
    grade = password_grade(value) if tells is Tells.PASSWORD else key_grade(value)
    if grade is None and tells is not Tells.PASSWORD and (" " not in value or tells is Tells.SECRET):
        may_be_a_word = tells is Tells.SECRET or name.isupper() or is_settings
        typed = password_grade(value) if may_be_a_word else looks_chosen(value)
        grade = Grade.POSSIBLE if typed or _is_scrap(value) else None
    if grade is None:
        return None
    if operator == "," and not looks_chosen(value) and not _is_setting(text, name_start, end):
        return None  # It is a list of names.
    if operator == "(" and not looks_chosen(value) and re.search(r"(?i)get|ask|read|prompt|input", name):
        return None
    if operator in ("", "is", "to") and match["bare"] and not name.isupper():
        grade = Grade.POSSIBLE  # It may be prose.
    if grade == Grade.SUSPECT:
        from adversarial_gate.secrets import blocking

        grade = blocking.grade(
            _FULL_NAME.findall(text[max(0, name_start - 20) : name_end])[-1], value, in_settings=is_settings
        )
    return Span(start, end, "password" if tells is Tells.PASSWORD else "generic-key", grade)


def _starts_line(text: str, at: int) -> bool:
    return not text[max(0, at - 80) : at].rpartition("\n")[2].strip(" \t-\ufeff")


def _is_scrap(value: str) -> bool:
    return len(value) >= 12 and value.isalnum() and is_scrambled(value)


def _letters(text: str) -> str:
    return re.sub(r"[_. -]", "", text).lower()


def _is_setting(text: str, name_start: int, value_end: int) -> bool:
    """Whether a name and a value are the two arguments of a call, as in `getenv("PASSWORD", "...")`."""
    is_call = re.search(r"""\w\(\s?["']$""", text[max(0, name_start - 4) : name_start])
    return bool(is_call) and ")" in text[value_end : value_end + 3]


def _is_literal(text: str, name: str, match: re.Match[str], is_settings: bool) -> bool:
    """Whether a value without quotes is a setting, and not a variable, a type, a call or prose."""
    value, gap, (start, end) = match["bare"], match["gap"], match.span("bare")
    sign = re.sub(r"\w+|[\s\"']|^[?:](?==$)", "", match["operator"].strip())
    if sign in (">", "<>"):
        return text[end : end + 80].lstrip().startswith("</")
    is_last = bool(_LAST_ON_LINE.match(text, end))
    if (
        is_last
        and re.search(r"\w[!#$%&*@^(=]+\w", value)
        and is_random(value)
        and not _is_expression(gap + value)
    ):
        return True  # A generated password may hold any sign.
    if gap.strip("\\ \t\r\n"):
        return False  # It is an argument.
    is_tight = match["operator"] == "=" and not gap
    if (
        is_tight
        and (is_settings or name.isupper() or name.startswith("-"))
        and not value.endswith((")", "]"))
    ):
        return is_settings or not text.startswith(",", end) or is_random(value)  # As in a shell script.
    if _CODE.match(value):
        # A token may hold dots.
        return len(value) >= 16 and is_random(value) and is_random(re.split(r"[(\[]", value)[0])
    if len(value) >= 16 and is_random(value):
        return True
    if sign not in ("", "-", "=", ":", ":|", ":|-", ":>", ":>-"):
        return False
    if value.isidentifier() and is_variable(text, start, end):
        return False
    if sign == ":" and match[0].startswith(")"):
        return False  # It is what a function returns.
    if looks_chosen(value):
        return True
    if sign == "":
        return name.startswith("--") or (is_last and not name.istitle() and not _is_prose(text, start))
    if sign == ":" and "\n" in gap:
        return False  # It is the body of a block.
    if sign == "=" and not is_tight and re.search(r"_|[a-z][A-Z]", value) and not _is_scrap(value):
        return False
    return is_last or (is_tight and text[end : end + 1] in ";\"'")


def _is_expression(value: str) -> bool:
    return value.endswith(tuple("([{")) or (value.count("(") == value.count(")") > 0 and value[-1] in ")]}:")


def _is_prose(text: str, value_start: int) -> bool:
    line = layout.before(text, value_start)
    return len(line.split()) > 2 and "login " not in line
