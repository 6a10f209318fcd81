"""Whether a literal near a telling name may be a secret. The nearer, the less it has to look like one."""

import re
from functools import lru_cache

from adversarial_gate.secrets.values import is_random, key_grade, looks_chosen, may_be_password, words
from adversarial_gate.system.patterns import pattern

STRING = pattern(r"""(?P<quote>["'`])(?P<value>(?:(?!(?P=quote))[^\\\n]|\\.){0,300}+)(?P=quote)""")
PROSE = pattern(r"(?i) (?:the|an?|to|is|are|be|of|you|your|and|or|for|from|with|this|that|in|it|can|not) ")

_WORD = pattern(r"""(?=.*[^\W\d_]{3})[^\s/\\.:=<>#"'`@-][^\s/\\.:<>"`]{4,}(?<!=)|\d{6,}""")
_PHRASE = pattern(r"[a-z]{2,}(?: [A-Za-z]{2,}){1,23}")
_MESSAGE = pattern(r"\b(?:to|the|if|not|is|an?|for|with|be|should|must|of|no|in|or) ")
# A setting that a reviewer has to see, a type, or an algorithm.
_KEYWORD = pattern(
    r"""(?:en|dis)abled? | (?:in|un)?(?:valid|correct|set|known|available|necessary) | always | never
    | include | same-origin | wrong | empty | missing | error | failed | expired | success | default | value
    | required | basic | bearer | digest | plain | trust | secrets?
    | \W?_?(?:string|list|array|integer|duration)_? | (?:(?:\w+-)?sha|aes|[her]s|base|saml)-?\d+""",
    re.IGNORECASE | re.VERBOSE,
)
_NAME = pattern(
    r"""(?i: [\w-]{0,10} (?:passw|token|auth|login|cred|connect|user|localhost|e-?mail) [\w-]{0,10} )
    | [A-Z]{1,7} | [A-Z\d]*_[A-Z\d_]+ | [a-z_]+_[a-z]+ | X-.*""",
    re.VERBOSE,
)
_JUMBLE = pattern(
    r"""(?=.*[a-z]) (?=.*[A-Z]) (?=(?>.*?[!#$%&*@^?~|;<>(){}\[\]]){2})
    (?!.*(?: [a-z]{6} | [A-Z_]{7} | \$\{\w+\} | // | \[\w-\w )) [^\s"'`\\]{12,128}""",
    re.VERBOSE,
)
# The name of a secret or of a variable, a file, or a small number.
_REFERS = pattern(
    r"""(?=.*[_.-])(?i:.*(?:passw|secret|token|key).*) | [A-Z]+(?:_[A-Z]+){2,}
    | [a-z_-]+(?:/[\w.-]+)+ | [a-z_-]+\.[a-z]{2,4} | \d{1,5}""",
    re.VERBOSE,
)


def is_jumbled(value: str) -> bool:
    """Whether it is a generated password, which may hold any sign. Code and paths have words in them."""
    return bool(_JUMBLE.fullmatch(value)) and is_random(value)


@lru_cache(maxsize=20_000)
def is_opaque(value: str, *, of_login: bool) -> bool:
    """For any literal in the name's statement. A key is generated. A password needs only a digit."""
    if len(value) >= 12 and (is_jumbled(value) or (not re.search("[/.]", value) and key_grade(value))):
        return True
    if (
        len(value) >= 16
        and re.fullmatch("[a-z]+", value)
        and sum(map(value.count, "aeiou")) * 4 <= len(value)
    ):
        return True  # Words have more vowels.
    return looks_chosen(value) and (of_login or bool(re.search(r"\d.*\d|\d[A-Za-z]{3}|[!#$%&*@^]", value)))


def is_plain(value: str) -> bool:
    """For an argument or an operand: a word or a phrase, but no name, keyword or message."""
    if not _WORD.fullmatch(value) and (not _PHRASE.fullmatch(value) or _MESSAGE.search(value)):
        return False
    return not _NAME.fullmatch(value) and not _KEYWORD.fullmatch(value) and may_be_password(value)


def is_value(value: str) -> bool:
    """For a cell, a field or an operand that can only be the name's value."""
    if is_jumbled(value):
        return True
    if " " in value or _KEYWORD.fullmatch(value) or _REFERS.fullmatch(value):
        return is_plain(value)
    return may_be_password(value)


def spells(value: str, name: str) -> bool:
    """Whether it only repeats the name, as in `ApiKey = "apiKey"`."""
    return not re.search(r"\d", value) and bool(words(value)) and words(value) in words(name)
