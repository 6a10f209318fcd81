"""What the installed package does without git. These tests also run on Windows Python under Wine."""

import importlib
import json
import pkgutil
import random
import string
import sys
import time

import pytest

import adversarial_gate
from adversarial_gate.secrets import scanner
from adversarial_gate.system import process, syntax
from adversarial_gate.system.folder import Folder, remove

PROGRESS = """
import sys, threading, time
from adversarial_gate.cli.progress import TICK_SECONDS, Progress
sys.stderr = open("CONOUT$", "w", encoding="utf-8")
threading.excepthook = print
sys.excepthook = print
with Progress() as progress:
    progress.set("call", "claude is reading café.py")
    time.sleep(3 * TICK_SECONDS)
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


def test_the_secret_scanner_runs():
    token = "glpat-" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=20))
    text = f"é\r\nclone({token})\r\n"
    assert token in [text[span.start : span.end] for span in scanner.scan(text) if "gitlab" in span.kind]


def test_syntax_can_be_searched():
    [match] = syntax.find("x = 1\r\nprint('é')\r\n", "python", {"pattern": "print($A)"})
    assert (match.start, match.text) == ((1, 0), "print('é')")


def test_a_folder_takes_no_name_that_would_leave_it_and_can_be_removed(tmp_path):
    copy = Folder(tmp_path / "copy")
    assert copy.write("docs/café 检.md", b"text\n", 0o444)
    assert (copy.root / "docs/café 检.md").read_bytes() == b"text\n"
    for name in ("../out", "..\\out", "C:out", "docs/nul", ".git./config"):
        copy.write(name, b"", 0o644)
    assert [path.name for path in tmp_path.iterdir()] == ["copy"] and not (copy.root / ".git").exists()
    remove(copy.root)
    assert not copy.root.exists()


@pytest.mark.skipif(sys.platform != "win32", reason="Only on Windows does each child get a console.")
def test_progress_goes_to_the_console(tmp_path):
    done = process.run([sys.executable, "-c", PROGRESS], cwd=tmp_path, deadline=time.monotonic() + 120)
    assert done == process.Finished(0, "", "")
