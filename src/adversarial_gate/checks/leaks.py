"""Secrets that a change adds: in its files or their names, in any of its commits, or in a message."""

import contextlib
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from adversarial_gate.checks import additions, archives
from adversarial_gate.checks.additions import Edit
from adversarial_gate.checks.base import INLINE, allows, in_time
from adversarial_gate.checks.contents import Contents
from adversarial_gate.domain.change import Target
from adversarial_gate.domain.findings import Hit
from adversarial_gate.secrets import scanner
from adversarial_gate.secrets.allowlists import Allowlists, Place, has_comment
from adversarial_gate.secrets.credentials import LOGIN
from adversarial_gate.secrets.masking import Secrets, holds_settings, is_credential_file
from adversarial_gate.secrets.spans import PRIVATE_KEY, Grade, Span
from adversarial_gate.system import tree
from adversarial_gate.system.git import Git
from adversarial_gate.system.git_process import GitError
from adversarial_gate.system.patterns import pattern
from adversarial_gate.system.text import digest
from adversarial_gate.system.tree import Content, Entry

# Here, a password or a private key is nearly always made for the purpose.
_TESTS = pattern(
    r"""(?i: (^|[/._-]) _*(tests?|e2e|test_?data|testutils?|fixtures?)_*/
        | (^|/) _*(testing|specs?|examples?|samples?|demos?|mocks?|cassettes|snapshots__)_*/
        | (^|/) (test_|tests?\.\w+$|conftest\.py$)
        | [._-](tests?|spec|stories|cy)\.\w+$
        | \.(feature|test|template)$ | \.(example|sample)(\.\w+)?$ )
    | [a-z](Tests?|Spec|IT)\.\w+$""",
    re.VERBOSE,
)
# Here, a value with no provider's format is nearly always an illustration, a stand-in or someone else's.
_DOCS = pattern(
    r"(?i)\.(md|mdx|markdown|rst|adoc|po|min\.js)$|(^|/)(docs?|locales?|i18n|translations|vendor|third_party)/"
    r"|(^|/)(\.devcontainer/|factories/|benchmarks?/|seeds?[./]|(openapi|swagger|dev|development)\.(?!env)\w+$)|compose[._-](dev|ci|test)"
)
_REWRITE = "It would still be pushed. Rewrite that commit, and revoke the secret if it is real."
_RENAME = "Rename it in every commit that has it, and revoke the secret if it is real."
_MOST_IN_A_FILE = 200
_LINE_LIMIT = 1000


class _Leak(NamedTuple):
    place: Place
    evidence: str
    blocking: bool
    message: str
    is_certain: bool = True


def check(git: Git, target: Target, secrets: Secrets, deadline: float, trusted: str | None) -> Iterator[Hit]:
    """If the search fails, this yields what it found so far, and then raises."""
    leaks: list[_Leak] = []
    try:
        for leak in _Search(git, target, secrets, deadline).leaks():
            leaks.append(leak)
    finally:
        yield from _hits(leaks, Allowlists(git, target.head), Allowlists(git, trusted) if trusted else None)


def _hits(leaks: list[_Leak], own: Allowlists, trusted: Allowlists | None) -> Iterator[Hit]:
    """A secret that is still in the head tree is reported there, and not for each commit as well."""
    places: dict[tuple[str, str], list[Place]] = {}
    for leak in leaks:
        places.setdefault((leak.evidence, leak.place.path), []).append(leak.place)
    reported: set[tuple[str, bool]] = set()
    for place, evidence, blocking, message, _ in leaks:
        if place.commit and {(evidence, True), (evidence, blocking)} & reported:
            continue
        # Gitleaks allows a secret by the commit that added it, so each of its places in the file counts.
        same = places[evidence, place.path][:_MOST_IN_A_FILE]
        if trusted and any(map(trusted.source, same)):
            continue
        waived = next((f"allowed by this change's {name}" for name in map(own.source, same) if name), "")
        if allows(place.text, "secret") or has_comment(place):
            waived = INLINE
        for name in sorted(own.unreadable):
            message += f" {name} can't be understood, so it allows nothing."
        reported.add((evidence, blocking))
        yield Hit(
            id="secret",
            path=place.path,
            line=0 if place.commit else place.line,
            message=message,
            blocking=blocking,
            evidence=evidence,
            waived=waived,
        )


class _Search:
    def __init__(self, git: Git, target: Target, secrets: Secrets, deadline: float) -> None:
        self._git, self._target, self._secrets, self._deadline = git, target, secrets, deadline
        self._files = Contents(git)
        self._without_spans: set[str] = set()
        """Binary and large files. Their scans are not stored, and a push meets each of them twice."""
        self._clean: set[Edit] = set()
        self._old_blobs: set[str] = set()
        self._old_values: set[str] = set()
        self._old_files: list[tuple[str, Entry]] = []
        """The replaced files whose secrets are not yet in `_old_values`. Most changes never need them."""

    def leaks(self) -> Iterator[_Leak]:
        target, unread = self._target, None
        brought: set[Entry | None] = set()
        new_paths: set[str] = set()
        for commit, edits in additions.steps(self._git, target):
            replaced = [(edit.path, old) for edit in edits for old in edit.old if old not in brought]
            self._old_files += replaced
            self._old_blobs.update(old.blob for _, old in replaced)
            new_paths.update(edit.path for edit in edits if not edit.old)
            for edit in edits:
                try:
                    yield from self._in_file(commit, edit)
                except GitError as error:
                    unread = error  # One missing file must not hide the secrets in the rest.
            if commit:
                brought.update(edit.new for edit in edits)
            else:
                # The base tree can hold commits that the destination lacks, so it excuses none of them.
                self._old_files, self._old_blobs, self._old_values = [], set(), set()
        yield from _in_paths(new_paths)
        for commit in () if target.pathspec else target.commits:
            yield from self._in_message(commit, f"commit {commit[:12]}", _REWRITE)
        for tag in target.tags:
            yield from self._in_message(
                tag, "tag", "Make the tag again, and revoke the secret if it is real."
            )
        if unread:
            raise unread

    def _in_file(self, commit: str, edit: Edit) -> Iterator[_Leak]:
        if edit.new is None or edit in self._clean or any(old.blob == edit.new.blob for old in edit.old):
            return
        in_time(self._deadline, "secret")
        entry, content = self._files.read(edit.path, edit.new)
        if content.binary and not commit and is_credential_file(edit.path):
            message = "By its name this file holds credentials, but it is binary and can't be checked."
            yield _Leak(Place("", edit.path), message, False, message)
        is_archive = archives.is_archive(content, self._files.stream(entry))
        if is_archive and edit.new.blob in self._old_blobs:
            return  # It only moved.
        if not is_archive and not self._may_add_secret(edit, content):
            self._clean.add(edit)
            return
        found = self._new_secrets(commit, edit.path, entry, content)
        if is_archive:
            found = _once(chain(self._in_archive(commit, edit.path, entry, content), found))
        yield from self._without_copies(list(islice(found, _MOST_IN_A_FILE)), commit)
        if rest := {leak.blocking for leak in found}:
            message = f"This file adds more than {_MOST_IN_A_FILE} secrets. The rest are not listed."
            yield _Leak(Place(commit, edit.path), edit.new.blob, any(rest), message)

    def _without_copies(self, leaks: list[_Leak], commit: str) -> list[_Leak]:
        """Projects copy their development passwords from file to file. Only the first use blocks."""
        values = "".join(f"{leak.place.value}\n" for leak in leaks if leak.blocking and not leak.is_certain)
        if not values or self._git.promised_packs:  # A partial clone would fetch every file.
            return leaks
        before = (self._git.commit(f"{commit}^") or self._git.empty_tree) if commit else self._target.base
        options = ("-F", "-I", "-h", "-o", "-w", "--no-color", "--no-line-number", "--no-column", "-f", "-")
        found = self._git.run("grep", *options, before, "--", stdin=values.encode(), ok=(0, 1))
        copies = set(found.decode(errors="replace").split("\n"))
        return [leak for leak in leaks if leak.is_certain or leak.place.value not in copies]

    def _may_add_secret(self, edit: Edit, content: Content) -> bool:
        """An edited file is scanned whole only if a secret shows near its new lines."""
        if not edit.old or not content.text or is_credential_file(edit.path):
            return True
        excerpt = additions.excerpt(tree.read(self._git, edit.path, edit.old[0]).text, content.text)
        if len(excerpt) * 2 > len(content.text):
            return True
        spans = scanner.scan(excerpt, is_settings=holds_settings(edit.path))
        return any(span.grade > Grade.POSSIBLE for span in spans)

    def _new_secrets(self, commit: str, path: str, entry: Entry, content: Content) -> Iterator[_Leak]:
        seen = set()
        for line, text, spans in self._scanned(path, entry, content):
            counted = 0
            for span, values in _secrets(text, spans, Grade.CERTAIN if content.binary else Grade.SUSPECT):
                line += text.count("\n", counted, span.start)
                counted = span.start
                if (line, *values) in seen or self._is_old(values):
                    continue
                seen.add((line, *values))
                place = _place(commit, path, 0 if content.binary else line + 1, text, span)
                yield _Leak(
                    place,
                    _evidence(values),
                    _blocks(path, span),
                    _message(place, span.grade),
                    # Such a file's login may be any word, so its being elsewhere shows nothing.
                    span.grade == Grade.CERTAIN or span.kind == LOGIN,
                )

    def _in_archive(self, commit: str, path: str, entry: Entry, content: Content) -> Iterator[_Leak]:
        try:
            for name, text, spans in self._unpacked(entry, content):
                for span, values in _secrets(text, spans, Grade.CERTAIN):
                    if self._is_old(values):
                        continue
                    place = _place(commit, path, 0, text, span)
                    message = f"{_message(place, span.grade)} It is in the archive's {name[:200]}."
                    blocking = _blocks(path, span) and _blocks(name, span)
                    yield _Leak(place, _evidence(values), blocking, message)
        except archives.CannotOpen as error:
            message = (
                f"This archive could not be scanned for secrets: {error}. "
                "Remove it, or look through it yourself and dismiss this."
            )
            # Tests hold damaged archives on purpose.
            yield _Leak(Place(commit, path), entry.blob, not _TESTS.search(path), message)

    def _in_message(self, id: str, name: str, advice: str) -> Iterator[_Leak]:
        in_time(self._deadline, "secret")
        entry = Entry("", id)
        found = self._git.read(id, 1 << 40)
        if found is None:
            raise GitError("cat-file", f"{id} is missing")
        header, _, text = found[1].decode(errors="replace").partition("\n\n")
        if tag := re.search(r"^tag (.+)", header, re.MULTILINE):
            name = f"the tag {tag[1]}"
        for span, values in _secrets(text, self._secrets.spans(entry, text), Grade.LIKELY):
            message = f"The message of {name} holds a secret ({span.kind}). {advice}"
            yield _Leak(_place(id, "", 0, text, span), _evidence(values), True, message)

    def _scanned(self, path: str, entry: Entry, content: Content) -> Iterator[tuple[int, str, list[Span]]]:
        if not (content.binary or content.too_large):
            yield 0, content.text, self._secrets.spans(entry, content.text, path)
            return
        if entry.blob in self._without_spans:
            return
        has_spans = False
        for line, text in additions.windows(content, self._files.stream(entry)):
            in_time(self._deadline, "secret")
            if spans := scanner.scan(text, only_keys=content.binary):
                has_spans = True
                yield line, text, spans
        if not has_spans:
            self._without_spans.add(entry.blob)

    def _unpacked(self, entry: Entry, content: Content) -> Iterator[tuple[str, str, list[Span]]]:
        for name, text in archives.windows(content, self._files.stream(entry)):
            in_time(self._deadline, "secret")
            yield name, text, scanner.scan(text, only_keys=True)

    def _is_old(self, values: list[str]) -> bool:
        """Whether the secret only stayed, or moved here from a file that was changed or deleted."""
        while self._old_files and not self._old_values.issuperset(values):
            path, entry = self._old_files.pop()
            entry, content = self._files.read(path, entry)
            is_archive = archives.is_archive(content, self._files.stream(entry))
            unpacked = self._unpacked(entry, content) if is_archive else ()
            with contextlib.suppress(archives.CannotOpen):  # Then it excuses no secret.
                for _, text, spans in chain(self._scanned(path, entry, content), unpacked):
                    self._old_values.update(text[span.start : span.end] for span in spans)
        return self._old_values.issuperset(values)


def _once(leaks: Iterator[_Leak]) -> Iterator[_Leak]:
    """A member that is not compressed shows in the archive's own bytes too."""
    seen = set()
    for leak in leaks:
        if (leak.evidence, leak.blocking) not in seen:
            seen.add((leak.evidence, leak.blocking))
            yield leak


def _in_paths(paths: set[str]) -> Iterator[_Leak]:
    """A slip at the shell can make a key the name of a file."""
    text = "\n".join(sorted(paths))
    for span, values in _secrets(text, scanner.scan(text) if text else [], Grade.CERTAIN):
        message = f"The path of a new file holds a secret ({span.kind}). {_RENAME}"
        yield _Leak(_place("", "", 0, text, span), _evidence(values), True, message)


def _secrets(text: str, spans: list[Span], least: Grade) -> Iterator[tuple[Span, list[str]]]:
    """Each secret once, though several rules found it: its surest span, and its value or a key's lines."""
    groups: list[list[Span]] = []
    end = 0
    for span in spans:
        if span.grade < least:
            continue
        next_line = groups and span.kind == groups[-1][-1].kind == PRIVATE_KEY and span.start - end < 40
        if span.start < end or next_line:
            groups[-1].append(span)
        else:
            groups.append([span])
        end = max(end, span.end)
    for group in groups:
        best = max(group, key=lambda span: span.grade)
        yield (
            best,
            [text[span.start : span.end] for span in group if span is best or span.kind == PRIVATE_KEY],
        )


def _place(commit: str, path: str, line: int, text: str, span: Span) -> Place:
    *above, before = text[max(0, span.start - _LINE_LIMIT) : span.start].split("\n")
    value = text[span.start : span.end]
    after = text[span.end : span.end + _LINE_LIMIT].partition("\n")[0].removesuffix("\r")
    return Place(commit, path, line, span.kind, value, before + value + after, above[-1] if above else "")


def _evidence(values: list[str]) -> str:
    return digest(values)[:16]


def _blocks(path: str, span: Span) -> bool:
    if span.kind == PRIVATE_KEY:
        return not _TESTS.search(path)
    if span.grade == Grade.LIKELY:
        return not (_TESTS.search(path) or _DOCS.search(path))
    return span.grade == Grade.CERTAIN


def _message(place: Place, grade: Grade) -> str:
    if grade == Grade.SUSPECT:
        added = f"Commit {place.commit[:12]} added" if place.commit else "This adds"
        return f"{added} what may be a secret ({place.kind}). If it is one, remove it and revoke it."
    if not place.commit:
        return f"A secret ({place.kind}) was added. Remove it, and revoke it if it is real."
    where = f"line {place.line} of this file" if place.line else "this file"
    return f"Commit {place.commit[:12]} added a secret ({place.kind}) to {where}. {_REWRITE}"
