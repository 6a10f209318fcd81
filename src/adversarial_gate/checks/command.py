"""A user's lint or type command. Only the problems that the change caused are hits."""

import contextlib
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from adversarial_gate.checks import baseline, diagnostics, places, toolchain
from adversarial_gate.checks.base import CheckContext, without_numbers
from adversarial_gate.checks.diagnostics import Diagnostic
from adversarial_gate.checks.plan import FILES
from adversarial_gate.checks.workspace import Outcome, Workspace, workspace
from adversarial_gate.domain.config import CheckConfig
from adversarial_gate.domain.findings import Hit
from adversarial_gate.system import process
from adversarial_gate.system.errors import Incomplete
from adversarial_gate.system.paths import selected
from adversarial_gate.system.text import count

_MOST_HITS = 200
_PASSED = Outcome(0, "", crashed=False)
_REWROTE = "The command would rewrite this file. Run it yourself and commit the result."
_STOPPED = "errors prevented further checking"  # mypy, after a syntax error
_INSTALL = (
    "Install it, or correct the check's `command`. If only a desktop application can't find it, "
    "run `adversarial-review init` again in a terminal."
)
_BY_HAND = "Run the command by hand, and repair it or its configuration."


def check(context: CheckContext, config: CheckConfig) -> Iterator[Hit]:
    paths = [file.path for file in context.files(config)]
    touched = (path for file in context.change.files for path in (file.path, file.old_path))
    if paths or (
        FILES not in config.command and any(selected(p, config.paths, config.exclude) for p in touched)
    ):
        with contextlib.ExitStack() as stack:
            yield from _Lint(context, config, paths, stack).hits()


class _Lint:
    def __init__(
        self, context: CheckContext, config: CheckConfig, paths: list[str], stack: contextlib.ExitStack
    ) -> None:
        self.context, self.config, self.paths, self._stack = context, config, paths, stack
        self.change = context.change
        self.name = f"The check {config.id!r}"
        self.by_file = FILES in config.command
        self.old_paths = {file.path: file.old_path if file.old else None for file in self.change.files}
        self.end = time.monotonic() + config.timeout
        self._meanings: dict[str, set[str]] = {}
        """The files that a doubtful path, as the command prints it, has been shown to name."""

    @cached_property
    def head(self) -> Workspace:
        return self._stack.enter_context(
            workspace(self.change.head, "head", keep=self.context.store.writable)
        )

    @cached_property
    def base(self) -> Workspace:
        """Made only once the head has failed."""
        self.end = time.monotonic() + self.config.timeout
        return self._stack.enter_context(
            workspace(self.change.base, "base", keep=self.context.store.writable)
        )

    def hits(self) -> Iterator[Hit]:
        now = self._run(self.head, self.paths)
        if missing := [path for path in self.paths if not self.head.copy.entry(path)]:
            cause = f"{self.name} could not be given {', '.join(missing)}: too large, or not a usable name."
            raise Incomplete(cause, "Rename the file, or add it to the check's `exclude`.")
        if now.crashed:
            raise self._crash(now)
        problems = self._problems(self.head, now, self.paths)
        if problems:
            yield from self._compared(now, problems)
        elif now.code:
            yield from self._by_status(now)

    def _compared(self, now: Outcome, problems: list[Diagnostic]) -> Iterator[Hit]:
        # A type checker also reports on the files that these import, so the base is asked about them too.
        others = {one.path for one in problems if self._covers(one.path)}
        old_paths = self._as_in_base([*self.paths, *sorted(others.difference(self.paths))])
        before = self._run_base(old_paths)
        old = self._problems(self.base, before, old_paths) if before is not _PASSED else []
        new = baseline.caused(self.change, old, problems)
        if before.code and (before.crashed or not old):
            added = {(file.path, line) for file in self.change.files for line in (0, *file.added)}
            yield from self._as_hits([one for one in new if one[:2] in added], problems)
            if any(one[:2] not in added for one in new):
                cause = f"{self.name} failed on the base, so its old errors can't be told from new ones"
                raise Incomplete(f"{cause}: {self._excerpt(before)}", _BY_HAND)
        elif new and len(problems) == 1 and new[0].line == 0 and new[0].text != _REWROTE:
            yield self._failure(now, new[0].path)  # The reason is in the lines around the file's name.
        elif new:
            yield from self._as_hits(new, problems)
        elif _STOPPED in now.output:
            raise Incomplete(f"{self.name} stopped at an old error: {self._excerpt(now)}", "Fix that error.")
        elif now.code and not before.code:
            yield self._failure(now, "")
        elif now.code and (remarks := self._new_remarks(before, now, problems)):
            said = self.context.secrets.scrub(min(remarks))[:300]
            cause = f"{self.name} fails on the base too, and now also says this, at no line: {said}"
            raise Incomplete(cause, "Make it pass, or have it print path:line: message.")

    def _new_remarks(self, before: Outcome, now: Outcome, problems: list[Diagnostic]) -> set[str]:
        """An old problem doesn't excuse a new failure that names no place."""
        remarks = diagnostics.remarks(now.output) - diagnostics.remarks(before.output)
        shown = {part for one in problems for part in (one.path, one.text)}
        code = "\n".join(file.new_text for file in self.change.files if file.path in shown)
        return {line for line in remarks if line not in code and not any(part in line for part in shown)}

    def _by_status(self, now: Outcome) -> Iterator[Hit]:
        """For a tool that doesn't say where the fault is."""
        if self.by_file and len(self.paths) > 1 and self._run_base(self._as_in_base(self.paths)).code:
            # One file's old fault must not cover for another's new one.
            parts = [([path], self._run(self.head, [path])) for path in self.paths]
        else:
            parts = [(self.paths, now)]
        unknown = None
        for paths, outcome in [part for part in parts if part[1].code] or [(self.paths, now)]:
            before = self._run_base(self._as_in_base(paths))
            # By convention 1 means faults, and more means trouble, unless the base shows that the tool works.
            if outcome.crashed or (outcome.code > 1 and (before.code or before is _PASSED)):
                unknown = self._crash(outcome)
            elif before.code == 0 or (not before.crashed and _more_lines(before.output, outcome.output)):
                yield self._failure(outcome, paths[0] if self.by_file and len(paths) == 1 else "")
            else:
                cause = f"{self.name} fails on the base too, and names no line, so new faults can't be seen"
                unknown = Incomplete(
                    f"{cause}: {self._excerpt(outcome)}", "Make it pass, or have it print path:line: message."
                )
        if unknown:
            raise unknown

    def _problems(self, place: Workspace, outcome: Outcome, paths: Sequence[str]) -> list[Diagnostic]:
        found = self._placed(place, diagnostics.parse(outcome.output), paths)
        if not found and outcome.code == 1:
            program = {word.removeprefix("./") for word in self.config.command}

            def is_covered(path: str) -> bool:
                return bool(place.copy.entry(path)) and self._covers(path) and path not in program

            found = self._placed(place, diagnostics.mentions(outcome.output, is_covered), paths)
        return found + [Diagnostic(path, 0, _REWROTE) for path in place.rewritten(paths)]

    def _placed(self, place: Workspace, problems: list[Diagnostic], paths: Sequence[str]) -> list[Diagnostic]:
        """Those of the problems that are in the tree's files, each under its path from the root."""
        given = set(paths) if self.by_file else set()
        unknown = {one.path for one in problems} - given
        files = places.candidates(unknown, place.copy.paths()) if unknown else {}
        for printed, some in files.items():
            if len(shown := self._meanings.get(printed, set())) == 1 and shown <= set(some):
                files[printed] = list(shown)
        traced = self._traced(place, problems, {p: some for p, some in files.items() if len(some) > 1}, paths)
        placed = []
        for one in problems:
            if traced.get(one):
                placed.append(one._replace(path=traced[one].pop()))
            elif some := files.get(one.path, [one.path]):
                placed.append(one._replace(path=self._likeliest(one.path, some)))
        return placed

    def _traced(
        self, place: Workspace, problems: list[Diagnostic], doubtful: places.Candidates, paths: Sequence[str]
    ) -> dict[Diagnostic, list[str]]:
        problems = [one for one in problems if one.path in doubtful and one.line]
        if not problems:
            return {}
        self.end = time.monotonic() + self.config.timeout
        traced = places.traced(
            problems, doubtful, place.folder, lambda: diagnostics.parse(self._run(place, paths).output)
        )
        for one, files in traced.items():
            self._meanings.setdefault(one.path, set()).update(files)
        return traced

    def _likeliest(self, printed: str, files: list[str]) -> str:
        """Without evidence, a problem is still placed, and in the same file on the head and on the base."""
        shown = self._meanings.get(printed, ())
        return max(files, key=lambda path: (path in shown, self._covers(path), path in self.old_paths))

    def _covers(self, path: str) -> bool:
        return selected(path, self.config.paths, self.config.exclude)

    def _as_in_base(self, paths: Sequence[str]) -> list[str]:
        return [old for path in paths if (old := self.old_paths.get(path, path))]

    def _run_base(self, paths: Sequence[str]) -> Outcome:
        if not (paths if self.by_file else self.change.base.folder()):
            return _PASSED
        return self._run(self.base, paths)

    def _run(self, place: Workspace, paths: Sequence[str]) -> Outcome:
        name, *arguments = self.config.command
        program = name
        if toolchain.tracked(name, self.change.head):
            program = str((place if toolchain.tracked(name, place.tree) else self.head).folder / name)
        elif os.path.dirname(name):
            program = str(self.context.git.root / name)
        try:
            return place.run([program, *arguments], paths, min(self.end, self.context.deadline))
        except FileNotFoundError:
            cause = f"{self.name} could not run: {name} was not found, or is not executable."
            raise Incomplete(cause, _INSTALL) from None
        except process.Timeout:
            self.context.in_time(self.config)
            raise Incomplete(
                f"{self.name} timed out after {self.config.timeout} s.", "Raise its `timeout`."
            ) from None
        except process.Flood as flood:
            raise Incomplete(f"{self.name} {flood}.", "Make the command quieter.") from None

    def _as_hits(self, new: list[Diagnostic], every: list[Diagnostic]) -> Iterator[Hit]:
        # If errors explain the exit status, a warning would not have failed the command by itself.
        strict = all(one.warning for one in every)
        new = sorted(new, key=lambda one: one.warning)
        for path, line, text in new[:_MOST_HITS]:
            blocking = strict or not Diagnostic(path, line, text).warning
            yield Hit(id=self.config.id, path=path, line=line, message=text, blocking=blocking)
        if rest := new[_MOST_HITS:]:
            message = f"The command reports {count(len(rest), 'more new problem')}."
            yield Hit(
                id=self.config.id, path="", line=0, message=message, blocking=strict or not rest[0].warning
            )

    def _failure(self, outcome: Outcome, path: str) -> Hit:
        message = f"The command fails: {self._excerpt(outcome)}"
        return Hit(id=self.config.id, path=path, line=0, message=message, blocking=True)

    def _crash(self, outcome: Outcome) -> Incomplete:
        return Incomplete(f"{self.name} crashed: {self._excerpt(outcome)}", _BY_HAND)

    def _excerpt(self, outcome: Outcome) -> str:
        """Masking comes before cutting, which could leave half a secret."""
        for file in self.context.files(self.config):
            if file.new:
                self.context.secrets.spans(file.new, file.new_text, file.path)
        text = self.context.secrets.scrub(outcome.output)
        text = text if len(text) < 800 else f"{text[:300]} ... {text[-500:]}"
        status = f"signal {-outcome.code}" if outcome.code < 0 else f"exit status {outcome.code}"
        return f"{status}. {text}".strip()


def _more_lines(before: str, now: str) -> bool:
    old, new = (Counter(map(without_numbers, output.split("\n"))) for output in (before, now))
    return any(line.strip() for line in new - old)
