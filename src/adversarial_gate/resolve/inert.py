"""Proves that a file's change is not executable: prose, a picture, or comments alone."""

import re
import warnings

from adversarial_gate.domain.change import DISMISSALS_FILE, File
from adversarial_gate.system import syntax
from adversarial_gate.system.text import split_lines
from adversarial_gate.system.tree import EXECUTABLE, SUBMODULE, SYMLINK

_MEDIA = re.compile(r"\.(png|jpe?g|gif|webp|avif|ico|bmp|woff2?|ttf|otf|mp[34]|wav|ogg|webm|pdf)$", re.I)
# Comments that a compiler, a linter or a bundler acts on, or that can end a comment early.
_DIRECTIVE = (
    r"^#!|coding[:=]|\b(noqa|nosec|nosemgrep|nolint|NOSONAR|pragma|eslint|istanbul|webpack\w+|fall\s?thr\w+)\b"
    r"|\b(type|mypy|pyright|pylint|ruff|fmt|go|rubocop|frozen_string_literal|adversarial-review):"
    r"|///? ?script|\+build|//(export|line) |#(cgo|include)|shellcheck|@\w|/// ?<|```|\\u|\\$|\?>"
    r"|[\x00-\x08\x0b-\x1f\x85\u2028-\u202e\u2066-\u2069]"
)
_PROVABLE = set(syntax.LANGUAGES) - {"html", "json", "yaml"}
_COMMENT = re.compile(r"(#|//|/\*).*|^\s*\*.*")
_PARSE_LIMIT = 1_000_000


def is_inert(file: File) -> bool:
    if file.path == DISMISSALS_FILE:
        return True
    modes = {entry.mode for entry in (file.old, file.new) if entry}
    if len(modes) > 1 or modes & {SYMLINK, SUBMODULE}:
        return False
    if file.kind == "binary":
        return all(_MEDIA.search(path) for path in (file.path, file.old_path))
    if file.kind == "prose":
        return not (EXECUTABLE in modes and file.new_text.startswith("#!"))
    edited = file.kind == "code" and file.old and file.new and file.path == file.old_path and file.hunks
    return bool(edited) and _comments_only(file)


def _comments_only(file: File) -> bool:
    language = syntax.language_of(file.path)
    if (
        language is None
        or language not in _PROVABLE
        or len(file.new_text) + len(file.old_text) > _PARSE_LIMIT
    ):
        return False
    old_lines, new_lines = split_lines(file.old_text), split_lines(file.new_text)
    deleted, added = [old_lines[n - 1] for n in file.deleted], [new_lines[n - 1] for n in file.added]
    # A quick guess spares most changes the parser. It can only say no.
    if _roughly_code(deleted) != _roughly_code(added) or any(
        re.search(_DIRECTIVE, line) for line in deleted + added
    ):
        return False
    if 'import "C"' in file.new_text or ("\r" in file.old_text) != ("\r" in file.new_text):
        return False  # In cgo, comments are code. New line endings can break a script.
    before = _code(file.old_text, language)
    return before is not None and before == _code(file.new_text, language)


def _roughly_code(lines: list[str]) -> list[str]:
    return [word for line in lines for word in _COMMENT.sub("", line).split()]


def _code(text: str, language: str) -> object:
    """Everything but comments and layout, or None if the text doesn't parse."""
    if language == "python":
        import ast

        with warnings.catch_warnings(action="ignore"):
            try:
                return ast.dump(ast.parse(text))
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                return None
    tokens: list[object] = []
    pending = [syntax.parse(text, language)]
    while pending:
        node = pending.pop()
        kind = node.kind()
        if kind == "ERROR":
            return None
        whole = node.is_leaf() or any(word in kind for word in ("string", "heredoc", "preproc_def", "jsx_"))
        children = [] if whole else [child for child in node.children() if "comment" not in child.kind()]
        tokens.append((kind, node.text() if whole else len(children)))
        pending += children
    return tokens
