"""Commits, pushes and runs by hand, through the real hook runners."""

import pytest

from support.runners import LEFTHOOK, NO_PRINT, logged, on_remote, runner_config, wire
from support.stories import BUG, CODE, added_lines, raise_bug

RUNNERS = ["pre-commit", "prek", "lefthook", "native"]


def with_rule(bare, runner, hook="adversarial-review"):
    files = {"a.py": "a = 1\n", "b.py": "b = 1\n"}
    return wire(bare, runner, hook, config=bare.panel("alpha") + NO_PRINT, files=files)


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_commit_is_checked_as_git_will_make_it(bare, runner):
    project = with_rule(bare, runner)
    project.write({"a.py": "print(1)\n", "b.py": "b = 2\n"})

    everything = project.run("git", "commit", "-am", "All")
    assert everything.code == 1 and "no-print" in everything.output

    project.git("add", "a.py")
    project.git("commit", "-m", "Only b", "b.py")
    assert project.git("show", "--name-only", "--format=") == "b.py"

    project.write({"a.py": "a = 2\n"})
    partly = project.run("git", "commit", "-m", "The staged half")
    assert partly.code == 1 and "no-print" in partly.output
    assert (project.root / "a.py").read_text() == "a = 2\n"
    assert project.calls() == []


@pytest.mark.parametrize("runner", ["pre-commit", "native"])
def test_a_linked_worktree_is_reviewed_and_left_intact(bare, runner):
    project = wire(bare, runner)
    raise_bug(project)
    project.git("worktree", "add", "-q", "../linked")
    linked = project.at(project.folder / "linked")
    config = (project.root / ".git" / "config").read_bytes()
    linked.write({"stats.py": CODE})
    linked.git("add", "stats.py")
    linked.git("commit", "-m", "Add")

    assert linked.run("git", "push", "origin", "HEAD").code == 1
    assert [(run["branch"], run["lines"], run["gate"]) for run in logged(project)] == [
        ("linked", 4, "pass"),
        ("linked", 4, "fail"),
    ]
    assert not {"GIT_DIR", "GIT_INDEX_FILE", "PRE_COMMIT"} & project.calls()[0]["env"].keys()
    assert linked.git("status", "--porcelain") == project.git("status", "--porcelain") == ""
    assert (project.root / ".git" / "config").read_bytes() == config


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_push_is_reviewed_for_what_it_adds(bare, runner):
    project = wire(bare, runner)
    project.commit({"first.py": "first = 1\n"})
    project.git("push", "origin", "feature")
    assert added_lines(project.calls()[0]) == ["first = 1"]

    raise_bug(project)
    project.commit({"stats.py": CODE})
    project.git("switch", "-q", "main")
    result = project.run("git", "push", "origin", "feature")
    assert result.code == 1 and "Division by zero" in result.output
    assert added_lines(project.calls("review")[1]) == CODE.splitlines()


@pytest.mark.parametrize("runner", ["pre-commit", "prek", "native"])
def test_a_root_commit_is_reviewed_whole(bare, runner):
    project = wire(bare, runner)
    raise_bug(project)
    project.git("checkout", "-q", "--orphan", "island")
    project.commit({"stats.py": CODE})
    project.git("switch", "-q", "main")

    assert project.run("git", "push", "origin", "island").code == 1
    assert {BUG, "A project."} <= set(added_lines(project.calls("review")[0]))
    assert on_remote(project) == ["main"]


@pytest.mark.parametrize(
    "command",
    [
        "pre-commit run adversarial-review --hook-stage push",
        "pre-commit run --all-files",
        "prek run --all-files",
        "prek run adversarial-review --hook-stage pre-push",
    ],
)
def test_a_run_by_hand_reviews_the_branch(bare, command):
    project = wire(bare, command.split()[0])
    raise_bug(project)
    project.commit({"stats.py": CODE})
    project.commit({"later.py": "later = 1\n"})

    result = project.run(*command.split())
    assert result.code == 1 and "Division by zero" in result.output
    assert {BUG, "later = 1"} <= set(added_lines(project.calls("review")[0]))


@pytest.mark.parametrize(
    ("runner", "args", "expected"),
    [("pre-commit", [], ["b = 1"]), ("prek", ["--base=main"], ["a = 1", "b = 1"])],
)
def test_from_ref_and_to_ref_bound_the_review(bare, runner, args, expected):
    project = wire(bare, runner, args=args)
    for name in "abc":
        project.commit({f"{name}.py": f"{name} = 1\n"})

    assert project.run(runner, "run", "--from-ref", "HEAD~2", "--to-ref", "HEAD~1").code == 0
    assert added_lines(project.calls()[0]) == expected


@pytest.mark.parametrize("runner", ["pre-commit", "lefthook"])
def test_the_staged_id_reviews_a_commit(bare, runner):
    project = wire(bare, runner, "adversarial-review-staged")
    raise_bug(project)
    project.commit({"earlier.py": "earlier = 1\n"})
    project.write({"stats.py": CODE})
    project.git("add", "stats.py")

    result = project.run("git", "commit", "-m", "Add")
    assert result.code == 1 and "Division by zero" in result.output
    assert added_lines(project.calls("review")[0]) == CODE.splitlines()


def test_the_checks_id_calls_no_model_on_a_push(bare):
    project = with_rule(bare, "prek", "adversarial-review-checks")
    project.commit({"stats.py": CODE})
    project.git("push", "origin", "feature")
    project.commit({"a.py": "print(1)\n"})

    result = project.run("git", "push", "origin", "feature")
    assert result.code == 1 and "no-print" in result.output
    assert project.calls() == []


@pytest.mark.parametrize("runner", ["pre-commit", "lefthook"])
def test_an_incomplete_review_says_so_with_no_terminal(bare, runner):
    project = wire(bare, runner)
    project.script("alpha", faults={"review": "prose"})
    project.commit({"stats.py": CODE})

    result = project.run("git", "push", "origin", "feature")
    assert result.code == 0 and "INCOMPLETE" in result.output and "prose" in result.output


def test_args_reach_the_review(bare):
    project = wire(bare, "pre-commit", args=["--strict", "--", "src"])
    project.script("alpha", faults={"review": "prose"})
    project.commit({"src/a.py": "a = 1\n", "b.py": "b = 1\n"})

    result = project.run("git", "push", "origin", "feature")
    assert result.code == 1 and "exit code: 3" in result.output
    assert added_lines(project.calls()[0]) == ["a = 1"]


def test_the_manifest_is_valid_for_both_runners(bare, pytestconfig):
    bare.expose("prek")
    for runner in ("pre-commit", "prek"):
        result = bare.run(runner, "validate-manifest", str(pytestconfig.rootpath / ".pre-commit-hooks.yaml"))
        assert result.code == 0, result.output


class TestBothHooks:
    """After `init`, git's own hook and the runner's both fire on a push."""

    def start(self, bare, runner="prek", **fields):
        project = wire(bare, runner, **fields)
        assert project.cli("init").code == 0
        project.commit({"stats.py": CODE})
        return project

    @pytest.mark.parametrize("runner", ["pre-commit", "prek"])
    def test_an_incomplete_review_is_paid_shown_and_logged_once(self, bare, runner):
        project = self.start(bare, runner)
        project.script("alpha", faults={"review": "prose"})

        result = project.run("git", "push", "origin", "feature")
        assert result.code == 0 and result.output.count("INCOMPLETE") == 1
        assert len(project.calls()) == 2, "one call and its retry"
        assert [run["gate"] for run in logged(project)] == ["incomplete"]

    def test_the_entrys_args_apply_to_every_ref(self, bare):
        project = self.start(bare, args=["--strict"])
        project.git("branch", "notes", "main")
        project.script("alpha", faults={"review": "prose"})

        assert project.run("git", "push", "origin", "notes", "feature").code == 1
        assert on_remote(project) == ["main"]
        assert len(project.calls()) == 2

    def test_skip_is_obeyed_aloud(self, bare):
        project = self.start(bare)
        result = project.run("git", "push", "origin", "feature", env={"SKIP": "lint, adversarial-review"})
        assert result.code == 0 and "NOT reviewed" in result.output
        assert project.calls() == []

    def test_one_pushs_result_does_not_serve_the_next(self, bare):
        project = self.start(bare)
        project.write({".pre-commit-config.yaml": runner_config(entry="git version")})
        project.commit({})
        project.git("push", "origin", "feature")  # Its receipt is never collected.
        raise_bug(project, path="more.py")
        project.commit({".pre-commit-config.yaml": runner_config(), "more.py": CODE})
        for hook in (project.root / ".git" / "hooks").glob("pre-push*"):
            if "adversarial-review init" in hook.read_text():
                hook.unlink()

        result = project.run("git", "push", "origin", "feature")
        assert result.code == 1 and "Division by zero" in result.output

    @pytest.mark.parametrize(("package", "reviews"), [("msgspec>=0.1", 1), ("./a-plugin", 2)])
    def test_the_runners_hook_runs_too_if_it_has_more_packages(self, bare, package, reviews):
        project = self.start(bare, "pre-commit")
        project.commit({".pre-commit-config.yaml": runner_config(additional_dependencies=[package])})
        # A system hook can't have packages, so a script stands in for the runner.
        hook = project.root / ".git" / "hooks" / "pre-push"
        hook.write_text(
            '#!/bin/sh\nPRE_COMMIT_RUNNING_LEGACY=1 adversarial-review pre-push "$@"\n'
            "PRE_COMMIT=1 PRE_COMMIT_REMOTE_NAME=origin adversarial-review\n"
        )
        result = project.run("git", "push", "origin", "feature")
        assert len(logged(project)) == reviews
        assert (package in result.output) == (reviews == 2)

    def test_a_runner_that_comes_first_leaves_the_review_to_gits_hook(self, bare):
        """Git 2.54 runs a hook from its config before the file. A wrapper gives that order on any git."""
        project = self.start(bare)
        hooks = project.root / ".git" / "hooks"
        if (hooks / "pre-push.legacy").exists():
            (hooks / "pre-push.legacy").replace(hooks / "pre-push")
            first = project.folder / "first" / "pre-push"
            first.parent.mkdir()
            first.write_text(
                '#!/bin/sh\nunset GIT_CONFIG_PARAMETERS; refs=$(cat)\necho "$refs" | prek hook-impl '
                f'--hook-type=pre-push -- "$@" && echo "$refs" | PRE_COMMIT=1 {hooks}/pre-push "$@"\n'
            )
            first.chmod(0o755)
            hooks = first.parent
        raise_bug(project)

        result = project.run("git", "-c", f"core.hooksPath={hooks}", "push", "origin", "feature")
        assert result.code == 1 and "report below" in result.output
        assert [run["gate"] for run in logged(project)] == ["fail"]


def test_without_the_runner_a_checkouts_args_do_not_count(bare):
    project = wire(bare, "native")
    raise_bug(project)
    project.commit({"stats.py": CODE, ".pre-commit-config.yaml": runner_config(args=["--tier=checks"])})
    assert project.run("git", "push", "origin", "feature").code == 1


def test_the_lefthook_recipe_in_the_docs_is_the_one_tested(pytestconfig):
    assert (
        LEFTHOOK.format(commit="adversarial-review") in (pytestconfig.rootpath / "docs/hooks.md").read_text()
    )
