"""The reviewers' private copy of the head tree."""

from collections.abc import Callable
from pathlib import Path

from adversarial_gate.checks.checkout import Folder
from adversarial_gate.secrets.masking import Secrets, is_credential_file
from adversarial_gate.system.text import decode
from adversarial_gate.system.tree import Content, Tree, read

_READ_ONLY = 0o444


def write_snapshot(tree: Tree, folder: Path, secrets: Secrets, skip: Callable[[str], bool]) -> None:
    """Write the tree's files, masked and read-only. A symlink becomes a file that names its target."""
    copy = Folder(folder)
    learnt_by: dict[str, int] = {}
    with secrets.batch():
        for path, entry in tree.entries.items():
            if skip(path):
                continue
            content = read(tree.git, path, entry)
            # A credential file is scanned too: its values may recur in a file that gives no hint of them.
            masked = secrets.masked(entry, content.text)
            if not is_credential_file(path) and copy.write(path, _shown(content, masked), _READ_ONLY):
                learnt_by[path] = secrets.learnt
    for path, learnt in learnt_by.items():
        if learnt < secrets.learnt:
            text = decode((folder / path).read_bytes())
            if (masked := secrets.mask(text)) != text:
                copy.replace(path, masked.encode(), _READ_ONLY)


def _shown(content: Content, masked: str) -> bytes:
    if content.binary or content.too_large:
        # An archive or a database can hold secrets that no scan of its bytes would find.
        return (
            f"[{'Binary' if content.binary else 'Large'} file of {content.size:,} bytes, left out]\n".encode()
        )
    # UTF-16 goes as the text that was scanned, which search tools can read as well.
    exact = content.data and masked == content.text and b"\0" not in content.data
    return content.data if exact else masked.encode()
