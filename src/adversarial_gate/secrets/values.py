"""How much a value looks like a secret."""

import re
from functools import lru_cache

from adversarial_gate.secrets.spans import Grade
from adversarial_gate.system.patterns import pattern

UUID = r"[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}"
PUBLISHED = r"Eby8vdM02x|C2y6yDjf5/|ac0974bec39a|4eC39HqLyj|6LeIxAcTAA"
"""The keys that the Azure and Ethereum emulators and some manuals give to everyone."""

_PIECE = pattern(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = pattern(r"(?=.*[aeiouy])(?!.*(?:[^aeiouy]{6}|q[^ul]))[a-z]{3,}")
_SNAKE_CASE = pattern(r"[^\W_]{1,10}(?:[_.]+[^\W_]{1,10}){2,}")
_CLASSES = tuple(map(pattern, ("[a-z]", "[A-Z]", r"\d", r"[!#$%&*@^]")))
_AROUND = 5_000
_LONGEST_KEY = 200
"""A longer value with no known format is more likely ciphertext or a certificate."""

# Code is put into the value, or the quotes are those of two strings with code between them.
_INTERPOLATED = pattern(r"^\$[({]|[$#%]\{.*\}|\{\{.*\}\}|^\{.*\}$|^%\(|^[+.,)].*[+.,(]$|^\$[A-Z_]+$")
_TEMPLATE = pattern(
    r"^[\s{<\[(%\\,;)\]]|^[$#@&*:?=-]\D*$|^\$\d$|[$#%]\{|\{\{|\{\w*\}|%[sdvq(]|^[+.].*[\s+.,]$|\.\.\."
)
_NOT_A_PASSWORD = pattern(
    r"""(?=.*[ ])(?-i:[^a-z]).*(?:passw|secret|token).* | .*:[ ]?
    | (?=.*[ ])\D*(?-i:[.?\x80-\uffff])\D*  # a label
    | (?:(?:new|old|current|confirm|user)[_.-]?)?(?:passw(?:or)?d|secret|token)s?
    | (?-i:PASSWORD|[A-Z][A-Z\d]*(?:_[A-Z]+\d?)+)
    | (?:null|none|nil|true|false|undefined|required|optional|str|string|bytes|bool(?:ean)?
        |text|number|object|function|unknown|hidden|inherit|hex|ascii|utf-?8|latin-?1|base64|\[?masked|\[?redacted)\W*
    | \W+ | x+ | [\w@/.-]+@\d+(?:\.\d+)+\S*
    | (?:\.{0,2}|~)/[^!#&@^]* | \w+://.* | arn:.* | 0x\w{1,8} | \W{0,2}\d+(?:\.\d+)+  # a place, a version
    """,
    re.IGNORECASE | re.VERBOSE,
)
# The value comes from elsewhere: a template, a variable, a format, or code between two strings.
_REFERENCE = pattern(
    r""".*(?: [$#%]\{.*\} | \$\( | \{\{ | [<{]% | <\? | %\(\w+\)s | \$[A-Z_]{3}
        | %[-#+.\d]*[sdvqx@]\b | \.\.\. ).*
    | [$#]\{.* | \{[^{}]*\}\W* | <.*>\W* | %\w+% | @[\w.]+@ | \\\w | ["']?[\s+.,)].*[\s+.,(]["']?
    | \\?[$:] (?: [a-z_\d]+ | \w*(?i:pass|pw|secret|token|key)\w* ) (?:\W.*)?""",
    re.VERBOSE,
)
_NAMES_A_SECRET = pattern(r"PASS|PW|SECRET|TOKEN|KEY|^[A-Z]*$|[^A-Z_\d]")
_TECHNICAL = pattern(
    r"(?<![a-z])(?:sha|md|aes|rsa|[hrep]s|base|utf|u?int|float|oauth|pbkdf|pkcs|argon|ed|x|http|tls|ipv|latin|v"
    r"|iso|rfc|cve|win|arm|amd|aarch|jdk|java|python|php|node|net|ubuntu|cp|gcc"
    r"|log(?=4)|neo(?=4)|k(?=8s)|s(?=3(?!cr))|ec(?=2)|e(?=2e)|i(?=18n)|l(?=10n)|a(?=11y))[-_]?\d|\w@[\w-]+\.[a-z]{2,}$|\\[dswxun]|\[.-.|\.[a-z]{2,4}$|\w/\w+/|\d\d[-:]\d\d",
    re.IGNORECASE,
)
# Prose, a time, part of a URL, or a numbered name such as `us-east-1`.
_PLAINLY_TYPED = pattern(
    r" |^\d{4}[\dT:.-]{6,}Z?$|[a-z]%20|^[a-z-]+-\d$|^[a-z]+@[a-z]+$|\*\*$|&(?:#\d+|[lg]t|quot)$"
)
_PLACEHOLDER = pattern(
    r"example|sample|dummy|fake|placeholder|ch[a4]nge.?(?:me|this)|replace|your|redacted|masked|insecure|test"
    r"|xxxx|\*\*\*|\.\.\.|abcdef|123456|0{6}|!@#\$|deadbeef|p[a@4][s$5]{2}w|secret|token|" + PUBLISHED,
    re.IGNORECASE,
)
# A hash, ciphertext, the address of a secret, or a key that is made to be published.
_NOT_USABLE = pattern(
    r"\$\w{1,14}[$;]|\{\w+\}|pbkdf2|scrypt:|sha\d+[-:$]|md5[0-9a-f]{32}|encrypted:|vault:|AQ[EI]C?[AB]"
    r"|.*AAAA|e1NT|U2FsdGVk|CiQA|Ag[A-D].{80}"
    r"|pk[_.]|phc_|pub[0-9a-f]{32}|NRJS-|ssh-|age1|0x[0-9a-fA-F]{40}$|\w+(?:[:/][\w.@-]*[a-z]{4}[\w.@-]*){3}"
)
# A number or a colour in source code, an expression, or the generated name of a file or a resource.
_NOT_A_KEY = pattern(
    r"0x[\dA-Fa-f_]{1,17}[ULul]*|#[\dA-Fa-f]{3,8}|[A-Za-z]+[(\[].*[)\]]|[a-z]+/[\dA-Fa-f]+"
    r"|(?:[a-z]{3,}[-_.]){2,}[a-z\d]{4,10}(?:\.\w+)?"
)


def words(name: str) -> str:
    """A name as lower-case words, however it is spelt."""
    return " ".join(piece for piece in _PIECE.findall(name) if not piece.isdigit()).lower()


@lru_cache(maxsize=20_000)
def is_random(value: str) -> bool:
    """Whether it is made of scraps rather than of words, as generated keys are."""
    pieces = _PIECE.findall(value[:200])
    size = sum(map(len, pieces))
    if not value.isascii() or "\\u" in value:
        return False
    if _SNAKE_CASE.fullmatch(value) and value in (value.lower(), value.upper()):
        return False
    if size < 8 or len(set(value)) < 6 or all(piece.isdigit() for piece in pieces):
        return False
    if value.isalnum() and size >= 16 and sum(piece.isdigit() for piece in pieces) >= 3:
        return True
    if len(pieces) <= 2 and size < 20 and value.isalpha():
        return False  # Too short to tell from a name.
    in_words = sum(len(piece) for piece in pieces if _WORD.fullmatch(piece.lower()))
    if len(pieces) <= 4 and in_words == size - sum(len(piece) for piece in pieces if piece.isdigit()):
        return False  # Words and a number.
    separators = sum(map(value[:200].count, "_-./: "))
    if separators * 7 > size + 5 and in_words * 5 > size:
        return False  # A name of abbreviations, such as Ssl-Ctx-Set-X509.
    return in_words < size * (0.75 if size < 2.9 * len(pieces) else 0.5)


def is_scrambled(token: str) -> bool:
    """A far looser test than `is_random`: whether anything in it is not a word."""
    if len(token) >= 16 and re.search(r"\d", token):
        return True
    if any(re.search("[A-Z]{2}", run) for run in re.findall(r"[A-Za-z]{16,}", token)):
        return True
    pieces = _PIECE.findall(token[:200])
    return sum(len(piece) for piece in pieces if len(piece) > 14 or not _WORD.fullmatch(piece.lower())) > 4


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.search(value))


def key_grade(value: str) -> Grade | None:
    """For a value that is said to be a key or a token. Those are generated."""
    if " " in value or "://" in value or value.startswith("arn:"):
        return None
    if _INTERPOLATED.search(value) or not is_random(value):
        return None
    return Grade.SUSPECT if len(value) >= 16 and _is_usable(value) else Grade.POSSIBLE


def password_grade(value: str) -> Grade | None:
    """For a value that is said to be a password. People choose these, so words count too."""
    generated = key_grade(value)
    if generated is None and (_TEMPLATE.search(value) or _NOT_A_PASSWORD.fullmatch(value)):
        return None
    strong = len(value) >= 10 and (generated or _classes(value) >= 3)
    return Grade.SUSPECT if strong and _is_usable(value) else Grade.POSSIBLE


def may_be_password(value: str) -> bool:
    """For a value in the very place of a password. It is one, unless it is plainly something else."""
    if len(value) < 3 or _REFERENCE.fullmatch(value):
        return False
    return not _NOT_A_PASSWORD.fullmatch(value) or (value.isupper() and not _NAMES_A_SECRET.search(value))


@lru_cache(maxsize=20_000)
def looks_chosen(value: str) -> bool:
    """Whether it could be a password, judged by itself: letters with digits or signs, and no known term."""
    if len(value) < 7 or not re.search(r"[A-Za-z]", value) or _PLAINLY_TYPED.search(value):
        return False
    if _classes(value) >= (3 if len(value) >= 10 else 4) and key_grade(value) and "/" not in value:
        return True
    has_more = re.search(r"\d|\w[!#$%&*@^]", value)
    return bool(has_more and not _TECHNICAL.search(value) and password_grade(value))


def is_variable(text: str, start: int, end: int) -> bool:
    """A variable is also declared or used somewhere, while a password only ever stands in one place."""
    low, high = max(0, start - _AROUND), end + _AROUND
    return text.count(text[start:end], low, high) > text.count(text[max(0, start - 2) : end], low, high)


def _classes(value: str) -> int:
    return sum(bool(kind.search(value)) for kind in _CLASSES)


def _is_usable(value: str) -> bool:
    """Whether someone could log in with it. A long word of another language is no key."""
    if len(value) > _LONGEST_KEY or not value.isascii() or " " in value or "\\" in value:
        return False
    if not re.search(r"\d", value) and len(_PIECE.findall(value)) * 3 < len(value):
        return False
    return not is_placeholder(value) and not _NOT_USABLE.match(value) and not _NOT_A_KEY.fullmatch(value)
