"""Values that nobody would type as a word, a name, a path or a number. They are masked, and never block."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache

from adversarial_gate.secrets.names import is_telling
from adversarial_gate.secrets.spans import UNNAMED, Grade, Span, shapes
from adversarial_gate.secrets.values import UUID, is_random, looks_chosen
from adversarial_gate.system.patterns import pattern

_SHAPES = shapes(a=string.ascii_letters + "_-+/.~!@#$%&*^?", d=string.digits)
_SHAPES_IN_SETTINGS = shapes(a=string.ascii_letters + "_-+/.~@&?", d=string.digits + "!#$%*^")
# A word of eight characters, from its first digit on. Digits are rare, so they are found fast.
_FROM_DIGIT = pattern(rb"d[ad]*+(?<=[ad]{8})")
_QUOTES = ('"', "'", "`")
_KEY = pattern(rf"{UUID}|[\w+/-]{{16,}}")
_PART_OF_URL = pattern(rf"{UUID}|[\w-]{{16,}}")
_LETTERS = pattern(r"(?=.*[A-Z]{2})[A-Za-z]+")
_NUMBER = pattern(r"0[xb][\da-fA-F_]{1,19}[ULul]*|[\d_.eE+-]+")
_UNLIKE_A_NAME = pattern(
    r"""(?=.*\d) .*\w[!#$%&*@^].* | (?=.*[A-Z]) .*\w[!#$%&*@^]+\w.*  # a sign
    | -? (?=.*\d\D|.*\d\d|[A-Za-z]{11,}\d|[A-Z][a-z]{6,}\d) [A-Za-z\d]+  # more than a counter
    | [a-z]{3,} (?:-[a-z]{3,})+ -\d{2,4}  # a passphrase
    | (?=.*\d.*\d) (?=.*[a-z]) (?=.*[A-Z]) [\w-]+  # both cases and a number
    | (?:[\w-]*?[A-Za-z]\d+(?=[A-Za-z])){2}[\w-]+  # digits in the place of letters
    """,
    re.VERBOSE,
)
_USED_AS_CODE = pattern(r"[(\[]|\.\w+\(")
_NEXT_PARAMETER = pattern(r"&[A-Za-z_]{1,20}$")
_RUN = pattern(r"""[^\s"'`]{0,100}""")
_HAS_STRUCTURE = pattern(r"//|[a-z]{3,}[=(]|\$[{(]|\{\{|</|\[\w-\w|%[\dA-F]{2}.*%[\dA-F]{2}|\\")
_PIN = pattern(
    r"""(?: commit | (?<![a-z])sha | (?<!api)(?<!api_)hash | digest | sum | md5 | \brev | revision
    | ref(?:erence)? | version | etag | fingerprint | integrity )
    (?: e?s | id | hex | sum | [\W\d_] ){0,16}\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_PINNED_PLACE = pattern(r"(?:\bh1:|\w[@#]|/(?:blob|tree|archive)/)\Z")
_PACKAGE_AND_VERSION = pattern(r"@?[a-z][a-z\d./_-]*@[v^~]?\d+\.\d[\w.+-]*")
_INTEGRITY = pattern(r"sha\d+-")


def find(text: str, data: bytes, tokens: list[tuple[int, int]], *, is_settings: bool) -> Iterator[Span]:
    """`tokens` are the long runs of base64 characters. In settings, a value needs no quotes."""
    shaped = data.translate(_SHAPES_IN_SETTINGS if is_settings else _SHAPES)
    for match in _FROM_DIGIT.finditer(shaped):
        start, end = shaped.rfind(b" ", 0, match.start()) + 1, match.end()
        if end - start < 16 and not is_settings and not text.endswith(_QUOTES, 0, start):
            continue  # It is a name or a number in code.
        if text.startswith(":-", max(0, start - 1)):
            start += 1  # It is a shell variable's default.
        if text.startswith("=", end) and (parameter := _NEXT_PARAMETER.search(text, start, end)):
            end = parameter.start()
        word = text[start:end]
        parts = _keys(word)
        if not parts and (is_settings or _is_quoted(text, start, end)) and _is_password(word):
            parts = [(0, len(word))]
        for low, high in parts:
            if not _is_pin(text, start + low) and not _USED_AS_CODE.match(text, start + high):
                yield Span(*_whole(text, start + low, start + high, is_settings), UNNAMED, Grade.POSSIBLE)
    for start, end in tokens:
        is_value = is_settings or data[start - 1] in b"\"'`"
        if is_value and _LETTERS.fullmatch(text, start, end) and is_random(text[start:end]):
            yield Span(start, end, UNNAMED, Grade.POSSIBLE)


@lru_cache(maxsize=4096)
def _keys(word: str) -> list[tuple[int, int]]:
    """The generated parts of a word. Of a URL, the host and the readable part of the path stay."""
    if len(word) < 16 or _NUMBER.fullmatch(word) or _INTEGRITY.match(word):
        return []
    for form in (_PART_OF_URL,) if re.match(r"//[\w@-]+[./]", word) else (_KEY, _PART_OF_URL):
        if found := [part.span() for part in form.finditer(word) if _is_key(part[0])]:
            return found
    return []


def _is_key(part: str) -> bool:
    if re.fullmatch(UUID, part):
        return len(set(part)) > 6
    if not re.search(r"\d", part) or not is_random(part) or _NUMBER.fullmatch(part):
        return False
    # A name is short runs between separators, or words and then a number.
    if len(part) >= 32 and part != part.lower():
        return True
    return any(len(run) >= 10 and is_random(run) for run in re.split("[_/-]", part))


def _whole(text: str, low: int, high: int, is_settings: bool) -> tuple[int, int]:
    """The literal around a part. A token may have several fields, and a password may hold any sign."""
    before, after = _RUN.match(text[max(0, low - 100) : low][::-1]), _RUN.match(text, high)
    start, end = low - before.end() if before else low, after.end() if after else high
    if not _is_quoted(text, start, end):
        if not is_settings:
            return low, high
        if name := re.match(r"[\w.-]+=", text[start:low]):
            start += name.end()
    value = text[start:end]
    is_signed = re.search(r"[!#$%&*^]", value) and not _HAS_STRUCTURE.search(value)
    is_token = (high - low) * 2 > len(value) and re.fullmatch(r"[\w.:~|+/-]+=*", value)
    return (start, end) if (is_signed or is_token) and is_random(value) else (low, high)


@lru_cache(maxsize=4096)
def _is_password(word: str) -> bool:
    if len(word) > 100 or _PACKAGE_AND_VERSION.fullmatch(word):
        return False
    return bool(_UNLIKE_A_NAME.fullmatch(word)) and looks_chosen(word)


def _is_quoted(text: str, start: int, end: int) -> bool:
    return text.endswith(_QUOTES, 0, start) and text.startswith((text[start - 1], "\\"), end)


def _is_pin(text: str, start: int) -> bool:
    """A reviewer has to see which commit or checksum a change pins. But `token_hash` is no pin."""
    line = text[max(0, start - 100) : start].rpartition("\n")[2]
    if _PINNED_PLACE.search(line[-10:]):
        return True
    return bool(_PIN.search(line[-30:])) and not any(map(is_telling, re.findall(r"[\w.-]+", line)))
