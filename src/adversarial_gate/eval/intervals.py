"""Estimates with 95% intervals."""

import math
import random
from collections.abc import Sequence
from statistics import NormalDist, fmean

import msgspec

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 1000


class Rate(msgspec.Struct, frozen=True):
    count: int
    of: int
    rate: float | None = None
    low: float | None = None
    high: float | None = None


class Mean(msgspec.Struct, frozen=True):
    mean: float
    low: float | None = None
    high: float | None = None


def wilson(outcomes: Sequence[bool]) -> Rate:
    count, total = sum(outcomes), len(outcomes)
    if not total:
        return Rate(0, 0)
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return Rate(count, total, *(round(abs(x), 4) for x in (count / total, centre - half, centre + half)))


def bootstrap(reported: Sequence[float | None]) -> Mean | None:
    """Costs and times are skewed, so the interval comes from resampling. What is not reported counts as 0."""
    if all(value is None for value in reported):
        return None
    values = [value or 0 for value in reported]
    if len(values) == 1:
        return Mean(values[0])
    draw = random.Random(0)
    means = sorted(fmean(draw.choices(values, k=len(values))) for _ in range(_RESAMPLES))
    tail = _RESAMPLES // 40
    return Mean(*(round(x, 6) for x in (fmean(values), means[tail], means[-1 - tail])))
