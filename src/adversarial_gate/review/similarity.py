"""Whether two findings at one place say the same thing, judged by their words.

Findings about one line share its names whatever they claim. So likeness (a cosine over terms, weighted by how
rare each is at that place) counts only between findings that also share part of their claim.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from adversarial_gate.domain.findings import Finding
from adversarial_gate.review.wording import Wording, read, sentences

THRESHOLD = 0.09
"""The likeness at which findings in a crowded place are one. See benchmarks/merging.py."""

Vector = dict[str, float]


class _Profile(NamedTuple):
    title: Wording
    whole: Wording
    title_vector: Vector
    whole_vector: Vector


class Place:
    """The findings on a run of lines, ready to be compared."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        wordings = _wordings(findings)
        seen = Counter(term for _, whole in wordings for term in whole.weights)
        rarity = {term: math.log(1 + (len(findings) + 2) / (times + 0.5)) for term, times in seen.items()}
        self._profiles = [
            _Profile(title, whole, _unit(title, rarity), _unit(whole, rarity)) for title, whole in wordings
        ]
        # Among few findings, rarity can't tell the words of the place from those of a defect. So a pair alone
        # must be up to three times as alike as a pair in a crowd, and has no way round sharing a claim.
        self._doubt = 2 / len(findings)

    def likeness(self, first: int, second: int) -> float:
        """To be compared with `THRESHOLD`. Takes positions among the findings."""
        a, b = self._profiles[first], self._profiles[second]
        cosine = (_dot(a.title_vector, b.title_vector) + _dot(a.whole_vector, b.whole_vector)) / 2
        if not _share_a_claim(a, b):
            cosine *= 1 - self._doubt
        same_kind = a.title.kinds and a.title.kinds == b.title.kinds
        return cosine / (1 + self._doubt * (1.5 if same_kind else 2))


def same_defect(a: Finding, b: Finding) -> bool:
    """Whether two findings, known to be at one place, describe one defect. In doubt, they don't."""
    return Place((a, b)).likeness(0, 1) >= THRESHOLD


def _wordings(findings: Sequence[Finding]) -> list[tuple[Wording, Wording]]:
    """Each finding's title, and all its words. A sentence that several explanations repeat is boilerplate."""
    whys = [sentences(finding.why) for finding in findings]
    repeats = Counter(sentence for why in whys for sentence in set(why))
    wordings = []
    for finding, why in zip(findings, whys, strict=True):
        title = read(finding.title, finding.quote)
        own = [sentence for sentence in why if repeats[sentence] == 1]
        whole = read("\n".join([finding.title, *own]), finding.quote) if own else title
        if not whole.weights:
            whole = Wording({f"={finding.title}": 1.0})
        # A title such as "Bug in parse_args" claims nothing, which leaves it to the explanation.
        wordings.append((title if title.claim or title.kinds else whole, whole))
    return wordings


def _share_a_claim(a: _Profile, b: _Profile) -> bool:
    if a.title.weights == b.title.weights:
        return True
    if a.title.kinds and b.title.kinds and len(a.title.claim & b.title.claim) < 4:
        return bool(a.title.kinds & b.whole.kinds or b.title.kinds & a.whole.kinds)
    return _echoes(a.title, b.whole) or _echoes(b.title, a.whole)


def _echoes(title: Wording, other: Wording) -> bool:
    """One word in common is only a subject, and so is one phrase, such as "session token"."""
    if title.kinds & other.kinds or (title.claim and title.weights.keys() <= other.weights.keys()):
        return True
    return len(title.claim & other.claim) >= (3 if title.phrases & other.phrases else 2)


def _unit(wording: Wording, rarity: Vector) -> Vector:
    vector = {term: weight * rarity[term] for term, weight in wording.weights.items()}
    length = math.hypot(*vector.values())
    return {term: value / length for term, value in vector.items()}


def _dot(a: Vector, b: Vector) -> float:
    # fsum gives one result in any order, and a set's order changes from run to run.
    return math.fsum(a[term] * b[term] for term in a.keys() & b.keys())
