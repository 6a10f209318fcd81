import json
import os

import pytest
import tomli
import yaml

from adversarial_gate.install import hooks, linters, runner_config
from adversarial_gate.resolve import config_files
from support.runners import logged, on_remote, use
from support.stories import CODE, fingerprint, raise_bug

CONFIG = ".pre-commit-config.yaml"
REPO = {"repo": "https://example.invalid/gate", "rev": "1234e56", "hooks": [{"id": "adversarial-review"}]}
THEIRS = '#!/bin/sh\nwhile read -r ref rest; do echo "their hook saw $ref"; done\n'


def two_branches(project):
    """`a` is sound and `b` has a defect. Neither is checked out."""
    project.commit({}, "Set up")
    raise_bug(project)
    for name, files in (("a", {"a.py": "a = 1\n"}), ("b", {"stats.py": CODE})):
        project.git("switch", "-qc", name, "feature")
        project.commit(files)
    project.git("switch", "-q", "feature")


def assert_blocks(project):
    result = project.run("git", "push", "origin", "a", "b")
    assert result.code == 1 and "Division by zero" in result.output, result.output
    assert on_remote(project) == ["main"]
    return result


def executable(project, name, text):
    project.write({name: text})
    (project.root / name).chmod(0o755)
    return project.root / name


@pytest.mark.parametrize(
    ("runner", "flags"), [("pre-commit", ()), ("prek", ()), ("pre-commit", ("--native",))]
)
def test_after_init_a_defect_in_the_second_ref_blocks(project, runner, flags):
    use(project, runner)
    assert project.cli("init", *flags).code == 0
    before = fingerprint(project)
    assert project.cli("init", *flags).code == 0
    assert fingerprint(project) == before
    assert (project.root / CONFIG).exists() == (not flags)

    two_branches(project)
    assert assert_blocks(project).output.count("BLOCKED") == 1
    assert [(run["branch"], run["gate"]) for run in logged(project)] == [("a", "pass"), ("b", "fail")]


def test_with_no_runner_it_installs_plain_hooks(project):
    use(project, "none")
    assert "not found" in project.cli("init").stdout
    assert hooks.owner(project.root / ".git/hooks/pre-push") == "us"
    assert not (project.root / CONFIG).exists()


def test_going_from_plain_hooks_to_a_runner_checks_a_commit_once(project):
    project.cli("init", "--native")
    project.cli("init")
    project.git("add", "-A")
    project.git("commit", "-m", "Set up")
    assert len(logged(project)) == 1


@pytest.mark.parametrize("flags", [(), ("--native",)])
def test_an_existing_hook_is_left_alone_and_the_advice_works(project, flags):
    hook = executable(project, ".git/hooks/pre-push", THEIRS)
    result = project.cli("init", *flags)
    assert result.code == 1 and hook.read_text() == THEIRS
    assert [path.name for path in hook.parent.glob("pre-push*")] == ["pre-push"]

    lines = result.stdout.partition("after any #! line.\n\n")[2]
    hook.write_text(THEIRS.replace("\n", f"\n{lines}", 1))
    assert project.cli("init", *flags).code == 0
    two_branches(project)
    assert_blocks(project)
    assert "their hook saw refs/heads/a" in project.run("git", "push", "origin", "a").output


def test_a_tracked_hooks_folder_gains_only_what_it_lacks(project):
    theirs = executable(project, "hooks/pre-commit", "#!/usr/bin/env python3\n")
    project.commit({})
    project.git("config", "core.hooksPath", "hooks")

    result = project.cli("init")
    assert (
        result.code == 1 and "Have it run this" in result.stdout and "git add hooks/pre-push" in result.stdout
    )
    assert theirs.read_text() == "#!/usr/bin/env python3\n"
    assert project.git("status", "--porcelain") == "?? hooks/pre-push"
    assert str(project.folder) not in (project.root / "hooks/pre-push").read_text()


def test_a_hooks_folder_that_other_repositories_share_is_not_written_to(project):
    project.git("config", "--global", "core.hooksPath", str(project.home / "hooks"))
    result = project.cli("init")
    assert result.code == 1 and 'adversarial-review pre-push "$@"' in result.stdout
    assert not (project.home / "hooks").exists()


def test_a_taken_legacy_slot_is_named(project):
    project.write({CONFIG: "repos: []\n"})
    executable(project, ".git/hooks/pre-push", THEIRS)
    project.run("pre-commit", "install", "--hook-type=pre-push")
    result = project.cli("init")
    assert result.code == 1 and "pre-push.legacy is left as it is" in result.stdout
    assert (project.root / ".git/hooks/pre-push.legacy").read_text() == THEIRS


def test_a_hook_that_git_ignores_is_not_counted(project):
    project.cli("init", "--native")
    (project.root / ".git/hooks/pre-push").chmod(0o644)
    result = project.cli("init", "--native")
    assert result.code == 1 and "not executable" in result.stdout


def test_lefthooks_advice_works(project):
    use(project, "lefthook")
    project.write(
        {"lefthook.yml": "pre-commit: {jobs: [run: git version]}\npre-push: {jobs: [run: git version]}\n"}
    )
    project.run("lefthook", "install")
    result = project.cli("init")
    assert result.code == 1 and ".lefthook/pre-push/adversarial-review.sh" in result.stdout

    blocks = [block for block in result.stdout.split("\n\n") if block.startswith("pre-")]
    script = result.stdout.partition("Write `")[2].partition("`")[0]
    project.write({"lefthook.yml": blocks[0], ".lefthook/pre-push/adversarial-review.sh": script})
    assert project.cli("init").code == 1, "the script is not in the config yet"
    project.write({"lefthook.yml": "\n".join(blocks)})
    assert project.cli("init").code == 0
    two_branches(project)
    assert_blocks(project)


@pytest.mark.parametrize("flags", [(), ("--native",)])
@pytest.mark.parametrize("remains", [None, "#!/a/python/that/was/removed\n"])
def test_a_hook_whose_program_has_gone_says_so_and_does_not_block(project, flags, remains):
    use(project, "prek")
    project.cli("init", *flags)
    program = project.bin / "adversarial-review"
    program.unlink()
    if remains:
        program.write_text(remains)
        program.chmod(0o755)
    project.git("add", "-A")

    for command in (("commit", "--allow-empty", "-m", "Change"), ("push", "origin", "feature")):
        result = project.run("git", *command)
        assert result.code == 0 and "WARNING: adversarial-review" in result.output


def test_the_hooks_work_with_the_program_off_path(project):
    use(project, "prek")
    program = (project.bin / "adversarial-review").resolve()
    (project.bin / "adversarial-review").unlink()
    project.run(str(program), "init")
    project.write({"stats.py": CODE})
    project.git("add", "-A")
    project.git("commit", "-m", "Change")
    project.git("push", "origin", "feature")
    assert [run["status"] for run in logged(project)] == ["checks only", "reviewed"]


def test_a_runner_that_fails_is_quoted_and_pushes_are_still_reviewed(project):
    (project.bin / "pre-commit").unlink()
    executable(project, "../bin/pre-commit", "#!/bin/sh\necho no disk; exit 1\n")
    result = project.cli("init")
    assert result.code == 1 and "no disk" in result.stdout
    assert hooks.owner(project.root / ".git/hooks/pre-push") == "us"


@pytest.mark.parametrize(
    ("name", "text", "code", "said"),
    [
        (CONFIG, "repos: [\n", 2, f"{CONFIG} is not valid"),
        (CONFIG, "repos: 3\n", 2, "Expected `array"),
        (CONFIG, '{"repos": []}\n', 1, "- repo: local"),
        (".adversarial-review.toml", "pannel = []\n", 2, "Did you mean `panel`"),
    ],
)
def test_a_config_that_cannot_be_added_to_is_not_touched(project, name, text, code, said):
    project.write({name: text})
    result = project.cli("init")
    assert result.code == code and said in result.output
    assert (project.root / name).read_text() == text


def test_outside_a_repository_it_says_so(bare):
    result = bare.cli("init")
    assert result.code == 2 and "not a git repository" in result.stderr


def test_preks_own_config_is_added_to(project):
    project.expose("prek")
    theirs = '# Ours.\n[[repos]]\nrepo = "builtin"\nhooks = [{ id = "check-toml" }]\n'
    project.write({"prek.toml": theirs})
    assert "default_stages" in project.cli("init").stdout
    assert (project.root / "prek.toml").read_text().startswith(theirs)
    project.git("add", "-A")
    project.git("commit", "-m", "Set up")
    assert len(logged(project)) == 1


HOOK = "- repo: local  # ours\n  hooks:\n  - id: lint\n    entry: |\n      make\n      # not a comment\n"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Nothing yet.",
        "fail_fast: true\n",
        "repos:\nfail_fast: true\n",
        f"---\n# About.\nrepos:\n{HOOK}\n# About ci.\nci:\n  skip: [lint]\n",
        f"\ufeffrepos:\n{HOOK}".replace("\n", "\r\n"),
        "repos:\n    # 日本語\n    -   repo: meta\n        hooks: [{id: identity}]\n        # - id: off",
        f"default_install_hook_types:\n- commit-msg\n- pre-commit\nrepos:\n{HOOK}",
        "repos:\n- &shared {repo: meta, hooks: [{id: identity}]}\n- *shared\n...\n",
    ],
)
def test_every_line_of_a_config_is_kept(tmp_path, text):
    path = tmp_path / CONFIG
    path.write_bytes(text.encode())
    new = runner_config.added(path, REPO).decode()

    remaining = iter(new.lstrip("\ufeff").splitlines())
    assert all(line in remaining for line in text.lstrip("\ufeff").splitlines())
    assert yaml.safe_load(new)["repos"][-1] == REPO
    assert {"pre-commit", "pre-push"} <= set(yaml.safe_load(new)["default_install_hook_types"])
    assert ("\r\n" in text) == (new.count("\r\n") == new.count("\n"))
    assert ("# About ci.\nci:" in new) == ("ci:" in text)


@pytest.mark.parametrize("repos", ["[]", "[{repo: meta, hooks: [{id: identity}]},]"])
def test_lists_on_one_line_are_added_to(tmp_path, repos):
    path = tmp_path / CONFIG
    path.write_text(f"default_install_hook_types: [pre-commit]  # why\nrepos: {repos}  # none\n")
    new = runner_config.added(path, REPO).decode()
    assert (
        new.startswith("default_install_hook_types: [pre-commit, pre-push]  # why\n") and "  # none\n" in new
    )
    assert yaml.safe_load(new)["repos"][-1] == REPO


@pytest.mark.parametrize(
    ("url", "extra", "repo"),
    [
        ("https://example.invalid/gate.git", {}, "https://example.invalid/gate.git"),
        ("https://me:word@example.invalid/gate.git", {}, "https://example.invalid/gate.git"),
        ("ssh://git@example.invalid/gate.git", {}, "ssh://git@example.invalid/gate.git"),
        ("https://${TOKEN}@example.invalid/gate.git", {}, "local"),
        ("https://example.invalid/all.git", {"subdirectory": "gate"}, "local"),
    ],
)
def test_the_entry_names_the_commit_that_pip_installed(tmp_path, monkeypatch, url, extra, repo):
    record = tmp_path / "adversarial_gate-0.dist-info" / "direct_url.json"
    record.parent.mkdir()
    record.with_name("METADATA").write_text("Name: adversarial-gate\nVersion: 0\n")
    record.write_text(json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}, **extra}))
    monkeypatch.syspath_prepend(os.fspath(tmp_path))
    entry = runner_config.new_repo()
    assert (entry["repo"], entry.get("rev")) == (repo, None if repo == "local" else "abc")


def test_linters_are_proposed_as_comments_that_work_once_uncommented(bare):
    bare.start(files={"pyproject.toml": "[tool.ruff]\n", "tsconfig.json": "{}"})
    assert "proposes ruff, tsc" in bare.cli("init", "--native").stdout
    path = bare.root / ".adversarial-review.toml"
    assert tomli.loads(path.read_text()) == {}

    bare.expose("ruff")
    bare.commit({"a.py": "import os\n"})
    path.write_text(path.read_text()[path.read_text().index("# [[") :].replace("# ", ""))
    report = bare.review("--config", str(path), "--tier", "checks")
    assert [(hit["id"], hit["path"]) for hit in report["checks"]] == [("ruff", "a.py")]


def test_settings_in_pyproject_are_not_shadowed(bare):
    settings = (
        '[tool.ruff]\n[tool.mypy]\n[[tool.adversarial-review.checks]]\nid = "x"\ncommand = ["bin/ruff"]\n'
    )
    bare.start(files={"pyproject.toml": settings})
    proposed = bare.cli("init", "--native").stdout.partition("add this to pyproject.toml:\n")[2]
    assert bare.git("status", "--porcelain") == ""

    bare.write({"pyproject.toml": settings + proposed})
    config = config_files.combine(config_files.from_folder(bare.root))
    assert [check.id for check in config.checks] == ["x", "mypy"]
    assert linters.proposals(bare.root, config.checks) == []


@pytest.mark.parametrize("name", [CONFIG, config_files.PROJECT_FILE])
def test_init_creates_no_file_through_a_symlink(bare, name):
    bare.start(None, {"ruff.toml": ""})
    (bare.root / name).symlink_to(bare.home / ".profile")
    result = bare.cli("init")
    assert result.code == 2 and f"{name} is a symlink" in result.stderr
    assert not (bare.home / ".profile").exists()
