"""Score merging on recorded reviews: python benchmarks/merging.py recorded-reviews.jsonl

A row is one pull request: {"tools": [...], "findings": [{"tool", "text", "label", "all_goldens"}]}. All its
findings, matched or not, are put on one line and given to the product's `merge`, so the text alone decides.
Scored are pairs of matched findings from different tools, which are one issue if they share a golden defect.
"""

import argparse
import json
import random
import re
from collections import Counter
from functools import partial
from itertools import combinations
from pathlib import Path

from adversarial_gate.domain.findings import Finding, Source
from adversarial_gate.review.merge import COHESION, merge
from adversarial_gate.review.similarity import THRESHOLD, same_defect

SETTINGS = [(step / 100, cohesion) for step in range(6, 17) for cohesion in (0, 0.3, 0.4, 0.5, 0.6, 0.7)]
"""Thresholds and cohesions to choose from."""
BETA = 0.5
"""Settings are chosen by F-beta. Under 1 favours precision, as a wrong merge can hide a defect."""


def as_finding(number, recorded):
    source = Source(
        reviewer=recorded["tool"], family=recorded["tool"], title=recorded["text"], key=str(number)
    )
    return Finding(id=str(number), path="file", line=1, severity="P2", title=source.title, sources=(source,))


def merged(recorded, setting=(THRESHOLD, COHESION)):
    findings = [as_finding(*each) for each in enumerate(recorded)]
    groups = merge(findings, threshold=setting[0], cohesion=setting[1])
    group_of = {int(source.key): group.id for group in groups for source in group.sources}
    return lambda a, b: group_of[a] == group_of[b]


def pairwise(recorded):
    return lambda a, b: same_defect(as_finding(a, recorded[a]), as_finding(b, recorded[b]))


def word_overlap(recorded):
    """The baseline: Jaccard over words of four or more characters."""
    words = [set(re.findall(r"[a-z0-9_]{4,}", each["text"].lower())) for each in recorded]
    return lambda a, b: len(words[a] & words[b]) >= 0.12 * len(words[a] | words[b])


def count(row, method, panel=None):
    """Pairs by (said to be the same, are the same), summed over every panel of that many tools."""
    counts = Counter()
    for tools in combinations(row["tools"], panel or len(row["tools"])):
        recorded = [each for each in row["findings"] if each["tool"] in tools]
        matched = [(number, each) for number, each in enumerate(recorded) if each["label"] == "matched"]
        pairs = [(a, b) for a, b in combinations(matched, 2) if a[1]["tool"] != b[1]["tool"]]
        same = method(recorded) if pairs else None
        for (a, first), (b, second) in pairs:
            counts[same(a, b), not set(first["all_goldens"]).isdisjoint(second["all_goldens"])] += 1
    return counts


def score(counts):
    total = sum(counts, Counter())
    right = total[True, True]
    return right / max(right + total[True, False], 1), right / max(right + total[False, True], 1)


def best_setting(table, rows):
    def f_beta(setting):
        precision, recall = score(table[setting][row] for row in rows)
        return precision * recall / (BETA**2 * precision + recall or 1)

    return max(table, key=f_beta)


def cross_validate(table, folds):
    """Each row's counts, at the setting that the rows outside its fold choose."""
    counts = []
    for fold in dict.fromkeys(folds):
        chosen = best_setting(table, [row for row, other in enumerate(folds) if other != fold])
        counts += [table[chosen][row] for row, other in enumerate(folds) if other == fold]
    return counts


def show(label, counts):
    """Precision and recall, with 95% intervals from resampling pull requests."""
    draw = random.Random(0)
    samples = [score(draw.choices(counts, k=len(counts))) for _ in range(1000)]
    spreads = [sorted(column) for column in zip(*samples, strict=True)]
    cells = [f"{v:.3f} ({s[25]:.3f}-{s[974]:.3f})" for v, s in zip(score(counts), spreads, strict=True)]
    print(f"{label:48}{cells[0]:22}{cells[1]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("reviews", type=Path)
    lines = parser.parse_args().reviews.read_text("utf-8-sig").split("\n")
    rows = [json.loads(line) for line in lines if line.strip()]
    table = {s: [count(row, partial(merged, setting=s)) for row in rows] for s in SETTINGS}
    print(f"{len(rows)} pull requests, {sum(each.total() for each in table[SETTINGS[0]])} pairs")
    best = best_setting(table, range(len(rows)))
    print(f"Threshold and cohesion: {THRESHOLD, COHESION} shipped, {best} best on all rows\n")
    print(f"{'':48}{'Precision':22}Recall")
    show("word overlap", [count(row, word_overlap) for row in rows])
    show("merge, each pull request held out", cross_validate(table, range(len(rows))))
    show("merge, each repository held out", cross_validate(table, [row["repo"] for row in rows]))
    show("merge, as shipped, all tools", [count(row, merged) for row in rows])
    for panel in (3, 2):
        show(f"merge, as shipped, {panel} tools at a time", [count(row, merged, panel) for row in rows])
    show("same_defect, two findings alone", [count(row, pairwise) for row in rows])


if __name__ == "__main__":
    main()
