"""Stored results whose loss is harmless, but whose quiet corruption would let something through."""

import fnmatch
import hashlib
import os
from functools import cache
from typing import TypeVar

import msgspec

from adversarial_gate.system.state import Store

T = TypeVar("T")
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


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
    code = hashlib.sha256()
    for folder, _, wanted in (pattern.partition("/") for pattern in patterns):
        for name in sorted(fnmatch.filter(os.listdir(f"{_PACKAGE}/{folder}"), wanted)):
            with open(f"{_PACKAGE}/{folder}/{name}", "rb", buffering=0) as file:
                code.update(file.read())
    return code.hexdigest()[:32]


def _seal(name: str, data: bytes) -> str:
    return hashlib.sha256(name.encode() + data).hexdigest()[:32]
