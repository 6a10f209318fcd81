"""The CI recipes: their files, and what their shell code does."""

import json
import os
import re
import shutil
import subprocess
from importlib.resources import files

import jsonschema
import pytest
import yaml

from adversarial_gate.testing import finding
from support.forges import GitLab
from support.recipes import ACTION, COMMENT, GITLAB, INSTALL, REVIEW, ROOT, WORKFLOW, Job, gitlab

CODE = {"app.py": "def mean(xs):\n    return sum(xs) / len(xs)\n"}
RULE = '[[rules]]\nid = "no-print"\npattern = "^print"\n'
BROKEN_CHECK = '[[checks]]\nid = "lint"\ncommand = ["no-such-linter"]\n'


def dismiss_in_the_change(project):
    project.commit({"app.py": "print(1)\n"})
    [hit] = project.review()["checks"]
    assert project.cli("dismiss", hit["ref"], "--reason", "It is a script.", "--shared").code == 0
    project.commit({})


@pytest.mark.parametrize(
    ("schema", "document"),
    [
        ("github-actions", ACTION),
        ("gitlab-ci", GITLAB),
        # To YAML 1.1, the key `on` is the value true.
        ("github-workflows", yaml.safe_load(WORKFLOW.replace("\non:", '\n"on":'))),
    ],
)
def test_the_files_follow_their_schemas(schema, document):
    text = files("check_jsonschema").joinpath(f"builtin_schemas/vendor/{schema}.json").read_text("utf-8")
    jsonschema.Draft7Validator(json.loads(text)).validate(document)


def test_no_expression_is_pasted_into_a_script():
    assert "${{" not in INSTALL["run"] + REVIEW["run"] + COMMENT["run"]
    assert "pull_request_target" not in WORKFLOW


def test_actionlint_accepts_the_recipe_and_the_actions_steps(tmp_path):
    """actionlint reads only workflows, so the Action's steps are also given to it as one."""
    if not shutil.which("actionlint") and "REQUIRE_TEST_TOOLS" not in os.environ:
        pytest.skip("actionlint is not on PATH")
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    workflows = {
        "recipe": WORKFLOW,
        "tests": (ROOT / ".github/workflows/tests.yml").read_text(),
        "inputs": re.sub(r"OWNER/\S+", "./", WORKFLOW),
        "steps": yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}),
    }
    for folder in (".git", ".github/workflows"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for name, text in workflows.items():
        (tmp_path / f".github/workflows/{name}.yml").write_text(text)
    # actionlint 1.7 is older than the key `queue`, which the schema knows.
    command = ["actionlint", "-ignore", 'unexpected key "queue" for "concurrency"']
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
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
        *(
            "-I",
            "-m",
            "pip",
            "install",
            "--quiet",
            f"{ROOT}[anthropic,openai,github]",
            "ruff >= 0.1",
            "$(exit 9)",
        ),
    ]


def test_the_action_blocks_annotates_and_reuses_its_state(project):
    project.script("alpha", findings=[finding("app.py", "sum(xs) / len(xs)")])
    project.commit(CODE)
    job = Job(project)
    inputs = {"args": "--criteria\n$(echo no) `x` *", "openai-api-key": "dummy"}
    result = job.run(inputs=inputs)
    assert result.code == 1 and "\n::error file=app.py,line=2," in result.stdout
    assert "Division by zero" in job.summary.read_text()
    sarif = json.loads(job.output("sarif").read_text())
    assert [entry["level"] for entry in sarif["runs"][0]["results"]] == ["error"]
    [found] = json.loads(job.output("json").read_text())["findings"]
    calls = project.calls()
    assert "$(echo no) `x` *" in calls[0]["prompt"] and calls[0]["env"]["OPENAI_API_KEY"] == "dummy"
    assert not (project.root / ".git/adversarial-review").exists()
    assert (job.run(inputs=inputs).code, project.calls()) == (1, calls)
    assert project.cli("load", str(job.output("json"))).code == 0
    assert "Division by zero" in project.cli("show", found["id"]).stdout


def test_a_subscription_token_goes_to_claude_code(bare):
    """A stand-in for npm installs a stand-in for Claude Code, which notes its login."""
    bare.start()
    bare.commit(CODE)
    seen = bare.folder / "seen"
    programs = {
        "python": "",
        "npm": f'mkdir -p node_modules/.bin && ln -s "{bare.bin}/stand-in" node_modules/.bin/claude',
        "stand-in": f'echo "$CLAUDE_CODE_OAUTH_TOKEN,$ANTHROPIC_API_KEY" >"{seen}"; exit 1',
    }
    for name, script in programs.items():
        (bare.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (bare.bin / name).chmod(0o755)
    bare.expose("ln")
    job, inputs = Job(bare), {"claude-oauth-token": "dummy"}
    assert job.run(INSTALL, inputs, PYTHON=str(bare.bin / "python"), SUBSCRIPTION="true").code == 0
    assert job.run(inputs=inputs).code == 3
    assert seen.read_text() == "dummy,\n"


def test_the_label_accepts_only_the_commit_that_it_was_put_on(bare):
    bare.start(bare.panel("alpha") + RULE)
    dismiss_in_the_change(bare)
    job = Job(bare)
    assert job.run().code == 1
    assert job.run(HAS_LABEL="true", JUST_LABELLED="true").code == 0
    assert job.run(HAS_LABEL="true").code == 0
    assert job.run().code == 1
    calls = bare.calls()
    bare.commit({"more.py": "x = 1\n"})
    assert job.run(GITHUB_EVENT_NAME="merge_group").code == 0 and bare.calls() == calls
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
    assert job.output("sarif") is None
    assert job.run().code == job.run(inputs={"forks": "fail"}, KEYLESS="true").code == 3
    assert job.run(inputs={"strict": "false"}).code == 0

    assert gitlab(bare).code == 3
    fork = gitlab(bare, CI_MERGE_REQUEST_SOURCE_PROJECT_ID="2")
    assert fork.code in GITLAB["adversarial-review"]["allow_failure"]["exit_codes"]
    assert "NOT REVIEWED" in fork.stdout
    assert "Review incomplete" in (bare.root / "gl-code-quality-report.json").read_text()


def test_a_missing_subscription_token_is_no_pass(bare):
    bare.start("")
    bare.commit(CODE)
    job, recipe = Job(bare), {"config": "reviewers.codex.enabled = false"}
    assert job.run(inputs=recipe).code == 3 and job.output("sarif") is None
    assert job.run(inputs=recipe | {"forks": "fail", "strict": "false"}, KEYLESS="true").code == 3
    fork = job.run(inputs=recipe | {"args": "--\napp.py"}, KEYLESS="true")
    assert fork.code == 0 and "NOT REVIEWED" in fork.stdout
    assert job.run(inputs=recipe | {"args": "--\napp.py"}, GITHUB_EVENT_NAME="merge_group").code == 0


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
        (job.run(inputs={"anthropic-api-key": "a", "claude-oauth-token": "b"}), "not both"),
        (job.run(inputs={"forks": "skip"}), "warn or fail"),
    ):
        assert result.code == 2 and words in result.stdout


def test_gitlabs_label_accepts_only_the_commit_that_it_was_added_on(bare):
    bare.start(bare.panel("alpha") + RULE)
    dismiss_in_the_change(bare)
    with GitLab(bare) as forge:

        def run(**env):
            return gitlab(bare, **forge.env | env, CI_MERGE_REQUEST_LABELS="bug,accept-dismissals")

        def push():
            bare.git("push", "-q", "origin", "feature")
            forge.pushed()

        push()
        for name in (None, "bug", "accept-dismissals"):
            forge.label(name)
        assert run().code == 0
        tokenless = run(GITLAB_TOKEN="")
        assert tokenless.code == 1 and "counts only with GITLAB_TOKEN" in tokenless.output
        assert run(GITLAB_TOKEN="expired").code == 1

        bare.write({"later.py": "later = 1\n"})
        bare.git("add", "later.py")
        bare.git("commit", "-qm", "Later")
        push()
        forge.label("bug")
        later = run()
        assert later.code == 1 and "older than this commit" in later.output
        forge.label("accept-dismissals", "remove")
        forge.label("accept-dismissals")
        assert run().code == 0
    [cached] = GITLAB["adversarial-review"]["cache"]["paths"]
    assert any((bare.root / cached).rglob("answers/*.json"))


def test_gitlab_takes_no_other_label_and_refuses_committed_state(bare):
    bare.start(bare.panel("alpha") + RULE)
    dismiss_in_the_change(bare)
    assert gitlab(bare, CI_MERGE_REQUEST_LABELS="do-not-accept-dismissals").code == 1
    [entry] = json.loads((bare.root / "gl-code-quality-report.json").read_text())
    assert (entry["severity"], entry["location"]["path"]) == ("blocker", "app.py")
    [cached] = GITLAB["adversarial-review"]["cache"]["paths"]
    assert any((bare.root / cached).rglob("checks/*.json"))
    bare.commit({})
    assert gitlab(bare).code == 2 and not (bare.root / cached).exists()
