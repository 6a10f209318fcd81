"""What the benchmarks share: a private clone of any history, instant reviewers, and a stopwatch."""

import json
import os
import statistics
import subprocess
import tempfile
import time
import venv
from dataclasses import dataclass, replace
from pathlib import Path

from adversarial_gate.testing import Project

PUSH = (
    *("sh", "-c"),
    f"echo refs/heads/feature $(git rev-parse HEAD) refs/heads/feature {'0' * 40}"
    ' | adversarial-review pre-push --format json origin "${PWD%/*}/remote.git"',
)
_REVIEWER = """cat > /dev/null
echo >> "$1/calls"
[ ! -e "$1/delay" ] || sleep 3
echo '{"findings": []}'
"""
_BARE = "bare-python"
"""An empty environment: the start-up hooks of an editable install would double the yardstick."""


@dataclass(frozen=True)
class Timing:
    cpu: float
    """Seconds, of the process and of every child that it waited for."""
    wall: float
    megabytes: float
    stdout: str
    code: int
    bare: float = 0.0
    """The CPU seconds of a bare Python start, at about the same moment."""

    @property
    def report(self) -> dict:
        return json.loads(self.stdout[self.stdout.index("{") : self.stdout.rindex("}") + 1])


def timed(project: Project, *argv: str) -> Timing:
    """A shared machine's speed drifts within seconds, so each run has its own yardstick."""

    def bare() -> list[float]:
        return [_timed(project, str(project.home / _BARE / "bin/python"), "-c", "pass").cpu for _ in range(3)]

    before, timing, after = bare(), _timed(project, *argv), bare()
    return replace(timing, bare=statistics.median(before + after))


def _timed(project: Project, *argv: str) -> Timing:
    with tempfile.TemporaryFile() as out:
        started = time.perf_counter()
        streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": out}
        child = subprocess.Popen(argv, cwd=project.root, env=project.env, start_new_session=True, **streams)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        cpu = usage.ru_utime + usage.ru_stime
        return Timing(cpu, wall, usage.ru_maxrss / 1024, out.read().decode(), child.returncode)


def machine(folder: Path) -> Project:
    """Its user config names two reviewers that find nothing, at once, for about 2 ms of CPU a call."""
    project = Project(folder)
    venv.create(project.home / _BARE, symlinks=True)
    command = json.dumps(["sh", "-c", _REVIEWER, "sh", str(folder)])
    tables = "".join(f"[reviewers.{name}]\ncommand = {command}\n" for name in ("alpha", "beta"))
    set_user_config(project, f'panel = ["alpha", "beta"]\n{tables}')
    return project


def made_up_files(count: int) -> dict[str, str]:
    """Modules of 40 lines, ten to a folder."""
    body = "def step_{0}_{1}(value):\n    return value + {1}\n"
    return {
        f"p{m // 200}/s{m // 10}/m{m}.py": "".join(body.format(m, n) for n in range(20)) for m in range(count)
    }


def set_user_config(project: Project, text: str) -> None:
    config = project.home / ".config/adversarial-review/config.toml"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(text)
    project.env["XDG_CONFIG_HOME"] = str(project.home / ".config")


def borrow(project: Project, source: Path) -> None:
    """Empty repositories that read the source's objects, and never write there."""
    objects = project.at(source).git("rev-parse", "--path-format=absolute", "--git-path", "objects")
    project.git("init", "-q")
    project.git("init", "-q", "--bare", str(project.remote))
    project.git("remote", "add", "origin", str(project.remote))
    for git_dir in (project.root / ".git", project.remote):
        (git_dir / "objects/info/alternates").write_text(objects + "\n")


def check_out(project: Project, source: Path, span: str) -> None:
    """`origin/main` at the start of BASE..HEAD, and `feature` at its end."""
    base, head = (project.at(source).git("rev-parse", name) for name in span.split(".."))
    borrow(project, source)
    project.at(project.remote).git("update-ref", "refs/heads/main", base)
    project.git("update-ref", "refs/remotes/origin/main", base)
    project.git("switch", "-qc", "feature", head)
    settle(project)


def settle(project: Project) -> None:
    """Git reads again each file that was written in the same second as its index, which no old clone has."""
    time.sleep(1)
    project.git("status")
