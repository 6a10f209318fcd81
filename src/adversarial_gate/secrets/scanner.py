"""Finds the secrets in a text: an engine for providers' keys, our own patterns for the rest."""

import binascii
import re
import string
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate

from adversarial_gate.secrets import patterns
from adversarial_gate.secrets.engines import REINSTALL, Engine, Match
from adversarial_gate.secrets.masking import FLOOD, MOST_SPANS, Grade, Span
from adversarial_gate.system.errors import Incomplete

# The engines' time grows with the findings times the length, so long texts go in overlapping pieces.
_PIECE, _OVERLAP = 10_000, 1_500
_REST_OF_TOKEN = re.compile(rb"[\w+/=.-]{1,10000}")
_PASSWORD = re.compile("passw", re.IGNORECASE)
_TOKEN_BYTES = (string.ascii_letters + string.digits + "+/_-").encode()
_TOKENS = bytes(ord("a" if byte in _TOKEN_BYTES else " ") for byte in range(256))
_LONG_TOKEN = re.compile(rb"aaaaaaaaaaaaaaaaaaaaaaaa+")  # Spelt out, as a literal prefix is found faster.
_PUNCTUATION = re.compile(rb"[,)\]}<>&*|]|\.(?![\w-])")
_PRINTABLE = re.compile(rb"[\t\n\r -~]+")
# The engines' rules for these take whole blocks or unquoted code. Our own patterns stand in for them.
_REPLACED = ("private-key", "generic-credential-uri", "mongodb-connection-string")
_PUBLIC = re.compile(r"client-id|user|-id\b|name\b|url\b|domain|address|host|-pub-|publi")


def scan(text: str, engine: Engine) -> list[Span]:
    """In order of position. Spans may overlap."""
    # One byte for each character keeps offsets true. A NUL would end the text for a C library.
    data = text.encode("ascii", "replace").replace(b"\0", b" ")
    tokens = [match.span() for match in _LONG_TOKEN.finditer(data.translate(_TOKENS))]
    try:
        found = {*_plain(data, tokens, engine), *_encoded(data, tokens, engine)}
    except Exception as error:
        # The error's own words could quote the text.
        raise Incomplete(f"The secret scanner failed ({type(error).__name__}).", REINSTALL) from None
    spans = sorted(found, key=lambda span: (span.start, -span.end, -span.grade, span.kind))
    if len(spans) > MOST_SPANS:
        spans[MOST_SPANS:] = [Span(spans[MOST_SPANS].start, len(text), FLOOD, Grade.POSSIBLE)]
    return spans


def _plain(data: bytes, tokens: list[tuple[int, int]], engine: Engine) -> Iterator[Span]:
    yield from patterns.find(data.decode())
    # The text under review has no say in what is masked, so the engine never sees its allow comments.
    plain = bytearray(data.replace(b"leaks:allow", b"leaks allow"))
    for _, end in tokens:
        # Most rules want a quote or a space after the key, and would miss one in prose, XML or a URL.
        if _PUNCTUATION.match(data, end):
            plain[end] = ord(" ")
    matches = 0
    for offset in range(0, max(1, len(plain) - _OVERLAP), _PIECE):
        if matches > MOST_SPANS:
            yield Span(offset, len(data), FLOOD, Grade.POSSIBLE)
            return
        piece = _piece(plain, offset)
        for match in engine(piece):
            matches += 1
            if grade := _grade(match, piece):
                start = offset + match.start
                yield Span(start, start + len(match.value), re.sub(r"\.\d+$", "", match.rule), grade)


def _piece(data: bytearray, offset: int) -> str:
    end = offset + _PIECE + _OVERLAP
    rest = _REST_OF_TOKEN.match(data, end)
    piece = data[offset : rest.end() if rest else end].decode()
    # The engine spends milliseconds on each password. Our own pattern finds those of a long list as well.
    return _PASSWORD.sub("-----", piece) if piece.lower().count("passw") > 8 else piece


def _grade(match: Match, text: str) -> Grade | None:
    if match.rule in _REPLACED:
        return None
    if match.rule == "generic-password":
        quoted = text[match.start - 1] in "\"'`"
        return patterns.password_grade(match.value) if quoted else None
    if match.rule == "curl-auth-user":
        return patterns.password_grade(match.value.partition(":")[2].strip("\"'"))
    if match.rule == "curl-auth-header":
        return patterns.key_grade(match.value)
    if match.confidence == "part" and _PUBLIC.search(match.rule):
        return None
    if match.rule == "generic-api-key" or match.confidence == "part" or "client-id" in match.rule:
        return Grade.POSSIBLE if patterns.key_grade(match.value) else None
    return (patterns.provider_grade if match.confidence == "high" else patterns.key_grade)(match.value)


def _encoded(data: bytes, tokens: list[tuple[int, int]], engine: Engine) -> Iterator[Span]:
    """Secrets inside base64, as in a Kubernetes manifest. The whole token is the secret."""
    decoded = [(token, plain) for token in tokens if (plain := _from_base64(data[slice(*token)]))]
    if not decoded:
        return
    ends = list(accumulate(len(plain) + 1 for _, plain in decoded))
    for span in _plain(b"\n".join(plain for _, plain in decoded), [], engine):
        start, end = decoded[bisect(ends, span.start)][0]
        if span.kind == FLOOD:
            yield Span(start, len(data), FLOOD, span.grade)
        elif span.grade > Grade.POSSIBLE:
            yield Span(start, end, f"{span.kind}, in base64", span.grade)


def _from_base64(token: bytes) -> bytes | None:
    try:
        plain = binascii.a2b_base64(token.replace(b"-", b"+").replace(b"_", b"/") + b"==")
    except binascii.Error:
        return None
    return plain if _PRINTABLE.fullmatch(plain) else None
