"""The control for a reproduction: the head's source, made to exit just before the accused lines."""

import re

from adversarial_gate.domain.findings import Finding
from adversarial_gate.system import syntax
from adversarial_gate.system.text import split_lines

_STOP = {
    "python": "__import__('os')._exit(97)",
    **dict.fromkeys(("javascript", "typescript", "tsx"), "process.exit(97)"),
    **dict.fromkeys(("c", "cpp"), "__builtin_trap()"),
    **dict.fromkeys(("java", "kotlin"), "System.exit(97)"),
    **dict.fromkeys(("ruby", "php"), "exit(97)"),
    "bash": "exit 97",
    "csharp": "System.Environment.Exit(97)",
    "go": 'panic("stopped")',
    "lua": "os.exit(97)",
    "rust": "std::process::exit(97)",
    "swift": "fatalError()",
}
_BLOCK = re.compile(r"(statement_)?block|(compound|body)_statement|statement(_list|s)|constructor_body|then")


def with_stop(text: str, finding: Finding) -> str | None:
    """The source, made to exit on reaching the quoted lines. They stay, for a script that only reads them."""
    language = "bash" if re.match(r"#!.*\b(ba|da)?sh\b", text) else syntax.language_of(finding.path)
    lines, first, last = split_lines(text), finding.line - 1, max(finding.line, finding.end_line) - 1
    if finding.path.endswith((".pl", ".pm")):
        return "\n".join([*lines[:first], "exit 97;", *lines[first:], ""])
    if language not in _STOP or not lines:
        return None
    for line, column in sorted(_statements("\n".join(lines), language, first, last), reverse=True):
        before, after = lines[line][:column], lines[line][column:]
        lines[line] = f"{before}{_STOP[language]};" + (" " if before.strip() else f"\n{before}") + after
    return "\n".join([*lines, ""])


def _statements(text: str, language: str, first: int, last: int) -> set[tuple[int, int]]:
    """Where those on these lines start; or else the innermost one around them, or a function's first."""
    root = syntax.parse(text, language)
    inside, around, pending = set(), (0, 0), [(root, False)]
    while pending:
        node, opened = pending.pop()
        children = [child for child in node.children() if child.is_named() and "comment" not in child.kind()]
        for child in children:
            start, kind = child.range().start, child.kind()
            # A stop before a definition would be reached by merely importing the file.
            plain = not re.search("definition|function_(declaration|item)|^method$|statement_list", kind)
            within = plain and bool(_BLOCK.fullmatch(node.kind()))
            if within and (opened or first <= start.line <= last):
                inside.add((start.line, start.column))
            elif opened or (start.line <= last and first <= child.range().end.line):
                around = (start.line, start.column) if within or node is root else around
                header = start.line >= first and bool(re.search("function|method|constructor", kind))
                pending.append((child, opened or header))
    return inside or {around}
