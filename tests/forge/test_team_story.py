"""A pull request from blocked to green, through the recipes. CI and the author each have a clone."""

import html
import re

import cmarkgfm
import pytest

from adversarial_gate.testing import finding
from support.forges import GitHub, GitLab
from support.recipes import COMMENT, Job, gitlab
from support.stories import BUG, CODE, FIXED

LOOKUP = "    return users[name]"


def on_github(runner, forge):
    job = Job(runner)

    def run(labelled):
        label = str(labelled).lower()
        result = job.run(HAS_LABEL=label, JUST_LABELLED=label)
        assert job.run(COMMENT, **forge.env).output == "The comments are up to date.\n"
        return result

    return run


def on_gitlab(runner, forge):
    def run(labelled):
        if labelled:
            forge.label("accept-dismissals")
        else:
            forge.pushed()
        return gitlab(runner, **forge.env, CI_MERGE_REQUEST_LABELS="accept-dismissals" if labelled else "")

    return run


def copy_command(body):
    """As a person would, from the page."""
    page = cmarkgfm.github_flavored_markdown_to_html(body)
    return html.unescape(re.search(r"<code>(adversarial-review dismiss .*)\n</code>", page)[1])


@pytest.mark.parametrize(("kind", "recipe"), [(GitHub, on_github), (GitLab, on_gitlab)])
def test_one_finding_is_fixed_and_the_other_dismissed(project, kind, recipe):
    author, runner = project, project.at(project.folder / "runner")
    unknown = finding("users.py", LOOKUP, title="An unknown name raises", why="Nothing checks the name.")
    author.script("alpha", findings=[finding("stats.py", BUG), unknown])
    author.git("clone", "-q", str(author.remote), str(runner.root))

    with kind(author) as forge:
        run = recipe(runner, forge)

        def ci(*, labelled=False):
            author.git("push", "-q", "origin", "feature")
            runner.git("fetch", "-q")
            runner.git("switch", "-q", "--detach", "origin/feature")
            return run(labelled)

        author.commit({"stats.py": CODE, "users.py": f"def find(users, name):\n{LOOKUP}\n"})
        assert ci().code == 1
        [summary] = forge.summaries
        division, lookup = sorted(forge.threads, key=lambda thread: thread.path)
        assert [(t.path, t.line) for t in (division, lookup)] == [("stats.py", 4), ("users.py", 2)]
        assert "BLOCKED" in summary.body

        calls = author.calls()
        pasted = author.run("sh", "-c", copy_command(lookup.body).replace("TEXT", "'Callers check it.'"))
        assert pasted.code == 0 and author.calls() == calls, pasted.output
        author.script("alpha", findings=[unknown])
        author.script(
            "beta",
            verdicts={"Division by zero on an empty list": {"verdict": "fixed", "quote": "if not values:"}},
        )
        author.commit({"stats.py": FIXED})
        assert ci().code == 1
        assert (division.resolved, lookup.resolved) == (True, False)
        assert "Callers check it." in summary.body and "accept-dismissals" in summary.body

        calls = author.calls()
        accepted = ci(labelled=True)
        assert accepted.code == 0, accepted.output
        assert forge.notes == [summary, *forge.threads] and "PASS" in summary.body
        assert [thread.resolved for thread in forge.threads] == [True, True]
        assert author.calls() == calls and not any("dummy-token" in str(call["env"]) for call in calls)
