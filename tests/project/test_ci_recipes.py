"""The Action's and the GitLab job's own shell code, run on a scratch repository."""

import json
import os
import re
import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
import yaml

from adversarial_gate.testing import finding

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOW = (ROOT / "examples/ci/github.yml").read_text()
GITLAB = yaml.safe_load((ROOT / "examples/ci/gitlab.yml").read_text())
INSTALL, REVIEW = (step for step in ACTION["runs"]["steps"] if "run" in step)
CODE = {"app.py": "def mean(xs):\n    return sum(xs) / len(xs)\n"}
RULE = '[[rules]]\nid = "no-print"\npattern = "^print"\n'
BROKEN_CHECK = '[[checks]]\nid = "lint"\ncommand = ["no-such-linter"]\n'


def dismiss_in_the_change(project):
    project.commit({"app.py": "print(1)\n"})
    [hit] = project.review()["checks"]
    assert project.cli("dismiss", hit["ref"], "--reason", "It is a script.", "--shared").code == 0
    project.commit({})


class Job:
    """Stands in for GitHub's runner: fills in a step's env, and runs it as `shell: bash` does."""

    def __init__(self, project):
        self.project, self.temp = project, project.folder / "runner temp"
        project.expose("mkdir")
        (self.temp / "adversarial-review/venv").mkdir(parents=True)
        (self.temp / "adversarial-review/venv/bin").symlink_to(project.bin)
        self.summary, self.outputs = self.temp / "summary", self.temp / "outputs"

    def run(self, step=REVIEW, inputs=(), **env):
        given = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()} | dict(inputs)
        context = {f"inputs.{name}": value for name, value in given.items()} | {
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
    project.expose(*(name for name in ("mkdir", "mktemp", "rm") if not (project.bin / name).exists()))
    runner = {
        "GITLAB_CI": "true",
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
        "CI_MERGE_REQUEST_PROJECT_ID": "1",
        "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": "1",
    }
    return project.run("bash", "-eo", "pipefail", "-c", *job["script"], env=runner | job["variables"] | env)


@pytest.mark.parametrize(("schema", "document"), [("github-actions", ACTION), ("gitlab-ci", GITLAB)])
def test_the_files_follow_their_schemas(schema, document):
    text = files("check_jsonschema").joinpath(f"builtin_schemas/vendor/{schema}.json").read_text("utf-8")
    jsonschema.Draft7Validator(json.loads(text)).validate(document)


def test_no_expression_is_pasted_into_a_script():
    assert "${{" not in INSTALL["run"] + REVIEW["run"]
    assert "pull_request_target" not in WORKFLOW


def test_actionlint_accepts_the_recipe_and_the_actions_steps(tmp_path):
    """actionlint reads only workflows, so the Action's steps are also given to it as one."""
    if not shutil.which("actionlint") and "REQUIRE_TEST_TOOLS" not in os.environ:
        pytest.skip("actionlint is not on PATH")
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    workflows = {
        "recipe": WORKFLOW,
        "inputs": re.sub(r"OWNER/\S+", "./", WORKFLOW),
        "steps": yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}),
    }
    for folder in (".git", ".github/workflows"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for name, text in workflows.items():
        (tmp_path / f".github/workflows/{name}.yml").write_text(text)
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_the_install_step_passes_packages_as_they_are(project):
    """A stand-in for Python records its arguments: a real install needs the network."""
    python = project.bin / "python"
    python.write_text("#!/bin/sh\nprintf '%s\\n' \"$@\"\n")
    python.chmod(0o755)
    job = Job(project)
    result = job.run(INSTALL, {"packages": "ruff >= 0.1\n\n$(exit 9)"}, PYTHON=str(python))
    assert result.stdout.splitlines() == [
        *("-I", "-m", "venv", str(job.temp / "adversarial-review/venv")),
        *("-I", "-m", "pip", "install", "--quiet", f"{ROOT}[anthropic,openai]", "ruff >= 0.1", "$(exit 9)"),
    ]


def test_the_action_blocks_annotates_and_reuses_its_state(project):
    project.script("alpha", findings=[finding("app.py", "sum(xs) / len(xs)")])
    project.commit(CODE)
    job = Job(project)
    inputs = {"args": "--criteria\n$(echo no) `x` *", "openai-api-key": "dummy"}
    result = job.run(inputs=inputs)
    assert result.code == 1 and "\n::error file=app.py,line=2," in result.stdout
    assert "Division by zero" in job.summary.read_text()
    sarif = json.loads(Path(job.outputs.read_text().strip().removeprefix("sarif=")).read_text())
    assert [entry["level"] for entry in sarif["runs"][0]["results"]] == ["error"]
    calls = project.calls()
    assert "$(echo no) `x` *" in calls[0]["prompt"] and calls[0]["env"]["OPENAI_API_KEY"] == "dummy"
    assert not (project.root / ".git/adversarial-review").exists()
    assert (job.run(inputs=inputs).code, project.calls()) == (1, calls)


def test_the_label_accepts_only_the_commit_that_it_was_put_on(bare):
    bare.start(bare.panel("alpha") + RULE)
    dismiss_in_the_change(bare)
    job = Job(bare)
    assert job.run().code == 1
    assert job.run(HAS_LABEL="true", JUST_LABELLED="true").code == 0
    assert job.run(HAS_LABEL="true").code == 0
    assert job.run().code == 1
    bare.commit({"more.py": "x = 1\n"})
    later = job.run(HAS_LABEL="true")
    assert later.code == 1 and "Add it again" in later.stdout


def test_without_keys_only_a_fork_gets_through_and_loudly(bare):
    bare.start()
    bare.commit(CODE)
    job = Job(bare)
    fork = job.run(KEYLESS="true")
    assert fork.code == 0 and re.search(r"^::warning .*NOT REVIEWED::.*no model reviewed", fork.stdout, re.M)
    summary = job.summary.read_text()
    assert "INCOMPLETE" in summary and "NOT REVIEWED" in summary and "PASS" not in summary + fork.stdout
    assert job.outputs.read_text() == ""
    assert job.run().code == job.run(inputs={"forks": "fail"}, KEYLESS="true").code == 3
    assert job.run(inputs={"strict": "false"}).code == 0

    assert gitlab(bare).code == 3
    fork = gitlab(bare, CI_MERGE_REQUEST_SOURCE_PROJECT_ID="2")
    assert fork.code in GITLAB["adversarial-review"]["allow_failure"]["exit_codes"]
    assert "NOT REVIEWED" in fork.stdout
    assert "Review incomplete" in (bare.root / "gl-code-quality-report.json").read_text()


@pytest.mark.parametrize(("config", "status"), [(RULE, 1), (BROKEN_CHECK, 3)])
def test_a_fork_still_has_to_get_through_the_checks(bare, config, status):
    bare.start(config)
    bare.commit({"app.py": "print(1)\n"})
    assert Job(bare).run(KEYLESS="true").code == status
    assert gitlab(bare, CI_MERGE_REQUEST_SOURCE_PROJECT_ID="2").code == status


def test_the_action_refuses_bad_input_and_pull_request_target(project):
    job = Job(project)
    for result, words in (
        (job.run(GITHUB_EVENT_NAME="pull_request_target"), "Use pull_request"),
        (job.run(inputs={"strict": "yes"}), "true or false"),
        (job.run(inputs={"forks": "skip"}), "warn or fail"),
    ):
        assert result.code == 2 and words in result.stdout


def test_gitlab_takes_the_label_and_refuses_committed_state(bare):
    bare.start(bare.panel("alpha") + RULE)
    dismiss_in_the_change(bare)
    assert gitlab(bare, CI_MERGE_REQUEST_LABELS="do-not-accept-dismissals").code == 1
    [entry] = json.loads((bare.root / "gl-code-quality-report.json").read_text())
    assert (entry["severity"], entry["location"]["path"]) == ("blocker", "app.py")
    assert gitlab(bare, CI_MERGE_REQUEST_LABELS="bug,accept-dismissals").code == 0
    [cached] = GITLAB["adversarial-review"]["cache"]["paths"]
    assert any((bare.root / cached).rglob("answers/*.json"))
    bare.commit({})
    assert gitlab(bare).code == 2 and not (bare.root / cached).exists()
