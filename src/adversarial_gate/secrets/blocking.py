"""Whether a value with no provider's format is very likely a secret. Its name and its shape must both say so.

Each test here asks for evidence. So a name or a shape that nobody foresaw only warns.
"""

import re

from adversarial_gate.secrets.spans import Grade
from adversarial_gate.secrets.values import UUID, is_random, words
from adversarial_gate.system.patterns import pattern

_ENDING = r"(?: (?:base|hex|value|prod|production|live|staging))*$"
_PASSWORD = pattern(rf"(?:passw(?:or)?d|pass ?phrase|\w (?:pass|pwd?)|requirepass|identified|^pwd){_ENDING}")
_SECRET = pattern(rf"(?:secret|(?:secret(?: access)?|private|account|shared access) ?key){_ENDING}")
# These names are also given to a key's id or fingerprint.
_KEY = pattern(rf"(?:signing|encryption|master|hmac|jwt|shared|fernet) ?key{_ENDING}")
_TOKEN = pattern(rf"(?:api ?key|(?:api|auth|access|bearer|refresh|bot|admin|private) ?token){_ENDING}")
_ANY_TOKEN = pattern(rf"(?:token|key){_ENDING}")
_OF_A_SERVICE = pattern(r"\b(?:db|database|datasource|smtp|mail|redis|mysql|postgres\w*|ldap)\b")
_NOT_THE_SECRET = pattern(
    r"\b(?:(?:browser|storefront|site|search|page)(?!.*(?:pass|pwd|secret))"
    r"|public|publishable|vite|react app|anon|[cx]srf|existing"
    r"|hash|hashed|encrypted|sealed|checksum|example|sample|fake|dummy|mock|test|demo|err|error|invalid"
    r"|unusable|enc|cipher|client token)\b"
)

# Hashes and identifiers have these shapes too.
_DIGEST = pattern(
    rf"(?:0x)?[\da-fA-F]{{16,}}|{UUID}|(?:[\w+/]{{27}}|[\w+/]{{43}}|[\w+/]{{86}}=)=|[^\W_0OIl]{{43,44}}"
)
_GENERATED = pattern(
    r"(?!(?:[a-z]{4,}|[A-Z]{4,}|[A-Z][a-z]{3,})[-_/.]|[a-z]+[-_][a-z\d]+$)[\w+/~.-]{12,100}={0,2}"
)
_SIGNED = pattern(r"(?=.*[A-Za-z]).+[!#$%&*@^?].*|[!#%&@^]\w+")
# Fields with separators, as in a hash with its salt. Or an address, a format or a pattern.
_STRUCTURED = pattern(
    r"(?:[\w+/=.,-]*[$:]){2,}[\w+/=.-]{16,}|[\w-]+[$:#][\w+/=.-]{20,}|[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
    r"|([@%#!])[\w.-]+\1|\$[A-Z_]{4,}.*"
    r"|[A-Za-z]+[(\[{].*[)\]}]|.*(?:\[\w-\w|\(\?[:=]|\{\d+(?:,\d*)?\}).*|(?:\w*%[\dA-F]{2}){2,}\w*"
)


def grade(name: str, value: str, *, in_settings: bool = False) -> Grade:
    """For a suspect value that is bound to this name."""
    said = words(name)
    if _NOT_THE_SECRET.search(said):
        return Grade.POSSIBLE
    # An environment variable's name says that the value is a setting, and not a record's field.
    is_variable = name.isupper()
    if _DIGEST.fullmatch(value):
        is_likely = _is_no_digest(said, value, is_variable)
    elif _PASSWORD.search(said) or _SECRET.search(said) or _KEY.search(said):
        is_likely = _is_generated(value) or _is_strong(value)
    else:
        # In code, a token is as often a coin's address or a marker.
        is_named = _TOKEN.search(said) or (in_settings and is_variable and said.endswith("token"))
        is_likely = is_named and _is_generated(value)
    return Grade.LIKELY if is_likely else Grade.SUSPECT


def login_grade(password: str) -> Grade:
    """For a suspect value in the place of a password in a URL or a command, where no hash would work."""
    return grade("DB_PASSWORD", password)


def provider_grade(before: str) -> Grade:
    """For a generated value of the length of a provider's keys, given the text since the provider's name."""
    names = [words(name) for name in re.findall(r"[\w.-]+", before)[-2:]]
    if any(map(_NOT_THE_SECRET.search, names)):
        return Grade.POSSIBLE
    is_named = any(form.search(name) for name in names for form in (_PASSWORD, _SECRET, _ANY_TOKEN))
    return Grade.LIKELY if is_named else Grade.SUSPECT


def _is_no_digest(said: str, value: str, is_variable: bool) -> bool:
    """A value that could be a hash or an id needs a name that leaves no doubt."""
    if _PASSWORD.search(said):
        return is_variable or bool(_OF_A_SERVICE.search(said))
    if len(value) < 32 or (len(value) == 40 and value.isupper()):
        return False  # It is a key's id or fingerprint.
    if _SECRET.search(said):
        return is_variable or " " in said or "-" not in value
    return is_variable and bool(_TOKEN.search(said) or (_KEY.search(said) and "-" not in value))


def _is_generated(value: str) -> bool:
    """One run of scraps. An identifier has a word in front, or is short runs between separators."""
    longest = max(re.split(r"[-_.]", value), key=len)
    return bool(_GENERATED.fullmatch(value)) and len(longest) >= 10 and is_random(longest)


def _is_strong(value: str) -> bool:
    """Letters, digits and a sign that no name holds, as password policies demand."""
    is_mixed = re.search(r"\d", value) or is_random(value)
    if len(value) < 20 and len(re.findall(r"\d|[!#$%&*@^?](?=.)", value)) < 2 and not is_random(value):
        return False  # It is a label with a number in it.
    return bool(is_mixed and _SIGNED.fullmatch(value)) and not _STRUCTURED.fullmatch(value)
