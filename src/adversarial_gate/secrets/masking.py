"""Keeps secrets out of prompts, snapshots, reports and logs."""

import contextlib
import re
import threading
from collections.abc import Collection, Iterator
from itertools import islice

from adversarial_gate.secrets import credentials, engine
from adversarial_gate.secrets.credentials import is_credential_file
from adversarial_gate.secrets.spans import MASK, NEAR, UNNAMED, Grade, Span, hide, in_order
from adversarial_gate.system import sealed
from adversarial_gate.system.patterns import pattern
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest
from adversarial_gate.system.tree import SYMLINK, Entry

__all__ = ["MASK", "Secrets", "holds_settings", "is_credential_file", "scanner_version"]

_SHARDS, _SHARD_SIZE = 32, 8000
_SHORTEST = 8
"""A shorter value is masked where it was found, but not looked for elsewhere."""
_FEW_VALUES = 30
"""So many are found faster one by one than through the index."""
_MOST_VALUES = 2000
"""A text with more secrets than this is a table of them. Only the surest are looked for elsewhere."""

_CODE = pattern(
    r"\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|astro|go|rs|java|kts?|scala|groovy|rb|php|[ch](?:pp|c|xx)?|cs|fs|vb|swift|mm?"
    r"|dart|lua|p[lm]|exs?|erl|hs|ml|clj|jl|r|zig|sol|s?css|less|svg|html?|erb|twig|jsonl?|ipynb|lock|sum|tf"
    r"|sql|snap)$",
    re.IGNORECASE,
)

_Shard = dict[str, list[Span]]


def scanner_version() -> str:
    return digest(engine.release(), sealed.code_version("secrets/*.py"))


def holds_settings(path: str) -> bool:
    """Whether a word without quotes may be a value, as in config files and shell scripts."""
    return bool(path) and not _CODE.search(path)


class Secrets:
    """The secrets seen in one run. A method that has to scan raises `Incomplete` if it can't."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.RLock()
        self._shards: dict[str, _Shard] = {}
        self._unsaved: dict[str, _Shard] = {}
        self._batches = 0
        self._version = ""
        self._values: set[str] = set()
        self._index: dict[int, list[str]] = {}

    @property
    def learnt(self) -> int:
        """How many values `mask` looks for."""
        return len(self._values)

    @property
    def values(self) -> frozenset[str]:
        """What `mask` looks for."""
        with self._lock:
            return frozenset(self._values)

    def masked(self, entry: Entry, text: str, path: str = "") -> str:
        """A file's text without its secrets, line for line. A credential file loses every value."""
        return self.mask(hide(text, self.spans(entry, text, path)))

    def scrub(self, text: str, *, keep_unnamed: bool = False) -> str:
        """Free text without its secrets, whether or not they were seen before.

        A model that saw only masked code made up any id or hash in its answer, or took it from a path.
        """
        with self._lock:
            spans = [span for span in _scan(text) if not (keep_unnamed and span.kind == UNNAMED)]
            self._learn(text, spans)
        return self.mask(hide(text, spans))

    def mask(self, text: str) -> str:
        """Text without the values that this run has learnt."""
        found = []
        for value in self._candidates(text):
            start = -1
            while (start := text.find(value, start + 1)) >= 0:
                found.append(Span(start, start + len(value), "", Grade.POSSIBLE))
        return hide(text, sorted(found, key=lambda span: span.start)) if found else text

    def spans(self, entry: Entry, text: str, path: str = "") -> list[Span]:
        """Where the blob's text holds secrets. A blob is scanned once, ever."""
        if not text:
            return []
        with self._lock, self.batch():
            self._version = self._version or scanner_version()
            name = f"scans/{self._version}-{int(entry.blob[:2], 16) % _SHARDS}"
            if name not in self._shards:
                self._shards[name] = sealed.load(self._store, name, _Shard) or {}
            is_settings = holds_settings(path)
            shard, key = self._shards[name], f"{entry.blob}:{len(text)}:{is_settings:d}"
            spans = shard.get(key)
            if spans is None:
                spans = _scan(text, is_settings)
                if len(spans) <= _MOST_VALUES:
                    shard[key] = self._unsaved.setdefault(name, {})[key] = spans
            if entry.mode != SYMLINK and (by_path := list(credentials.find(path, text, spans))):
                spans = in_order([*spans, *by_path])
            self._learn(text, spans)
            return spans

    @contextlib.contextmanager
    def batch(self) -> Iterator[None]:
        """Store the results of many scans together, at the end."""
        with self._lock:
            self._batches += 1
        try:
            yield
        finally:
            with self._lock:
                self._batches -= 1
                while self._unsaved and not self._batches:
                    name, new = self._unsaved.popitem()
                    # Another run may have written since this one read.
                    merged = (sealed.load(self._store, name, _Shard) or {}) | new
                    sealed.save(self._store, name, dict(list(merged.items())[-_SHARD_SIZE:]))

    def _candidates(self, text: str) -> Collection[str]:
        """The values that the text may hold."""
        if len(self._values) <= _FEW_VALUES:
            return self.values
        data = text.encode("ascii", "replace")
        words = memoryview(data)[: len(data) // 4 * 4].cast("I")
        return {value for word in self._index.keys() & words for value in self._index[word]}

    def _learn(self, text: str, spans: list[Span]) -> None:
        surest = sorted(spans, key=lambda span: -span.grade)
        values = (value for span in surest if _is_distinctive(value := text[span.start : span.end], span))
        for value in islice(values, _MOST_VALUES):
            if value in self._values:
                continue
            self._values.add(value)
            # Wherever the value stands, one of these four slices is an aligned word of the text. So
            # one pass rules out most values. Their starts are alike, so the slices are near the end.
            data = value.encode("ascii", "replace")
            for offset in range(len(data) - 7, len(data) - 3):
                word = memoryview(data[offset : offset + 4]).cast("I")[0]
                self._index.setdefault(word, []).append(value)


def _is_distinctive(value: str, span: Span) -> bool:
    """Masking a password such as "postgres" everywhere would blind the reviewers to that word."""
    if len(value) < _SHORTEST or len(set(value)) < 4 or span.kind in (UNNAMED, credentials.SETTING):
        return False
    if span.kind == NEAR:
        from adversarial_gate.secrets.values import is_random

        return len(value) >= 2 * _SHORTEST and is_random(value)
    if span.kind == "password" and re.fullmatch(r"[a-z ]{20,}", value):
        return True  # It is a passphrase.
    return span.grade > Grade.POSSIBLE or not re.fullmatch(r"[^\d!#$%&*@^]{0,19}|[A-Za-z_.]+|\D* \D*", value)


def _scan(text: str, is_settings: bool = False) -> list[Span]:
    from adversarial_gate.secrets import scanner

    return scanner.scan(text, is_settings=is_settings)
