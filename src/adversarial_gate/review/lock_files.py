"""A large lock file diff as the packages and the sources that changed.

No format is parsed. In all of them, a line belongs to the package named above it, and a source is a URL.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from adversarial_gate.domain.change import File

_PACKAGE_BYTES = 30_000
"""The list of packages is cut here. The list of sources is never cut."""
_WIDTH, _EXAMPLES = 300, 3

_NAME = re.compile(r"""\s*"?(?:name|identity)"?\s*[:=]\s*["']?([^"',\s]+)""")
_SOURCE = re.compile(
    r"""(?<![\w.+-])(?:
      (?!sha\d+:|md5:|h1:|zh:)[a-z][a-z\d+]*:(?=[^\s"',])  # https://host, github:owner, file:../folder
      | [\w-]+(?:\.[\w-]+)*\.[a-z]{2,}[/:](?=\w)           # host/path, and the host:path of git@host:path
      | host"?\s*[:=]\s*"
    )[^\s"']*""",
    re.VERBOSE | re.IGNORECASE,
)
_ORIGIN = re.compile(r"(?:[^/]*//+)?[^/]*")
_WORD = re.compile(r"[a-z\d]+")
_SERIAL = re.compile(r"[\da-f]+|v\d+")
_CHECKSUM = re.compile(r"(?:sha\d+[-:]|h1:)[\w+/=]+|\b[\da-f]{32,}\b")
_RANGE = re.compile(r"[\^~<>]=? ?\d")
_VERSION = re.compile(r"\d\.\d")
_PUNCTUATION = re.compile(r"""[\s"',{}\[\]]+""")


class _Line(NamedTuple):
    package: str
    text: str


def digest(file: File, old: Sequence[str], new: Sequence[str]) -> list[str]:
    deleted, added = list(_owned(old, set(file.deleted))), list(_owned(new, set(file.added)))
    return [
        f"Note: a digest of this lock file's {file.lines:,} changed lines, without checksums and ranges.",
        "Sources of the added lines, where * stands for a package's own name, version or checksum:",
        *_sources(deleted, added),
        "Packages:",
        *_packages(deleted, added),
    ]


def _owned(lines: Sequence[str], wanted: set[int]) -> Iterator[_Line]:
    """A line's package is the `name` in scope, or else the line it is indented under."""
    above: list[tuple[int, str]] = []
    name, name_depth = "", 0
    for number, line in enumerate(lines, 1):
        depth = len(line) - len(line.lstrip())
        if not line.strip() or depth < name_depth:
            name = ""
        if not line.strip():
            continue
        while above and above[-1][0] >= depth:
            above.pop()
        if (named := _NAME.match(line)) and (not name or depth == name_depth):
            name, name_depth = named[1], depth
        if number in wanted:
            yield _Line(name or (_plain(above[-1][1]).rstrip(": ") if above else ""), line.strip())
        above.append((depth, line[:_WIDTH]))


def _sources(deleted: list[_Line], added: list[_Line]) -> Iterator[str]:
    """Packages that moved between the same two sources share an entry. The rarest come first."""
    before: defaultdict[str, set[str]] = defaultdict(set)
    for line in deleted:
        before[line.package].update(source for source, _ in _sources_in(line))
    groups: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for line in added:
        earlier = before[line.package]
        for source, url in _sources_in(line):
            moved = earlier and source not in earlier
            title = f"{source} (was {', '.join(sorted(earlier)[:_EXAMPLES])})" if moved else source
            groups[title].setdefault(line.package or url, line.text if len(line.text) <= _WIDTH else url)
    for title, examples in sorted(groups.items(), key=lambda group: len(group[1])):
        yield f"Source {title}, for {len(examples):,}:"
        for package, example in list(examples.items())[:_EXAMPLES]:
            yield f"+{example}" if package in example else f"+{example}  (in {package})"


def _sources_in(line: _Line) -> Iterator[tuple[str, str]]:
    """Each URL, after its source: the host, and the folders that the package's name doesn't explain."""
    own = set(_WORD.findall(line.package.lower()))
    for url in _SOURCE.findall(line.text.replace("\\/", "/")):
        origin = _ORIGIN.findall(url)[0]
        parts = [origin]
        for folder in url[len(origin) :].split("/")[1:-1]:
            words = _WORD.findall(folder.lower())
            part = "*" if all(word in own or _SERIAL.fullmatch(word) for word in words) else folder
            if part != parts[-1]:
                parts.append(part)
        yield "/".join(parts), url[: len(origin) + _WIDTH]


def _packages(deleted: list[_Line], added: list[_Line]) -> Iterator[str]:
    """A row for each package. If they don't all fit, those with a new version come first."""
    facts: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)
    for mark, lines in (("-", deleted), ("+", added)):
        for line in lines:
            fact = _fact(line.text)
            # Where the lines are a flat list, each is a package of its own.
            package = line.package or fact
            facts[package].setdefault(fact, set()).add(mark)
    rows = [row for package, its in facts.items() for row in _rows(package, its)]
    room = _PACKAGE_BYTES
    for index, row in enumerate(sorted(rows, key=lambda row: not ("+" in row and _VERSION.search(row)))):
        room -= len(row)
        if room < 0:
            yield f"Note: {len(rows) - index:,} more rows are left out."
            return
        yield row


def _fact(text: str) -> str:
    """What a line says besides a checksum, a range of versions or a URL. Empty if that is all."""
    if "://" in text or _RANGE.search(text) or _NAME.match(text):
        return ""
    fact = _plain(_CHECKSUM.sub(lambda match: match[0][:12], text[:_WIDTH]))
    return "" if _CHECKSUM.search(text) and len(fact.split()) <= 2 and not _VERSION.search(fact) else fact


def _rows(package: str, facts: dict[str, set[str]]) -> Iterator[str]:
    changed = [f"{min(marks)}{fact}" for fact, marks in facts.items() if fact and len(marks) == 1]
    if package and list(facts) != [package]:
        changed = changed or ["checksums, ranges or URLs"]
    elif changed:
        yield changed[0]
        return
    for start in range(0, len(changed), 5):
        yield f"{package}: {', '.join(changed[start : start + 5])}"


def _plain(text: str) -> str:
    return _PUNCTUATION.sub(" ", text).replace(" :", ":").strip()
