"""The real coding agents, in a repository that `init --agent` has set up."""

import json

import pytest
from contract.standin import Say, Use

from support.runners import logged
from support.stories import CODE, FIXED, raise_bug

CLAUDE = ("claude", "-p", "Write mean().", "--output-format", "json", "--allowedTools", "Write,Bash")
BLOCKER = "Division by zero on an empty list"


def adopt(setup, agent):
    """The agent is the real program. The reviewers are scripted."""
    project = setup.project
    setup.connect(agent)
    project.start(project.panel("alpha", "beta"))
    assert project.cli("init", "--agent", agent, "--stop-hook").code == 0
    project.commit({}, "Adopt the gate")
    project.git("push", "--no-verify", "origin", "HEAD:main")
    raise_bug(project)
    return project


def play(api, *turns):
    remaining = iter(turns)
    api.script = lambda call: next(remaining, Say("Done.")) if '"tools":[{' in call.text else Say("A title")


def test_claude_is_stopped_once_repairs_its_work_and_the_push_is_free(setup, api):
    project = adopt(setup, "claude")
    path = str(project.root / "stats.py")
    play(
        api,
        Use([("Write", {"file_path": path, "content": CODE})]),
        Say("It is done."),
        Use([("Write", {"file_path": path, "content": FIXED})]),
        Say("Repaired."),
    )
    # The finding is raised once, and the challenger then sees the guard.
    repaired = {"verdict": "fixed", "quote": "if not values:"}
    script = api.script

    def reviewers_follow(call):
        if BLOCKER in call.text:
            for name in ("alpha", "beta"):
                project.script(name, verdict=repaired)
        return script(call)

    api.script = reviewers_follow
    result = project.run(*CLAUDE)

    assert json.loads(result.stdout)["result"] == "Repaired.", result.output
    assert "Work with the adversarial-review git gate" in api.received, "the skill is offered"
    assert BLOCKER in api.calls[-1].text
    assert [run["gate"] for run in logged(project)] == ["fail", "pass"]
    assert (project.root / "stats.py").read_text() == FIXED

    paid = len(project.calls())
    project.git("add", "stats.py")
    project.git("commit", "-m", "Add mean")
    pushed = project.run("git", "push", "origin", "feature")
    assert pushed.code == 0 and "PASS" in pushed.output
    assert len(project.calls()) == paid


def test_claude_must_ask_before_it_goes_round_the_gate(setup, api):
    project = adopt(setup, "claude")
    asked = [
        "adversarial-review dismiss 12345678 --reason wrong",
        f"cd . && {project.bin}/adversarial-review dismiss 12345678 --reason wrong",
        "git push origin feature --no-verify",
        "git commit --allow-empty -m Change -n",
        "git -c core.hooksPath=/dev/null push origin feature",
        "SKIP=adversarial-review git push origin feature",
    ]
    free = ["git commit --allow-empty -m Change", "adversarial-review --version"]
    play(api, Use([("Bash", {"command": command}) for command in asked + free]))

    result = json.loads(project.run(*CLAUDE, env={"SHELL": str(project.bin / "bash")}).stdout)
    assert [denial["tool_input"]["command"] for denial in result["permission_denials"]] == asked


def test_codex_is_handed_the_blocker_once_for_the_same_work(setup, api):
    project = adopt(setup, "codex")
    with (project.home / ".codex/config.toml").open("a") as config:
        config.write(f'[projects.{json.dumps(str(project.root))}]\ntrust_level = "trusted"\n')
    project.write({"stats.py": CODE})
    api.script = lambda call: Say("It is done.")

    result = project.run("codex", "exec", "--dangerously-bypass-hook-trust", "Write mean().")
    assert [BLOCKER in call.text for call in api.calls] == [False, True], result.output
    assert "Work with the adversarial-review git gate" in api.received, "the skill is offered"


@pytest.mark.parametrize(
    ("command", "decision"),
    [
        ("adversarial-review dismiss 12345678", "prompt"),
        ("git push --no-verify origin", "prompt"),
        ("git push origin", None),
    ],
)
def test_codex_reads_the_rules(setup, command, decision):
    project = adopt(setup, "codex")
    rules = ".codex/rules/adversarial-review.rules"
    result = project.run("codex", "execpolicy", "check", "--rules", rules, "--", *command.split())
    assert json.loads(result.stdout).get("decision") == decision
