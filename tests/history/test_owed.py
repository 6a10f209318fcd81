"""A push that went out with an incomplete review is reviewed later, whatever happens in between."""

import pytest

from support.stories import (
    CODE,
    advance_main,
    outage,
    paths,
    push,
    raise_bug,
)


@pytest.mark.parametrize("branch", ["feature", "main"])
def test_an_incomplete_push_is_part_of_the_next_until_it_is_reviewed(project, branch):
    project.git("switch", "-q", branch)
    for name in ("alpha", "beta"):
        project.script(name, faults={"review": "down"})
    project.commit({"first.py": "x = 1\n"})
    assert (push(project)["gate"], project.git("rev-parse", f"origin/{branch}")) == (
        "incomplete",
        project.git("rev-parse", "HEAD"),
    )
    project.commit({"theirs.py": "x = 0\n"})
    project.git("push", "-q", "origin", branch)
    project.commit({"second.py": "x = 2\n"})
    assert paths(push(project)) == ["first.py", "second.py"]
    project.panel("alpha", "beta")
    project.commit({"NOTES.md": "Words.\n"})
    report = push(project)
    assert (report["gate"], paths(report)) == ("pass", ["NOTES.md", "first.py", "second.py"])
    project.commit({"last.py": "x = 3\n"})
    assert paths(push(project)) == ["last.py"]


def test_an_amend_does_not_cancel_what_an_incomplete_push_owes(changed):
    changed.commit({"other.py": "x = 1\n"})
    outage(changed)
    assert push(changed)["gate"] == "incomplete"
    outage(changed, False)
    raise_bug(changed)
    changed.git("commit", "-q", "--amend", "-m", "Reworded")
    report = push(changed, "-f", "origin", "HEAD")
    assert report["gate"] == "fail", report["files"]


def test_on_main_a_review_of_the_next_commit_does_not_serve_what_is_owed(project):
    project.git("switch", "-q", "main")
    project.commit({"stats.py": CODE})
    outage(project)
    assert push(project)["gate"] == "incomplete"
    outage(project, False)
    raise_bug(project)
    project.commit({"stats.py": "import os\n" + CODE})
    assert project.review("--base", "HEAD~1")["gate"] == "pass"
    assert project.review("--no-state")["gate"] == "fail"
    report = push(project)
    assert report["gate"] == "fail", (report["files"], report["usage"], report["notes"])


def test_one_private_edit_does_not_leave_main_incomplete_for_ever(bare):
    bare.start(bare.panel("alpha", "beta", extra='private_paths = ["*.sql"]'))
    bare.git("switch", "-q", "main")
    bare.commit({"seed.sql": "select 1;\n"})
    assert push(bare)["gate"] == "incomplete"
    for number in range(3):
        bare.commit({f"f{number}.py": "x = 1\n"})
        report = push(bare)
    assert (report["gate"], len(report["files"])) == ("pass", 1), report["notes"]


def test_what_is_owed_is_reviewed_after_a_colleague_edits_it(project):
    project.git("switch", "-q", "main")
    project.commit({"stats.py": CODE})
    outage(project)
    assert push(project)["gate"] == "incomplete"
    outage(project, False)
    raise_bug(project)
    advance_main(project, {"stats.py": "import os\n" + CODE})
    project.commit({"other.py": "x = 1\n"})
    report = push(project)
    assert report["gate"] == "fail", (report["files"], report["notes"])


def test_a_push_is_reviewed_before_the_configured_base_exists(bare):
    bare.start(bare.panel("alpha", "beta", extra='base = "develop"'))
    bare.commit({"stats.py": CODE})
    raise_bug(bare)
    assert push(bare)["gate"] == "fail"
