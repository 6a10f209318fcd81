"""Values that look like a secret by themselves, though no name says so. They are masked, and never block."""

import re
from collections.abc import Iterator

from adversarial_gate.secrets.spans import UNNAMED, Grade, Span
from adversarial_gate.secrets.values import key_grade, looks_chosen

_BEFORE_VALUE = (b'"', b"'", b"`", b"=", b" ", b":", b">")
_AFTER_VALUE = re.compile(rb"""={0,2}["'`&< \r\n]""")
_KEY = re.compile(
    rb"(?!sha\d+-)(?=.*\d)(?:(?=.*[a-z])(?=.*[A-Z]).{20,128}|(?P<plain>[a-z\d]{24,128}|[A-Z\d]{24,128}))"
)
_HASH = re.compile(
    rb"(?i)commit|sha|hash|digest|sum\b|md5|\brev|ref(?:erence)?\b|version|etag|fingerprint|[\W_]id\b"
)
_PASSWORDS = [
    re.compile(quote + rb"(?=[\w-]*+[!@#$&*^])([\w!@#$%&*^-]{8,40})" + quote) for quote in (b'"', b"'")
]


def find(data: bytes, tokens: list[tuple[int, int]]) -> Iterator[Span]:
    """`tokens` are the long runs of base64 characters in the data."""
    for start, end in tokens:
        if not data.endswith(_BEFORE_VALUE, 0, start) or not _AFTER_VALUE.match(data, end):
            continue
        key = _KEY.fullmatch(data, start, end)
        if key and not _is_hash(key, data[max(0, start - 40) : start]) and key_grade(key[0].decode()):
            yield Span(start, end, UNNAMED, Grade.POSSIBLE)
    for string in (string for pattern in _PASSWORDS for string in pattern.finditer(data)):
        value = string[1].decode()
        if value.lower() != value != value.upper() and re.search(r"\d", value) and looks_chosen(value):
            yield Span(*string.span(1), UNNAMED, Grade.POSSIBLE)


def _is_hash(key: re.Match[bytes], before: bytes) -> bool:
    """A reviewer has to see which commit or checksum a change pins."""
    if not key["plain"]:
        return before.endswith(b"h1:")
    is_assigned = before.endswith((b'"', b"'", b"`", b"=", b": ", b">"))
    return not is_assigned or bool(_HASH.search(before.rpartition(b"\n")[2]))
