"""What sort of file a path holds, which decides whether reviewers read it or a summary of it."""

import re
from posixpath import basename

from adversarial_gate.domain.change import DISMISSALS_FILE, File, Kind
from adversarial_gate.domain.config import Config
from adversarial_gate.system.paths import matcher
from adversarial_gate.system.tree import FILE_LIMIT, Content

_LOCK = re.compile(
    r"(uv|poetry|pdm|pixi|Pipfile|Cargo|yarn|bun|deno|composer|Gemfile|Podfile|pubspec|mix|flake|conan"
    r"|paket|Chart|MODULE\.bazel)\.lock|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml"
    r"|go(\.work)?\.sum|packages\.lock\.json|Package\.resolved|gradle\.lockfile|\.terraform\.lock\.hcl"
    r"|pylock(\.[\w-]+)?\.toml"
)
_GENERATED_NAME = re.compile(r"\.(min\.(js|css)|(js|css)\.map|pb\.(go|cc|h))$|_pb2(_grpc)?\.pyi?$")
_GENERATED_MARK = re.compile(r"^\W{1,4}(Code generated .* DO NOT EDIT|@generated\b)", re.MULTILINE)
_FIXTURE = re.compile(
    r"(^|/)(_*fixtures?_*|test_?data|cassettes|corpus|payloads)/.*\.(json|jsonl|csv|tsv|xml|har|txt|ya?ml)$"
)
_PAYLOAD_BYTES = 20_000
_PROSE = re.compile(
    r"\.(md|markdown|rst|adoc|asciidoc)$|(^|/)docs?/(?!.*(requirements|constraints|cmakelists)).*\.txt$"
    r"|(^|/)(readme|licen[cs]e|copying|notice|authors|contributors|changes|changelog|history|news|thanks)"
    r"(\.txt)?$",
    re.IGNORECASE,
)


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def kind_of(paths: set[str], old: Content | None, new: Content | None, config: Config) -> Kind:
    """`paths` holds both names of a renamed file: a rename alone doesn't get code out of review."""
    sides = [side for side in (old, new) if side]
    if sides[-1].binary:
        return "binary"
    if new and new.too_large:
        return "too-large"
    kinds = {_by_name(path, sides[-1].size, config) for path in paths}
    kind = kinds.pop() if len(kinds) == 1 else "code"
    # Only a mark that the base already had counts: otherwise a change could exempt itself.
    if kind == "code" and old and all(_GENERATED_MARK.search(side.text[:1000]) for side in sides):
        return "generated"
    return kind


def is_bulk(file: File, config: Config) -> bool:
    """Whether its names say that it is generated or data, so that it may be too large to read."""
    kinds = {_by_name(path, FILE_LIMIT, config) for path in (file.path, file.old_path)}
    return kinds <= {"generated", "fixture"} or all(
        map(matcher(config.summarise_paths), (file.path, file.old_path))
    )


def _by_name(path: str, size: int, config: Config) -> Kind:
    if _LOCK.fullmatch(basename(path)):
        return "lock"
    if path == DISMISSALS_FILE or _GENERATED_NAME.search(path) or matcher(config.summarise_paths)(path):
        return "generated"
    if size > _PAYLOAD_BYTES and _FIXTURE.search(path):
        return "fixture"
    return "prose" if is_prose(path) else "code"
