"""The store under several processes. These tests also run on Windows Python under Wine."""

import subprocess
import sys
import time

import pytest

from adversarial_gate.system.errors import Incomplete
from adversarial_gate.system.state import Store

WORKER = """
import pathlib, sys, time
from adversarial_gate.system.state import Store
store, name = Store(pathlib.Path(sys.argv[1])), sys.argv[2]
print(flush=True)
sys.stdin.readline()
"""
BUSY = """
for number in range(60):
    store.write("shared", name * 20_000)
    assert len(set(store.read("shared", str))) == 1
    store.append("log", f"{name}{number}")
assert not store.trouble and not store.damaged, (store.trouble, store.damaged)
"""
HOLDER = """
with store.lock("review", deadline=time.monotonic() + 60):
    print("held", flush=True)
    time.sleep(600)
"""


def start(script, folder, names):
    """The workers set off together, once all of them have started."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    workers = [subprocess.Popen([sys.executable, "-c", WORKER + script, folder, n], **pipes) for n in names]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    return workers


def test_runs_that_overlap_lose_no_line_and_read_no_part_of_a_value(tmp_path):
    folder = tmp_path / "state of José 检"
    assert [worker.wait() for worker in start(BUSY, folder, "abc")] == [0, 0, 0]
    assert sorted(Store(folder).entries("log", str)) == sorted(f"{n}{i}" for n in "abc" for i in range(60))
    assert not list(folder.glob(".*.tmp"))


def test_a_lock_keeps_others_out_until_its_holder_is_killed(tmp_path):
    [holder] = start(HOLDER, tmp_path, "a")
    store = Store(tmp_path)
    with holder:
        try:
            assert holder.stdout.readline().strip() == b"held"
            with pytest.raises(Incomplete, match="another run"), store.lock("review", deadline=0):
                pass
        finally:
            holder.kill()
    with store.lock("review", deadline=time.monotonic() + 60):
        assert not store.trouble
