"""Proves that a file's change is for people alone: prose, a picture, or plain sentences in comments."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from adversarial_gate.domain.change import DISMISSALS_FILE, File
from adversarial_gate.system import syntax
from adversarial_gate.system.text import split_lines
from adversarial_gate.system.tree import EXECUTABLE, SUBMODULE, SYMLINK

_MEDIA = re.compile(r"\.(png|jpe?g|gif|webp|avif|ico|bmp|woff2?|ttf|otf|mp[34]|wav|ogg|webm|pdf)$", re.I)
_PROVABLE = set(syntax.LANGUAGES) - {"html", "json", "yaml"}
_LIKELY_COMMENT = re.compile(r"(#|//|/\*|-- ).*|^\s*\*.*")
_MARKERS = re.compile(r"^(#|///?|/\*\*?|\*|--)(\s|$)|\s*\*/$")
_SENTENCE_START = re.compile(r"[A-Z][a-z']*([ ,.!?]|$)|[^\x00-\x7f]")
_NOT_PROSE = re.compile(r"[#$%&*+/:<=>@\[\\\]^{|}~]|\w\(|\s-|[A-Z]{5}|[A-Z]{2} [A-Z]{2}")
"""What tools are spoken to with: symbols, calls, options and shouted words."""


class _Line(NamedTuple):
    code: str
    above: tuple[str, ...]
    """The comments and blank lines since the last line of code."""
    beside: tuple[str, ...]


def is_inert(file: File) -> bool:
    if file.path == DISMISSALS_FILE:
        return True
    modes = {entry.mode for entry in (file.old, file.new) if entry}
    if len(modes) > 1 or modes & {SYMLINK, SUBMODULE}:
        return False
    if file.kind == "binary":
        return all(_MEDIA.search(path) for path in (file.path, file.old_path))
    if file.kind == "prose":
        is_script = EXECUTABLE in modes and file.new_text.startswith("#!")
        return not is_script and "<script" not in file.new_text.lower()
    edited = file.kind == "code" and file.old and file.new and file.path == file.old_path and file.hunks
    return bool(edited) and _only_prose_comments_differ(file)


def _only_prose_comments_differ(file: File) -> bool:
    language = syntax.language_of(file.path)
    if language not in _PROVABLE or len(file.new_text) + len(file.old_text) > syntax.SIZE_LIMIT:
        return False
    # A quick guess spares most changes the parser. It can only say no.
    if _likely_code(file.old_text, file.deleted) != _likely_code(file.new_text, file.added):
        return False
    if 'import "C"' in file.new_text or ("\r" in file.old_text) != ("\r" in file.new_text):
        return False  # In cgo, comments are code. New line endings can break a script.
    if any(syntax.find(text, language, {"kind": "ERROR"}) for text in (file.old_text, file.new_text)):
        return False
    before, after = _lines(file.old_text, language), _lines(file.new_text, language)
    if [line.code for line in before] != [line.code for line in after]:
        return False
    previous = ""
    for old, new in zip(before, after, strict=True):
        for was, now in ((old.above, new.above), (old.beside, new.beside)):
            # Blank lines with no comment among them may be in a string. A backslash joins two lines.
            is_comment = any((*was, *now)) and not previous.endswith("\\") and not new.code.endswith("\\")
            if was != now and not (is_comment and _is_prose(was) and _is_prose(now)):
                return False
        previous = new.code
    return True


def _likely_code(text: str, numbers: list[int]) -> list[str]:
    lines = split_lines(text)
    return [word for number in numbers for word in _LIKELY_COMMENT.sub("", lines[number - 1]).split()]


def _lines(text: str, language: str) -> list[_Line]:
    """Each line of code with its comments. The last one stands for the end of the file."""
    code = [*split_lines(text), ""]
    comments: list[list[str]] = [[] for _ in code]
    for match in reversed(syntax.find(text, language, {"kind": syntax.comment_kinds(language)})):
        row, column = match.start
        for part in match.text.removesuffix("\n").split("\n"):
            code[row] = f"{code[row][:column]} {code[row][column + len(part) :]}".rstrip()
            comments[row].insert(0, part.strip())
            row, column = row + 1, 0
    lines = []
    above: list[str] = []
    for line, its_comments in zip(code[:-1], comments, strict=False):
        if line.strip():
            lines.append(_Line(line, tuple(above), tuple(its_comments)))
            above = []
        else:
            above += its_comments or [""]
    return [*lines, _Line("", tuple(above), ())]


def _is_prose(comments: Sequence[str]) -> bool:
    """Whether the comments are nothing but sentences. Whatever else they hold, some tool may act on."""
    unfinished = wrapped = False
    for comment in (*comments, ""):
        words = _MARKERS.sub("", comment)
        if _NOT_PROSE.search(words) or not words.isprintable():
            return False
        if not words or _SENTENCE_START.match(words):
            if wrapped and unfinished and not words:
                return False  # Only a full stop shows that the last line belongs to the sentence.
        elif unfinished and words[0].isalnum():
            wrapped = True
        else:
            return False
        unfinished = bool(words) and not words.endswith((".", "!", "?"))
        wrapped = wrapped and unfinished
    return True
