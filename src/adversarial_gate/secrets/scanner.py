"""Finds the secrets in a text: the engine for providers' keys, and our own rules for the rest."""

import binascii
import re
import string
import time
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate

from adversarial_gate.secrets import engine, formats, names, unnamed
from adversarial_gate.secrets.spans import PRIVATE_KEY, Grade, Span, in_order, shapes
from adversarial_gate.secrets.values import is_placeholder, is_random, is_scrambled, key_grade
from adversarial_gate.system.errors import Incomplete
from adversarial_gate.system.patterns import pattern

# The engine's time grows with the findings times the length, so long texts go in overlapping pieces.
_PIECE, _OVERLAP = 10_000, 1_500
_REST_OF_TOKEN = pattern(rb"[\w+/=.-]{1,10000}")
_TOKENS = shapes(a=string.ascii_letters + string.digits + "+/_-")
_LONG_TOKEN = pattern(rb"aaaaaaaaaaaaaaaaaaaa+")  # Spelt out, as a literal prefix is found faster.
_ONLY_WORDS = pattern(rb"(?:[_/-]?+[A-Z]?+[a-z]{2,15}+(?![a-z]))++|[A-Z]{1,15}(?:_[A-Z]{1,15})++")
_KEYS = shapes(a=string.ascii_letters + string.digits + "_+/.~:-")
_SHORTEST_KEY = b"a" * 15
_PUNCTUATION = pattern(rb"[,)\]}<>&*|]|\.(?![\w-])")
_PRINTABLE = pattern(rb"[\t\n\r -~]+")
_BASE64_OF_TEXT = pattern(rb"(?:[C-Za-f]...){5}")
_NO_SECRET = pattern(r"user|-id\b|name\b|url\b|domain|address|host|repository")
_PUBLIC_RULE = pattern(r"-id\b|-pub-|publi|browser-api|posthog-project|mapbox|client-sdk|mobile-sdk")
# The settings that a web page or an app ships to every user, with a key that only names the project.
_PUBLIC_SETTINGS = pattern(
    r"(?i)auth_?domain|messaging_?sender|firebaseapp|firebaseConfig|mobilesdk_app_id|current_key|gcm_\w*sender"
    r"|maps/api/js|android\.geo|NREUM|nr-data\.net|docsearch|indexName|datadogRum"
    r"|algolia|amplitude|bugsnag|mixpanel|rollbar|honeybadger|posthog|storefront|contentful"
    r"""|\bpublic["']? ?[:=]|(?://|#) public\b(?! \w+ )|<script"""
)
_PUBLIC_NAME = pattern(r"(?i)(?:api|license|current|client|access)[_-]?(?:key|token)\W{1,8}$")
_NOT_LIVE = pattern(r"(?i)(?:\bexamples?\W{0,2}:|\be\.g\.|@example\s)[^\n]*\Z|encrypted_?(?:data|env)\W?:")
_AROUND = 600


def scan(text: str, *, is_settings: bool = False, only_keys: bool = False) -> list[Span]:
    """In order of position. Spans may overlap. In settings and shell scripts, a value needs no quotes.

    With `only_keys`, for binary files, only what has a format of its own is looked for.
    """
    # One byte for each character keeps offsets true.
    data = text.encode("ascii", "replace").replace(b"\0", b" ") + b"\n"
    tokens = _tokens(data)
    try:
        found = [*_plain(text + "\n", data, tokens, is_settings, only_keys), *_encoded(data, tokens)]
        if not only_keys:
            found += unnamed.find(text, data, tokens, is_settings=is_settings)
    except Incomplete:
        raise
    except Exception as error:
        # The error's own words could quote the text.
        raise Incomplete(f"The secret scanner failed ({type(error).__name__}).", engine.REINSTALL) from None
    return in_order(found)


def _tokens(data: bytes) -> list[tuple[int, int]]:
    """The long runs of base64 characters, but for names that are all words."""
    runs = map(re.Match.span, _LONG_TOKEN.finditer(data.translate(_TOKENS)))
    only_words = _ONLY_WORDS.fullmatch
    return [run for run in runs if not only_words(data, run[0], run[1])]


def _plain(
    text: str, data: bytes, tokens: list[tuple[int, int]], is_settings: bool, only_keys: bool = False
) -> Iterator[Span]:
    narrow = data.decode()
    spans = [*formats.keys(narrow, tokens), *_providers(data, tokens)]
    if not only_keys:
        spans += [*formats.logins(narrow), *_by_name(text, data, is_settings)]
    for span in spans:
        grade = _in_context(text, span) if span.grade > Grade.POSSIBLE else span.grade
        yield Span(span.start, min(span.end, len(text) - 1), span.kind, grade)


def _by_name(text: str, data: bytes, is_settings: bool) -> Iterator[Span]:
    telling = names.find(text, data)
    if not telling:
        return
    from adversarial_gate.secrets import named, nearby

    for name in telling:
        yield from formats.header(text, name.end)
        if name.tells in named.BINDING:
            yield from named.find(text, name, is_settings=is_settings)
    yield from nearby.find(text, telling, is_settings=is_settings)


def _in_context(text: str, span: Span) -> Grade:
    """The grade of a value that would block, given what it decodes to and what stands around it."""
    value = text[span.start : span.end].encode("ascii", "replace")
    if _is_published(text, span) or _is_documentation(text, span) or _is_in_base64(text, span):
        return Grade.POSSIBLE
    if value.startswith(b"eyJ") and b"." in value:
        return _jwt_grade(value)
    if span.kind in ("password", "generic-key") and value.rstrip(b"=").isalnum() and len(value) % 4 == 0:
        plain = _from_base64(value)
        if plain and (is_placeholder(plain.decode()) or not is_scrambled(plain.decode())):
            return Grade.POSSIBLE
    return span.grade


def _providers(data: bytes, tokens: list[tuple[int, int]]) -> Iterator[Span]:
    if not tokens and _SHORTEST_KEY not in data.translate(_KEYS):
        return
    # The text under review has no say in what is masked, so the engine never sees its allow comments.
    plain = bytearray(data.replace(b"leaks:allow", b"leaks allow"))
    for _, end in tokens:
        # Most rules want a quote or a space after the key, and would miss one in prose, XML or a URL.
        if _PUNCTUATION.match(data, end):
            plain[end] = ord(" ")
    for offset in range(0, max(1, len(plain) - _OVERLAP), _PIECE):
        end = offset + _PIECE + _OVERLAP
        rest = _REST_OF_TOKEN.match(plain, end)
        for match in engine.matches(plain[offset : rest.end() if rest else end].decode()):
            start = offset + match.start
            if grade := _grade(match, data[max(0, start - 80) : start].decode()):
                yield Span(start, start + len(match.value), match.rule, grade)


def _grade(match: engine.Match, before: str) -> Grade | None:
    if match.is_part and _NO_SECRET.search(match.rule):
        return None
    if match.is_part or _PUBLIC_RULE.search(match.rule):
        return Grade.POSSIBLE if key_grade(match.value) else None
    # Some rules take any value after a provider's name. A key with a format of its own is found alone too.
    if any(alone.rule == match.rule for alone in engine.matches(f"{match.value}\n")):
        return formats.provider_grade(match.value)
    from adversarial_gate.secrets import blocking

    grade = key_grade(match.value)
    return blocking.provider_grade(before) if grade == Grade.SUSPECT else grade


def _jwt_grade(token: bytes) -> Grade:
    """A token that has expired, is a tutorial's, or is for anonymous users lets nobody in."""
    claims = _from_base64(token.partition(b".")[2].partition(b".")[0]) or b""
    expiry = re.search(rb'"exp": ?(\d{1,10})\b', claims)
    is_harmless = re.search(rb'"1234567890"|John Doe|"role": ?"anon"|"supabase-demo"', claims)
    return Grade.POSSIBLE if is_harmless or (expiry and int(expiry[1]) < time.time()) else Grade.LIKELY


def _is_published(text: str, span: Span) -> bool:
    before = text[max(0, span.start - _AROUND) : span.start]
    if span.kind != "gcp-api-key" and (span.grade == Grade.CERTAIN or not _PUBLIC_NAME.search(before[-30:])):
        return False
    return bool(_PUBLIC_SETTINGS.search(before + text[span.end : span.end + _AROUND]))


def _is_documentation(text: str, span: Span) -> bool:
    """Whether a value with no provider's format stands in a docstring, an example or ciphertext."""
    if span.grade == Grade.CERTAIN:
        return False
    before = text[max(0, span.start - 5 * _AROUND) : span.start]
    outside, quotes, _ = before.rpartition('"""')
    in_docstring = quotes and re.search(r":\r?\n +r?$", outside[-40:])
    in_comment = before.rpartition("\n")[2].lstrip().startswith(("/// ", ">>> ", "* "))
    return bool(in_docstring or in_comment or _NOT_LIVE.search(before[-200:]))


def _is_in_base64(text: str, span: Span) -> bool:
    """A long hash or an image holds a provider's prefix by chance."""
    before = re.search(r"[A-Za-z0-9+/]*\Z", text[max(0, span.start - 40) : span.start])
    after = re.match(r"[A-Za-z0-9+/]*", text[span.end : span.end + 40])
    rest = before[0] + after[0] if before and after else ""
    is_base64 = re.fullmatch(r"[A-Za-z0-9+/]+", text[span.start : span.end])
    return bool(is_base64) and len(rest) >= 20 and is_random(rest)


def _encoded(data: bytes, tokens: list[tuple[int, int]]) -> Iterator[Span]:
    """Secrets inside base64, as in a Kubernetes manifest. The whole token is the secret."""
    likely = (token for token in tokens if _BASE64_OF_TEXT.match(data, token[0]))
    decoded = [(token, plain) for token in likely if (plain := _from_base64(data[slice(*token)]))]
    if not decoded:
        return
    ends = list(accumulate(len(plain) + 1 for _, plain in decoded))
    inside = b"".join(plain + b"\n" for _, plain in decoded)
    for span in _plain(inside.decode(), inside, _tokens(inside), is_settings=False):
        if span.grade > Grade.POSSIBLE or span.kind in ("password", "url-password"):
            kind = span.kind if span.kind == PRIVATE_KEY else f"{span.kind}, in base64"
            yield Span(*decoded[bisect(ends, span.start)][0], kind, span.grade)


def _from_base64(token: bytes) -> bytes | None:
    try:
        plain = binascii.a2b_base64(token.replace(b"-", b"+").replace(b"_", b"/") + b"==")
    except binascii.Error:
        return None
    return plain if _PRINTABLE.fullmatch(plain) else None
