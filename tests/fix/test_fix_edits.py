import codecs
import contextlib
import os
from pathlib import Path

import pytest

from adversarial_gate.domain.change import Change, Target
from adversarial_gate.domain.config import Config
from adversarial_gate.fix import worktree
from adversarial_gate.fix.edits import Edit, Editor
from adversarial_gate.fix.source import Refused
from adversarial_gate.fix.worktree import WorkTree
from adversarial_gate.review.code import Code
from adversarial_gate.system.git import Git
from adversarial_gate.system.tree import Tree
from adversarial_gate.testing import Project

TEXT = "café = 1\nb = 2\nc = 3"
ENCODED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n").replace("\r\n", "\n", 1).encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin1": lambda text: text.encode("latin-1"),
    "utf16le": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf16be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}
GUARDED = (
    *(".adversarial-review.toml", ".adversarial-review-dismissals.jsonl", "own.toml", ".env", "private/a.py"),
    *("AGENTS.md", ".github/workflows/ci.yml", "hooks/pre-push", "linked/a.py", "nested/a.py"),
)
FILES = {
    **dict.fromkeys((*GUARDED, "a.py", "b.py"), "one = 1\ntwo = 2\n"),
    **{f"{name}.txt": encode(TEXT) for name, encode in ENCODED.items()},
    "pyproject.toml": "name = 'a'\n[tool.adversarial-review]\ndeep_lines = 9\n",
    "image.png": b"\0one",
    ".gitignore": "build/\n",
}


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("edits"))
    (project.root / "link.py").symlink_to("a.py")
    project.start(None, FILES)
    project.git("config", "core.hooksPath", "hooks")
    (project.root / "linked").rename(project.folder / "outside")
    (project.root / "linked").symlink_to(project.folder / "outside")
    (project.root / "nested/.git").mkdir()
    with contextlib.closing(Git(project.root, project.folder / "tmp", project.env)) as git:
        tree = Tree(git, git.tree("HEAD"))
        change = Change(Target(base=tree.id, head=tree.id, base_label="", head_label=""), tree, tree, ())
        yield Editor(Code(change, Config(private_paths=("private/",)), None), project.root / "own.toml")


@pytest.fixture
def root(editor):
    yield editor.tree.git.root
    for name in ("a.py", "b.py"):
        (editor.tree.git.root / name).unlink(missing_ok=True)
        (editor.tree.git.root / name).write_text(FILES[name])


@pytest.mark.parametrize("name", ENCODED)
def test_an_edit_keeps_the_encoding_and_the_line_endings(editor, root, name):
    e = "\\xe9" if name == "latin1" else "é"  # As the prompt shows it.
    path = f"{name}.txt"
    edits = [Edit(f"./{path}", "b = 2\nc", f"b = '{e}'\nextra = 0\nc"), Edit(path, f"caf{e}", f"th{e}")]
    WorkTree(editor).write(editor.applied(edits, "", {}))
    assert (root / f"{name}.txt").read_bytes() == ENCODED[name]("thé = 1\nb = 'é'\nextra = 0\nc = 3")


def test_a_byte_may_be_spelt_as_the_prompt_shows_it(editor):
    files = editor.applied([Edit("latin1.txt", "caf\\xe9 = 1", "caf\\xe9 = '\\xff'")], "", {})
    assert files["latin1.txt"].startswith(b"caf\xe9 = '\\xff'\n")


@pytest.mark.parametrize(
    ("path", "search", "new", "reason"),
    [
        *(
            (path, "", "x", "plain name")
            for path in ("../x", "/tmp/x", ".git/hooks/x", "a/.GIT/x", "git~1/x", "a\\b", "C:x", "", "nul.py")
        ),
        ("link.py", "a.py", "b.py", "symlink"),
        ("linked/a.py", "one", "x", "symlink"),
        ("linked/new.py", "", "x", "symlink"),
        ("nested/a.py", "one", "x", "submodule"),
        (".env", "one", "x", "credential"),
        ("server.pem", "", "x", "credential"),
        ("private/a.py", "one", "x", "private"),
        *((path, "one", "x", "config or dismissals") for path in GUARDED[:3]),
        ("pyproject.toml", "9", "900", "this tool's config"),
        ("pyproject.toml", "name = 'a'", "name = ", "this tool's config"),
        *((path, "one", "x", "steers") for path in GUARDED[5:8]),
        ("A.py", "", "x", "clashes"),
        ("a.py/x", "", "x", "clashes"),
        ("hooks", "", "x", "clashes"),
        ("build/x.py", "", "x", "ignores"),
        ("image.png", "one", "x", "binary"),
        ("missing.py", "one", "x", "no such file"),
        ("a.py", "", "x", "only for a new file"),
        ("a.py", "three", "x", "is not in the file"),
        ("a.py", " = ", "=", "more than once"),
        ("a.py", "one", "one", "changes nothing"),
        ("a.py", "1", "'[masked]'", "stands for a secret"),
        ("a.py", "one = [masked]", "uno = [masked]", "stands for a secret"),
        ("a.py", "1", "1  # \u202e", "control character"),
        ("a.py", "1", "1  # adversarial-review: allow secret", "allowance"),
        ("a.py", "1", "1  # gitleaks:allow", "allowance"),
        ("a.py", "1", "1  # pragma: allowlist nextline secret", "allowance"),
        ("latin1.txt", "2", "'二'", "encoding"),
    ],
)
def test_refused_edits(editor, path, search, new, reason):
    with pytest.raises(Refused, match=reason):
        editor.applied([Edit(path, search, new)], "a.py", {})


@pytest.mark.parametrize(
    ("path", "search"), [(".github/workflows/ci.yml", "one"), ("pyproject.toml", "name")]
)
def test_a_finding_about_such_a_file_can_be_fixed(editor, path, search):
    assert editor.applied([Edit(path, search, "other")], path, {})[path].startswith(b"other = ")


@pytest.mark.parametrize("trouble", ["saved", "disk full", "interrupted"])
def test_a_write_that_is_cut_short_is_taken_back(editor, root, monkeypatch, trouble):
    draft = worktree._draft

    def troubled(path, data, like):
        draft(path, data, like)
        if data == b"last" and trouble == "saved":
            (root / "b.py").write_text("mine")
        elif data == b"last":
            raise OSError(28, "No space left") if trouble == "disk full" else KeyboardInterrupt

    monkeypatch.setattr(worktree, "_draft", troubled)
    names = os.listdir(root)
    with pytest.raises(KeyboardInterrupt if trouble == "interrupted" else Refused):
        WorkTree(editor).write({"a.py": b"first", "new.py": b"second", "b.py": b"last"})
    assert sorted(os.listdir(root)) == sorted(names)
    assert (root / "a.py").read_text() == FILES["a.py"]
    assert (root / "b.py").read_text() == ("mine" if trouble == "saved" else FILES["b.py"])


@pytest.mark.parametrize(
    ("path", "act", "reason"),
    [
        ("a.py", Path.unlink, "no longer a file"),
        ("a.py", lambda path: path.unlink() or path.symlink_to("b.py"), "no longer a file"),
        ("untracked.py", lambda path: path.write_text("mine"), "already exists"),
    ],
)
def test_a_path_that_the_user_has_taken_is_left_alone(editor, root, path, act, reason):
    act(root / path)
    with pytest.raises(Refused, match=reason):
        WorkTree(editor).write({path: b"fixed"})
    assert not (root / path).exists() or (root / path).read_bytes() != b"fixed"
