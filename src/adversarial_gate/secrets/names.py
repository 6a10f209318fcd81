"""Telling names: those that say that a secret is near."""

import enum
import string
from functools import lru_cache
from typing import NamedTuple

from adversarial_gate.secrets.values import words
from adversarial_gate.system.patterns import pattern


class Tells(enum.Enum):
    """What a name says of its value."""

    PASSWORD = enum.auto()
    SECRET = enum.auto()
    """Usually generated, but people type these too."""
    TOKEN = enum.auto()
    """Generated. Lexers have tokens too, and theirs are words."""
    CREDENTIALS = enum.auto()
    """It holds a login, or several secrets. Too loose a word to block by."""
    LOGIN = enum.auto()
    """A password may be among the values that follow."""
    LITTLE = enum.auto()


class Name(NamedTuple):
    start: int
    end: int
    text: str
    tells: Tells
    holds_secret: bool
    """Whether its own value is a secret."""
    is_of_a_secret: bool
    """That, or it has such a word anywhere, as `PASSWORD_OF_ADMIN` has."""
    is_of_a_login: bool
    """Whether a plain word among its arguments may be a password."""


# Each pattern starts with a rare letter of its stems and looks back for the rest, which is several times
# faster than a search for each stem.
_STEMS = [
    pattern(stems)
    for stems in (
        rb"k(?:ey|ennwort|(?<=tok)en|(?<=psk)|(?<=webhook)|(?<=cook)ie)",
        rb"p(?=[waehi]|(?<=[ta]p))(?:w|ass|epp|her|hra|in\b|(?<=ftp)|(?<=smtp)|(?<=ldap)|(?<=imap))",
        rb"g(?=[iond .-])(?:(?<=log)[io]n|(?<=string)data\b|(?<=sig)n?(?:in|er|with)?\b)",
        rb"c(?=[ro][enym]|ur|(?<=[ai]c))(?:re[dt]|ryp|onn|ommu|ontrase|ure.?str|(?<=hmac)|(?<=mnemonic))",
        rb"f(?=i)(?:(?<=wif)|(?<=identif)ied)",
        rb"h(?<=[tnc]h)(?:(?<=uth)(?!ors?[ .])|(?<=senh)a|twoord)",
        rb"b(?:earer|asic )",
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
# In a heading or under a parent, the word before `key` stands apart.
_KIND_OF_KEY = pattern(r"""(?i)\b(?:api|access|secret|license|shared|encryption)[\s:{\]"']{1,20}key\Z""")
_MEANINGS = {
    Tells.PASSWORD: pattern(
        r"(?:passw(?:or)?[dt]s?|pass ?(?:phrase|code)|(?<!by)(?<!com)(?<!sur)pass|pwd?|mnemonic"
        rf"|\bpsk|masterauth|secure string|^identified|\bpin(?: code)?|^r[ow]community){_SUFFIX}"
    ),
    Tells.SECRET: pattern(rf"(?:secret|\bsalt|pepper|community|(?:{_KEY_KINDS}) ?(?:key|token)){_SUFFIX}"),
    Tells.TOKEN: pattern(rf"(?:token|credential){_SUFFIX}"),
    Tells.CREDENTIALS: pattern(
        rf"(?:secrets|credentials|creds|(?:{_KEY_KINDS}) ?(?:key|token)s|\bauth|basicauth|authorization"
        r"|(?:fernet|validation|decryption|cipher|crypto|security|hash|wi ?fi) key|ap ikey"
        rf"|bearer|string data|senha|contrasen?a?|kennwort|wachtwoord|de ?passe){_SUFFIX}"
    ),
    Tells.LOGIN: pattern(
        r"passw|secret|credential|creds|login$|\b(?:(?:log|sign) ?[io]n|auth|authenticat\w+|connect(?:ion)?"
        r"|sign|signer|s?ftp|smtp|imap|ldap|wi ?fi|hmac|(?:en|de|b)crypt|cipher|key ?store|keychain|phrase"
        r"|cookie (?:parser|store)|jwt|dsn)(?: \w+)?$"
    ),
    Tells.LITTLE: pattern(r"token|keys?\b|\b(?:o?auth|authorization|salt|sig)\b|webhook|cookie|basic$"),
}


def find(text: str, data: bytes) -> list[Name]:
    """In order. `data` is the text with one byte for each character."""
    names = data.translate(_NAMES)
    found = set()
    for stems in _STEMS:
        for match in stems.finditer(names):
            at = match.start()
            start = names.rfind(b" ", max(0, at - _LONGEST_NAME), at) + 1
            end = names.find(b" ", at, at + _LONGEST_NAME)
            if end > 0 and (start or at < _LONGEST_NAME):
                found.add((start, end))
    telling = []
    for start, end in sorted(found):
        name = text[start:end]
        is_kind_of_key = end - start == 3 and _KIND_OF_KEY.search(text, max(0, start - 30), end)
        if traits := _traits("credentials" if is_kind_of_key else name):
            telling.append(Name(start, end, name, *traits))
    return telling


def is_telling(name: str) -> bool:
    return bool(_traits(name))


@lru_cache(maxsize=20_000)
def _traits(name: str) -> tuple[Tells, bool, bool, bool] | None:
    """The fields of `Name` that follow from its words."""
    said = words(name)
    tells = next((tells for tells, form in _MEANINGS.items() if form.search(said)), None)
    if tells is None:
        return None
    holds_secret = tells not in (Tells.LOGIN, Tells.LITTLE)
    is_of_a_login = tells not in (Tells.TOKEN, Tells.LITTLE) or "credential" in said
    return tells, holds_secret, holds_secret or "passw" in said or "secret" in said, is_of_a_login
