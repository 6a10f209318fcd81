"""Seeded properties of the diff."""

import random
import subprocess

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
