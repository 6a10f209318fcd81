"""Lets a CLI renew an expired login before a call, in a process that nothing of ours cuts short.

The CLIs renew a login as they start, with a refresh token that works only once. One that is stopped before
it has saved the new token logs its user out, and two that start together spend the same token. So the CLI
is first started with no task, by a helper that holds a lock and outlives deadlines, Ctrl-C and the tool.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import msgspec

from adversarial_gate.system import process
from adversarial_gate.system.errors import Incomplete
from adversarial_gate.system.state import user_store

_LONGEST_SECONDS = 120
_STALE_LOCK_SECONDS = 60
_SETTLING_SECONDS = 0.3


class Startup(msgspec.Struct, frozen=True):
    """How to start a CLI so that it renews its login if that is due, and calls no model."""

    argv: list[str]
    greeting: str = ""
    """For a CLI that renews in the background: a line for its input, which it answers once it is up."""
    answer: str = ""
    """Text in that answer."""
    lock: str = ""
    """The path that exists while it renews. Its input stays open, which keeps it running, until then."""


def renew(program: str, startup: Startup, env: dict[str, str], deadline: float) -> None:
    """Raises `process.Timeout` at the deadline, and leaves the helper to finish."""
    argv = [sys.executable, "-P", "-m", __name__, program, msgspec.json.encode(startup).decode()]
    helper = process.start_detached(argv, env, Path(Path(sys.executable).anchor))
    while helper.poll() is None:
        if process.stopping.wait(0.02) or time.monotonic() > deadline:
            raise process.Timeout(f"timed out while {program} renewed its login")


def _help(program: str, startup: Startup) -> None:
    pipe = subprocess.PIPE
    with (
        contextlib.suppress(Incomplete),
        user_store().lock(f"login-{program}", deadline=time.monotonic() + _LONGEST_SECONDS),
        tempfile.TemporaryDirectory(prefix="adversarial-review-", ignore_cleanup_errors=True) as empty,
        subprocess.Popen(startup.argv, cwd=empty, stdin=pipe, stdout=pipe) as cli,
    ):
        limit = threading.Timer(_LONGEST_SECONDS, process.kill_family, [cli])
        limit.daemon = True
        limit.start()
        if startup.greeting:
            _hold(cli, startup)
        cli.communicate()


def _hold(cli: "subprocess.Popen[bytes]", startup: Startup) -> None:
    assert cli.stdin and cli.stdout
    cli.stdin.write(f"{startup.greeting}\n".encode())
    cli.stdin.flush()
    for line in cli.stdout:
        if startup.answer.encode() in line:
            break
    time.sleep(_SETTLING_SECONDS)  # It may answer just before it takes its lock.
    while cli.poll() is None and _is_held(startup.lock):
        time.sleep(0.05)


def _is_held(lock: str) -> bool:
    """Its holder keeps touching it, so an old one was left by a process that died."""
    try:
        return time.time() - os.stat(lock).st_mtime < _STALE_LOCK_SECONDS
    except OSError:
        return False


if __name__ == "__main__":
    _help(sys.argv[1], msgspec.json.decode(sys.argv[2], type=Startup))
