"""Join the findings that report one defect.

A wrong merge hides a defect behind another, while a missed one only repeats a finding. So this errs towards
keeping findings apart, and the challenger can still name duplicates.
"""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from adversarial_gate.domain.findings import Finding
from adversarial_gate.review.similarity import THRESHOLD, Place

COHESION = 0.5
"""Two groups join only if they are this share as alike across as the looser one is within."""
_REPEAT = 3
"""One answer seldom reports a defect twice, so its findings must be this many times more alike."""

Links = dict[int, dict[int, float]]


class _Group(NamedTuple):
    members: tuple[int, ...]
    within: float = 0.0
    """The summed likeness of each two members."""

    @property
    def cohesion(self) -> float:
        size = len(self.members)
        return self.within / max(size * (size - 1) // 2, 1)


def merge(
    findings: Sequence[Finding], *, threshold: float = THRESHOLD, cohesion: float = COHESION
) -> list[Finding]:
    """Join findings on the same file, touching lines and the same root cause. Keeps the input's order."""
    groups = [
        sorted(place[member] for member in group.members)
        for place in _places(findings)
        for group in _cluster(_links([findings[index] for index in place], threshold), threshold, cohesion)
    ]
    return [combine([findings[index] for index in group]) for group in sorted(groups)]


def combine(group: Sequence[Finding]) -> Finding:
    """The most severe member, the first on a tie, with every member's sources after its own."""
    lead = min(group, key=lambda finding: finding.severity)
    sources = dict.fromkeys(source for finding in (lead, *group) for source in finding.sources)
    return msgspec.structs.replace(lead, sources=tuple(sources))


def _reach(finding: Finding) -> int:
    """The last line that touches it."""
    return max(finding.line, finding.end_line) + 1


def _places(findings: Sequence[Finding]) -> list[list[int]]:
    """The findings' positions, by line, split wherever a line or more lies between them."""
    places: list[list[int]] = []
    current, reach = None, 0
    for file, line, index in sorted(((f.path, f.anchored), f.line, i) for i, f in enumerate(findings)):
        if file != current or line > reach:
            places.append([])
            current, reach = file, line
        places[-1].append(index)
        reach = max(reach, _reach(findings[index]))
    return places


def _links(findings: Sequence[Finding], threshold: float) -> Links:
    """The likeness of each two that touch, both ways round. The findings come sorted by line."""
    links: Links = {index: {} for index in range(len(findings))}
    if len(findings) == 1:
        return links
    place = Place(findings)
    # A source's key is its answer's, a colon and a number. A second pass may well repeat the first.
    answers = [{(s.reviewer, s.key.rpartition(":")[0]) for s in finding.sources} for finding in findings]
    for a in links:
        for b in range(a + 1, len(findings)):
            if findings[b].line > _reach(findings[a]):
                break
            likeness = place.likeness(a, b)
            if answers[a] & answers[b] and likeness < _REPEAT * threshold:
                likeness = -threshold
            if likeness:
                links[a][b] = links[b][a] = likeness
    return links


def _cluster(links: Links, threshold: float, cohesion: float) -> list[_Group]:
    """Average-link clustering, so that a finding which mentions two defects doesn't chain them together.

    Consumes `links`, which comes to hold the summed likeness between groups.
    """
    groups = {index: _Group((index,)) for index in links}
    queue = [(-like, a, b) for a in links for b, like in links[a].items() if a < b and like >= threshold]
    heapq.heapify(queue)
    joined = len(groups)
    while queue:
        rank, a, b = heapq.heappop(queue)
        if (
            a not in groups
            or b not in groups
            or -rank < cohesion * min(groups[a].cohesion, groups[b].cohesion)
        ):
            continue
        first, second = groups.pop(a), groups.pop(b)
        groups[joined] = _Group(first.members + second.members, first.within + second.within + links[a][b])
        _relink(links, a, b, joined)
        for other, total in links[joined].items():
            average = total / (len(groups[joined].members) * len(groups[other].members))
            if average >= threshold:
                heapq.heappush(queue, (-average, other, joined))
        joined += 1
    return list(groups.values())


def _relink(links: Links, a: int, b: int, joined: int) -> None:
    links[joined] = {}
    for gone in (a, b):
        for other, total in links.pop(gone).items():
            del links[other][gone]
            if other not in (a, b):
                links[joined][other] = links[other][joined] = links[joined].get(other, 0) + total
