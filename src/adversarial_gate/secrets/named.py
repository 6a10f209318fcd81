"""The general rule: a literal near a telling name is a secret, in whatever syntax.

A literal that is *bound* to the name, by an operator or as its default, is masked even if it is a plain word.
`blocking` says whether it blocks. `nearby` judges the other literals around the name.
"""

import enum
import re
import string
from collections.abc import Iterator
from functools import lru_cache

from adversarial_gate.secrets.spans import Grade, Span
from adversarial_gate.secrets.values import (
    is_random,
    is_scrambled,
    is_variable,
    key_grade,
    looks_chosen,
    password_grade,
    words,
)


class _Tells(enum.Enum):
    """What a name says of its value."""

    PASSWORD = enum.auto()
    SECRET = enum.auto()
    """Usually generated, but people type these too."""
    TOKEN = enum.auto()
    """Generated. Lexers have tokens too, and theirs are words."""
    LOGIN = enum.auto()
    """A password may be among the values that follow."""
    LITTLE = enum.auto()


_VAGUE = (_Tells.LOGIN, _Tells.LITTLE)
# Each pattern starts with a rare letter of its stems and looks back for the rest, which is several times
# faster than a search for each stem.
_STEMS = [
    re.compile(pattern)
    for pattern in (
        rb"k(?:ey|(?<=tok)en|(?<=psk)|(?<=webhook)|(?<=cook)ie)",
        rb"p(?=[waehi])(?:w|ass|epp|her|hra|in\b)",
        rb"p(?<=[ta]p)(?:(?<=ftp)|(?<=smtp)|(?<=ldap)|(?<=imap))",
        rb"g(?=[ion .-])(?:(?<=log)[io]n|(?<=sig)n?(?:in|er)?\b)",
        rb"c(?=[rou .-])(?=re[dt]|ryp|onn|ommu|ure.?str|\b)(?:\B|(?<=hmac)|(?<=mnemonic))",
        rb"f(?=i)(?:(?<=wif)|(?<=identif)ied)",
        rb"uth(?!or )",
        rb"jwt",
        rb"salt",
        rb"dsn",
    )
]
_NAME_BYTES = (string.ascii_letters + string.digits + "_.-").encode()
_NAMES = bytes(byte if byte in _NAME_BYTES else ord(" ") for byte in range(256)).lower()
_LONGEST_NAME = 100
_SUFFIX = r"(?: (?:base|hex|b|val|value|str|string|text|plain|default|prod|production|live|dev|staging))*$"
_KEY_KINDS = (
    "secret|api|access|private|priv|sign|signing|encryption|master|app|application|auth|account|admin|client"
    "|consumer|license|service|subscription|shared|session|hmac|jwt|aes|deploy|role|write"
    "|verify|bearer|bot|webhook|root"
)
_MEANINGS = {
    _Tells.PASSWORD: re.compile(
        r"(?:passw(?:or)?[dt]s?|pass ?(?:phrase|code)|(?<!by)(?<!com)(?<!sur)pass|pwd?|mnemonic"
        rf"|\bpsk|masterauth|secure string|^identified|\bpin(?: code)?|^r[ow]community){_SUFFIX}"
    ),
    _Tells.SECRET: re.compile(
        rf"(?:secret|\bsalt|pepper|community|(?:{_KEY_KINDS}) ?(?:key|token)){_SUFFIX}"
    ),
    _Tells.TOKEN: re.compile(rf"(?:token|credential){_SUFFIX}"),
    _Tells.LOGIN: re.compile(
        r"passw|secret|credential|creds|\b(?:(?:log|sign) ?[io]n|auth|authenticat\w+|connect(?:ion)?|sign"
        r"|signer|s?ftp|smtp|imap|ldap|wi ?fi|hmac|(?:en|de|b)crypt|cipher|key ?store|phrase"
        r"|cookie parser|jwt)(?: \w+)?$"
    ),
    _Tells.LITTLE: re.compile(r"token|keys?\b|\b(?:o?auth|authorization|salt|sig|dsn)\b|webhook|cookie"),
}

_LITERAL = r"""(?:
    (?:[bru]|@)?(?P<quote>\\?(?:"{3}|["'`]))(?P<quoted>(?!["'`])(?:(?!(?P=quote))(?:\\.|.)){3,1000}+)(?P=quote)
    | (?P<bare>[^\s"'`,;<(\[{][^\s"'`,;<]{2,999}) )"""
_BOUND = re.compile(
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
_DEFAULT = re.compile(
    rf"""(?P<operator> \|\|=? | \?[?:]=? | [ ]or[ ] | \)[ ]\{{ | (?:[Ee]lse|_or|[Dd]efault)\(
        | (?i:default|value|fallback)["']?[ ]{{0,40}}(?:=>|[:=>]) | <string> )
    (?P<gap>\s{{0,40}}) {_LITERAL}""",
    re.VERBOSE,
)
_USER_AND_PASSWORD = re.compile(
    r"""["']? (?: [ =:]{0,3}[(\[]\s{0,40} [^\s,()]{1,80},\s{0,40}(?=["'][^\s"']+["']\s*[)\]])["']
    | [ =:]{1,3}["']?[\w.@-]{1,40}(?::(?![:/])|(?<=neo4j)/) ) (?P<password>[^\s"']{3,200})""",
    re.VERBOSE,
)
_HEADING = re.compile(r"[ \t]*(?:#|//) [\w ]{1,60}:?\r?\n")
_HAS_VALUE = re.compile(r"""["'][\])]|["']?[ \t]*[=:(.]+[ \t]*+[^\s{|>]""")
_END_OF_ENTRY = re.compile(r"\n[ \t]*[-}\])\r\n]|[;}],?\r?\n|(?:\n[^\n]*){5}(?=\n)")
_END_OF_LINE = re.compile(r"(?<![=:(\[{,>\\\r])\r?\n")
_REST_OF_WORD = re.compile(r"\S{0,300}")
_REACH = 300
_CODE = re.compile(
    r"[!*&@:-]*[A-Za-z_$][\w$]*(?:!?[(\[{]|[)\]}:?!\\]*[)\]}:\\]$|(?:[?!]?\.|->|::)[A-Za-z_$])"
)
# In settings, a value runs to the end of its line, and may hold spaces and signs.
_SETTING = re.compile(
    r"(?:[ \t]*=|: [|>]-?\r?\n|:(?= ))[ \t]*([^\s$!&*|>]\S{0,200}?(?: \w+){0,23})[ \t]*(?:[\r\n]| #)"
)
_FULL_NAME = re.compile(r"(?:[a-z]+/)?[\w.-]+", re.ASCII)
_LAST_ON_LINE = re.compile(r"[ \t]*(?:[\r\n]|\Z|[ ][#\\])")


def find(text: str, data: bytes, *, is_settings: bool) -> Iterator[Span]:
    """`data` is the text with one byte for each character."""
    searched = {True: 0, False: 0}
    for start, end in _names(data):
        tells = _meaning(text[start:end])
        if tells is None:
            continue
        low, high = _surroundings(text, start, end, tells)
        login = _USER_AND_PASSWORD.match(text, end) if tells in (_Tells.LOGIN, _Tells.TOKEN) else None
        if login and password_grade(login["password"]) and "connect" not in text[start:end].lower():
            yield Span(*login.span("password"), "password", Grade.POSSIBLE)
        if tells not in _VAGUE:
            for match in filter(None, (_BOUND.match(text, end), _DEFAULT.search(text, end, high))):
                if span := _bound(text, start, end, match, tells, is_settings):
                    yield span
        of_login = tells not in (_Tells.TOKEN, _Tells.LITTLE)
        # On a very long line, a search has already covered the names that follow closely.
        if searched[of_login] < min(high, end + _REACH // 2):
            from adversarial_gate.secrets import nearby

            yield from nearby.find(text, low, end, high, of_login=of_login, is_settings=is_settings)
            searched[of_login] = high


def _surroundings(text: str, start: int, end: int, tells: _Tells) -> tuple[int, int]:
    """The name's line. If its value may be yet to come, the lines of its entry too."""
    farthest = max(0, start - _REACH)
    line_start = max(text.rfind("\n", farthest, start) + 1, farthest)
    if _HEADING.match(text, line_start, end + 40):
        stop = _END_OF_LINE.search(text, text.index("\n", end) + 1, end + _REACH)
    elif tells in _VAGUE or _HAS_VALUE.match(text, end):
        stop = _END_OF_LINE.search(text, end, end + _REACH)
    else:
        stop = _END_OF_ENTRY.search(text, end, end + _REACH)
    rest = stop or _REST_OF_WORD.match(text, end + _REACH)
    return line_start, rest.end() if rest else len(text)


def _names(data: bytes) -> list[tuple[int, int]]:
    """Each name that holds a telling stem, in order."""
    names = data.translate(_NAMES)
    found = set()
    for at in (match.start() for stems in _STEMS for match in stems.finditer(names)):
        start = names.rfind(b" ", max(0, at - _LONGEST_NAME), at) + 1
        end = names.find(b" ", at, at + _LONGEST_NAME)
        if end > 0 and (start or at < _LONGEST_NAME):
            found.add((start, end))
    return sorted(found)


@lru_cache(maxsize=20_000)
def _meaning(name: str) -> _Tells | None:
    said = words(name)
    return next((tells for tells, pattern in _MEANINGS.items() if pattern.search(said)), None)


def _bound(
    text: str, name_start: int, name_end: int, match: re.Match[str], tells: _Tells, is_settings: bool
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
        if (is_fallback and match.re is _BOUND) or "CDATA" in match["gap"]:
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
    grade = password_grade(value) if tells is _Tells.PASSWORD else key_grade(value)
    if grade is None and tells is not _Tells.PASSWORD and (" " not in value or tells is _Tells.SECRET):
        may_be_a_word = tells is _Tells.SECRET or name.isupper() or is_settings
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
    return Span(start, end, "password" if tells is _Tells.PASSWORD else "generic-key", grade)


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
    line = text[max(0, value_start - _REACH) : value_start].rpartition("\n")[2]
    return len(line.split()) > 2 and "login " not in line
