"""Tells code from comments, since an author's own words are no evidence."""

import re
from collections.abc import Sequence

from adversarial_gate.system import syntax
from adversarial_gate.system.patterns import pattern

# Strings are matched too, so that a comment's sign inside one starts nothing.
_STRING = r""""(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'"""
_SLASHES = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
_WITH_SLASHES = pattern(rf"{_STRING}|`[^`]*+`|\\.|(?P<comment>(?<!:){_SLASHES})")
_LONG_STRING = r'"""(?s:.*?)"""' + r"|'''(?s:.*?)'''"
_PYTHON = pattern(
    rf"(?P<docstring>^[ \t]*+[rRuU]?(?>{_LONG_STRING})$)|{_LONG_STRING}|{_STRING}|(?P<comment>#.*)",
    re.MULTILINE,
)
_ANY_OTHER = pattern(
    rf"{_STRING}|(?P<comment>^[ \t]*+(?:{_SLASHES}|--\s.*|#(?![!\[]|define|i(?:f|nclude)|pragma).*)"
    r"|[ \t]#[ \t].*|<!--(?s:.*?)(?:-->|\Z))",
    re.MULTILINE,
)
_LIKE_C = "c cpp csharp css go java javascript kotlin php rust scala solidity swift tsx typescript"
_PATTERNS = {"python": _PYTHON, **dict.fromkeys(_LIKE_C.split(), _WITH_SLASHES)}
_CONTINUED = ("(", "[", "{", ",", "=", "+", "\\")


def without_comments(path: str, lines: Sequence[str]) -> list[str]:
    """Each line's code. Python's docstrings count as comments."""
    text = "\n".join(lines)

    def code(match: re.Match[str]) -> str:
        # A long string that starts its line may also be an argument, such as a query.
        is_argument = text[max(0, match.start() - 200) : match.start()].rstrip().endswith(_CONTINUED)
        is_comment = match.lastgroup == "comment" or (match.lastgroup == "docstring" and not is_argument)
        return "\n" * match[0].count("\n") if is_comment else match[0]

    return _PATTERNS.get(syntax.language_of(path) or "", _ANY_OTHER).sub(code, text).split("\n")
