"""Seeded properties of the diff, the anchors, the answer parser and the gate."""

import contextlib
import json
import random
import subprocess

import pytest
from msgspec.structs import replace

from adversarial_gate import gate
from adversarial_gate.domain.findings import Finding, Hit, Ruling, Source
from adversarial_gate.domain.report import Gap
from adversarial_gate.review import answers
from adversarial_gate.review.anchor import Haystack
from adversarial_gate.review.answers import InvalidAnswer, Review
from adversarial_gate.system.diff import hunks
from adversarial_gate.system.text import decode, split_lines

AWKWARD = [
    "a",
    "b",
    "",
    " ",
    "+++ b/x",
    "--- a/x",
    "@@ -1 +1 @@",
    "diff --git a/a/0 b/b/0",
    "\\ No",
    "\r",
    "é\f",
    "\0",
]
CLAIM = {
    "path": "a.py",
    "line": 3,
    "quote": 'd = {"findings": []}',
    "severity": "P1",
    "title": "T",
    "why": "W",
}
ANSWER = json.dumps({"findings": [CLAIM]})


def random_text(rng):
    return "\n".join(rng.choices(AWKWARD, k=rng.randrange(30))) + rng.choice(["", "\n"])


def test_hunks_rebuild_the_new_text_and_count_lines_as_git_does(bare):
    rng = random.Random(1)
    pairs = [(random_text(rng), random_text(rng)) for _ in range(300)]
    pairs += [(old, old[: len(old) // 2] + "x\n" + old[len(old) // 2 :]) for old, _ in pairs[:100]]
    for number, pair in enumerate(pairs):
        bare.write(
            {f"{side}/{number}": text.replace("\0", "0") for side, text in zip("ab", pair, strict=True)}
        )
    listed = subprocess.run(
        ["git", "diff", "--no-index", "--no-renames", "--numstat", "a", "b"],
        cwd=bare.root,
        env=bare.env,
        capture_output=True,
        text=True,
    )
    counts = {
        int(row.rsplit("/")[-1]): tuple(map(int, row.split()[:2])) for row in listed.stdout.splitlines()
    }
    for number, ((old, new), found) in enumerate(zip(pairs, hunks(pairs, bare.folder), strict=True)):
        before, after, rebuilt, position = split_lines(old), split_lines(new), [], 0
        for hunk in found:
            rebuilt += before[position : hunk.old_start - 1]
            rebuilt += [after[n - 1] if m == "+" else before[o - 1] for m, o, n in hunk.walk() if m != "-"]
            position = hunk.old_span.stop - 1
        marks = "".join(hunk.marks for hunk in found)
        assert rebuilt + before[position:] == after
        assert (marks.count("+"), marks.count("-")) == counts.get(number, (0, 0))


def test_any_bytes_decode_and_diff(tmp_path):
    rng = random.Random(2)
    starts = [b"", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf", b"\0\0", b"a\0"]
    texts = [decode(rng.choice(starts) + rng.randbytes(rng.randrange(300))) for _ in range(200)]
    pairs = list(zip(texts[::2], texts[1::2], strict=True))
    for (old, new), found in zip(pairs, hunks(pairs, tmp_path), strict=True):
        growth = sum(hunk.marks.count("+") - hunk.marks.count("-") for hunk in found)
        assert growth == len(split_lines(new)) - len(split_lines(old))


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


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{ANSWER}\n```",
        f'Tool 1.0 {{"ready": true}} {{"broken": }}\n{ANSWER}\nDone {{sic}}.',
        f"\ufeff{ANSWER}\n{ANSWER}",
        ANSWER.replace('"P1"', '" p1"').replace("3", '"3"'),
    ],
)
def test_an_answer_is_found_in_what_surrounds_it(text):
    assert answers.parse(text, Review) == answers.parse(ANSWER, Review)


@pytest.mark.parametrize(
    "text",
    [
        '{"findings": []}\n' + ANSWER,
        '{"findings": []}\n' + ANSWER[:-9],
        '{"error": {"findings": []}}',
        '{"findings": null}',
        "[]",
        'I could not review. The format would be {"findings": []} but I had no access.',
        '{"error": "overloaded", "findings": []}',
        ANSWER.replace("P1", "high"),
        '{"a":' * 100_000,
        '{"a" ' * 100_000,
        " " * 1_000_001 + ANSWER,
    ],
    ids=lambda text: text[:40],
)
def test_an_ambiguous_or_broken_answer_is_never_an_empty_review(text):
    with pytest.raises(InvalidAnswer):
        answers.parse(text, Review)


def test_a_damaged_answer_is_invalid_or_keeps_its_finding():
    rng = random.Random(4)
    for length in range(len(ANSWER)):
        with pytest.raises(InvalidAnswer):
            answers.parse(ANSWER[:length], Review)
    for _ in range(3000):
        at = rng.randrange(len(ANSWER))
        text = (
            ANSWER[:at]
            + rng.choice(["", '"', "{", "}", "]", "\\", "\\ud800", "\0", "9" * 30])
            + ANSWER[at + 1 :]
        )
        with contextlib.suppress(InvalidAnswer):
            assert len(answers.parse(text, Review).findings) == 1


def random_finding(rng):
    verdicts = rng.choices(["upheld", "partial", "refuted", "unsure"], k=rng.randrange(3))
    return Finding(
        id=str(rng.randrange(9)),
        path="a.py",
        line=1,
        title="T",
        severity=rng.choice(["P0", "P1", "P2", "P3"]),
        anchored=rng.random() < 0.8,
        status=rng.choice(["open", "open", "fixed", "dismissed"]),
        sources=tuple(Source(reviewer=name, family=name, title="T") for name in "ab"[: rng.randrange(1, 3)]),
        rulings=tuple(
            Ruling(reviewer="c", family="c", role="refute", verdict=v, reason="") for v in verdicts
        ),
    )


def test_adding_a_finding_a_hit_or_a_gap_never_improves_the_outcome():
    rng = random.Random(5)
    rank = ("pass", "incomplete", "fail").index
    hit, gap = Hit(id="x", path="", line=0, message="", blocking=True), Gap("", "")
    seen = set()
    for _ in range(2000):
        findings = [random_finding(rng) for _ in range(rng.randrange(4))]
        gaps, tier, spared = [gap] * rng.randrange(2), rng.choice(["standard", "deep"]), {"0", "1"}
        outcome, ranked = gate.decide(findings, [], gaps, tier, spared)
        seen.add(outcome)
        assert rank(gate.decide([*findings, random_finding(rng)], [], gaps, tier, spared)[0]) >= rank(outcome)
        assert rank(gate.decide(findings, [], [*gaps, gap], tier, spared)[0]) >= max(rank(outcome), 1)
        assert rank(gate.decide(findings, [], gaps, "deep")[0]) >= rank(outcome)
        assert gate.decide(findings, [hit], gaps, tier)[0] == "fail"
        carried = replace(random_finding(rng), carried=True, status="open")
        assert gate.decide([*findings, carried], [], gaps, tier, spared)[0] == "fail"
        assert all(f.anchored and f.gate_level and f.confidence != "contested" for f in ranked if f.blocking)
        assert gate.decide(ranked[::-1], [], gaps, tier, spared)[0] == outcome
    assert len(seen) == 3
