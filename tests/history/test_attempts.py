"""The rule that ends the fix loop."""

import pytest

from adversarial_gate.testing import finding
from support.stories import (
    BUG,
    REPAIR,
    numbered,
)


@pytest.mark.parametrize(
    ("quote", "severity", "gate"),
    [("value_30 = 30", "P1", "pass"), ("value_30 = 30", "P0", "fail"), ("third = 3", "P1", "fail")],
)
def test_after_two_blocked_attempts_only_a_p0_or_what_the_delta_caused_blocks(project, quote, severity, gate):
    def attempt(line, found):
        project.commit({"a.py": numbered(60), "b.py": numbered(9, "b") + line + "\n"})
        project.script("alpha", findings=[found])
        project.script(
            "beta", verdict={"verdict": "fixed", "quote": line}, verdicts={found["title"]: "upheld"}
        )
        return project.review()

    assert attempt("first = 1", finding("b.py", "first = 1", title="One"))["gate"] == "fail"
    assert project.review()["gate"] == "fail"
    assert attempt("second = 2", finding("b.py", "second = 2", title="Two"))["gate"] == "fail"
    last = finding("b.py" if "third" in quote else "a.py", quote, severity, title="Three", when="")
    assert [attempt("third = 3", last)["gate"], project.review()["gate"]] == [gate, gate]


def test_deleting_a_guard_in_the_third_attempt_causes_the_defect(bare):
    guarded = f"def mean(values):\n{REPAIR}    log(values)\n{BUG}\n"
    bare.start(bare.panel("alpha", "beta"), {"stats.py": guarded})
    bare.script("alpha", findings=[finding("a.py", "bad = 1 / 0")])
    for number in range(2):
        bare.commit({"a.py": "bad = 1 / 0\n", "stats.py": guarded + f"n = {number}\n"})
        assert bare.review()["gate"] == "fail"
    bare.commit({"a.py": None, "stats.py": guarded.replace(REPAIR, "") + "n = 1\n"})
    bare.script("alpha", findings=[finding("stats.py", BUG, when="-    if not values:")])
    report = bare.review()
    assert report["gate"] == "fail", [found["note"] for found in report["findings"]]


@pytest.mark.parametrize(("edit", "gate"), [("LIMIT = 0\n", "fail"), ("LIMIT = 10\nOTHER = 0\n", "pass")])
def test_a_new_value_for_a_name_in_the_quote_is_a_cause(bare, edit, gate):
    bare.start(bare.panel("alpha", "beta"), {"limits.py": "LIMIT = 10\n", "use.py": "share = 100 / LIMIT\n"})
    bare.script("alpha", findings=[finding("a.py", "bad = 1 / 0")])
    for number in range(2):
        bare.commit({"a.py": "bad = 1 / 0\n", "b.py": f"n = {number}\n"})
        bare.review()
    bare.commit({"a.py": None, "limits.py": edit})
    bare.script("alpha", findings=[finding("use.py", "100 / LIMIT", when="")])
    assert bare.review()["gate"] == gate
