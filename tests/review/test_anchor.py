"""Where a quote stands."""

import random

from adversarial_gate.review.anchor import Haystack

BEFORE = {"src/app.py": "def run(name):\n    check(name)\n    return 0\n", "lib.py": "LIMIT = 10\n"}
AFTER = BEFORE | {
    "src/app.py": "def run(name):\n    os.system('ls ' + name)\n    return 0\n",
    "other.py": "other = 1\n",
}
FAULTY = "os.system('ls ' + name)"


def test_a_real_quote_is_found_whatever_its_whitespace_and_an_altered_one_is_not():
    rng = random.Random(3)
    for _ in range(300):
        lines = [f"{' ' * rng.randrange(9)}name_{n} = call({rng.random()})" for n in range(40)]
        start = rng.randrange(35)
        stop = start + rng.randrange(1, 5)
        quote = rng.choice(["\n", " ", "\r\n\t", "\n...\n"]).join(line.strip() for line in lines[start:stop])
        assert list(Haystack(lines).find(quote)) == [range(start + 1, stop + 1)]
        assert not list(Haystack(lines).find(quote.replace("call", "cell", 1)))
        assert not list(Haystack(lines).find(quote + "\n...\nnever()"))
    assert [list(Haystack(["a = 1", "}"]).find(quote)) for quote in ("", " ", "a", "}")] == [
        [],
        [],
        [],
        [range(2, 3)],
    ]


def test_every_spelling_of_a_claim_finds_its_line(bench):
    anchors = bench.assign(BEFORE, AFTER).anchors
    paths = ("src/app.py", "src/app.py:2", "b/src/app.py", "/tmp/x/src/app.py#L2", "app.py", "src\\app.py")
    exact = (
        FAULTY,
        "os.system('ls ' ...",
        f"L2: {FAULTY}",
        f"+    {FAULTY}",
        f"`{FAULTY}`",
        "os.system(…name)",
    )
    near = (f"{FAULTY}  # injection", 'os.system("ls " + name)', f"def run():\n  {FAULTY};")
    for path in paths:
        for quote in (*exact, *near):
            place = anchors.place(path, quote, 0)
            assert (place.path, place.line) == ("src/app.py", 2), (path, quote)
    for path in ("other.py", "ghost.py", ""):
        assert {anchors.place(path, quote, 1).path for quote in exact} == {"src/app.py"}


def test_a_near_match_places_a_claim_but_is_no_evidence(bench):
    anchors = bench.assign(BEFORE, AFTER).anchors
    altered = "os.system('ls ' + quote(name))"
    assert anchors.place("src/app.py", altered, 2) and not anchors.exact(["src/app.py"], altered)
    assert anchors.place("src/app.py", "subprocess.run(command)", 2) is None


def test_deleted_lines_and_unchanged_files_can_be_quoted_but_private_ones_cannot(bench):
    anchors = bench.assign(BEFORE, AFTER).anchors
    assert anchors.exact(["../before/src/app.py"], "check(name)").deleted
    assert anchors.exact(["src/app.py"], "check(name)", in_head=True) is None
    assert not anchors.exact(["lib.py"], "LIMIT = 10").changed
    assert bench.assign(BEFORE, AFTER, private_paths=("src/",)).anchors.place("src/app.py", FAULTY, 2) is None
