"""Path patterns, with the meaning that they have in .gitignore."""

import itertools
import re
import unicodedata
from collections.abc import Callable
from functools import cache

_APART = ""
"""Stands between joined lists. Config can't hold an empty pattern."""


@cache
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    lists = (some for real, some in itertools.groupby(patterns, key=_APART.__ne__) if real)
    specs = [GitIgnoreSpec.from_lines([_composed(p).removeprefix("./") for p in some]) for some in lists]
    return lambda path: any(spec.match_file(_composed(path)) for spec in specs)


def validate(key: str, patterns: tuple[str, ...]) -> None:
    """A Windows path is a valid pattern that matches nothing, so a private folder would be sent."""
    if wrong := next((p for p in patterns if re.search(r"\\(?![#!\[\] ?])", p)), None):
        raise ValueError(f"`{key}` has the pattern `{wrong}`. Write folders with `/`, on Windows too.")
    if wrong := next((p for p in patterns if not is_valid(p)), None):
        raise ValueError(f"`{key}` has the invalid pattern `{wrong}`. Write a bracket as `\\[` or `\\]`.")


@cache
def is_valid(pattern: str) -> bool:
    """In `app/[post-id]/`, for one, the brackets hold a range that runs backwards."""
    try:
        matcher((pattern,))
    except (ValueError, re.error):
        return False
    return True


def either(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """Patterns for what either list matches. A `!pattern` in one takes nothing off the other."""
    return (*first, _APART, *second) if first and second and first != second else first or second


def selected(path: str, include: tuple[str, ...], exclude: tuple[str, ...] = ()) -> bool:
    """With nothing to include, every path is included."""
    return (not include or matcher(include)(path)) and not matcher(exclude)(path)


def _composed(text: str) -> str:
    """macOS can spell an accented letter as two characters."""
    return unicodedata.normalize("NFC", text)
