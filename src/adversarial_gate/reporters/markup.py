"""Untrusted text in Markdown. It renders as the same characters, and as nothing else."""

import html
import re
from collections.abc import Iterable, Sequence

from adversarial_gate.reporters.page import inert
from adversarial_gate.system.text import one_line, squeeze, visible

# Hosts find addresses, mentions and issue numbers after they undo escapes. Only a code span hides them.
_WORD = re.compile(r"([\w@#:/.+%?=&~-]+)", re.ASCII)
_LINKED = re.compile(r"@|://|www\.|#\d|GH-\d", re.IGNORECASE)
_SYNTAX = re.compile(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d*)([-+=:.)])(?!\d)")
_SIMPLE = re.compile(r"[\w@:/.+-]+")


def escape(text: str) -> str:
    """One line of text, for a paragraph, a heading or a table cell."""
    pieces, plain = [], ""
    for number, piece in enumerate(_WORD.split(squeeze(visible(text)))):
        if number % 2 and _LINKED.search(piece):
            pieces += [_literal(plain), f"`{piece}`"]
            plain = ""
        else:
            plain += piece
    return inert(_BLOCK_START.sub(r"\1\\\2", "".join(pieces) + _literal(plain)))


def _literal(text: str) -> str:
    return html.escape(_SYNTAX.sub(r"\\\g<0>", text), quote=False)


def code(name: str) -> str:
    """A path or an id."""
    return f"`{name}`" if _SIMPLE.fullmatch(name) else escape(one_line(name))


def block(text: str) -> str:
    """Code, verbatim. It is quoted as well as fenced, so none of its lines starts a line of the page."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    lines = [fence, *visible(text).removesuffix("\n").split("\n"), fence]
    return "\n".join(inert(f"> {line}") for line in lines)


def paragraphs(text: str) -> list[str]:
    return [escape(line) for line in text.split("\n") if line.strip()]


def fields(pairs: Iterable[tuple[str, str]]) -> str:
    """A list of labelled texts, without the empty ones."""
    return "\n".join(f"- **{escape(label)}:** {escape(text)}" for label, text in pairs if text.strip())


def table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The cells are Markdown already. No rows, no table."""
    lines = [titles, ["---"] * len(titles), *rows] if rows else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def document(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
