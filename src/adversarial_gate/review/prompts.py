"""Fills the prompt files. Commit messages never go in: calling a change safe lowers detection."""

import json
import posixpath
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from string import Template
from typing import Any

from adversarial_gate.domain.change import SUMMARISED
from adversarial_gate.domain.findings import Finding, Role
from adversarial_gate.domain.options import Options
from adversarial_gate.history import learnings
from adversarial_gate.resolve.house_rules import HouseRules
from adversarial_gate.review import pack
from adversarial_gate.review.code import Code
from adversarial_gate.review.enclosing import enclosing_functions
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest, one_line

_FOLDER = Path(__file__).parent.parent / "prompts"
READING = {
    True: "Open other files in your working folder where that settles a point; change nothing.",
    False: "You can't open files, so don't assume anything about code that you don't see.",
}
_LISTING_BYTES = 2400
_EVIDENCE_BYTES = 12_000
_EXCERPT_LINES = 20


@cache
def template(name: str) -> str:
    return (_FOLDER / f"{name}.txt").read_text(encoding="utf-8").strip()


def fenced(label: str, text: str) -> str:
    """The fence is named after its content, so the content can't close it."""
    tag = f"data-{digest(text)[:8]}"
    return f"{label}\n<{tag}>\n{text.rstrip(chr(10))}\n</{tag}>" if text else ""


def describe(finding: Finding, role: Role) -> dict[str, Any]:
    """A finding as a challenger sees it: with no word of who raised it."""
    names = ("id", "path", "line", "severity", "title", "why", "quote", "example")
    fields = {name: getattr(finding, name) for name in names}
    objections = [ruling for ruling in finding.rulings if role == "judge" and ruling.verdict != "upheld"]
    extra = {
        "deleted": finding.deleted,
        "recheck": finding.carried,
        "objections": [{"reason": r.reason, "path": r.path, "quote": r.quote} for r in objections],
    }
    return fields | {name: value for name, value in extra.items() if value}


class Prompts:
    def __init__(
        self, code: Code, rules: HouseRules, options: Options, store: Store, part_bytes: int
    ) -> None:
        self._code, self._rules, self._options, self._store = code, rules, options, store
        self._part_bytes = part_bytes
        self._target = code.change.target

    @cached_property
    def _learnings(self) -> list[learnings.Learning]:
        return learnings.load(self._store) if self._target.related else []

    def key(self, task: str) -> str:
        """Stands for the wording and the rules. Learnings are left out, or each new one would re-roll."""
        # The same content is a diff when pushed and a pull request in CI; one review serves both.
        subjects = [self._target.subject] if self._target.whole_files else ["diff", "pull-request"]
        names = {
            "review": ["review", *(f"subject-{subject}" for subject in subjects)],
            "checklist": ["review", "checklist"],
        }.get(task, ["challenge", "recheck", f"role-{task}"])
        asked = (self._options.criteria, self._options.non_scope)
        return digest(task, [template(name) for name in names], *READING.values(), self._rules.files, asked)

    def review(self, task: str, part: pack.Part, *, has_tools: bool, follow_up: bool) -> str:
        paths = {piece.file.path for piece in part}
        brief = Template(template("review")).substitute(
            subject=template(f"subject-{self._target.subject}"),
            focus=template("checklist") if task == "checklist" else "",
            reading=READING[has_tools],
        )
        whole = paths >= self._code.files.keys() and not follow_up
        label = "An earlier version was reviewed. Review what changed since:" if follow_up else "Review this:"
        return self.assemble(
            brief,
            paths,
            fenced("Notes from earlier reviews:", learnings.concerning(self._learnings, paths)),
            "" if whole else fenced("Every file of the change, for orientation:", self._listing(paths)),
            fenced(label, "".join(piece.text for piece in part) or "Only summarised files changed."),
            "" if has_tools else fenced("The enclosing functions:", enclosing_functions(part, self._code)),
        )

    def challenge(
        self, role: Role, findings: Sequence[Finding], others: Sequence[dict[str, Any]], *, has_tools: bool
    ) -> str:
        brief = Template(template("challenge")).substitute(
            role=template(f"role-{role}"),
            recheck="\n" + template("recheck") if any(finding.carried for finding in findings) else "",
            reading=READING[has_tools],
            conclusion=', "conclusion"' if role == "judge" else "",
        )
        return self.assemble(
            brief,
            {finding.path for finding in findings},
            self.evidence(findings, has_tools=has_tools),
            fenced("Other findings, only for `same_as`:", json_lines(others)),
            fenced("The findings:", json_lines(describe(finding, role) for finding in findings)),
        )

    def assemble(self, brief: str, paths: Iterable[str], *sections: str) -> str:
        asked = (
            ("Judge it by these criteria:", "criteria"),
            ("Out of scope; report none of it:", "non_scope"),
        )
        scope = [
            "\n- ".join((label, *map(self._code.secrets.scrub, items)))
            for label, name in asked
            if (items := getattr(self._options, name))
        ]
        rules = fenced("The owner's house rules. Breaking one is a defect:", self._rules.concerning(paths))
        return self._code.secrets.mask("\n\n".join(filter(None, (brief, *scope, rules, *sections))) + "\n")

    def evidence(self, findings: Sequence[Finding], *, has_tools: bool) -> str:
        """All of a small change; of a larger one, the stretches that the findings are in."""
        code = self._code
        limit = self._part_bytes if self._target.whole_files else min(_EVIDENCE_BYTES, self._part_bytes)
        readable = list(filter(code.is_shown, code.files.values()))
        named = {finding.path for finding in findings}
        small = sum(file.lines for file in readable) * 40 <= limit
        shown = [p for f in readable if small or f.path in named for p in pack.pieces(f, code, limit)]
        if sum(piece.size for piece in shown) > limit:
            shown = [
                p for p in shown if p.size <= 3 * self._part_bytes and any(_holds(p, f) for f in findings)
            ]
        covered = {(p.file.path, n) for p in shown for h in p.file.hunks for n in h.new_span if n in p.lines}
        outside = (f for f in findings if (f.path, f.line) not in covered and f.anchored)
        context = [*dict.fromkeys(map(self._excerpt, outside))]
        if not has_tools:
            context.append(enclosing_functions(tuple(shown), code))
        sections = (
            fenced("The work under review:", "".join(piece.text for piece in shown)),
            fenced("Surrounding code, as it is now:", "\n".join(filter(None, context))),
        )
        return "\n\n".join(filter(None, sections))

    def _excerpt(self, finding: Finding) -> str:
        start = max(0, finding.line - 1 - _EXCERPT_LINES)
        lines = self._code.head_lines(finding.path)[start : finding.line + _EXCERPT_LINES]
        body = "\n".join(line[:500] for line in lines)
        return body and f"{one_line(finding.path)}, from line {start + 1}:\n{body}\n"

    def _listing(self, near: set[str]) -> str:
        """By folder. In a very long list, the folders of this call's files come first."""
        folders: dict[str, list[str]] = {}
        for file in self._code.files.values():
            if not self._code.is_private(file.path):
                folder, name = posixpath.split(one_line(file.path))
                summary = f" ({file.kind}, {file.lines} lines, not shown)" * (file.kind in SUMMARISED)
                folders.setdefault(folder, []).append(name + (summary or " (deleted)" * (file.new is None)))
        close = {posixpath.dirname(path) for path in near}
        ordered = sorted(folders, key=lambda folder: folder not in close)
        text = "\n".join(f"{folder or '.'}/: {', '.join(folders[folder])}" for folder in ordered)
        rest = f" ... ({len(self._code.files):,} files in all)" * (len(text) > _LISTING_BYTES)
        return text[:_LISTING_BYTES] + rest


def json_lines(values: Iterable[dict[str, Any]]) -> str:
    return "\n".join(json.dumps(value, ensure_ascii=False) for value in values)


def _holds(piece: pack.Piece, finding: Finding) -> bool:
    return piece.file.path == finding.path and piece.lines.start <= finding.line <= piece.lines.stop
