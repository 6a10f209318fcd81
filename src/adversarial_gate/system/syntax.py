"""Syntax trees for any language that ast-grep knows."""

import re
from posixpath import splitext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_EXTENSIONS = {
    "bash": "sh bash",
    "c": "c h",
    "cpp": "cc cpp cxx hh hpp hxx",
    "csharp": "cs",
    "css": "css",
    "elixir": "ex exs",
    "go": "go",
    "haskell": "hs",
    "html": "htm html",
    "java": "java",
    "javascript": "cjs js jsx mjs",
    "json": "json",
    "kotlin": "kt kts",
    "lua": "lua",
    "php": "php",
    "python": "py pyi pyw",
    "ruby": "rb",
    "rust": "rs",
    "scala": "scala",
    "solidity": "sol",
    "swift": "swift",
    "tsx": "tsx",
    "typescript": "cts mts ts",
    "yaml": "yaml yml",
}
LANGUAGES = tuple(_EXTENSIONS)
_BY_EXTENSION = {f".{end}": language for language, ends in _EXTENSIONS.items() for end in ends.split()}


def language_of(path: str) -> str | None:
    return _BY_EXTENSION.get(splitext(path)[1].lower())


def called(text: str) -> set[str]:
    """By a rough guess that needs no parser, as is `defined`."""
    return set(re.findall(r"\b(\w+)\s*\(", text))


def defined(text: str) -> set[str]:
    return set(re.findall(r"\b(?:def|class|fn|func|function|sub)\s+(?:\([^)\n]*\)\s*)?(\w+)", text))


def parse(text: str, language: str) -> "SgNode":
    from ast_grep_py import SgRoot

    return SgRoot(text, language).root()
