"""Literals that only stand near a telling name. They are masked, and never block."""

import re
from collections.abc import Iterator

from adversarial_gate.secrets.spans import NEAR, Grade, Span
from adversarial_gate.secrets.values import is_variable, key_grade, looks_chosen, password_grade

_LITERAL = re.compile(
    r"""(?P<quote>["'`])(?P<quoted>(?:(?!(?P=quote))[^\\\n]){0,300}+)\\?(?P=quote)""", re.ASCII
)
_BARE = re.compile(r"""[^\s"'`,;:=<>()\[\]{}|\\]{6,}+""")
_PLAIN = re.compile(r"[A-Za-z][A-Za-z\d!_-]{6,}|[a-z]{3,}(?: [A-Za-z]{2,}){1,23}|\d{6,}")
# A field's name, a constant or a message.
_NO_VALUE = re.compile(
    r"(?i:[\w-]{0,10}(?:passw|token|auth|login|cred|connect|username|localhost)[\w-]{0,10}|secrets?)"
    r"|[A-Z\d_]+[A-Z]|[a-z_]+_[a-z]+|.* (?:to|the|if|not) .*"
)
_ASSIGNED = re.compile(r"""(?i)(?:(?:passw|secret)[\w.-]*["']? *[=:] *|key :?= (?:b|\S*bytes?\())["']?\Z""")
_BYTES = re.compile(
    r"""[^\n]{0,40}?[{(\["']\s{0,40}
    ( (?: (?:\(byte\)[ ]?)? -? (?:0x[\da-fA-F]{1,2}|\d{1,3}) ,\s* ){7,}+ \w* | (?:\\x\w\w){8,} )""",
    re.VERBOSE,
)
# What stands before a string that has a name of its own, or by which something is looked up.
_LABEL = re.compile(
    r"(?:\w=|\w: ?|\n.*\w +=>? |[\w\])]\[|\b(?:get\w*|on|has\w*|contains\w*|require|import|t|_)\(|from )\Z"
)
_AFTER_KEY = re.compile(r":| =>")
_COMMAND = re.compile(
    r"[ \t-]*(?:RUN |run: |command: )?(?!.* (?:the|an?|to|is|of|you|your|and|for|this|in|or) |.*\w: )[a-z]"
)
_END_OF_CALL = re.compile(r"\);?\r?\n")


def find(
    text: str, low: int, name_end: int, high: int, *, of_login: bool, is_settings: bool
) -> Iterator[Span]:
    """Between `low` and `high`. After the name of a password or a login, even a plain word may be one."""
    if listed := _BYTES.match(text, name_end):
        yield Span(*listed.span(1), NEAR, Grade.POSSIBLE)
    for match in _LITERAL.finditer(text, low, high):
        start, end = match.span("quoted")
        if end - start < 6 or start < name_end <= end or _AFTER_KEY.match(text, match.end()):
            continue
        if _is_opaque(match["quoted"], of_login):
            yield Span(start, end, NEAR, Grade.POSSIBLE)
        elif start > name_end and _is_plain(match["quoted"]):
            is_value = _is_assigned(text, start) or (of_login and _is_argument(text, name_end, start))
            if is_value and not is_variable(text, start, end):
                yield Span(start, end, NEAR, Grade.POSSIBLE)
    for match in _BARE.finditer(text, low, high) if of_login or is_settings else ():
        value = match[0].removesuffix(".")
        start, end = match.start(), match.start() + len(value)
        if start < name_end <= end or value.startswith("-") or text.startswith(("(", "[", "=", ":"), end):
            continue
        if _is_opaque(value, of_login):
            if is_settings or not _is_code(text, start, end):
                yield Span(start, end, NEAR, Grade.POSSIBLE)
        elif is_settings and _is_plain(value):
            is_value = _is_assigned(text, start) or _is_operand(text, low, name_end, start, of_login)
            if is_value and not is_variable(text, start, end):
                yield Span(start, end, NEAR, Grade.POSSIBLE)


def _is_argument(text: str, name_end: int, start: int) -> bool:
    """Whether a string belongs to the name's statement, and has no other meaning there."""
    if _LABEL.search(text, max(name_end, start - 80), start - 1):
        return False
    return not _END_OF_CALL.search(text, name_end, start)


def _is_operand(text: str, low: int, name_end: int, start: int, of_login: bool) -> bool:
    """Whether a word is given to the command or the directive that holds the name."""
    if "\n" in text[low:start] or not _COMMAND.match(text[low : start + 100]):
        return False
    if not of_login:
        return start == name_end + 1
    return text[start - 1] in ":,\"'" or (start > name_end and text[start - 1] in " \t")


def _is_assigned(text: str, start: int) -> bool:
    """Whether it is assigned to a name that holds a telling word anywhere, such as `PASSWORD_OF_ADMIN`."""
    return bool(_ASSIGNED.search(text, max(0, start - 60), start))


def _is_opaque(value: str, of_login: bool) -> bool:
    """A key or a token is generated, while a word and a digit will do for a password."""
    if len(value) >= 12 and "/" not in value and "." not in value and key_grade(value):
        return True
    if re.fullmatch(r"[a-z]{16,}", value) and len(re.findall("[aeiou]", value)) * 4 <= len(value):
        return True  # Words have more vowels.
    return looks_chosen(value) and (of_login or bool(re.search(r"\d.*\d|\d[A-Za-z]{3}|[!#$%&*@^]", value)))


def _is_code(text: str, start: int, end: int) -> bool:
    value = text[start:end]
    if value.isidentifier():
        return is_variable(text, start, end) or text.startswith((")", ",", ";"), end)
    return not re.search(r"\w[!#$%&*@^]", value) or "." in value


def _is_plain(value: str) -> bool:
    return bool(_PLAIN.fullmatch(value) and not _NO_VALUE.fullmatch(value) and password_grade(value))
