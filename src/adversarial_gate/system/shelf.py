"""Keeps copies of trees between runs.

A run moves a copy into its scratch folder, and back when it is done. A move is atomic, so two runs never
share a copy, and a run that is killed leaves none half written. In use, a copy has only the temporary
folder above it, so programs that look upwards find neither the user's repository nor their home.
"""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from adversarial_gate.system import sealed, state
from adversarial_gate.system.copy import Copy, Manifest, file_system_time
from adversarial_gate.system.folder import is_real_folder, remove
from adversarial_gate.system.git import Git
from adversarial_gate.system.text import digest

MAX_AGE = 14 * 86_400
MAX_COPIES = 30
MAX_BYTES = 2_000_000_000
"""For all repositories together. Nor do copies take more than a quarter of the free space."""
_FILES = "snapshot"


@contextlib.contextmanager
def borrowed(git: Git, name: str, rules: str, *, keep: bool) -> Iterator[Copy]:
    """The repository's copy of this name, repaired; or an empty one, if none was kept under these rules."""
    home = Path(tempfile.mkdtemp(dir=git.scratch)) / "copy"
    label = f"{_repository(git)}-{name}"
    rules = digest(rules, sealed.code_version("system/copy.py", "system/folder.py"))
    # A repository that this run made for itself won't be seen again.
    shelf = _shelf(git) if keep and not git.common_dir.is_relative_to(git.scratch) else None
    copy = _opened(home, rules) if shelf and _moved(shelf / label, home) else None
    if copy is None:
        home = home.with_name("new")
        copy = Copy(home / _FILES, Manifest(rules))
    try:
        yield copy
    finally:
        # A copy that can't be kept is only slower to make next time.
        with contextlib.suppress(OSError, RecursionError):
            if shelf and copy.manifest.sealed:
                _put_back(copy, shelf / label)
        with contextlib.suppress(OSError, RecursionError):
            remove(home.parent)


def discard_all(git: Git) -> None:
    """Remove the copies that are kept for this repository."""
    if shelf := _shelf(git):
        for kept in shelf.glob(f"{_repository(git)}-*"):
            _discard(kept, git.scratch)


def _repository(git: Git) -> str:
    return digest(ascii(git.common_dir))


def _shelf(git: Git) -> Path | None:
    """The user's cache. A move can't cross file systems, so the temporary folder is the second choice."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    cache = state.user_store().folder / "copies"
    temporary = Path(tempfile.gettempdir(), f"{state.NAME}-copies-{user}")
    for shelf in (cache, temporary):
        if not shelf.is_relative_to(git.root) and _is_usable(shelf, git.scratch, user):
            return shelf
    return None


def _is_usable(shelf: Path, scratch: Path, user: int) -> bool:
    try:
        shelf.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = shelf.lstat()
        if not is_real_folder(status) or status.st_uid != user:
            return False
        shelf.chmod(0o700)
        probe = Path(tempfile.mkdtemp(dir=scratch))
        probe.rename(shelf / f".{os.urandom(8).hex()}").rmdir()
    except OSError:
        return False
    return True


def _moved(source: Path, target: Path) -> bool:
    try:
        source.rename(target)
    except OSError:
        return False
    return True


def _opened(home: Path, rules: str) -> Copy | None:
    try:
        manifest = msgspec.msgpack.decode((home / "manifest").read_bytes(), type=Manifest)
        # After the clock has been set back, a write could pass for an old one.
        if manifest.rules != rules or manifest.sealed > file_system_time(home):
            return None
        copy = Copy(home / _FILES, manifest)
        clear_beside(copy)
        copy.repair()
    except (OSError, ValueError, RecursionError):
        return None
    return copy


def clear_beside(copy: Copy) -> None:
    for path in list(copy.root.parent.iterdir()):
        if path != copy.root:
            remove(path)


def _put_back(copy: Copy, kept: Path) -> None:
    home = copy.root.parent
    clear_beside(copy)
    (home / "manifest").write_bytes(msgspec.msgpack.encode(copy.manifest))
    (home / "size").write_text(str(copy.disk_bytes))
    _discard(kept, home.parent)
    home.rename(kept)
    _trim(kept.parent, home.parent)


def _trim(shelf: Path, scratch: Path) -> None:
    """Keep the most recently used copies that fit."""
    copies = []
    for kept in shelf.glob("[!.]*"):
        try:
            copies.append(((kept / "size").stat().st_mtime, int((kept / "size").read_text()), kept))
        except (OSError, ValueError):
            _discard(kept, scratch)
    free = shutil.disk_usage(shelf).free + sum(size for _, size, _ in copies)
    room = min(MAX_BYTES, free // 4)
    for number, (used, size, kept) in enumerate(sorted(copies, reverse=True)):
        if size > room or number >= MAX_COPIES or time.time() - used > MAX_AGE:
            _discard(kept, scratch)
        else:
            room -= size


def _discard(kept: Path, scratch: Path) -> None:
    """It leaves the shelf in one step, so that no other run takes a part of it."""
    gone = scratch / f"discarded-{os.urandom(8).hex()}"
    if _moved(kept, gone):
        remove(gone)
