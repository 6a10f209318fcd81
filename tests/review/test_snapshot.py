"""The reviewers' masked copy of a tree, and the linters' real one."""

import errno
import os

import pytest

from adversarial_gate.checks.checkout import write_checkout
from adversarial_gate.review.snapshot import write_snapshot
from adversarial_gate.secrets.masking import MASK, Secrets
from adversarial_gate.system.errors import Incomplete
from adversarial_gate.system.tree import Entry, Tree
from support.checking import change, opened, store_of
from support.fake_secrets import fake


def snapshot(project, tree, folder):
    write_snapshot(tree, folder, Secrets(store_of(project)), lambda path: path.startswith("private/"))


def checkout(project, tree, folder):
    write_checkout(tree, folder)


def written(project, write, entries=None):
    """Each file's bytes. `entries` are the modes and contents of a tree that git itself would refuse."""
    folder = project.folder / "out" / "copy"
    with opened(project) as git:
        tree = Tree(git, git.tree("HEAD"))
        if entries:
            blobs = {
                path: git.text("hash-object", "-w", "--stdin", stdin=data)
                for path, (_, data) in entries.items()
            }
            tree.entries = {path: Entry(mode, blobs[path]) for path, (mode, _) in entries.items()}
        write(project, tree, folder)
    assert os.listdir(folder.parent) == ["copy"]
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.mark.parametrize("write", [snapshot, checkout])
def test_blobs_are_exact_whatever_the_attributes_say(bare, write):
    files = {
        "a b/é.txt": b"$Id$ $Format:%H$\n",
        "latin.py": b"caf\xe9\r\n",
        "bom": b"\xef\xbb\xbfx",
        "empty": b"",
    }
    change(bare, files)
    bare.write({".git/info/attributes": "* export-ignore export-subst ident eol=crlf filter=up\n"})
    bare.git("config", "filter.up.smudge", "sed s/./X/")
    assert written(bare, write) == {"README.md": b"A project.\n", **files}


def test_a_snapshot_holds_no_secret(bare):
    key, other = fake("password"), fake("api-key")
    files = {
        "a-first.txt": f"Log in with {key.value} or {other.value}\n",
        "settings.py": key.text,
        "wide.py": fake().text.encode("utf-16"),
        "z.env": other.text,
        "data.db": b"\1\2\0" + fake().text.encode(),
        "private/plan.md": "Private.\n",
    }
    assert written(change(bare, {"README.md": None, **files}), snapshot) == {
        "a-first.txt": f"Log in with {MASK} or {MASK}\n".encode(),
        "settings.py": f'db_password = "{MASK}"\n'.encode(),
        "wide.py": f'value = "{MASK}"\n'.encode(),
        "data.db": b"[Binary file of 54 bytes, left out]\n",
    }
    assert not any(path.stat().st_mode & 0o222 for path in (bare.folder / "out" / "copy").iterdir())


@pytest.mark.parametrize("write", [snapshot, checkout])
def test_unsafe_names_are_left_out(bare, write):
    outside = str(bare.folder / "out" / "absolute")
    names = [
        "../up",
        "a/../../up",
        outside,
        ".git/config",
        "a/.GIT./hook",
        ".g\u200cit/x",
        "git~1/x",
        "n" * 300,
    ]
    entries = dict.fromkeys(["ok", *names, "ok/below", "link/through"], ("100644", b"x"))
    found = written(change(bare, {}), write, {"link": ("120000", b".."), **entries})
    assert found == {"link": b"..", "ok": b"x"}


def test_symlinks_are_real_only_in_a_checkout_and_only_inside_it(bare):
    links = {
        "in": b"run",
        "out": str(bare.home / ".gitconfig").encode(),
        "here": b".",
        "up": b"here/..",
        "nul": b"\0",
    }
    entries = {
        "run": ("100755", b"x"),
        "module": ("160000", b""),
        **{p: ("120000", to) for p, to in links.items()},
    }
    found = written(change(bare, {}), checkout, entries)
    assert found == {"run": b"x", "in": b"x", "out": links["out"], "up": b"here/..", "nul": b"\0"}
    assert os.access(bare.folder / "out" / "copy" / "run", os.X_OK)


def test_a_full_disk_or_a_missing_blob_is_not_a_partial_copy(bare, monkeypatch):
    def full(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    with opened(change(bare, {})) as git:
        tree = Tree(git, git.tree("HEAD"))
        with monkeypatch.context() as patch, pytest.raises(Incomplete, match="No space left"):
            patch.setattr(os, "makedirs", full)
            snapshot(bare, tree, bare.folder)
        tree.entries = {"a": Entry("100644", "1" * 40)}
        with pytest.raises(Incomplete, match="is missing"):
            write_checkout(tree, bare.folder)
