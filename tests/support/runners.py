"""Wires a project to a real hook runner, and watches the processes that a hook starts."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time

import psutil
import pytest

LEFTHOOK = """\
pre-commit:
  commands:
    adversarial-review:
      run: {commit}
pre-push:
  follow: true
  scripts:
    adversarial-review.sh:
      runner: sh
      use_stdin: true
"""
NO_PRINT = "[[rules]]\nid = 'no-print'\npattern = 'print\\('\npaths = ['*.py']\n"
_GIT = subprocess.getoutput("git version")
_IS_NEW = tuple(map(int, re.findall(r"\d+", _GIT)[:2])) >= (2, 54)
needs_old_git = pytest.mark.skipif(_IS_NEW, reason="A newer git needs no edit to a hook.")
needs_new_git = pytest.mark.skipif(not _IS_NEW, reason="Git runs the hooks in its config from 2.54 on.")


def runner_config(hook="adversarial-review", **fields):
    """The manifest's own entry, as a local hook that needs no environment built."""
    import yaml

    with open(os.path.join(os.path.dirname(__file__), "..", "..", ".pre-commit-hooks.yaml")) as file:
        entry = next(entry for entry in yaml.safe_load(file) if entry["id"] == hook)
    entry |= {"language": "system", **fields}
    return f"repos:\n- repo: local\n  hooks:\n  - {json.dumps(entry)}\n"


def use(project, runner):
    """Leave only this runner on PATH."""
    if runner != "pre-commit":
        (project.bin / "pre-commit").unlink()
    if runner in ("prek", "lefthook"):
        project.expose(runner)


def wire(project, runner, hook="adversarial-review", *, config=None, files=None, **fields):
    """Start a project whose hooks are installed by the runner alone, without `init`."""
    use(project, runner)
    own, commands = {}, [("adversarial-review", "init", "--native")]
    if runner == "lefthook":
        script = 'exec adversarial-review pre-push "$@"\n'
        own = {
            "lefthook.yml": LEFTHOOK.format(commit=hook),
            ".lefthook/pre-push/adversarial-review.sh": script,
        }
        commands = [("lefthook", "install")]
    elif runner != "native":
        own = {".pre-commit-config.yaml": runner_config(hook, **fields)}
        stages = ("post-commit",) if hook.endswith("-warm") else ("pre-commit", "pre-push")
        commands = [(runner, "install", *(f"--hook-type={stage}" for stage in stages))]
    project.start(config or project.panel("alpha"), own | (files or {}))
    for command in commands:
        result = project.run(*command)
        assert result.code == 0, result.output
    return project


def logged(project):
    path = project.root / ".git" / "adversarial-review" / "log.jsonl"
    return [json.loads(line)["value"] for line in path.read_text().splitlines()] if path.exists() else []


def on_remote(project):
    return project.git("--git-dir", str(project.remote), "branch", "--format=%(refname:short)").split()


def wait_for(condition):
    """The limit only turns a hang into a failure."""
    limit = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < limit, "it never happened"
        time.sleep(0.03)
    return result


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def held_panel(project, name="alpha"):
    """Config for a reviewer that records its call, and then gives no answer until `release`."""
    config = project.panel(name)
    wait = f'answer=$("$@"); until [ -e {project.folder}/released ]; do sleep 0.05; done; printf %s "$answer"'
    return config.replace("command = [", f'command = ["sh", "-c", {json.dumps(wait)}, "sh", ')


def release(project):
    (project.folder / "released").touch()


class Running:
    """A command in a process group of its own, as a shell would start it."""

    def __init__(self, project, *argv):
        self._log = project.folder / "running.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                argv,
                cwd=project.root,
                env=project.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A suite that was started in the background passes on "ignore Ctrl-C".
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.signal_all(signal.SIGKILL)
        self.process.wait()

    def signal_all(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def descendant(self, word):
        """The deepest process that runs a program of this name."""
        top = psutil.Process(self.process.pid)
        found = []
        for process in (top, *top.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                if word in (os.path.basename(part) for part in process.cmdline()[:2]):
                    found.append((len(process.parents()), process))
        return max(found, key=lambda pair: pair[0])[1]

    def finish(self):
        return self.process.wait(timeout=60), self._log.read_text()
