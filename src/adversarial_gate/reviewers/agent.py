"""What the vendors' command-line agents have in common: finding one, probing it, and reading its events."""

import abc
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from adversarial_gate.reviewers.base import Request, Reviewer, ReviewerError
from adversarial_gate.reviewers.failures import classify, failure
from adversarial_gate.system import process

Event = dict[str, Any]
_UNKNOWN_FLAG = re.compile(r"(?:unknown (?:option|arguments?)|unexpected argument):? '?([\w-]+)", re.I)


class Agent(Reviewer):
    program: str
    package: str
    """On npm."""
    oldest: tuple[int, int, int]
    """Older releases can't be isolated. A newer one that lacks a flag is named at its first call."""
    login: str

    def probe(self, env: dict[str, str], deadline: float) -> None:
        found = re.search(r"(\d+)\.(\d+)\.(\d+)", self.version(env, deadline))
        # Builds from source call themselves 0.0.0.
        if found and (0, 0, 0) < tuple(map(int, found.groups())) < self.oldest:
            raise self._too_old(f"version {found[0]} is older than {'.'.join(map(str, self.oldest))}")
        if self.logged_out(env, deadline):
            raise ReviewerError("not_authed", f"{self.program} is not logged in", self.login)

    def version(self, env: dict[str, str], deadline: float) -> str:
        return self.query(["--version"], env, deadline).stdout

    @abc.abstractmethod
    def logged_out(self, env: dict[str, str], deadline: float) -> bool:
        """True only when it is certain. In doubt, the first call tells."""

    def locate(self, env: dict[str, str]) -> Path:
        name = os.path.expanduser(self.config.executable) or self.program
        found = shutil.which(name, path=_trusted_path(env))
        # Windows also looks in the current folder, which is the code under review.
        if found and (os.path.isabs(found) or self.config.executable):
            return Path(found).absolute()
        remedy = f"Install {self.program} (`npm install -g {self.package}`) and log in."
        if self.config.executable:
            remedy = f"Correct `executable` under [reviewers.{self.name}]."
        raise ReviewerError("not_installed", f"{name} was not found", remedy)

    def query(self, args: Sequence[str], env: dict[str, str], deadline: float) -> process.Finished:
        """Run it in an empty folder: in a checkout it would read the checkout's settings."""
        with tempfile.TemporaryDirectory(prefix="adversarial-review-", ignore_cleanup_errors=True) as empty:
            argv = [str(self.locate(env)), *args]
            return process.run(argv, cwd=Path(empty), env=_confined(env), deadline=deadline)

    def stream(
        self,
        args: Sequence[str],
        request: Request,
        env: dict[str, str],
        on_event: Callable[[Event], None],
        *,
        cwd: Path,
        stdin: str,
        idle: float | None = None,
        on_stderr: Callable[[str], None] | None = None,
    ) -> process.Finished:
        def on_line(line: str) -> None:
            if event := parse_object(line):
                on_event(event)

        argv = [str(self.locate(request.env)), *args]
        return process.run(
            argv,
            cwd=cwd,
            env=_confined(env),
            stdin=stdin,
            deadline=request.deadline,
            idle=idle,
            on_line=on_line,
            on_stderr=on_stderr,
        )

    def refusal(self, said: str, status: int | None = None, until: float | None = None) -> ReviewerError:
        return failure(self.name, said, classify(said, status), login=self.login, until=until)

    def crash(self, done: process.Finished) -> ReviewerError:
        """For a run that did not report its own failure. The model's words are no evidence of the cause."""
        plain = "\n".join(line for line in done.stdout.split("\n") if not line.startswith("{"))
        said = done.stderr.strip() or plain.strip()
        if flag := _UNKNOWN_FLAG.search(said):
            return self._too_old(f"it has no option {flag[1]}")
        ending = f"exited with status {done.code}" if done.code else "stopped before its final answer"
        return self.refusal(f"{ending}: {said}" if said else ending)

    def _too_old(self, why: str) -> ReviewerError:
        remedy = f"Update it: `npm install -g {self.package}@latest`."
        return ReviewerError("model_unusable", f"{self.program} is too old: {why}", remedy)


def parse_object(text: str) -> Event:
    """The JSON object in `text`, or an empty one."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def table(values: Event, *keys: str) -> Event:
    """The object under these keys, or an empty one. Shapes differ between releases."""
    for key in keys:
        inner = values.get(key)
        values = inner if isinstance(inner, dict) else {}
    return values


def total(values: Event, *keys: str) -> int:
    return sum(value for key in keys if isinstance(value := values.get(key), int))


def home(env: dict[str, str]) -> Path:
    return Path(env.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home())


def read_optional(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def _trusted_path(env: dict[str, str]) -> str:
    return os.pathsep.join(process.search_path(env))


def _confined(env: dict[str, str]) -> dict[str, str]:
    """With a relative PATH entry, a launcher would run a `node` or `git` that the change brought along."""
    return env | {"PATH": _trusted_path(env)}
