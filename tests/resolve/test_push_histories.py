"""In any history, the reviews of a push hold every commit that it sends."""

import contextlib
import random

import pytest

from adversarial_gate.resolve.branches import Branches
from adversarial_gate.resolve.destination import Push
from adversarial_gate.resolve.pushes import push_targets
from adversarial_gate.system.git import Git
from adversarial_gate.system.state import Store

COMMITS = 14


def grow(project, chance):
    """Random commits and merges on top of main, each of which adds a file. Returns them, oldest first."""
    stream = ""
    for number in range(1, COMMITS + 1):
        earlier = ["refs/heads/main", *(f":{mark}" for mark in range(1, number))]
        first, *merged = chance.sample(earlier[-5:], 2 if number > 2 and chance.random() < 0.25 else 1)
        stream += (
            f"commit refs/grown/{number:02}\nmark :{number}\ncommitter T <t@example.invalid> {number} +0000\n"
        )
        stream += f"data 0\nfrom {first}\n" + "".join(f"merge {parent}\n" for parent in merged)
        stream += f"M 100644 inline {number}.py\ndata <<END\nvalue_{number} = {number}\nEND\n"
    assert project.run("git", "fast-import", "--quiet", stdin=stream).code == 0
    return project.git("for-each-ref", "--format=%(objectname)", "refs/grown").split()


@pytest.mark.parametrize("seed", range(8))
def test_nothing_that_a_push_sends_is_lost(project, seed):
    chance = random.Random(seed)
    commits = grow(project, chance)
    project.git("remote", "add", "upstream", "../upstream.git")
    for ref in ("origin/old", "origin/wip/old", "upstream/main"):
        project.git("update-ref", f"refs/remotes/{ref}", chance.choice(commits[:7]))
    names = ["heads/develop", "heads/a", "heads/b", "heads/c", "heads/wip/a", "tags/v1", "tags/v2"]
    pushes = [
        Push(remote="origin", local_ref=f"refs/{name}", remote_ref=f"refs/{name}", new=chance.choice(commits))
        for name in chance.sample(names, 5)
    ]
    with contextlib.closing(Git(project.root, project.folder / "scratch", project.env)) as git:
        branches = Branches(git, "origin", 0)
        targets = push_targets(branches, Store(project.folder / "state"), branches.trusted, pushes, ["wip/*"])

    def history(refs, *known):
        return set(project.git("rev-list", *(push.new for push in refs), "--not", *known).split())

    assert history(pushes, "--remotes=origin") <= {commit for target in targets for commit in target.commits}
    for push in pushes:
        if not push.branch.startswith("wip/"):
            unread = history([push], "origin/main", "origin/old", "upstream/main")
            assert unread <= {c for target in targets if not target.checks_only for c in target.commits}
