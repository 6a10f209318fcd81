import os
import signal
import sys
from pathlib import Path

import pytest

from adversarial_gate.testing import Project
from support.stories import CODE

# Started in the background or under nohup, we would pass "ignore" on to every program that we signal.
signal.signal(signal.SIGINT, signal.default_int_handler)
if sys.platform != "win32":
    signal.signal(signal.SIGHUP, signal.SIG_DFL)

# The secret scanner takes seconds to compile its rules, so all tests and runs share them.
os.environ.setdefault("KF_RULE_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "scanner-rules"))


@pytest.fixture
def bare(tmp_path):
    """A machine with no repository yet."""
    return Project(tmp_path)


@pytest.fixture
def project(bare):
    """On the branch `feature`, with the scripted panel alpha and beta."""
    bare.start(bare.panel("alpha", "beta"))
    return bare


@pytest.fixture
def changed(project):
    """With one small commit on the branch."""
    project.commit({"stats.py": CODE})
    return project
