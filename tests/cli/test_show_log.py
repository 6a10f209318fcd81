import json
import re
import shutil

import pytest
from msgspec.structs import replace

from adversarial_gate.domain.findings import Finding, Hit, Reproduction
from adversarial_gate.reporters import FORMATS, detail
from adversarial_gate.testing import Project, finding

CODE = "def mean(xs):\n    return sum(xs) / len(xs)\n\n\ndef first(xs):\n    return xs[0]\n"
UPHELD = finding("app.py", "sum(xs) / len(xs)", example="mean([])", fix="Return 0 early.", action="fixable")
REFUTED = finding(
    "app.py", "return xs[0]", title="Index out of range", why="Nothing guards <b>it</b>.\x1b[2J"
)
REFUTATION = {"verdict": "refuted", "reason": "Callers check first.", "condition": "A caller skips that."}


def blocked(project):
    """One upheld finding by alpha, one refuted finding by beta, and a warning."""
    project.script("alpha", findings=[UPHELD], verdict=REFUTATION)
    project.script("beta", findings=[REFUTED])
    project.commit({"app.py": CODE + 'name = getattr(first, "name", None)\n'})
    report = project.review()
    assert report.pop("exit") == 1
    return report


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """For tests that change nothing in it."""
    project = Project(tmp_path_factory.mktemp("reviewed"))
    project.start(project.panel("alpha", "beta"))
    return project, blocked(project)


@pytest.mark.parametrize("name", FORMATS)
def test_show_gives_the_last_report_in_any_format_without_a_call(reviewed, name):
    project, report = reviewed
    calls = project.calls()
    result = project.cli("show", "--format", name)
    assert result.code == 0 and UPHELD["title"] in result.stdout and project.calls() == calls
    assert name != "json" or json.loads(result.stdout) == report


def test_show_gives_one_whole_argument(reviewed):
    project, report = reviewed
    upheld, refuted = report["findings"]
    text = project.cli("show", upheld["id"].upper()).stdout
    for words in (
        "app.py:2",
        "sum(xs) / len(xs)",
        "mean([])",
        "Return 0 early.",
        "Upheld by beta",
        "Traced it.",
    ):
        assert words in text
    text = project.cli("show", refuted["id"]).stdout
    for words in ("Refuted by alpha", "Callers check first.", "A caller skips that.", "it</b>.\\x1b[2J"):
        assert words in text
    [hit] = report["checks"]
    assert hit["message"] in project.cli("show", hit["ref"]).stdout
    assert json.loads(project.cli("show", upheld["id"], "--format", "json").stdout) == upheld


def test_a_blocking_hit_says_how_to_dismiss_it():
    hit = Hit(id="secret", path="a.py", line=1, message="A key.", blocking=True, ref="c1", evidence="digest")
    text = detail.render(hit)
    assert "dismiss c1 --reason TEXT" in text and "digest" not in text


def test_a_proof_is_shown_whole():
    parts = {"script": "mean([])", "expect": "ZeroDivision", "head_output": "::error::x", "base_output": "0"}
    proof = Reproduction(reviewer="beta", proven=True, reason="It fails.", command=("python", "a b"), **parts)
    bare = Finding(id="f1", path="app.py", line=2, severity="P1", title="Crash")
    text = detail.render(replace(bare, proof=proof))
    for words in ("[proven]", "Reproduction by beta", "| python 'a b'", "| ::error::x", *parts.values()):
        assert words in text
    assert "Reproduc" not in detail.render(bare)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["show", "nope"], "No recent report has a finding"),
        (["show", "--format", "xml"], "Unknown reporter"),
        (["show", "--raw", "--format", "sarif"], "terminal or json"),
        (["show", "--rejected", "x", "--output", "y"], "neither --format nor --output"),
        (["show", "--rejected", "app.py"], "Could not write app.py"),
        (["log", "--limit", "0"], "1 or more"),
    ],
)
def test_wrong_usage_names_its_cause(reviewed, args, words):
    result = reviewed[0].cli(*args)
    assert result.code == 2 and words in result.stderr


def test_with_nothing_stored_both_say_so(bare):
    shown = bare.cli("show")
    assert shown.code == 2 and "No report is stored yet" in shown.stderr
    assert bare.cli("log").stdout == "No run is logged yet.\n"


def test_raw_answers_outlast_a_later_run_of_the_checks(project):
    blocked(project)
    project.cli("--tier", "checks")
    text = project.cli("show", "--raw").stdout
    assert re.findall(r"^\w+: \w+$", text, re.M) == [
        *("alpha: review", "beta: review", "alpha: challenge", "beta: challenge")
    ]
    assert '"title": "Index out of range"' in text and "\x1b" not in text
    answers = json.loads(project.cli("show", "--raw", "--format", "json").stdout)
    assert json.loads(answers[0]["text"])["findings"][0]["title"] == UPHELD["title"]
    shutil.rmtree(project.root / ".git/adversarial-review/answers")
    assert "no longer stored: 4 answers" in project.cli("show", "--raw").stderr


def test_rejected_findings_become_dated_records_that_are_never_overwritten(project):
    report = blocked(project)
    upheld, refuted = report["findings"]
    assert project.cli("show", "--rejected", "docs/decisions").code == 0
    [record] = (project.root / "docs/decisions").iterdir()
    assert record.name == f"{report['time'][:10]}-{refuted['id']}.md"
    for words in ("Index out of range", "Nothing guards &lt;b&gt;", "Callers check first.", "A caller skips"):
        assert words in record.read_text()
    record.write_text("Edited.")
    project.cli("dismiss", upheld["id"], "--reason", "The list is never empty.")
    project.cli()
    output = project.cli("show", "--rejected", "docs/decisions").stdout
    assert "Kept" in output and record.read_text() == "Edited."
    [other] = record.parent.glob(f"*-{upheld['id']}.md")
    assert "The list is never empty." in other.read_text()


def test_log_counts_each_finding_once_as_it_last_stood(project):
    def records():
        log = json.loads(project.cli("log", "--format", "json").stdout)
        return log, {r.pop("name"): {what: n for what, n in r.items() if n} for r in log["reviewers"]}

    _, refuted = blocked(project)["findings"]
    project.cli()
    project.cli("dismiss", refuted["id"], "--reason", "Guarded.")
    beta = {"raised": 1, "refuted": 1, "dismissed": 1}
    assert records()[1] == {"alpha": {"raised": 1, "upheld": 1}, "beta": beta}
    project.script("beta", findings=[REFUTED], verdict={"verdict": "fixed", "quote": "max(len(xs), 1)"})
    project.commit({"app.py": CODE.replace("/ len(xs)", "/ max(len(xs), 1)")})
    assert project.cli().code == 0
    log, by_name = records()
    assert by_name == {"alpha": {"raised": 1, "upheld": 1, "fixed": 1}, "beta": beta}
    assert [run["gate"] for run in log["runs"]] == ["pass", "fail", "fail"]
    assert log["totals"]["usage"]["calls"] == len(project.calls())
    text = project.cli("log", "--limit", "1").stdout
    assert re.search(r"pass +feature; reviewed by alpha, beta \(standard\); 1 fixed, 1 dismissed", text)
    assert "3 runs: 2 fail, 1 pass (the last 1 are listed)" in text
    assert re.search(r"alpha +1 +1 +0 +1 +0\n", text)


def test_log_never_shows_an_outage_as_a_review(bare):
    bare.start()
    bare.commit({"app.py": CODE})
    bare.cli()
    text = bare.cli("log").stdout
    assert re.search("incomplete +feature; not reviewed; claude not installed", text) and "pass" not in text
