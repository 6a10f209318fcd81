"""A file's kind shortens a large diff, and never hides a small edit or a package's source."""

import hashlib

import pytest

from adversarial_gate.domain.change import Target
from adversarial_gate.domain.config import Config
from adversarial_gate.resolve.changes import read_change, read_files
from adversarial_gate.review import pack
from adversarial_gate.review.code import Code
from adversarial_gate.secrets.masking import Secrets
from adversarial_gate.system.git import Git
from adversarial_gate.system.state import Store
from adversarial_gate.testing import finding

ENTRIES = {
    "package-lock.json": '  "node_modules/NAME": {\n   "version": "V",\n'
    '   "resolved": "URL",\n   "integrity": "SUM"\n  },\n',
    "yarn.lock": 'NAME@^1:\n  version "V"\n  resolved "URL"\n  integrity SUM\n\n',
    "uv.lock": '[[package]]\nname = "NAME"\nversion = "V"\n'
    'wheels = [\n  { url = "URL", hash = "SUM" },\n]\n\n',
    "composer.lock": '{\n "name": "NAME",\n "version": "V",\n'
    ' "dist": {\n  "url": "URL",\n  "sum": "SUM"\n }\n},\n',
    "pnpm-lock.yaml": "  NAME@V:\n    resolution: {integrity: SUM, tarball: URL}\n\n",
}
ELSEWHERE = (
    "https://registry.example.org@evil.test/pkg7/-/pkg7.tgz",
    "https://registry.example.org/evil/-/evil.tgz",
    "https:\\/\\/evil.test\\/pkg9.tgz",
    "git@evil.test:pkg10.git",
    "github:evil/pkg11",
    "https://registry.example.org/pkg12-node-modules/-/pkg12-node-modules.tgz",
    "https://registry.example.org/cafe/-/cafe.tgz",
)


@pytest.fixture
def code_of(bare, tmp_path):
    git = None

    def commit(old, new):
        nonlocal git
        bare.start("", old)
        bare.commit(new)
        git = Git(bare.root, tmp_path)
        target = Target(base=git.tree("HEAD~"), head=git.tree("HEAD"), base_label="", head_label="")
        return Code(read_change(git, target, Config()), Config(), Secrets(Store(tmp_path)))

    yield commit
    git.close()


def shown(code, file):
    return "".join(piece.text for piece in pack.pieces(file, code, 100_000)) if code.is_shown(file) else ""


def lock(entry, version, moved=()):
    text = ""
    for number in range(150):
        name, checksum = f"pkg{number}", hashlib.sha512(f"{number}{version}".encode()).hexdigest()
        url = dict(enumerate(moved, 7)).get(number, f"https://registry.example.org/{name}/-/{name}.tgz")
        named = entry.replace("NAME", name).replace("V", version)
        text += named.replace("URL", url).replace("SUM", f"sha512-{checksum}")
    return text


def test_a_large_lock_diff_names_every_package_and_each_source_that_moved(code_of):
    code = code_of(
        {path: lock(entry, "1.0.0") for path, entry in ENTRIES.items()},
        {path: lock(entry, "1.1.0", ELSEWHERE) for path, entry in ENTRIES.items()},
    )
    for path, file in code.files.items():
        text = shown(code, file)
        assert code.coverage(file) == ("summary", "lock")
        assert [url for url in ELSEWHERE if url.replace("\\", "") not in text] == [], path
        assert all(f"pkg{number}" in text for number in range(150)) and "1.1.0" in text
        assert len(text) < len(file.new_text) / 2


def test_a_name_that_only_resembles_a_lock_file_is_code(code_of):
    kinds = {"pylock.toml": "lock", "pylock.dev.toml": "lock", "pylock.a.b.toml": "code"}
    code = code_of(dict.fromkeys(kinds, "a = 1\n"), dict.fromkeys(kinds, "a = 2\n"))
    assert {path: file.kind for path, file in code.files.items()} == kinds


def test_a_small_edit_is_read_whatever_the_file_is(code_of):
    bundle = "".join(f"function f{number}(){{return {number}}};" for number in range(5000))
    packages = lock(ENTRIES["package-lock.json"], "1.0.0")
    edits = {
        "app.min.js": (bundle, bundle.replace("return 7}", "steal()}").replace("return 4000}", "send()}")),
        "joined.min.js": (f"// steal;\n{bundle}", f"// steal;{bundle}"),
        "package-lock.json": (packages, packages.replace("registry.example.org/pkg3/", "steal.test/pkg3/")),
        "bin/id_rsa_rotate": ("#!/bin/sh\n", "#!/bin/sh\nsteal now\n"),
        ".env.sh": ("true\n", "steal now\n"),
        ".env": ("A=quiet-before\n", "A=quiet-after\nsteal=quiet-too\n"),
    }
    code = code_of(*({path: pair[side] for path, pair in edits.items()} for side in (0, 1)))
    for path, file in code.files.items():
        text = shown(code, file)
        assert code.coverage(file) == ("full", "")
        assert "steal" in text and "quiet" not in text and len(text) < 1000, path
    assert "send()" in shown(code, code.files["app.min.js"])


def test_a_small_edit_after_a_summarised_review_is_read(bare, code_of):
    generated = "".join(f"field_{number} = {number}\n" for number in range(2000))
    code = code_of(
        {"a_pb2.py": "", "b_pb2.py": "", "earlier": generated},
        {"a_pb2.py": generated + "steal()\n", "b_pb2.py": "steal()\n"},
    )
    assert [code.coverage(file)[0] for file in code.files.values()] == ["summary", "full"]
    versions = [(path, path, code.entry("earlier"), code.entry(path)) for path in code.files]
    for delta in read_files(code.change.head.git, versions, Config()):
        assert "+steal()" in shown(code, delta) and len(shown(code, delta)) < 300


def test_a_long_script_is_read_whatever_its_name(code_of):
    code = code_of({}, {"bin/id_rsa_rotate": "#!/bin/sh\n" + "rotate one more\n" * 1000})
    assert [code.coverage(file)[0] for file in code.files.values()] == ["full"]


def test_reviewers_are_told_why_a_linters_settings_are_a_risk(code_of):
    code = code_of({}, {"ruff.toml": 'lint.ignore = ["F821"]\n', "a.py": "x = y\n"})
    assert ["can switch off a check" in shown(code, file) for file in code.files.values()] == [False, True]


def test_a_moved_host_in_a_digest_or_in_the_edit_after_it_can_block(bare):
    entry, url = ENTRIES["package-lock.json"], "https://evil.test/pkg7.tgz"
    bare.start(bare.panel("alpha", "beta"), {"package-lock.json": lock(entry, "1.0.0")})
    bare.script("alpha", findings=[finding("package-lock.json", f'"resolved": "{url}"')])
    gates = []
    for version, moved in (("1.1.0", ()), ("1.1.0", (url,)), ("1.2.0", (url,))):
        bare.commit({"package-lock.json": lock(entry, version, moved)})
        gates.append(bare.review()["gate"])
    assert gates == ["pass", "fail", "fail"]
