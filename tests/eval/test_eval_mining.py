import json

LINES = [f"value_{n} = {n}\n" for n in range(1, 31)]


def edited(**changes):
    return "".join(changes.get(f"at{n}", line) for n, line in enumerate(LINES, 1))


def mine(project, *args):
    result = project.cli("eval", "--history", "--list", "--format", "json", *args)
    assert result.code == 0, result.output
    return json.loads(result.stdout)


def revert(project, *args):
    project.git("revert", "--no-edit", *args)
    return project.git("rev-parse", "HEAD")


def test_a_trailer_gives_the_culprits_own_lines_and_a_neighbour(project):
    sound = project.commit({"old.py": edited()}, "Add values")
    project.commit({"README.md": "Prose is no case.\n"})
    broken = edited(at10="low = 1\n", at11="high = 0\n", at20="span = 0\n", at28="fine = 1\n")
    culprit = project.commit({"old.py": broken}, "Tune values")
    project.commit({"old.py": None, "new.py": "import os\n" * 7 + broken}, "Move values")
    repaired = edited(
        at3="other = 3\n", at10="low = 0\n", at11="high = 1\n", at20="span = 1\n", at28="fine = 1\n"
    )
    message = f'Repair the range\n\nFixes: #12\nFixes: 12345678\nFixes: {culprit[:12]} ("Tune values")'
    fix = project.commit({"new.py": "import os\n" * 7 + repaired}, message)

    defect, clean = mine(project, "--export", "../cases.jsonl")["cases"]

    assert defect == {
        "repo": "work",
        "commit": culprit,
        "fix_commit": fix,
        "path": "old.py",
        "line": 10,
        "end_line": 11,
        "also": [{"path": "old.py", "line": 20, "end_line": 20}],
        "presumed": True,
        "description": "Fixed by: Repair the range",
    }
    assert (clean["commit"], clean["clean"], clean["presumed"]) == (sound, True, True)
    again = project.cli("eval", "--cases", "../cases.jsonl", "--list", "--format", "json")
    assert json.loads(again.stdout)["cases"] == [defect, clean]
    assert not project.calls()
    table = project.cli("eval", "--history").stdout
    assert "1 presumed defect, 1 merged" in table and "Merged commits blocked" in table


def test_a_rewritten_commit_is_found_by_its_subject_and_an_insertion_by_its_neighbours(project):
    culprit = project.commit({"a.py": edited()}, "Add the values")
    trailers = f'Fixes: {"ab" * 6} ("Add the\n values")\nFixes: {"cd" * 6} ("Elsewhere")'
    project.commit({"a.py": edited(at5=LINES[4] + "guard()\n")}, f"Guard\n\n{trailers}")
    mined = mine(project)
    assert [(case["commit"], case["line"], case["end_line"]) for case in mined["cases"]] == [(culprit, 5, 6)]
    assert "not in this history: 1" in mined["notes"][0]


def test_reverts_count_unless_taken_back_or_unfit(project):
    project.commit({"back.py": "a = 1\n"}, "Comes back")
    revert(project, revert(project, "HEAD"))
    revert(project, project.commit({"skip.py": "a = 1\n"}, "Temporarily skip a test"))
    revert(project, project.commit({"notes.md": "Prose.\n"}))
    revert(project, project.commit({"big.py": "x = 1\n" * 2001}))
    project.commit({"b.py": "b = 1\n"}, f"Repair\n\nFixes: {project.git('rev-parse', 'main')}")
    project.git("switch", "-qc", "topic")
    project.commit({"topic.py": "a = 1\n"}, "Merged, and so under suspicion")
    project.git("switch", "-q", "feature")
    project.git("merge", "-q", "--no-ff", "--no-edit", "topic")
    merge = project.git("rev-parse", "HEAD")
    fix = revert(project, "-m1", merge)

    mined = mine(project)

    assert [(case["commit"], case["fix_commit"], case.get("path")) for case in mined["cases"]] == [
        (merge, fix, None)
    ]
    for reason in (
        "taken back: 2",
        "temporary: 1",
        "no code changed: 1",
        "too large or unreadable: 1",
        "no parent in this clone: 1",
    ):
        assert reason in mined["notes"][0]


def test_the_limit_keeps_the_newest(project):
    culprits = [project.commit({f"{name}.py": "a = 1\n"}, name) for name in "ab"]
    for culprit in culprits:
        revert(project, culprit)
    project.git("remote", "set-url", "origin", "https://user:word@git.invalid/acme/shop.git")
    (case,) = mine(project, "--limit", "1")["cases"]
    assert (case["repo"], case["commit"]) == ("acme/shop", culprits[1])
