"""What the installed package does without git. These tests also run on Windows Python under Wine."""

import importlib
import json
import pkgutil
import sys
import time

import pytest

import adversarial_gate
from adversarial_gate.system import process

PROGRESS = """
from adversarial_gate.cli.progress import Progress
with Progress() as progress:
    progress.set("call", "claude is reading café.py")
    progress.say("It is slow.")
"""


def test_every_module_imports():
    elsewhere = ("adversarial_gate.system.windows", "adversarial_gate.testing.scripted")
    names = [found.name for found in pkgutil.walk_packages(adversarial_gate.__path__, "adversarial_gate.")]
    modules = [importlib.import_module(name) for name in names if name not in elsewhere]
    assert len(modules) > 100


def test_the_command_starts_and_prints_utf_8(bare):
    assert json.loads(bare.cli("schema").stdout)["$schema"]
    wrong = bare.cli("schema", "--检查")
    assert wrong.code == 2 and "--检查" in wrong.stderr


@pytest.mark.skipif(sys.platform != "win32", reason="Only on Windows does each child get a console.")
def test_progress_goes_to_the_console(tmp_path):
    done = process.run([sys.executable, "-c", PROGRESS], cwd=tmp_path, deadline=time.monotonic() + 120)
    assert done == process.Finished(0, "", "")
