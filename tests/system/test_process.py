"""Child processes. These tests need no git, so they also run on Windows Python under Wine."""

import json
import os
import subprocess
import sys
import time

import pytest

from adversarial_gate.system import process
from support.stories import alive, wait_for

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="Batch files are Windows' own.")

# A virtual environment's python.exe is a launcher with a job of its own, which would hide a missing one.
PYTHON = sys._base_executable
ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"
SPAWNER = """
import os, subprocess, sys, time
grandchild = subprocess.Popen([sys.executable, "-IS", "-c", "import time; time.sleep(600)"])
with open("pids~", "w") as file:
    file.write(f"{os.getpid()} {grandchild.pid}")
os.rename("pids~", "pids")
print("started", flush=True)
time.sleep(int(sys.argv[1]))
"""
RUNNER = """
import pathlib, sys, time
from adversarial_gate.system import process
process.run(sys.argv[1:], cwd=pathlib.Path.cwd(), deadline=time.monotonic() + 600)
"""
ARGUMENTS = [
    json.dumps({"enum": ["a&b", "c | d"], "pattern": '^"\\d+"$', "text": "<x> (y), z=1; ^", "none": ""}),
    '" & echo injected > injected & "',
    *("%PATH%", "100%", "!PATH!", "", "two words", "C:\\a folder\\", '\\"', "naïve 检查"),
]


def run(argv, cwd, **options):
    return process.run(argv, cwd=cwd, deadline=time.monotonic() + 120, **options)


def assert_all_end(folder):
    pids = (folder / "pids").read_text().split()
    wait_for(lambda: not any(map(alive, pids)))


def shim(folder, name="tool"):
    """Like a shim of npm's, it passes its arguments on with `%*`."""
    folder.mkdir(exist_ok=True)
    (folder / "echo.py").write_text(ECHO)
    (folder / name).write_text("#!/bin/sh\n")
    (folder / f"{name}.cmd").write_text(f'@ECHO off\nSETLOCAL\n"{PYTHON}" -IS "%~dp0echo.py" %*\n')
    return {**process.child_environment(), "PATH": str(folder)}


def test_input_output_and_status_arrive_whole(tmp_path):
    script = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); sys.exit('no')"
    text, lines = "é\r\n检\n\x1a" * 50_000, []
    done = run([PYTHON, "-ISc", script], tmp_path, stdin=text, on_stderr=lines.append)
    assert (done.code, done.stdout == text, lines) == (1, True, ["no"])


def test_arguments_arrive_as_they_are(tmp_path):
    words = [*ARGUMENTS, "two\nlines"]
    assert json.loads(run([PYTHON, "-ISc", ECHO, *words], tmp_path).stdout) == words


@on_windows
def test_arguments_pass_through_a_batch_file(tmp_path):
    # Wine's cmd.exe expands variables again in what `%*` stands for, which Microsoft's does not.
    words = [word for word in ARGUMENTS if "%" not in word or "WINEPREFIX" not in os.environ]
    done = run(["tool", *words], tmp_path, env=shim(tmp_path / "Program Files (x86)"))
    assert json.loads(done.stdout) == words
    assert not (tmp_path / "injected").exists()


@on_windows
@pytest.mark.parametrize(
    ("word", "cause"), [("a\nb", "line break"), ("a" * 8000, "too long")], ids=["lf", "long"]
)
def test_a_batch_file_is_refused_what_it_would_cut_short(tmp_path, word, cause):
    with pytest.raises(OSError, match=cause):
        run(["tool", word], tmp_path, env=shim(tmp_path / "bin"))


def test_a_program_in_the_current_folder_is_found_only_by_its_path(tmp_path, monkeypatch):
    shim(tmp_path)
    (tmp_path / "tool").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    assert process.find("tool", {"PATH": os.pathsep.join([".", ""])}) is None
    assert os.path.samefile(os.path.dirname(process.find("./tool", {}, tmp_path)), tmp_path)


def test_what_a_child_leaves_behind_is_stopped(tmp_path):
    assert run([PYTHON, "-ISc", SPAWNER, "0"], tmp_path).code == 0
    assert_all_end(tmp_path)


def test_a_child_that_is_stopped_takes_its_own_children_along(tmp_path):
    def stop(line):
        raise process.Timeout

    with pytest.raises(process.Timeout):
        run([PYTHON, "-ISc", SPAWNER, "600"], tmp_path, on_line=stop)
    assert_all_end(tmp_path)


def test_children_end_when_we_are_killed(tmp_path):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    argv = [PYTHON, "-c", "import site, sys; [*map(site.addsitedir, sys.path[1:])]" + RUNNER]
    with subprocess.Popen([*argv, PYTHON, "-ISc", SPAWNER, "600"], cwd=tmp_path, env=env) as runner:
        wait_for((tmp_path / "pids").exists)
        runner.kill()
    assert_all_end(tmp_path)


def test_a_detached_child_outlives_us(tmp_path):
    starter = "import sys; from adversarial_gate.system import process as p; "
    starter += "p.start_detached(sys.argv[1:], p.child_environment(), '.')"
    later = "import os, time\nwhile not os.path.exists('gone'): time.sleep(0.02)\nos.rename('gone', 'seen')"
    subprocess.run([sys.executable, "-c", starter, PYTHON, "-ISc", later], cwd=tmp_path, check=True)
    (tmp_path / "gone").touch()
    wait_for((tmp_path / "seen").exists)
