"""The Action's and the GitLab job's own shell code, run on a scratch repository."""

import os
import re
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOW = (ROOT / "examples/ci/github.yml").read_text()
GITLAB = yaml.safe_load((ROOT / "examples/ci/gitlab.yml").read_text())
INSTALL, REVIEW, COMMENT = (step for step in ACTION["runs"]["steps"] if "run" in step)


class Job:
    """Stands in for GitHub's runner: fills in a step's env, and runs it as `shell: bash` does."""

    def __init__(self, project):
        self.project, self.temp = project, project.folder / "runner temp"
        project.expose("mkdir")
        (self.temp / "adversarial-review/venv").mkdir(parents=True)
        (self.temp / "adversarial-review/venv/bin").symlink_to(project.bin)
        self.summary, self.outputs = self.temp / "summary", self.temp / "outputs"

    def output(self, name):
        paths = dict(line.split("=", 1) for line in self.outputs.read_text().splitlines())
        return Path(paths[name]) if name in paths else None

    def run(self, step=REVIEW, inputs=(), **env):
        given = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()} | dict(inputs)
        context = {f"inputs.{name}": value for name, value in given.items()} | {
            "inputs.name || github.job": "review",
            "runner.temp": str(self.temp),
            "github.event.pull_request.head.sha": self.project.git("rev-parse", "HEAD"),
        }
        fill = lambda match: context.get(match[1], "false")  # noqa: E731
        runner = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_BASE_REF": "main",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "GITHUB_OUTPUT": str(self.outputs),
            "RUNNER_TEMP": str(self.temp),
        }
        own = {
            name: re.sub(r"\$\{\{ (.*?) }}", fill, value, flags=re.S) for name, value in step["env"].items()
        }
        self.outputs.write_text("")
        return self.project.run("bash", "-eo", "pipefail", "-c", step["run"], env=runner | own | env)


def gitlab(project, **env):
    job = GITLAB["adversarial-review"]
    project.expose("mkdir", "mktemp", "rm")
    image = project.folder / "image"
    image.mkdir(exist_ok=True)
    (image / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (image / "python").chmod(0o755)
    runner = {
        "GITLAB_CI": "true",
        "CI_COMMIT_SHA": project.git("rev-parse", "HEAD"),
        "PATH": f"{project.env['PATH']}{os.pathsep}{image}",
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
        "CI_MERGE_REQUEST_PROJECT_ID": "1",
        "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": "1",
    }
    return project.run("bash", "-eo", "pipefail", "-c", *job["script"], env=runner | job["variables"] | env)
