import json

import pytest

from support.fake_cli import FakeCli
from support.runners import wire

CLAUDE = 'panel = ["claude"]\n'
ANSWER = [
    {"type": "system", "subtype": "init", "model": "some-model"},
    {"type": "result", "subtype": "success", "structured_output": {"ok": True}},
]


def doctor(project, *args, env=None):
    result = project.cli("doctor", "--format", "json", *args, env=env)
    report = json.loads(result.stdout)
    assert result.code == bool(report["problems"])
    return report


def item(report, topic):
    return [entry for entry in report["items"] if entry["topic"] == topic][-1]


def states(report):
    return {reviewer["name"]: reviewer["state"] for reviewer in report["reviewers"]}


def refusal(status, text):
    return [{"type": "result", "is_error": True, "api_error_status": status, "result": text}]


def probes(cli):
    return [run for run in cli.runs if run["args"][0] == "-p"]


@pytest.fixture
def claude(bare):
    cli = FakeCli(bare, "claude")
    cli.replay(ANSWER)
    return cli


def test_a_healthy_repository_and_no_command_is_run(project):
    project.cli("init", "--warm")
    report = doctor(project)
    assert states(report) == {"alpha": "ready", "beta": "ready"}
    assert {entry["status"] for entry in report["items"]} == {"ok"}
    assert (
        "origin/main" in item(report, "base")["detail"] and "origin/main" in item(report, "config")["detail"]
    )
    assert "post-commit" in item(report, "warming")["detail"]
    assert project.calls() == []


def test_a_fresh_machine_gets_remedies(bare):
    bare.start()
    result = bare.cli("doctor")
    assert result.code == 1
    for words in ("not_installed", "npm install -g @openai/codex", "adversarial-review init", "3 problems."):
        assert words in result.stdout


def test_the_model_is_probed_once_an_hour_and_sees_no_code(bare, claude):
    bare.start(CLAUDE)
    assert doctor(bare, "--no-probe")["reviewers"][0]["models"] == [] == probes(claude)
    report = doctor(bare)
    assert report["reviewers"][0]["detail"] == "some-model answered"
    assert item(report, "panel")["status"] == "warning"
    assert "0 min ago" in doctor(bare)["reviewers"][0]["detail"]
    (probe,) = probes(claude)
    assert not probe["cwd"].startswith(str(bare.root)) and len(probe["stdin"]) < 200

    (stored,) = bare.home.rglob("model-*.json")
    old = json.loads(stored.read_text())
    old["value"]["time"] -= 3601
    stored.write_text(json.dumps(old))
    doctor(bare)
    doctor(bare, "--refresh")
    assert len(probes(claude)) == 3


def test_a_probe_that_times_out_counts_as_ready(bare, claude):
    bare.start(CLAUDE)
    claude.on("--version", hang=True)
    claude.replay(hang=True)
    (reviewer,) = doctor(bare, "--timeout", "0.2")["reviewers"]
    assert reviewer["state"] == "ready" and "timed out" in reviewer["detail"]


@pytest.mark.parametrize(
    ("events", "state", "remedy"),
    [
        (refusal(401, "Bad key"), "not_authed", "claude auth login"),
        (refusal(404, "No such model"), "model_unusable", "Set `model`"),
        ([{"type": "result", "result": "Hello!"}], "failed", "JSON"),
    ],
)
def test_a_failed_probe_has_a_remedy_and_is_not_remembered(bare, claude, events, state, remedy):
    bare.start(CLAUDE)
    claude.replay(events)
    (reviewer,) = doctor(bare)["reviewers"]
    assert reviewer["state"] == state and remedy in reviewer["remedy"]
    claude.replay(ANSWER)
    assert states(doctor(bare)) == {"claude": "ready"}


def test_a_logout_shows_at_once(bare, claude):
    bare.start(CLAUDE)
    doctor(bare)
    claude.on("auth", [{"loggedIn": False}])
    assert states(doctor(bare)) == {"claude": "not_authed"}


def test_a_cool_down_is_shown_and_respected(bare, claude):
    bare.start(CLAUDE)
    claude.replay(refusal(429, "Usage limit"))
    doctor(bare)
    (reviewer,) = doctor(bare, "--refresh")["reviewers"]
    assert reviewer["state"] == "rate_limited" and "Don't retry" in reviewer["remedy"]
    assert len(probes(claude)) == 1


def test_a_nested_reviewer_is_named_and_not_run(bare):
    codex = FakeCli(bare, "codex")
    bare.start('panel = ["codex"]\n')
    assert states(doctor(bare, env={"CODEX_SANDBOX": "seatbelt", "CODEX_THREAD_ID": "1"})) == {
        "codex": "nested"
    }
    assert codex.runs == []


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (CLAUDE + 'allowed_vendors = ["openai"]\n', {"claude": "disabled"}),
        ('panel = ["codex"]\n', {"claude": "disabled"}),
        (CLAUDE + "allowed_vendor = []\n", {}),
    ],
)
def test_a_vendor_that_an_uncommitted_config_may_rule_out_is_not_called(bare, claude, edit, expected):
    bare.start(CLAUDE)
    bare.write({".adversarial-review.toml": edit})
    assert states(doctor(bare)) == expected
    assert probes(claude) == []


@pytest.mark.parametrize(
    ("text", "said"), [("pannel = []", "Did you mean `panel`?"), ('panel = ["claud"]', "Unknown reviewer")]
)
def test_a_broken_config_is_a_finding(project, text, said):
    project.write({"other.toml": text})
    report = doctor(project, "--config", "other.toml")
    assert item(report, "config")["status"] == "problem" and said in item(report, "config")["detail"]
    assert item(report, "base")["status"] == "ok"


def test_an_edit_that_waits_for_the_merge_is_pointed_out(project):
    project.commit({".adversarial-review.toml": project.panel("alpha", "beta", extra="deep_lines = 9")})
    assert "applies once merged" in item(doctor(project), "config")["detail"]


@pytest.mark.parametrize(
    ("command", "status", "remedy"),
    [
        ("git remote remove origin; git branch -D main", "warning", "set-head"),
        ("git checkout --orphan island; git commit -m Island", "warning", "--base"),
        ("echo 'base = \"nowhere\"' >other.toml", "problem", "Fetch it"),
    ],
)
def test_a_base_that_cannot_be_used(project, command, status, remedy):
    project.write({"other.toml": ""})
    project.run("sh", "-c", command)
    base = item(doctor(project, "--config", "other.toml"), "base")
    assert base["status"] == status and remedy in base["remedy"]


def test_a_runners_hook_alone_is_not_enough(bare):
    report = doctor(wire(bare, "prek"))
    assert item(report, "commit hook")["status"] == "ok"
    assert (
        item(report, "push hook")["status"] == "warning" and "one ref" in item(report, "push hook")["detail"]
    )


def test_hooks_that_cannot_work_are_problems(project):
    project.cli("init", "--native")
    project.write({".pre-commit-config.yaml": "repos: [\n"})
    program = (project.bin / "adversarial-review").rename(project.folder / "moved")
    output = project.run(str(program), "doctor").stdout
    assert "lets everything through" in output and "is not valid" in output and "3 problems" in output


@pytest.mark.parametrize(("script", "said"), [("echo git version 2.37.1", "too old"), (None, "not found")])
def test_git_is_old_or_missing(bare, script, said):
    git = bare.bin / "git"
    git.unlink()
    if script:
        git.write_text(f"#!/bin/sh\n{script}\n")
        git.chmod(0o755)
    found = item(doctor(bare), "git")
    assert said in found["detail"] and "2.38" in found["remedy"]


@pytest.mark.parametrize(
    "source",
    ["1 / 0", "from adversarial_gate.plugins import hookimpl\n@hookimpl\ndef register_checks(): 1 / 0"],
)
def test_a_broken_plugin_is_named_even_outside_a_repository(bare, source):
    entry = "[adversarial_gate]\nfaulty = faulty\n"
    info = {"x-1.dist-info/METADATA": "Name: x\nVersion: 1\n", "x-1.dist-info/entry_points.txt": entry}
    bare.write({"faulty.py": source, **info})
    report = doctor(bare, env={"PYTHONPATH": str(bare.root)})
    assert "faulty is broken: ZeroDivisionError" in item(report, "plugin")["detail"]
    assert "not a git repository" in item(report, "hooks")["detail"]
