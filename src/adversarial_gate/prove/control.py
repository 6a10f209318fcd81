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
_BLOCKS = {
    **dict.fromkeys(("javascript", "typescript", "tsx"), "statement_block"),
    **dict.fromkeys(("bash", "c", "cpp", "php"), "compound_statement"),
    **dict.fromkeys(("kotlin", "swift"), "statements"),
    "go": "statement_list",
    "java": "block, constructor_body",
    "ruby": "body_statement, then",
}
"""The kinds of node that hold statements, where that is not "block"."""
_FUNCTIONS = {
    **dict.fromkeys(
        ("javascript", "typescript", "tsx"),
        "function_declaration, generator_function_declaration, function_expression, arrow_function, "
        "method_definition",
    ),
    **dict.fromkeys(("java", "csharp"), "method_declaration, constructor_declaration"),
    **dict.fromkeys(("kotlin", "lua", "swift"), "function_declaration"),
    "go": "function_declaration, method_declaration",
    "php": "function_definition, method_declaration",
    "python": "function_definition, decorated_definition, class_definition",
    "ruby": "method, singleton_method",
    "rust": "function_item",
}
"""The kinds of definition, where that is not "function_definition"."""
_ROOTS = {
    **dict.fromkeys(("c", "cpp"), "translation_unit"),
    **dict.fromkeys(("go", "kotlin", "rust", "swift"), "source_file"),
    "csharp": "compilation_unit",
    "lua": "chunk",
    "python": "module",
}
"""The kind of a whole file, where that is not "program"."""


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
    comment = syntax.comment_kinds(language)
    block = f":is({_BLOCKS.get(language, 'block')})"
    definition = f":is({_FUNCTIONS.get(language, 'function_definition')})"

    def select(selector: str) -> list[syntax.Match]:
        matches = syntax.find(text, language, {"kind": selector})
        return [match for match in matches if match.text not in ("{", "}", ";", "then", "\n")]

    def touches(match: syntax.Match) -> bool:
        return match.start[0] <= last and first <= match.end[0]

    # A stop before a definition would be reached by merely importing the file.
    statements = select(f"{block} > :not(:is({comment}, {definition}))")
    opened = [match for match in select(definition) if first <= match.start[0] <= last]
    reach = max([last, *(match.end[0] for match in opened)])
    inside: list[syntax.Match] = []
    for match in statements:
        nested = inside and match.start < inside[-1].end
        if first <= match.start[0] <= reach and not nested:
            inside.append(match)
    if inside:
        return {match.start for match in inside}
    top_level = select(f"{_ROOTS.get(language, 'program')} > :not({comment})")
    return {max((match.start for match in (*top_level, *statements) if touches(match)), default=(0, 0))}
