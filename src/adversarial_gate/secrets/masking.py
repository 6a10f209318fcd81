"""Keeps secrets out of prompts, snapshots, reports and logs."""

import contextlib
import enum
import re
import threading
from collections.abc import Iterable, Iterator

import msgspec

from adversarial_gate.secrets import engines
from adversarial_gate.system import sealed
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest
from adversarial_gate.system.tree import Entry

MASK = "[masked]"
MOST_SPANS, FLOOD = 5000, "flood"
"""After so many secrets in one text, a span of this kind covers all the rest."""
_SHARDS, _SHARD_SIZE = 32, 8000
_SHORTEST = 8
"""A shorter value is masked where it was found, but not looked for elsewhere."""

_CREDENTIAL_FILE = re.compile(
    r"""(^|/)(
      \.env([._-][^/]*)? | [^/]+\.env | \.dev\.vars
    | id_(rsa|dsa|ecdsa|ed25519)([_-][^/.]*)? | ssh_host_\w+_key | secring\.gpg
    | [^/]*\.(pem|key|p8|p12|pfx|pkcs12|ppk|jks|keystore|kdbx|keytab|tfstate|tfstate\.backup)
    | [._]netrc | \.(pgpass|pypirc|htpasswd|git-credentials|dockercfg|s3cfg|vault-token) | kubeconfig
    | \.aws/credentials | \.docker/config\.json | \.kube/config | \.?credentials\.json
    )\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_NOT_CREDENTIALS = re.compile(
    r"(^|[._-])(example|sample|template|tmpl|tpl|dist|schema)(\.env)?$|\.(py|[cm]?[jt]s|go|rb|md)$",
    re.IGNORECASE,
)


class Grade(enum.IntEnum):
    """How sure the scanner is. Every grade is masked."""

    POSSIBLE = 1
    LIKELY = 2
    CERTAIN = 3


class Span(msgspec.Struct, frozen=True, array_like=True):
    """Where a secret stands in a text. It doesn't hold the value, so it can be stored."""

    start: int
    end: int
    kind: str
    grade: Grade


_Shard = dict[str, list[Span]]


def is_credential_file(path: str) -> bool:
    """Whether the name alone says that the file holds credentials."""
    return bool(_CREDENTIAL_FILE.search(path)) and not _NOT_CREDENTIALS.search(path.rpartition("/")[2])


def scanner_version() -> str:
    return digest(engines.installed()[1], sealed.code_version("secrets/*.py"))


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
        self._index: dict[int, list[bytes]] = {}

    @property
    def learnt(self) -> int:
        """How many values `mask` looks for."""
        return len(self._values)

    def masked(self, entry: Entry, text: str) -> str:
        """A file's text without its secrets, line for line."""
        return self.mask(_hide(text, self.spans(entry, text)))

    def scrub(self, text: str) -> str:
        """Free text without its secrets, whether or not they were seen before."""
        with self._lock:
            spans = _scan(text)
            self._learn(text, spans)
        return self.mask(_hide(text, spans))

    def mask(self, text: str) -> str:
        """Text without the values that this run has learnt."""
        if not self._index:
            return text
        data = text.encode("ascii", "replace")
        words = memoryview(data)[: len(data) // 4 * 4].cast("I")
        found = []
        for value in {value for word in self._index.keys() & words for value in self._index[word]}:
            start = -1
            while (start := data.find(value, start + 1)) >= 0:
                found.append(Span(start, start + len(value), "", Grade.POSSIBLE))
        return _hide(text, sorted(found, key=lambda span: span.start))

    def spans(self, entry: Entry, text: str) -> list[Span]:
        """Where the blob's text holds secrets. A blob is scanned once, ever."""
        if not text:
            return []
        with self._lock, self.batch():
            self._version = self._version or scanner_version()
            name = f"scans/{self._version}-{int(entry.blob[:2], 16) % _SHARDS}"
            if name not in self._shards:
                self._shards[name] = sealed.load(self._store, name, _Shard) or {}
            shard, key = self._shards[name], f"{entry.blob}:{len(text)}"
            if key not in shard:
                shard[key] = self._unsaved.setdefault(name, {})[key] = _scan(text)
            self._learn(text, shard[key])
            return shard[key]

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

    def _learn(self, text: str, spans: Iterable[Span]) -> None:
        for span in spans:
            value = text[span.start : span.end]
            # Masking a password such as "postgres" everywhere would blind the reviewers to that word.
            wordy = span.grade == Grade.POSSIBLE and re.fullmatch(r"[A-Za-z_. -]{0,19}", value)
            if len(value) < _SHORTEST or wordy or span.kind == FLOOD or value in self._values:
                continue
            self._values.add(value)
            # Wherever the value stands, one of these four slices is an aligned word of the text. So
            # one pass rules out most values. Their starts are alike, so the slices are near the end.
            data = value.encode("ascii", "replace")
            for offset in range(len(data) - 7, len(data) - 3):
                word = memoryview(data[offset : offset + 4]).cast("I")[0]
                self._index.setdefault(word, []).append(data)


def _scan(text: str) -> list[Span]:
    from adversarial_gate.secrets import scanner

    return scanner.scan(text, engines.installed()[0])


def _hide(text: str, spans: Iterable[Span]) -> str:
    """`spans` are in order of their starts."""
    parts, done = [], 0
    for span in spans:
        if span.start >= done:
            parts += [text[done : span.start], MASK]
            done = span.start
        if span.end > done:
            parts.append("\n" * text.count("\n", done, span.end))
            done = span.end
    return "".join(parts) + text[done:]
