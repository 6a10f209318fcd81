"""For a reviewer that can't open files: the functions that hold the changed lines."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from adversarial_gate.review.code import Code
from adversarial_gate.review.pack import Part, Piece
from adversarial_gate.system import syntax
from adversarial_gate.system.text import one_line

if TYPE_CHECKING:
    from ast_grep_py import SgNode

BYTE_LIMIT = 16_000
_FUNCTION = re.compile(
    r"(generator_)?(function|method|constructor)(_(definition|declaration|item|expression))?|arrow_function"
)
_PARSE_LIMIT = 1_000_000


def enclosing_functions(part: Part, code: Code) -> str:
    """Those that the diff doesn't already show whole, shortest first while they fit the limit."""
    found = [(index, text) for index, text in enumerate(t for piece in part for t in _of(piece, code))]
    chosen, room = [], BYTE_LIMIT
    for index, text in sorted(found, key=lambda pair: len(pair[1])):
        room -= len(text.encode())
        if room >= 0:
            chosen.append((index, text))
    return "\n".join(text for _, text in sorted(chosen))


def _of(piece: Piece, code: Code) -> Iterator[str]:
    file = piece.file
    language = syntax.language_of(file.path)
    if language is None or not file.old or len(file.new_text) > _PARSE_LIMIT:
        return
    lines = code.new_lines(file)
    changed = {n for hunk in file.hunks for mark, _, n in hunk.walk() if mark != " " and n in piece.lines}
    shown = {number for hunk in file.hunks for number in hunk.new_span}
    for span in _functions(syntax.parse("\n".join(lines), language), changed):
        if not shown.issuperset(span):
            body = "\n".join(lines[span.start - 1 : span.stop - 1])
            yield f"{one_line(file.path)}, from line {span.start}:\n{body}\n"


def _functions(root: "SgNode", changed: set[int]) -> Iterator[range]:
    pending = [root]
    while pending:
        node = pending.pop()
        span = range(node.range().start.line + 1, node.range().end.line + 2)
        if changed.isdisjoint(span):
            continue
        if _FUNCTION.fullmatch(node.kind()) and not node.is_leaf():
            yield span
        else:
            pending += reversed(node.children())
