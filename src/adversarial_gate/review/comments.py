"""Tells code from comments, since an author's own words are no evidence."""

import re
from collections.abc import Sequence

from adversarial_gate.system import syntax
from adversarial_gate.system.patterns import pattern

# Strings are matched too, so that a comment's sign inside one starts nothing.
_STRING = r""""(?:\\.|[^"\\\n]){0,500}+"|'(?:\\.|[^'\\\n]){0,500}+'"""
_LONG_STRING = r'"""(?s:.*?)"""' + r"|'''(?s:.*?)'''"
_DOCSTRING = rf"(?P<docstring>^[ \t]*+[rRuU]?(?>{_LONG_STRING})$)"
_SLASHES = r"(?<!:)//.*|/\*(?s:.*?)(?:\*/|\Z)"
_HASH = r"^[ \t]*+#(?![!\[]|define|i(?:f|nclude)|pragma).*|[ \t]#[ \t].*"
# In a language that is not known, only what is seldom anything else counts as a comment.
_LIKELY = rf"{_HASH}|^[ \t]*+(?://.*|--\s.*|/\*[\s*](?s:.*?)(?:\*/|\Z))|<!--(?s:.*?)(?:-->|\Z)"


def _comments(comment: str, code: str = _STRING) -> re.Pattern[str]:
    return pattern(f"{code}|(?P<comment>{comment})", re.MULTILINE)


_LIKE_C = "c cpp csharp css go java javascript kotlin rust scala solidity swift tsx typescript"
_PATTERNS = {
    **dict.fromkeys(_LIKE_C.split(), _comments(_SLASHES, rf"{_STRING}|`[^`]*+`|\\.")),
    "php": _comments(f"{_SLASHES}|{_HASH}"),
    "python": _comments("#.*", f"{_DOCSTRING}|{_LONG_STRING}|{_STRING}"),
    # Two slashes are an operator here.
    **dict.fromkeys(("lua", "pl", "pm", "elixir"), _comments(rf"{_LIKELY}|[ \t]--[ \t].*")),
}
_ANY_OTHER = _comments(rf"{_LIKELY}|[ \t]//[ \t].*")
_CONTINUED = ("(", "[", "{", ",", "=", "+", "\\")


def without_comments(path: str, lines: Sequence[str]) -> list[str]:
    """Each line's code. Python's docstrings count as comments."""
    text = "\n".join(lines)

    def code(match: re.Match[str]) -> str:
        # A long string that starts its line may also be an argument, such as a query.
        is_argument = text[max(0, match.start() - 200) : match.start()].rstrip().endswith(_CONTINUED)
        is_comment = match.lastgroup == "comment" or (match.lastgroup == "docstring" and not is_argument)
        return "\n" * match[0].count("\n") if is_comment else match[0]

    language = syntax.language_of(path) or path.rpartition(".")[2]
    return _PATTERNS.get(language, _ANY_OTHER).sub(code, text).split("\n")
