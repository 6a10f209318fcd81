"""A version manager chooses programs by a file in the work tree, which may be the change under review."""

import pytest

from adversarial_gate.reviewers.agent import direct
from adversarial_gate.system import process


@pytest.mark.parametrize(
    ("manager", "ending", "root"),
    [("mise", "", "project"), ("asdf", "/claude", "project"), ("mise", "", ".")],
)
def test_the_work_tree_cannot_supply_a_reviewer(bare, monkeypatch, manager, ending, root):
    home, root = bare.home / f".{manager}", bare.home / root
    own = home / "installs/node"
    answer = f"if [ -e .tool-versions ]; then echo '{bare.home}/link{ending}'; else echo '{own}{ending}'; fi"
    for path in (home / "bin" / manager, home / "shims/claude", own / "claude", root / "tools/claude"):
        path.parent.mkdir(parents=True)
        path.write_text(f"#!/bin/sh\n{answer}\n")
        path.chmod(0o755)
    (bare.home / "link").symlink_to(root / "tools")
    (root / ".git").mkdir()
    if root != bare.home:  # A home folder that is a repository still holds the user's own versions.
        (root / ".tool-versions").write_text("node path:../link\n")
    monkeypatch.chdir(root)
    env = direct({"HOME": str(bare.home), "PATH": str(home / "shims")}, "claude")
    assert process.search_path(env) == [str(own)]
