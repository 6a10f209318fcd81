"""A scratch repository with a remote, and a PATH, HOME and environment of its own."""

import copy
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adversarial_gate.system import process

_TOOLS = ("git", "sh", "bash", "env", "cat", "dirname", "basename", "sed", "sleep", "uname")
_SCRIPTS = (*(f"adversarial-review{end}" for end in ("", "-staged", "-checks", "-warm")), "pre-commit")
_INHERITED = ("COVERAGE_", "KF_RULE_CACHE_DIR", "SYSTEMROOT", "COMSPEC", "PATHEXT")
_IDENTITY = (
    "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
)

Files = Mapping[str, str | bytes | None]


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr


def finding(path: str, quote: str, severity: str = "P1", **fields: Any) -> dict[str, Any]:
    """A finding for a script. It is raised when its quote is on an added line, or `when` is in the prompt."""
    words = {"title": "Division by zero on an empty list", "why": "An empty list makes the divisor zero."}
    return {"path": path, "line": 1, "quote": quote, "severity": severity, **words, **fields}


class Project:
    """`folder/work` is the repository, `folder/remote.git` its origin. No real reviewer can be found."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.root, self.remote, self.home, self.bin, self.scripts = (
            folder / name for name in ("work", "remote.git", "home", "bin", "scripts")
        )
        for path in (self.root, self.home, self.bin, self.scripts, folder / "tmp"):
            path.mkdir(parents=True)
        (self.home / ".gitconfig").write_text(_IDENTITY)
        self.env = {
            "PATH": str(self.bin),
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            # The secret scanner takes seconds to compile its rules, so projects share them.
            "KF_RULE_CACHE_DIR": str(folder.parent / "scanner-rules"),
            **{name: value for name, value in os.environ.items() if name.startswith(_INHERITED)},
        }
        if sys.platform == "win32":  # pragma: no cover
            self.env |= dict.fromkeys(("USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(self.home))
            self.env |= dict.fromkeys(("TEMP", "TMP"), self.env["TMPDIR"])
        self.expose(*_TOOLS, *_SCRIPTS)

    def expose(self, *programs: str) -> None:
        """Put programs from this Python environment, or from the system, on the project's PATH."""
        for name in programs:
            own = process.find(name, {"PATH": sysconfig.get_path("scripts")})
            found = own or process.find(name, os.environ)
            if not found or process.find(name, {"PATH": str(self.bin)}):
                continue
            if sys.platform != "win32":
                (self.bin / name).symlink_to(found)
            elif own:  # pragma: no cover - A link takes a privilege on Windows.
                shutil.copy(own, self.bin)
            else:  # pragma: no cover - Git's programs need the libraries beside them.
                self.env["PATH"] += os.pathsep + os.path.dirname(found)

    def panel(self, *names: str, extra: str = "") -> str:
        """Config for scripted reviewers, each its own family. `extra` goes before their tables."""
        tables = []
        for name in names:
            self.script(name)
            program = str(Path(__file__).with_name("scripted.py"))
            command = json.dumps([sys.executable, "-IS", program, str(self.scripts), name])
            tables.append(f'[reviewers.{name}]\ncommand = {command}\nfamily = "{name}"\n')
        return f"panel = {json.dumps(names)}\n{extra}\n" + "".join(tables)

    def script(self, name: str, **script: Any) -> None:
        """Say how a scripted reviewer behaves from now on.

        `findings`: see `finding`. `verdict`, or `verdicts` by title: a word, or the verdict's fields.
        `answers` by task: the whole answer. `faults` by task: `empty`, `prose`, `truncated`, `off-schema`,
        `hang`, `flood`, or any other text to crash with. `delay`: seconds.
        """
        (self.scripts / f"{name}.json").write_text(json.dumps(script))

    def calls(self, task: str | None = None, reviewer: str | None = None) -> list[dict[str, Any]]:
        """The scripted reviewers' calls so far: the request, `reviewer`, `prompt`, `pid`, `cwd` and `env`."""
        log = self.scripts / "calls.jsonl"
        calls = [json.loads(line) for line in log.read_bytes().splitlines()] if log.exists() else []
        return [c for c in calls if task in (None, c["task"]) and reviewer in (None, c["reviewer"])]

    def start(self, config: str | None = None, files: Files | None = None, *init: str) -> None:
        """Push a first commit to `main`, then switch to a new branch, `feature`."""
        self.git("init", "-q", "--template=", *init)
        self.git("init", "-q", "--template=", "--bare", *init, str(self.remote))
        self.git("remote", "add", "origin", str(self.remote))
        self.commit({"README.md": "A project.\n", ".adversarial-review.toml": config, **(files or {})})
        self.git("push", "-qu", "origin", "main")
        self.git("switch", "-qc", "feature")

    def write(self, files: Files) -> None:
        """Write files in the work tree; None deletes one."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink(missing_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files: Files, message: str = "Change") -> str:
        """Commit everything, without running hooks."""
        self.write(files)
        self.git("add", "-A")
        self.git(
            "-c",
            f"core.hooksPath={os.devnull}",
            "commit",
            "-q",
            "--no-verify",
            "--allow-empty",
            "-m",
            message,
        )
        return self.git("rev-parse", "HEAD")

    def at(self, root: Path) -> "Project":
        """The same machine, in another folder: a worktree or a clone."""
        other = copy.copy(self)
        other.root = root
        return other

    def run(self, *argv: str, env: Mapping[str, str] | None = None, stdin: str = "") -> Result:
        """Run a command in the repository, with no terminal."""
        env = {**self.env, **(env or {})}
        done = subprocess.run(
            argv,
            executable=process.find(argv[0], env, self.root),  # Windows would search our own PATH.
            cwd=self.root,
            env=env,
            input=stdin.encode(),
            capture_output=True,
            start_new_session=True,
            timeout=300,
        )
        return Result(
            done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        )

    def git(self, *args: str) -> str:
        result = self.run("git", *args)
        assert result.code == 0, result.output
        return result.stdout.strip()

    def cli(self, *args: str, env: Mapping[str, str] | None = None) -> Result:
        return self.run("adversarial-review", *args, env=env)

    def review(self, *args: str, env: Mapping[str, str] | None = None) -> dict[str, Any]:
        """The JSON report, with the exit status added as `exit`."""
        split = args.index("--") if "--" in args else len(args)
        result = self.cli(*args[:split], "--format", "json", *args[split:], env=env)
        assert result.stdout, result.stderr
        return {**json.loads(result.stdout), "exit": result.code}
