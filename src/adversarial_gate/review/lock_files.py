"""A large lock file diff as the packages and the sources that changed.

No format is parsed. In all of them, a line belongs to the package named above it, and a source is a URL.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from adversarial_gate.domain.change import File

_PACKAGE_BYTES = 30_000
"""The list of packages is cut here. The list of sources is never cut."""
_WIDTH, _EXAMPLES, _FACTS_IN_A_ROW = 300, 3, 5

_NAME = re.compile(r"""\s*"?(?:name|identity)"?\s*[:=]\s*["']?([^"',\s]+)""")
_URL = re.compile(
    r"""(?<![\w.+/-])(?:
      (?!sha\d+:|md5:|h1:|zh:)[a-z][a-z\d+]*:(?=[a-z./@\\])  # https://host, github:owner, file:../folder
      | //\w
      | (?<!@)[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}[/:](?=\w)        # host/path
      | git@[\w.-]+:
      | host"?\s*[:=]\s*"
    )[^\s"']*""",
    re.VERBOSE | re.IGNORECASE,
)
_ORIGIN = re.compile(r"(?:[^/]*//+)?[^/]*")
_WORD = re.compile(r"[a-z\d]+")
_SERIAL = re.compile(r"[\da-f]+|v\d+")
_CHECKSUM = re.compile(r"(?:sha\d+[-:]|h1:)[\w+/=]+|\b[\da-f]{41,}\b")
_VERSION = re.compile(r"\d\.\d")
_NOT_A_FACT = re.compile(r"://|[\^~<>]=? ?\d|^[{\[]")
"""A URL is listed as a source. Ranges and lists of files or dependencies follow from the version."""
_EDGES = re.compile(r"(\w*dependencies\w*|requires?)$", re.IGNORECASE)
_PUNCTUATION = re.compile(r"""[\s"',{}\[\]]+""")


class _Line(NamedTuple):
    package: str
    text: str


@dataclass
class _Block:
    """The lines that are indented under one line, its key."""

    depth: int
    key: str
    name: str = ""


def digest(file: File, old: Sequence[str], new: Sequence[str]) -> list[str]:
    deleted, added = list(_with_packages(old, file.deleted)), list(_with_packages(new, file.added))
    return [
        f"Note: a digest of this lock file's {file.lines:,} changed lines, without checksums and ranges.",
        "Sources of the added lines, where * stands for a package's own name, version or checksum:",
        *_sources(deleted, added),
        "Packages:",
        *_packages(deleted, added),
    ]


def _with_packages(lines: Sequence[str], numbers: list[int]) -> Iterator[_Line]:
    """A line's package is its block, or the block around that if only the outer one has a `name`."""
    wanted = set(numbers)
    blocks = [_Block(-1, "")]
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        depth = len(line) - len(line.lstrip())
        while blocks[-1].depth >= depth:
            blocks.pop()
        if named := _NAME.match(line):
            blocks[-1].name = named[1]
        if number in wanted:
            block = next((block for block in reversed(blocks[-2:]) if block.name), blocks[-1])
            yield _Line(_plain(block.key) or block.name, line.strip().replace("\\/", "/"))
        blocks.append(_Block(depth, line))


def _sources(deleted: list[_Line], added: list[_Line]) -> Iterator[str]:
    """Packages that moved between the same two sources share an entry. The rarest come first."""
    before, after = _by_package(deleted), _by_package(added)
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for package, sources in after.items():
        gone = sorted(before[package].keys() - sources.keys()) if package else []
        for source, example in sources.items():
            moved = gone and source not in before[package]
            title = f"{source} (was {', '.join(gone[:_EXAMPLES])})" if moved else source
            groups[title].append(example if package in example else f"{example}  (in {package})")
    for title, examples in sorted(groups.items(), key=lambda group: len(group[1])):
        yield f"Source {title}, {len(examples):,} in all:"
        yield from (f"+{example}" for example in examples[:_EXAMPLES])


def _by_package(lines: list[_Line]) -> defaultdict[str, dict[str, str]]:
    """Each package's sources, with a stretch of the file that shows each."""
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for package, text in lines:
        for url in _URL.finditer(text):
            example = text[: url.end() + 1] if url.end() < _WIDTH else url[0][:_WIDTH]
            found[package].setdefault(_source(url[0], package), example)
    return found


def _source(url: str, package: str) -> str:
    """The host, and the folders that the package's name doesn't explain, such as a repository's owner."""
    own = set(map(_words, re.split(r"[/@\s:,]", package))) - {"node-modules"}
    parts = [_ORIGIN.findall(url)[0]]
    *folders, name = url[len(parts[0]) :].split("/")[1:] or [""]
    # A folder of digits and letters is a checksum only on the way to the package's own file.
    is_own_file = any(_words(name).startswith(word) for word in own if word)
    for folder in folders:
        is_serial = is_own_file and all(map(_SERIAL.fullmatch, re.split(r"[._-]", folder.lower())))
        part = "*" if is_serial or _words(folder) in own | {""} else folder
        if part != parts[-1]:
            parts.append(part)
    return "/".join(parts)


def _words(text: str) -> str:
    return "-".join(_WORD.findall(text.lower()))


def _packages(deleted: list[_Line], added: list[_Line]) -> Iterator[str]:
    """A row for each package. If they don't all fit, those with a new version come first."""
    marks: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for mark, lines in (("-", deleted), ("+", added)):
        for package, text in lines:
            if not _EDGES.match(package):
                marks[package][_fact(text)].add(mark)
    rows = [row for package, facts in marks.items() for row in _rows(package, facts)]
    room = _PACKAGE_BYTES
    for index, row in enumerate(sorted(rows, key=lambda row: not ("+" in row and _VERSION.search(row)))):
        room -= len(row)
        if room < 0:
            yield f"Note: {len(rows) - index:,} more rows are left out."
            return
        yield row


def _fact(text: str) -> str:
    """What a line says of its package, such as its version or that it runs a script. Empty if nothing."""
    fact = _plain(_CHECKSUM.sub("", text))
    if _NOT_A_FACT.search(text) or _NAME.match(text):
        return ""
    has_value = not text.endswith((":", "{", "[")) and not _CHECKSUM.search(text)
    return fact if has_value or _VERSION.search(fact) else ""


def _rows(package: str, facts: dict[str, set[str]]) -> Iterator[str]:
    changed = [f"{min(marks)}{fact}" for fact, marks in facts.items() if fact and len(marks) == 1]
    if not changed and len(facts.get("", ())) == 2:
        changed = ["only checksums, ranges or URLs"]
    for start in range(0, len(changed), _FACTS_IN_A_ROW):
        yield f"{package or 'top level'}: {', '.join(changed[start : start + _FACTS_IN_A_ROW])}"


def _plain(text: str) -> str:
    return _PUNCTUATION.sub(" ", text[:_WIDTH]).replace(" :", ":").strip(": ")
