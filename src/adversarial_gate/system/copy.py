"""A tree's files in a folder, brought up to date by writing only those that differ.

Other programs run in the folder, so what it holds is never taken on trust. The system stamps every change
to a file or folder with a time that no program can set, and whatever is newer than our last write goes.
"""

import contextlib
import os
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from posixpath import join

import msgspec

from adversarial_gate.system import tree
from adversarial_gate.system.folder import Folder, is_real_folder, remove
from adversarial_gate.system.git import Git, GitError
from adversarial_gate.system.tree import FOLDER, SUBMODULE, Entry, Tree

_BLOCK = 4096
"""What a file or folder is taken to need on disk, beyond its content."""


class _Listing(msgspec.Struct, array_like=True):
    """What was written for one of the tree's folders."""

    id: str = ""
    """Of the tree object. Empty if the folder, or one below it, has to be compared again."""
    inode: int = 0
    """Zero if it is not on disk. A folder with nothing to show is not made, as its name may be private."""
    files: dict[str, tuple[str, str, int]] = {}
    """By name: the mode, the blob and the number of bytes written."""
    subfolders: list[str] = []


class Manifest(msgspec.Struct):
    rules: str = ""
    """A digest of all that decides what is written for a file."""
    sealed: int = 0
    """The file system's time just after our last write. Zero while writing is under way."""
    listings: dict[str, _Listing] = {}
    unfetched: set[str] = set()
    """The folders with files that a partial clone lacks."""
    packs: list[str] = []
    """What the partial clone had fetched at that time."""
    memo: bytes = b""
    """Whatever else the writer has to remember."""


class Copy:
    """Call `repair` and `update`, then `write` the files that are wanted, then `seal`."""

    def __init__(self, root: Path, manifest: Manifest | None = None) -> None:
        self.root = root
        self.manifest = manifest or Manifest()
        self._listings = self.manifest.listings
        self._folder = Folder(root)
        self._compared: set[str] = set()

    @property
    def disk_bytes(self) -> int:
        listings = self._listings.values()
        files = sum(size + _BLOCK for listing in listings for _, _, size in listing.files.values())
        return files + _BLOCK * len(listings)

    def paths(self) -> list[str]:
        return [join(folder, name) for folder, listing in self._listings.items() for name in listing.files]

    def folders_with(self, names: Collection[str]) -> list[str]:
        return [folder for folder, listing in self._listings.items() if listing.files.keys() & names]

    def entry(self, path: str) -> Entry | None:
        """The version from which the file was written, if it was."""
        folder, _, name = path.rpartition("/")
        written = self._listings[folder].files.get(name) if folder in self._listings else None
        return Entry(*written[:2]) if written else None

    def is_newer(self, status: os.stat_result) -> bool:
        """Whether a file or folder has changed since `seal`. On Windows, only the first time tells."""
        return status.st_mtime_ns >= self.manifest.sealed or status.st_ctime_ns >= self.manifest.sealed

    def is_intact(self) -> bool:
        return not (any(True for _ in self._touched_folders()) or self._touched_files())

    def repair(self) -> None:
        """Remove all that others have added or altered. `update` then asks for what is missing."""
        self.remove_additions()
        for path in self._touched_files():
            self.forget(path)

    def remove_additions(self) -> None:
        for folder, is_same in self._touched_folders():
            place, listing = self.root / folder, self._listings[folder]
            self._outdate(folder)
            if not is_same:
                remove(place)
                self._drop(folder)
                continue
            place.chmod(0o700)
            below = {name: self._listings.get(join(folder, name)) for name in listing.subfolders}
            ours = {*listing.files, *(name for name, one in below.items() if one and one.inode)}
            for name in set(os.listdir(place)) - ours:
                remove(place / name)

    def forget(self, path: str) -> None:
        """Remove a file, so that `update` asks for it again."""
        folder, _, name = path.rpartition("/")
        if self.entry(path):
            del self._listings[folder].files[name]
            remove(self.root / path)
        self._outdate(folder)

    def update(self, wanted: Tree) -> dict[str, Entry]:
        """Remove what the tree doesn't hold. Return the files that the folders which differ now lack."""
        self.manifest.sealed = 0
        if self.manifest.packs != wanted.git.promised_packs:
            self.manifest.packs = wanted.git.promised_packs
            for folder in self.manifest.unfetched:
                self._outdate(folder)
        lacking, pending = {}, [("", wanted.git.tree(wanted.id))]
        while pending:
            folder, id = pending.pop()
            listing = self._listings.setdefault(folder, _Listing())
            if listing.id == id:
                continue
            entries = tree.list_folder(wanted.git, id)
            self._remove_outdated(folder, listing, entries)
            listing.id = id
            self._compared.add(folder)
            self.manifest.unfetched.discard(folder)
            prefix = f"{folder}/" if folder else ""
            pending += [(prefix + name, entries[name].blob) for name in listing.subfolders]
            for name, entry in entries.items():
                if entry.mode != FOLDER and name not in listing.files:
                    lacking[prefix + name] = entry
        self._folder = Folder(self.root)
        return lacking

    def read(self, git: Git, files: Mapping[str, Entry], limit: int) -> Iterator[tuple[str, int, bytes]]:
        """Each file's path, size and content, which is empty past `limit` and for a submodule.

        What a partial clone lacks is left out, and not fetched.
        """
        sizes = git.sizes({entry.blob for entry in files.values() if entry.mode != SUBMODULE})
        small = []
        for path, entry in files.items():
            if entry.mode == SUBMODULE:
                yield path, 0, b""
            elif entry.blob not in sizes and git.promised_packs:
                self.manifest.unfetched.add(path.rpartition("/")[0])
            elif entry.blob not in sizes:
                raise GitError("cat-file", f"the content of {path} ({entry.blob}) is missing")
            elif sizes[entry.blob] > limit:
                yield path, sizes[entry.blob], b""
            else:
                small.append(path)
        if small:
            for path, data in zip(small, git.read_all([files[path].blob for path in small]), strict=True):
                yield path, len(data), data

    def write(self, path: str, entry: Entry, data: bytes, mode: int) -> bool:
        """Write one of the files that `update` asked for. False if its name can't be used."""
        folder, _, name = path.rpartition("/")
        if folder not in self._listings or not self._folder.write(path, data, mode):
            return False
        self._listings[folder].files[name] = (entry.mode, entry.blob, len(data))
        return True

    def seal(self, clock: Path) -> None:
        """Mark the end of our writes. `clock` is any other folder of ours on the same file system."""
        for folder in sorted(self._compared, key=len, reverse=True):
            listing, place = self._listings[folder], os.path.join(self.root, folder)
            below = (self._listings[join(folder, name)].inode for name in listing.subfolders)
            if not folder or listing.files or any(below):
                listing.inode = os.lstat(place).st_ino
            elif listing.inode:
                listing.inode = 0
                with contextlib.suppress(OSError):
                    os.rmdir(place)
        self._compared.clear()
        # That clock moves in steps, and a later write must not share a step with one of ours.
        last_write = file_system_time(clock)
        while (now := file_system_time(clock)) <= last_write:
            time.sleep(0.001)
        self.manifest.sealed = now

    def _touched_folders(self) -> Iterator[tuple[str, bool]]:
        """Outer ones first, each with whether it is still the folder that we made."""
        for folder in sorted(self._listings, key=len):
            listing = self._listings.get(folder)
            if listing is None or not listing.inode:
                continue
            try:
                status = os.lstat(f"{self.root}/{folder}".removesuffix("/"))
            except OSError:
                yield folder, False
                continue
            is_same = is_real_folder(status) and status.st_ino == listing.inode
            if not is_same or self.is_newer(status):
                yield folder, is_same

    def _touched_files(self) -> list[str]:
        """This is the one step that visits every file, so it does as little as it can."""
        touched, sealed = [], self.manifest.sealed
        for folder, listing in self._listings.items():
            prefix = f"{self.root}/{folder}/"
            for name, (_, _, size) in listing.files.items():
                try:
                    status = os.lstat(prefix + name)
                    # A power cut can empty a file and leave its times alone.
                    if status.st_ctime_ns < sealed and status.st_mtime_ns < sealed and status.st_size == size:
                        continue
                except OSError:
                    pass
                touched.append(join(folder, name))
        return touched

    def _remove_outdated(self, folder: str, listing: _Listing, entries: Mapping[str, Entry]) -> None:
        for name, (mode, blob, _) in list(listing.files.items()):
            if entries.get(name) != Entry(mode, blob):
                del listing.files[name]
                remove(self.root / folder / name)
        subfolders = [name for name, entry in entries.items() if entry.mode == FOLDER and _is_plain(name)]
        for name in set(listing.subfolders).difference(subfolders):
            self._remove_folder(join(folder, name))
        listing.subfolders = subfolders

    def _remove_folder(self, folder: str) -> None:
        """File by file: where letter case doesn't count, another of the tree's folders may share it."""
        if listing := self._listings.get(folder):
            self._remove_outdated(folder, listing, {})
            if listing.inode:
                with contextlib.suppress(OSError):
                    os.rmdir(self.root / folder)
            self._drop(folder)

    def _drop(self, folder: str) -> None:
        self.manifest.unfetched.discard(folder)
        for name in self._listings.pop(folder, _Listing()).subfolders:
            self._drop(join(folder, name))

    def _outdate(self, folder: str) -> None:
        """Have `update` compare this folder again, and so those around it."""
        while True:
            if folder in self._listings:
                self._listings[folder].id = ""
            if not folder:
                return
            folder = folder.rpartition("/")[0]


def file_system_time(folder: Path) -> int:
    folder.touch()
    return folder.stat().st_mtime_ns


def _is_plain(name: str) -> bool:
    """Git itself would refuse other names, but a tree can be made by hand."""
    return bool(name) and "/" not in name
