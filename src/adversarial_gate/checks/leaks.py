"""Secrets that the change adds: in its files, or in any of its commits."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from adversarial_gate.checks.base import INLINE, CheckContext, allows
from adversarial_gate.domain.change import File
from adversarial_gate.domain.config import CheckConfig
from adversarial_gate.domain.findings import Hit
from adversarial_gate.secrets.masking import FLOOD, MOST_SPANS, Grade, Span, is_credential_file
from adversarial_gate.system import tree
from adversarial_gate.system.errors import Incomplete
from adversarial_gate.system.text import digest, split_lines
from adversarial_gate.system.tree import Entry, decode_path

# Here, a password with no provider's prefix is nearly always made up.
_TESTS = re.compile(
    r"(^|/)_*(tests?|specs?|test_?data|fixtures?|examples?|samples?|mocks?)_*/|(^|/)test_|[._](test|spec)\.\w+$",
    re.IGNORECASE,
)
_NEAR = 10
_REWRITE = "It would still be pushed. Rewrite that commit, and revoke the secret if it is real."


class _Secret(NamedTuple):
    span: Span
    values: list[str]
    """One, or each line of a private key."""
    line: int

    def hit(self, path: str, message: str) -> Hit:
        blocking = self.span.grade == Grade.CERTAIN or not _TESTS.search(path)
        evidence = digest(self.values)[:16]
        return Hit(
            id="secret", path=path, line=self.line, message=message, blocking=blocking, evidence=evidence
        )


_Unread = dict[str, str]
"""The files that were not scanned to their end, and why."""


def check(context: CheckContext, config: CheckConfig) -> Iterator[Hit]:
    unread: _Unread = {}
    reported: set[tuple[str, bool]] = set()
    for hit in _in_files(context, config, unread):
        reported.add((hit.evidence, hit.blocking))
        yield hit
    for hit in _in_commits(context, config, unread):
        if not {(hit.evidence, True), (hit.evidence, hit.blocking)} & reported:
            reported.add((hit.evidence, hit.blocking))
            yield hit
    if unread:
        files = ", ".join(f"{path} ({why})" for path, why in unread.items())
        raise Incomplete(
            f"Not fully scanned for secrets: {files}.", "Look through it yourself, or split it.", lasting=True
        )


def _in_files(context: CheckContext, config: CheckConfig, unread: _Unread) -> Iterator[Hit]:
    files = context.change.files
    is_old = _finder(context, [(file.old_path, file.old) for file in files if file.old])
    for file in files:
        context.in_time(config)
        if not file.new or (file.old and file.old.blob == file.new.blob):
            continue
        text = _text(context, file.path, file.new, unread, file.new_text)
        for secret in _secrets(context, file.new, text, is_old, binary=not file.new_text):
            advice = "Remove it, and revoke it if it is real."
            yield secret.hit(file.path, f"A secret ({secret.span.kind}) was added. {advice}")
        if file.kind == "binary" and is_credential_file(file.path):
            message = "By its name this file holds credentials, but it is binary and can't be checked."
            yield Hit(id="secret", path=file.path, line=0, message=message, blocking=False)


def _in_commits(context: CheckContext, config: CheckConfig, unread: _Unread) -> Iterator[Hit]:
    """A secret that a later commit removes is pushed all the same, and so is one in a commit message."""
    change = context.change
    done = {file.new.blob for file in change.files if file.new}
    ends = {file.path: file for file in change.files}
    for commit, added, before in _commits(context):
        before += [(file.old_path, file.old) for file in change.files if file.old] if added else []
        is_old = _finder(context, before, [path for path, _ in added])
        for path, entry in added:
            context.in_time(config)
            if entry.blob in done:
                continue
            done.add(entry.blob)
            content = tree.read(context.git, path, entry)
            if content.text and path in ends and not _brings_anything(context, content.text, ends[path]):
                continue
            text = _text(context, path, entry, unread, content.text)
            for secret in _secrets(context, entry, text, is_old, binary=content.binary):
                where = f"line {secret.line} of this file" if secret.line else "this file"
                message = f"Commit {commit[:12]} added a secret ({secret.span.kind}) to {where}. {_REWRITE}"
                waived = secret.line and allows(split_lines(text)[secret.line - 1], "secret")
                yield replace(secret.hit(path, message), line=0, waived=INLINE if waived else "")
    for commit in () if change.target.pathspec else change.target.commits:
        context.in_time(config)
        entry = Entry("", commit)
        text = tree.read(context.git, commit, entry).text.partition("\n\n")[2]
        for secret in _secrets(context, entry, text, lambda value: False, binary=True):
            message = f"The message of commit {commit[:12]} holds a secret ({secret.span.kind}). {_REWRITE}"
            yield secret.hit("", message)


def _brings_anything(context: CheckContext, text: str, file: File) -> bool:
    """A version between the two ends is scanned whole only if a secret shows near its own lines."""
    known, lines = {*file.old_text.split("\n"), *file.new_text.split("\n")}, text.split("\n")
    own = (number for number, line in enumerate(lines) if line not in known)
    near = sorted({n for number in own for n in range(max(0, number - _NEAR), number + _NEAR + 1)})
    excerpt = "\n".join(lines[number] for number in near if number < len(lines))
    return bool(excerpt) and context.secrets.scrub(excerpt) != excerpt


_Versions = list[tuple[str, Entry]]


def _commits(context: CheckContext) -> Iterator[tuple[str, _Versions, _Versions]]:
    """Oldest first: each commit, the file versions that it brings, and those that it replaces."""
    target = context.change.target
    if not target.commits:
        return
    # With -c, a merge lists only the files that differ from all of its parents.
    options = ("--stdin", "-r", "-z", "-c", "--raw", "--root", "--no-abbrev", "--no-renames")
    listed = "".join(f"{commit}\n" for commit in reversed(target.commits)).encode()
    output = context.git.run("diff-tree", *options, "--", *target.pathspec, stdin=listed)
    fields = iter(output.split(b"\0")[:-1])
    commits: list[tuple[str, _Versions, _Versions]] = []
    for field in fields:
        if not field.startswith(b":"):
            commits.append((field.decode(), [], []))
            continue
        path, words = decode_path(next(fields)), field.lstrip(b":").decode().split()[:-1]
        *parents, new = map(Entry, words[: len(words) // 2], words[len(words) // 2 :])
        commits[-1][1].extend([(path, new)] if int(new.mode) else [])
        commits[-1][2].extend((path, parent) for parent in parents if int(parent.mode))
    yield from commits


def _finder(
    context: CheckContext, versions: _Versions, paths: list[str] | None = None
) -> Callable[[str], bool]:
    """Whether a value is a secret of these file versions, or of the base's version of these paths."""

    @cache
    def known() -> set[str]:
        base = context.change.base
        values: set[str] = set()
        for path, entry in {*versions, *((p, base.entries[p]) for p in paths or () if p in base.entries)}:
            text = _text(context, path, entry, {})
            values |= {text[span.start : span.end] for span in context.secrets.spans(entry, text)}
        return values

    return lambda value: value in known()


def _text(context: CheckContext, path: str, entry: Entry, unread: _Unread, text: str = "") -> str:
    """What to scan, unless `text` already has it. A binary file can hold a key in plain bytes."""
    if not text:
        content = tree.read(context.git, path, entry)
        if content.too_large and not content.binary:
            unread[path] = f"over {tree.FILE_LIMIT // 10**6} MB"
        text = content.data.decode("latin-1") if content.binary and not content.too_large else content.text
    if any(span.kind == FLOOD for span in context.secrets.spans(entry, text)):
        unread[path] = f"over {MOST_SPANS:,} values like secrets, so the rest is masked"
    return text


def _secrets(
    context: CheckContext, entry: Entry, text: str, is_old: Callable[[str], bool], *, binary: bool
) -> Iterator[_Secret]:
    """In what is `binary`, only a provider's key counts, and there are no lines."""
    least = Grade.CERTAIN if binary else Grade.LIKELY
    groups: list[list[Span]] = []
    end = 0
    for span in context.secrets.spans(entry, text):
        if span.grade < least:
            continue
        next_line = groups and span.kind == groups[-1][-1].kind == "private-key" and span.start - end < 40
        if span.start < end or next_line:
            groups[-1].append(span)
        else:
            groups.append([span])
        end = max(end, span.end)
    breaks = [match.start() for match in re.finditer("\n", text)] if groups and not binary else []
    for group in groups:
        best = max(group, key=lambda span: span.grade)
        values = [text[span.start : span.end] for span in group if span is best or span.kind == "private-key"]
        if not all(map(is_old, values)):
            yield _Secret(best, values, 0 if binary else bisect(breaks, best.start) + 1)
