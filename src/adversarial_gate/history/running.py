"""Reviews in flight: a marker for each, so that another command can wait for it, or see that it was killed.

A run holds a lock on a file beside its marker, and the system frees that lock when the process dies.
A marker whose lock is free was therefore left by a run that never finished.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import msgspec

from adversarial_gate.domain.report import Report
from adversarial_gate.system.errors import Incomplete, UsageError
from adversarial_gate.system.git import Git
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest

_PAUSE = 0.2
Mark = Callable[[], None]
"""Sets a run's marker. A run that asks nobody does without one, as its lock takes long to import."""


class Started(msgspec.Struct, frozen=True, kw_only=True):
    """Stored under `running/<worktree>-<random>`."""

    time: float
    commit: str
    branch: str
    pushing: bool
    background: bool


class _Ended(msgspec.Struct, frozen=True):
    """The worktree's last review. A commit's checks don't replace it."""

    started: float
    reports: list[Report]
    usage_error: str = ""


def worktree_key(git: Git) -> str:
    return digest(git.git_dir.name)[:8]


def track(
    store: Store, git: Git, review: Callable[[Mark], list[Report]], *, pushing: bool, background: bool
) -> list[Report]:
    """Run `review`, which sets its marker before it waits for anything, and keep its reports for `wait`."""
    if not store.writable:
        return review(lambda: None)
    name, last = f"running/{worktree_key(git)}-{os.urandom(8).hex()}", f"ended/{worktree_key(git)}"
    started = Started(
        time=time.time(),
        commit=git.commit("HEAD") or "",
        branch=git.current_branch(),
        pushing=pushing,
        background=background,
    )
    with contextlib.ExitStack() as held:

        @cache
        def mark() -> None:
            held.enter_context(_holding(_lock_file(store, name)))
            store.write(name, started)

        if background:
            mark()
        try:
            reports = review(mark)
        except UsageError as error:
            if background:
                store.write(last, _Ended(started.time, [], str(error)))
            store.delete(name)
            raise
        # A run that started later is about newer code, even if it ended first.
        newer = (store.read(last, _Ended) or _Ended(0, [])).started > started.time
        if newer or store.write(last, _Ended(started.time, reports)):
            store.delete(name)
    return reports


def wait(store: Store, git: Git) -> list[Report]:
    """The reports of this worktree's last review, once none is running. Empty if there was none."""
    own = f"running/{worktree_key(git)}-"
    while any(name.startswith(own) and _is_held(_lock_file(store, name)) for name in store.names("running")):
        time.sleep(_PAUSE)
    last = store.read(f"ended/{worktree_key(git)}", _Ended) or _Ended(0, [])
    if any(run.time > last.started for run in killed(store, own)):
        raise Incomplete(
            "The last review was killed before it finished.",
            "Run it again, with --background if a timeout killed it. Answers that had arrived are reused.",
        )
    if last.usage_error:
        raise UsageError(last.usage_error)
    return last.reports


def killed(store: Store, prefix: str = "") -> list[Started]:
    names = (name for name in store.names("running") if name.startswith(prefix))
    # The marker is read after the lock is tried, since a run that ends well removes it first.
    markers = (store.read(name, Started) for name in names if not _is_held(_lock_file(store, name)))
    return [marker for marker in markers if marker]


def _lock_file(store: Store, name: str) -> Path:
    return store.path(name).with_suffix(".lock")


@contextlib.contextmanager
def _holding(path: Path) -> Iterator[None]:
    """Where state can't be written, the review goes on all the same."""
    import filelock

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.callback(_remove, path)
            stack.enter_context(filelock.FileLock(path))
        yield


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def _is_held(path: Path) -> bool:
    import filelock

    if not path.exists():
        return False
    try:
        with filelock.FileLock(path, blocking=False):
            return False
    except OSError as error:
        return isinstance(error, filelock.Timeout)
