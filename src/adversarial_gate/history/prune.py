"""Keeps the state folder small. Only what can be computed again is ever removed."""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path

from adversarial_gate.resolve import ci
from adversarial_gate.system.git import Git, GitError
from adversarial_gate.system.state import SCRATCH_PREFIX, Store

DAY = 86_400
MAX_AGE = 30 * DAY
MAX_BYTES = 200_000_000
_KEPT = {"blockers", "dismissals", "learnings", "locks", "manifests", "owed", "rescued"}


def prune_daily(store: Store, git: Git) -> None:
    last = store.read("pruned", float)
    if (last is None or time.time() - last > DAY) and store.write("pruned", time.time()) and last:
        with contextlib.suppress(OSError, GitError):
            _prune_caches(store)
            _prune_blockers(store, git)
            _prune_manifests(store)
            _remove_abandoned_scratch()


def _prune_caches(store: Store) -> None:
    groups = (path for path in store.folder.iterdir() if path.is_dir() and path.name not in _KEPT)
    ours = (path for group in groups for path in group.rglob("*") if path.is_file())
    size = 0
    for status, path in sorted(((path.stat(), path) for path in ours), key=lambda pair: -pair[0].st_mtime):
        size += status.st_size
        if size > MAX_BYTES or time.time() - status.st_mtime > MAX_AGE:
            path.unlink(missing_ok=True)


def _prune_blockers(store: Store, git: Git) -> None:
    """An old one goes once it is closed, or no branch has its name or its commit in its past."""
    from adversarial_gate.history.trace import Blocker

    past = None
    for name in store.names("blockers"):
        blocker = store.read(name, Blocker)
        if blocker and _is_old(store, name):
            past = past or git.text("log", "-g", "--branches", "--no-show-signature", "--format=%H %gs")
            refs = git.text("for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes").split()
            named = any(blocker.branch in (ref, ref.partition("/")[2]) for ref in refs)
            held = blocker.commit and (
                blocker.commit in past or git.maybe("branch", "-a", "--contains", blocker.commit)
            )
            live = named or held or f"refs/heads/{blocker.branch} to " in past or ci.event()
            if blocker.closed_on or not live:
                store.delete(name)


def _prune_manifests(store: Store) -> None:
    """Each is written just before its blockers. One that can't be read may need any of them."""
    from adversarial_gate.history.trace import Blocker

    blockers = [store.read(name, Blocker) for name in store.names("blockers")]
    used = {f"manifests/{blocker.content}" for blocker in blockers if blocker}
    for name in store.names("manifests") if all(blockers) else ():
        if name not in used and _is_old(store, name):
            store.delete(name)


def _is_old(store: Store, name: str) -> bool:
    return time.time() - store.path(name).stat().st_mtime > MAX_AGE


def _remove_abandoned_scratch() -> None:
    """A run that was killed outright leaves its folder behind."""
    for path in Path(tempfile.gettempdir()).glob(f"{SCRATCH_PREFIX}*"):
        if time.time() - path.lstat().st_mtime > 2 * DAY:
            shutil.rmtree(path, ignore_errors=True)
