"""Which secrets block."""

import pytest

from adversarial_gate.checks import leaks
from adversarial_gate.system import tree
from support.checking import change, check, places
from support.fake_secrets import fake, fakes

TOKEN = fake().text
OTHER = fake(seed=1).text
FILLER = "".join(f"line {number}\n" for number in range(12))


def test_each_kind_blocks_once_and_is_not_quoted(bare):
    hits, gaps = check(change(bare, {}, {f"{one.kind}.txt": "\n" + one.text for one in fakes()}))
    expected = sorted([f"{one.kind}.txt" for one in fakes()] + ["aws-pair.txt"])
    assert (sorted(hit.path for hit in hits if hit.blocking), gaps) == (expected, [])
    assert {hit.line for hit in hits} == {2, 3}
    assert not [one.kind for one in fakes() if one.value in repr(hits)]


def test_no_kind_of_file_exempts_a_secret(bare):
    names = ["README.md", "a.min.js", "node_modules/a.js", "tests/test_a.py", "yarn.lock"]
    files = dict.fromkeys(names, TOKEN)
    files |= {"a.db": b"\1\2\0\xff " + TOKEN.encode()}
    hits, _ = check(change(bare, {}, files))
    assert {(hit.path, hit.line) for hit in hits if hit.blocking} == {("a.db", 0), *((n, 1) for n in names)}


def test_a_secret_that_was_already_there_does_not_block(bare):
    base = {
        "near.py": TOKEN,
        "gone.py": fake("stripe").text,
        "from.py": OTHER + FILLER,
        "old.py": fake("jwt").text,
    }
    head = {"near.py": f"a = 1\n{TOKEN}", "gone.py": "", "from.py": FILLER, "old.py": None}
    change(bare, base, head | {"new.py": fake("jwt").text}, {"to.py": "moved_" + OTHER}, {"to.py": OTHER})
    assert places(bare) == []


def test_a_key_that_replaces_another_blocks_though_they_start_alike(bare):
    key = fake("openssh-key")
    change(bare, {"key": key.text}, {"key": key.text.replace(key.value, fake("openssh-key", 1).value)})
    assert places(bare) == [("secret", "key", 2)]


def test_a_secret_that_a_later_commit_removes_still_blocks(bare):
    change(bare, {})
    commit = bare.commit({"dir/a.py": "\n" + TOKEN})
    bare.commit({"dir/a.py": "\n\n" + TOKEN})
    bare.commit({"dir/a.py": None})
    [hit], _ = check(bare)
    assert (hit.path, hit.blocking) == ("dir/a.py", True)
    assert f"Commit {commit[:12]} added a secret (github-pat) to line 2" in hit.message
    assert places(bare, pathspec=("README.md",)) == []


def test_merges_count_only_for_what_they_add_themselves(bare):
    change(bare, {}, {"a.py": "a = 1\n"})
    bare.git("switch", "-q", "main")
    bare.commit({"theirs.py": TOKEN})
    bare.git("switch", "-q", "feature")
    bare.git("merge", "--no-commit", "main")
    bare.commit({"a.py": OTHER})
    bare.commit({"a.py": "a = 2\n"})
    assert places(bare) == [("secret", "a.py", 0)]


def test_a_secret_in_a_commit_message_blocks(bare):
    change(bare, {}).commit({"a.py": "a = 1\n"}, f"Use the token {fake().value}.")
    [hit], _ = check(bare)
    assert hit.blocking and "The message of commit" in hit.message


def test_an_allowance_covers_the_commits_before_it_but_no_other_secret(bare):
    allowed = TOKEN.replace("\n", "  # adversarial-review: allow secret\n")
    change(bare, {}, {"a.py": TOKEN + OTHER}, {"a.py": "\n" + allowed})
    assert [(hit.line, bool(hit.waived)) for hit in check(bare)[0]] == [(2, True), (0, False)]
    bare.commit({"b.py": allowed.replace(fake().value, fake(seed=2).value)})
    bare.commit({"b.py": None})
    assert [bool(hit.waived) for hit in check(bare)[0]] == [True, False, True]


@pytest.mark.parametrize(
    ("path", "content"), [("tests/conftest.py", fake("password").text), ("store.p12", b"\x30\x82\0\1\2\3")]
)
def test_what_may_well_be_harmless_warns(bare, path, content):
    [hit], _ = check(change(bare, {}, {path: content}))
    assert (hit.id, hit.path, hit.blocking) == ("secret", path, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_too_large_to_hold_is_scanned_to_its_end(bare, monkeypatch, encoding):
    monkeypatch.setattr(tree, "FILE_LIMIT", 1000)
    rows = "1,2,3,4,5,6,7,8\n" * 65_535 + "1,2,"  # The token straddles the first chunk's end.
    files = {"big.csv": f"{rows}{TOKEN}{OTHER}".encode(encoding), "a.db": b"\1\2\0" * 5000 + TOKEN.encode()}
    change(bare, {"big.csv": (rows + OTHER).encode(encoding)}, files)
    assert places(bare) == [("secret", "a.db", 0), ("secret", "big.csv", 65_536)]


def test_a_flood_of_made_up_passwords_hides_no_key(bare, monkeypatch):
    monkeypatch.setattr(leaks, "_MOST_IN_A_FILE", 5)
    hits, _ = check(change(bare, {}, {"tests/a.py": fake("password").text * 600 + TOKEN}))
    assert [hit.blocking for hit in hits] == [False] * 5 + [True]


def test_no_secret_reaches_a_prompt_snapshot_report_log_or_stored_file(bare):
    """Each kind stands in added, removed and context lines, in an untouched file, and in an answer."""
    groups = {place: fakes(place) for place in ("added", "removed", "context", "untouched", "answered")}
    text = {place: "".join(one.text for one in group) for place, group in groups.items()}
    context = "".join(f"{one.text}step = {{}}\n" for one in groups["context"]).replace
    rule = '[[rules]]\nid = "any"\npattern = "="\nlevel = "warn"\n'
    config = bare.panel("alpha", "beta", extra='builtin_rules = { secret = "warn" }') + rule
    base = {"a.py": text["removed"], "b.py": context("{}", "1"), "c.py": text["untouched"]}
    copier = '[reviewers.copier]\ncommand = ["sh", "-c", "cat *.py >%s; echo \'{\\"findings\\": []}\'"]\n'
    seen = bare.folder / "snapshot.txt"
    bare.start(config.replace('"beta"]\n', '"beta", "copier"]\n', 1) + copier % seen, base)
    bare.commit({"a.py": "done = 1\n", "b.py": context("{}", "2"), "d.py": text["added"]})
    finding = {"path": "a.py", "line": 1, "quote": "done = 1", "severity": "P1", "title": "Leak"}
    bare.script("alpha", findings=[{**finding, "why": text["answered"]}])

    outputs = [bare.cli("--format", name).output for name in ("json", "terminal", "markdown", "sarif")]
    prompts = [call["prompt"] for call in bare.calls()]
    stored = [
        p.read_text()
        for top in (bare.root / ".git" / "adversarial-review", bare.home)
        for p in top.rglob("*.json*")
    ]
    assert "step = 2" in prompts[0] and "Leak" in outputs[0] and "[masked]" in seen.read_text() and stored
    everything = "\n".join([*outputs, *prompts, *stored, seen.read_text()])
    leaked = [
        (place, one.kind) for place, group in groups.items() for one in group if one.value[-16:] in everything
    ]
    assert leaked == []


@pytest.mark.parametrize("kind", ["github-pat", "password"])
def test_a_secret_between_two_versions_of_a_file_that_stays_blocks(bare, kind):
    body = "".join(f"value_{number} = {number}\n" for number in range(60))
    secret = TOKEN if kind == "github-pat" else fake(kind).text
    change(
        bare, {"a.py": body}, {"a.py": body + "x = 1\n"}, {"a.py": body + secret}, {"a.py": body + "x = 2\n"}
    )
    [hit], _ = check(bare)
    assert hit.blocking and "line 61" in hit.message
