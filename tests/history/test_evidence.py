"""Guesses that must clear nothing, through the real command."""

import json
import sys

import pytest

from adversarial_gate.testing import finding
from support.stories import BUG, CODE, FIXED, GUARD, REPAIR, numbered, push, raise_bug

OTHER_WORK = numbered(9)
PRINT_RULE = '[[rules]]\nid = "no-print"\npattern = "print"\n'


@pytest.mark.parametrize("how", [(), ("--uncommitted",)], ids=["committed", "never committed"])
@pytest.mark.parametrize(
    ("edit", "verdict"),
    [
        ({"use.py": OTHER_WORK + "x = 1\n"}, GUARD),
        ({"stats.py": CODE + "x = 1\n" + OTHER_WORK}, {"verdict": "fixed"}),
        ({"stats.py": CODE.replace(BUG, BUG + "  # Never empty.") + OTHER_WORK}, {"verdict": "fixed"}),
        ({"use.py": OTHER_WORK + "x = 1\n"}, {"verdict": "fixed", "path": "use.py", "quote": "value_1 = 1"}),
    ],
    ids=["refuted", "fixed", "a comment on the line", "another file"],
)
def test_code_that_was_there_when_it_blocked_closes_no_blocker(project, how, edit, verdict):
    save = project.write if how else project.commit
    save({"stats.py": CODE + OTHER_WORK, "use.py": OTHER_WORK})
    raise_bug(project)
    assert project.review(*how)["gate"] == "fail"
    project.script("alpha")
    project.script("beta", verdict=verdict)
    save(edit)
    assert project.review(*how)["gate"] == "fail"
    project.script("beta", verdict={"verdict": "fixed", "quote": REPAIR})
    save({"stats.py": FIXED + OTHER_WORK})
    assert project.review(*how)["gate"] == "pass"


def test_a_repair_that_was_rejected_is_not_heard_again_until_its_code_changes(changed):
    raise_bug(changed)
    changed.review()
    changed.script("alpha")
    changed.commit({"stats.py": FIXED})
    assert changed.review()["gate"] == "fail"
    changed.script("beta", verdict={"verdict": "fixed", "quote": REPAIR})
    changed.commit({"other.py": "x = 1\n"})
    assert changed.review()["gate"] == "fail"
    changed.commit({"stats.py": FIXED.replace("values is None", "values in (None, '')")})
    assert changed.review()["gate"] == "pass"


def test_a_blocker_on_a_deleted_file_is_not_fixed_without_a_quote(bare):
    bare.start(bare.panel("alpha", "beta"), {"stats.py": CODE})
    bare.commit({"stats.py": None})
    raise_bug(bare, when="")
    assert bare.review()["gate"] == "fail"
    bare.script("alpha")
    bare.script("beta", verdict={"verdict": "fixed", "quote": None})
    bare.commit({"other.py": "x = 1\n"})
    assert bare.review()["gate"] == "fail"


def test_a_fragment_refutes_nothing(changed):
    raise_bug(changed)
    changed.script("beta", verdict={"verdict": "refuted", "quote": "values"})
    assert changed.review()["gate"] == "incomplete"


def test_a_dismissal_follows_a_rename_but_not_the_same_code_into_another_file(changed):
    raise_bug(changed)
    changed.cli("dismiss", changed.review()["findings"][0]["id"], "--reason", "Never empty.")
    changed.commit({"stats.py": None, "maths.py": CODE + "x = 1\n"})
    raise_bug(changed, path="maths.py", when="")
    assert [found["status"] for found in changed.review()["findings"]] == ["dismissed"]
    changed.commit({"maths.py": None, "api.py": numbered(30) + CODE})
    raise_bug(changed, path="api.py", when="")
    assert [found["path"] for found in changed.review()["findings"] if found["blocking"]] == ["api.py"]


def test_a_copy_of_dismissed_code_gets_a_ruling_and_a_dismissal_of_its_own(changed):
    raise_bug(changed)
    changed.cli("dismiss", changed.review()["findings"][0]["id"], "--reason", "Never empty.")
    changed.git("push", "-q", "origin", "feature:main")
    changed.commit({"api.py": CODE})
    raise_bug(changed, path="api.py")
    [copy] = changed.review()["findings"]
    assert (copy["blocking"], copy["carried"]) == (True, False)
    changed.cli("dismiss", copy["id"], "--reason", "Nor here.")
    assert changed.review()["gate"] == "pass"
    assert "Never empty." in changed.cli("log").stdout


def test_a_dismissed_hit_in_a_file_that_is_gone_allows_no_other(bare):
    bare.start(bare.panel("alpha") + PRINT_RULE)
    bare.commit({"demo.py": "print(1)\n"})
    bare.cli("dismiss", bare.review()["checks"][0]["ref"], "--reason", "It is a demo.")
    bare.commit({"demo.py": None, "server.py": OTHER_WORK + "print(1)\n"})
    assert bare.review()["gate"] == "fail"


@pytest.mark.parametrize("seen", [True, False], ids=["here", "in a clone that never saw it"])
def test_one_dismissal_covers_a_finding_with_claims_in_two_files(changed, seen):
    changed.commit({"api.py": "average = mean([])\n"})
    changed.script("alpha", findings=[finding("stats.py", BUG), finding("api.py", "mean([])", title="Two")])
    ids = {found["title"]: found["id"] for found in changed.review("--no-state")["findings"]}
    changed.script("beta", verdict={"verdict": "upheld", "same_as": ids["Two"]})
    how = () if seen else ("--no-state",)
    changed.review(*how)
    [found] = changed.review(*how)["findings"]
    assert "also raised at" in found["note"]
    command = ("adversarial-review", "dismiss", found["id"]) if seen else found["dismiss_command"]
    assert changed.run(*command, "--reason", "Never empty.").code == 0
    changed.commit({})
    assert changed.review(*how)["gate"] == "pass"
    changed.cli("dismiss", found["id"], "--undo")
    changed.commit({})
    [again] = changed.review(*how)["findings"]
    assert again["blocking"] and again["dismiss_command"] == found["dismiss_command"]


def test_an_open_blocker_decides_when_even_recalling_it_breaks(changed):
    raise_bug(changed)
    found = changed.review()["findings"][0]["id"]
    fault = "from adversarial_gate.review import blockers\nblockers.recall = lambda *args: 1 / 0\n"
    program = f"{fault}from adversarial_gate_hooks.entry import review\nraise SystemExit(review())"

    def outcome():
        return json.loads(changed.run(sys.executable, "-c", program, "--format", "json").stdout)["gate"]

    assert outcome() == "fail"
    changed.cli("dismiss", found, "--reason", "Never empty.")
    assert outcome() == "incomplete"


@pytest.mark.parametrize(
    ("block_at", "facts", "both"),
    [
        ("never", {"harm": "security", "reach": "common"}, False),
        ("never", {}, True),
        ("P0", {"harm": "wrong", "reach": "common"}, False),
    ],
)
def test_a_hook_leaves_a_challenge_that_could_not_block_to_a_stricter_run(changed, block_at, facts, both):
    for name in ("alpha", "beta") if both else ("alpha",):
        raise_bug(changed, name, **facts)
    for _ in range(2):
        report = push(changed, "--dry-run", "origin", "HEAD", options=f"--block-at {block_at}")
        assert (report["gate"], len(report["findings"]), changed.calls("challenge")) == ("pass", 1, [])
    assert "1 open finding" in changed.cli("show").stdout
    assert push(changed)["gate"] == "fail"
    assert [call["task"] for call in changed.calls()[2:]] == ["challenge"] * (2 if both else 1)


def test_a_hook_waits_for_a_serious_claim_that_a_wider_reach_would_make_block(changed):
    raise_bug(changed, harm="security", reach="supported")
    changed.script("beta", verdict={"verdict": "partial", "reach": "common"})
    assert push(changed, options="--block-at P0")["gate"] == "fail"


def test_cut_off_thinking_under_an_unknown_tag_is_no_review(changed):
    changed.script("alpha", answers={"review": '<scratchpad>\n{"findings": []}\nWait, the'})
    assert changed.review()["gate"] == "incomplete"


def test_undoing_a_rejected_repair_earns_no_second_roll(changed):
    raise_bug(changed)
    changed.review()
    changed.script("alpha")
    changed.commit({"stats.py": FIXED})
    assert changed.review()["gate"] == "fail"
    changed.script("beta", verdict=GUARD)
    changed.commit({"stats.py": CODE, "other.py": "x = 1\n"})
    assert changed.review()["gate"] == "fail"


def test_a_repair_counts_though_the_file_has_the_same_line_elsewhere(project):
    other = "\n\ndef total(values):\n    if not values:\n        return 0\n    return sum(values)\n"
    project.commit({"stats.py": CODE + other})
    raise_bug(project)
    assert project.review()["gate"] == "fail"
    project.script("alpha")
    project.script("beta", verdict={"verdict": "fixed", "quote": "if not values:"})
    project.commit({"stats.py": CODE.replace(BUG, f"\n    if not values:\n        return -1\n{BUG}") + other})
    assert project.review()["gate"] == "pass"


@pytest.mark.parametrize(
    ("path", "text", "quote"),
    [
        ("stats.py", CODE.replace(BUG, f"{BUG}  # values is never empty"), "values is never empty"),
        ("stats.py", f'"""Lists are never empty."""\n{CODE}', "Lists are never empty."),
        ("NOTES.md", "Lists are never empty.\n", "Lists are never empty."),
        ("x.c", "/*\nlists are never empty\n*/\nint x;\n", "lists are never empty"),
        ("y.js", "let y; /* never empty here */\n", "/* never empty here */"),
    ],
)
def test_the_words_that_a_change_adds_refute_nothing(project, path, text, quote):
    project.commit({"stats.py": CODE, path: text})
    raise_bug(project, when="")
    project.script("beta", verdict={"verdict": "refuted", "path": path, "quote": quote})
    assert project.review()["gate"] == "incomplete"
