"""The files inside an archive, for the secret check. Its bytes say what a file is, and never its name.

Kingfisher's own unpacking goes by file endings, and drops some members without a word, so it isn't used.
"""

import codecs
import importlib
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from adversarial_gate.system.text import decode
from adversarial_gate.system.tree import Content

# Each format that the standard library reads has the name of its module.
_SIGNATURES = {
    "zipfile": (b"PK\x03\x04",),
    "gzip": (b"\x1f\x8b\x08",),
    "bz2": tuple(b"BZh%d1AY" % level for level in range(1, 10)),
    "lzma": (b"\xfd7zXZ\0", b"\x5d\0\0\x80\0"),
    "7z": (b"7z\xbc\xaf\x27\x1c",),
    "RAR": (b"Rar!\x1a\x07",),
    "zstd": (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"),
    "LZ4": (b"\x04\x22\x4d\x18",),
    "lzip": (b"LZIP\x01",),
    "compress": (b"\x1f\x9d\x90",),
    "cabinet": (b"MSCF\0\0\0\0",),
    "Debian package": (b"!<arch>\ndebian-binary",),
    "RPM": (b"\xed\xab\xee\xdb",),
}
_MOST_BYTES = 256_000_000
_MOST_FILES = 100_000
_MOST_LAYERS = 8
_WINDOW, _OVERLAP = 1_000_000, 20_000

_Opener = Callable[[], IO[bytes] | None]


class CannotOpen(Exception):
    """The archive or a member is damaged, encrypted, of a format that can't be read, or past a limit."""


def is_archive(content: Content, chunks: Iterator[bytes]) -> bool:
    """Of a large file, `content` has only the start. Behind a launcher, a zip shows at the end."""
    data = content.data
    if content.too_large and data.startswith(b"#!"):
        for chunk in chunks:
            data = data[-22:] + chunk[-22:]
    return bool(_format(data))


def windows(content: Content, chunks: Iterator[bytes]) -> Iterator[tuple[str, str]]:
    """Each member's name and text. A large member comes in overlapping parts.

    `CannotOpen` is raised last, so that one bad member doesn't hide the secrets in the rest.
    """
    if content.size > _MOST_BYTES:
        raise CannotOpen(f"it is over {_MOST_BYTES // 1_000_000} MB")
    whole = b"".join(chunks) if content.too_large else content.data
    unpacker = _Unpacker()
    for name, data in unpacker.files("", whole, _MOST_LAYERS):
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            data = decode(data).encode()
        for start in range(0, len(data), _WINDOW):
            yield name or "content", data[start : start + _WINDOW + _OVERLAP].decode("latin-1")
    if unpacker.problems:
        raise CannotOpen(unpacker.problems[0])


def _format(data: bytes) -> str:
    if data.startswith((b"ustar\0", b"ustar  \0"), 257):
        return "tarfile"
    for name, signatures in _SIGNATURES.items():
        if data.startswith(signatures):
            return name
    # A zip that can be run, such as a .pex, starts with its launcher.
    return "zipfile" if data[-22:].startswith(b"PK\x05\x06\0\0\0\0") else ""


class _Unpacker:
    """Unpacks in memory, so a member's path can lead nowhere. All layers share the limits."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self._bytes = self._files = 0

    def files(self, name: str, data: bytes, layers: int) -> Iterator[tuple[str, bytes]]:
        kind = _format(data)
        if not kind:
            yield name, data
            return
        try:
            if not layers:
                raise CannotOpen(f"it has more than {_MOST_LAYERS} layers")
            for member, opened in self._members(name, kind, data):
                yield from self.files(member, self._read(member, opened), layers - 1)
        except Exception as error:  # Each decoder has errors of its own, and theirs can quote the data.
            self._note(name, str(error) if isinstance(error, CannotOpen) else "it is damaged")
            yield name, data

    def _members(self, name: str, kind: str, data: bytes) -> Iterator[tuple[str, _Opener]]:
        import tarfile
        import zipfile

        folder = f"{name}!" if name else ""
        if kind == "zipfile":
            archive = zipfile.ZipFile(io.BytesIO(data))
            for info in archive.infolist():
                if info.flag_bits & 1:
                    self._note(folder + info.filename, "it is encrypted")
                elif info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    # The other methods are read without a limit on memory.
                    self._note(folder + info.filename, "its compression method can't be read")
                else:
                    yield folder + info.filename, partial(archive.open, info)
        elif kind == "tarfile":
            with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
                for member in filter(tarfile.TarInfo.isfile, tar):
                    yield folder + member.name, partial(tar.extractfile, member)
                # Reading stops in silence at a damaged header, and where another tar was appended.
                if rest := data[tar.offset :].lstrip(b"\0"):
                    if not _format(rest):
                        self._note(name, "it is damaged")
                    yield name, partial(io.BytesIO, rest)
        elif kind in ("gzip", "bz2", "lzma"):
            yield name, partial(importlib.import_module(kind).open, io.BytesIO(data))
        else:
            raise CannotOpen(f"the {kind} format can't be read")

    def _read(self, name: str, opened: _Opener) -> bytes:
        """As much as can be read of a member. One that is damaged must not hide those after it."""
        parts = []
        self._files += 1
        try:
            stream = opened()
            while stream and self._bytes <= _MOST_BYTES and (part := stream.read(_WINDOW)):
                parts.append(part)
                self._bytes += len(part)
        except Exception:
            self._bytes += _WINDOW  # The read that failed may have unpacked so much.
            self._note(name, "it is damaged")
        if self._bytes > _MOST_BYTES or self._files > _MOST_FILES:
            raise CannotOpen(f"it unpacks to over {_MOST_BYTES // 1_000_000} MB or {_MOST_FILES:,} files")
        return b"".join(parts)

    def _note(self, name: str, problem: str) -> None:
        self.problems.append(f"{problem} ({name[:200]})" if name else problem)
