"""Stored results whose loss is harmless, but whose quiet corruption would let something through."""

import hashlib
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from adversarial_gate.system.state import Store

T = TypeVar("T")


def load(store: Store, name: str, kind: type[T]) -> T | None:
    """The value, if it is exactly what `save` stored under this name."""
    found = store.read(name, tuple[str, msgspec.Raw])
    if found is None or found[0] != _seal(name, bytes(found[1])):
        return None
    store.touch(name)
    return msgspec.json.decode(found[1], type=kind)


def save(store: Store, name: str, value: object) -> None:
    data = msgspec.json.encode(value)
    store.write(name, (_seal(name, data), msgspec.Raw(data)))


@cache
def code_version(*patterns: str) -> str:
    """A digest of some of this package's files, so that no result outlives the code that gave it."""
    files = sorted(file for pattern in patterns for file in Path(__file__).parents[1].glob(pattern))
    return _seal("", b"".join(file.read_bytes() for file in files))


def _seal(name: str, data: bytes) -> str:
    return hashlib.sha256(name.encode() + data).hexdigest()[:32]
