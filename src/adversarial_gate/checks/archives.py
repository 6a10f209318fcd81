"""The files inside an archive, for the secret check. Kingfisher unpacks them."""

from collections.abc import Iterator

from adversarial_gate.system.git import Git
from adversarial_gate.system.tree import Content, Entry

# Zip, gzip, bzip2 and xz. A plain tar file hides nothing from a scan of its bytes.
_SIGNATURES = (b"PK\x03\x04", b"\x1f\x8b\x08", b"\xfd7zXZ\0", *(b"BZh%d1AY" % n for n in range(1, 10)))
_MOST_BYTES = 256_000_000
_MOST_FILES = 100_000
_MOST_LAYERS = 4
_WINDOW, _OVERLAP = 1_000_000, 20_000


class CannotOpen(Exception):
    """The archive is damaged, or past a limit."""


def is_archive(content: Content) -> bool:
    return content.data.startswith(_SIGNATURES)


def windows(git: Git, path: str, entry: Entry, content: Content) -> Iterator[tuple[str, str]]:
    """Each member's name and text. A large member comes in overlapping parts."""
    for name, data in _members(git, path, entry, content):
        for start in range(0, len(data), _WINDOW):
            yield name, data[start : start + _WINDOW + _OVERLAP].decode("latin-1")


def _members(git: Git, path: str, entry: Entry, content: Content) -> list[tuple[str, bytes]]:
    from kingfisher_sdk import ScanInput, expand_archives

    if content.size > _MOST_BYTES:
        raise CannotOpen(f"it is over {_MOST_BYTES // 1_000_000} MB")
    data = b"".join(git.stream(entry.blob)) if content.too_large else content.data
    members = expand_archives(
        [ScanInput(path, data)],
        depth=_MOST_LAYERS,
        max_bytes=_MOST_BYTES,
        max_entries=_MOST_FILES,
        temp_dir=git.scratch,
    )
    try:
        return [(member.path.removeprefix(f"{path}!"), member.data or b"") for member in members]
    except RuntimeError as error:
        raise CannotOpen(str(error)) from None
