"""Runs a command in a detached process. The caller waits only until that process has got under way."""

import contextlib
import gc
import io
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from adversarial_gate.cli.main import guarded
from adversarial_gate.system import process
from adversarial_gate.system.state import SCRATCH_PREFIX

Release = Callable[[], None]
"""Lets the caller go. What the command prints from then on is lost."""

_JOB, _OUTPUT = "job", "output"
_PAUSE = 0.01


def start(command: Callable[..., int], *args: object) -> int | None:
    """Call `command(release, *args)` in the background.

    Returns None once it has called `release`. If it ends before that, its output and exit status are ours.
    """
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as folder:
        job, output = Path(folder, _JOB), Path(folder, _OUTPUT)
        job.write_bytes(pickle.dumps((command, args)))
        # With -P, nothing is imported from the checkout. The last word is for people who list processes.
        argv = [sys.executable, "-P", "-m", __name__, folder, command.__module__]
        child = process.start_detached(argv, process.child_environment(), Path.cwd())
        while child.poll() is None and job.exists():
            time.sleep(_PAUSE)
        if not job.exists():
            return None
        if not output.exists():
            print("adversarial-review: the background process could not start.", file=sys.stderr)
            return 3
        stdout, stderr = pickle.loads(output.read_bytes())
        print(stdout, end="")
        print(stderr, end="", file=sys.stderr)
        return child.returncode


def _serve(folder: Path) -> int:
    gc.set_threshold(100_000)  # As the entry points do.
    job = folder / _JOB
    command, args = pickle.loads(job.read_bytes())
    with (
        contextlib.redirect_stdout(io.StringIO()) as stdout,
        contextlib.redirect_stderr(io.StringIO()) as stderr,
    ):
        status = guarded(lambda: command(lambda: job.unlink(missing_ok=True), *args))
    if job.exists():
        (folder / _OUTPUT).write_bytes(pickle.dumps((stdout.getvalue(), stderr.getvalue())))
    return status


if __name__ == "__main__":
    sys.exit(_serve(Path(sys.argv[1])))
