"""Planning, reuse and footprints, without the command."""

import pytest

from adversarial_gate.domain.config import Budget
from adversarial_gate.domain.findings import Finding
from adversarial_gate.review import passes
from adversarial_gate.review.reuse import Reuse
from adversarial_gate.reviewers.base import ReviewerError
from support.assignments import panel_of
from support.stories import numbered


def silent(name, request):
    return {"findings": []}


def planned(bench, assignment):
    panel = panel_of(silent)
    recalled = passes.recall(assignment, panel, Reuse(assignment.code, assignment.content, bench.store))
    return passes.plan(assignment, recalled, panel, bench.executor(assignment).is_answered)


def test_the_deep_tier_adds_one_checklist_and_the_budget_goes_to_risk_paths_first(bench):
    files = {"a.py": numbered(120), "auth.py": numbered(120, "user")}
    calls = planned(bench, bench.assign({}, files, "deep", budget=Budget(calls=4, part_bytes=2500)))
    assert [(call.member.name, *call.paths) for call in calls] == [
        ("alpha", "auth.py"),
        ("beta", "auth.py"),
        ("beta", "auth.py"),
        ("alpha", "a.py"),
    ]
    assert ["checklist" in call.prompt for call in calls] == [False, False, True, False]


def test_a_stored_review_leaves_only_what_changed_since(bench):
    files = {"a.py": numbered(50), "b.py": numbered(50)}
    bench.review(bench.assign({}, files), silent)
    assert planned(bench, bench.assign({}, files, branch="other")) == []
    first, second = planned(bench, bench.assign({}, files | {"b.py": numbered(51)}))
    assert first.paths == second.paths == ("b.py",)
    assert "+value_50" in first.prompt and "+value_49" not in first.prompt


def test_a_brief_throttle_is_waited_out_and_the_daily_cap_holds_across_runs(bench):
    asked = []

    def throttled(name, request):
        asked.append(name)
        if name == "alpha" and asked.count(name) < 4:
            raise ReviewerError("failed", "overloaded", "Wait.", retry_after=0.001)
        return {"findings": []}

    budget = Budget(daily_calls=4)
    assert bench.review(bench.assign({}, {"a.py": "a = 1\n"}, budget=budget), throttled).gaps == ()
    [gap] = bench.review(bench.assign({}, {"b.py": "b = 1\n"}, budget=budget), throttled).gaps
    assert "daily_calls" in gap.remedy and (asked.count("alpha"), asked.count("beta")) == (4, 2)


BASE = "def load(key):\n    check(key)\n    return read(key)\n\n\n"
BASE += "def save(key):\n    lock(key)\n    write(key)\n"
FAULTY = BASE.replace("read(key)", "read(key[1:])")


@pytest.mark.parametrize(
    ("files", "same_work", "place"),
    [
        ({"a.py": "import os\n" + FAULTY}, False, ("a.py", 4)),
        ({"b.py": FAULTY}, False, ("b.py", 3)),
        ({"a.py": FAULTY.replace("check", "verify").replace("save", "store")}, False, ("a.py", 3)),
        ({"a.py": BASE.replace("read(key)", "read(key[2:])")}, True, ("a.py", 3)),
        ({"a.py": BASE.replace("read(key)", "read(key[2:])")}, False, None),
        ({"a.py": BASE + "    return read(key[1:])\n"}, False, None),
        ({"a.py": BASE.replace("write(key)", "write(key, 1)")}, True, None),
    ],
    ids=["shifted", "moved", "new neighbours", "rewritten", "another's edit", "elsewhere", "reverted"],
)
def test_which_changes_hold_a_hunk(bench, files, same_work, place):
    found = Finding(id="f", path="a.py", line=3, within="def load(key):", severity="P1", title="T")
    footprint = bench.assign({"a.py": BASE}, {"a.py": FAULTY}).edits.footprint(found)
    edits = bench.assign({"a.py": BASE}, {"a.py": BASE} | files).edits
    edit = edits.find(footprint, found, same_work=same_work)
    edit = edit or edits.find_rewritten(footprint, found, same_work=same_work)
    assert (edit and (edit.path, edit.line)) == place
