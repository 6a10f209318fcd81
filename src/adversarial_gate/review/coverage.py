"""Accounts for what was not read: by which reviewer, of which file, and why."""

from collections.abc import Sequence

from adversarial_gate.domain.change import SUMMARISED, File, Tier
from adversarial_gate.domain.outcome import file_report
from adversarial_gate.domain.report import FileReport, Gap
from adversarial_gate.review import availability
from adversarial_gate.review.code import Code
from adversarial_gate.review.panel import Panel
from adversarial_gate.review.passes import Pass
from adversarial_gate.review.seats import LEFT_OUT
from adversarial_gate.system.text import count

_PRIVATE, _TOO_LARGE, _LONG_LINE = "private path", "larger than 10 MB", "a line is too long for one call"
_SUMMARISE = "If it is generated or data, add it to `summarise_paths` on the trusted branch."
_REMEDIES = {
    _PRIVATE: "No model may see a private path: have a person review it.",
    _TOO_LARGE: _SUMMARISE,
    _LONG_LINE: _SUMMARISE,
}


def of_files(code: Code, passes: Sequence[Pass], tier: Tier) -> tuple[list[FileReport], list[Gap]]:
    """A file is covered once one reviewer has read all of it. What the others missed is in their own gaps."""
    if tier == "checks":
        return [], []
    reports = []
    for file in code.files.values():
        read = any(
            one.task == "review" and one.read_anything and file.path not in one.unread for one in passes
        )
        if reason := _unreadable(file, code):
            reports.append(file_report(file, "none", reason))
        elif not read:
            reports.append(file_report(file, "none", "no reviewer read it"))
        elif not code.is_shown(file):
            reports.append(
                file_report(file, "summary", file.kind if file.kind in SUMMARISED else "credentials")
            )
        else:
            reports.append(file_report(file, "full"))
    gaps = []
    for reason, remedy in _REMEDIES.items():
        if paths := [report.path for report in reports if report.reason == reason]:
            others = f" and {count(len(paths) - 1, 'other file')}" * (len(paths) > 1)
            gaps.append(Gap(f"Not reviewed ({reason}): {paths[0]}{others}.", remedy, lasting=True))
    return reports, gaps


def of_panel(panel: Panel, passes: Sequence[Pass], tier: Tier) -> list[Gap]:
    if tier == "checks":
        return []
    gaps = [
        seat.no_review()
        for seat in panel.members
        if (seat.barred and seat.state == "failed")
        or (seat.dropped and availability.is_installed(seat, panel.deadline))
    ]
    families = {one.seat.family for one in passes if one.read_anything}
    if not families and (passes or all(seat.barred for seat in panel.members)):
        missing = [seat for seat in panel.members if seat.state in LEFT_OUT]
        remedy = " Or: ".join(dict.fromkeys(seat.remedy for seat in missing))
        if len(missing) == len(panel.members):
            cause = "No reviewer was available, so no model read this change."
            gaps.append(Gap(cause, remedy or "Name a reviewer in `panel`."))
    elif passes and len(families) < panel.config.min_families:
        cause = f"Only {', '.join(sorted(families))} reviewed; min_families is {panel.config.min_families}."
        gaps.append(Gap(cause, "Run `adversarial-review doctor` to see what the others need."))
    return gaps


def unexplained(files: Sequence[FileReport]) -> list[Gap]:
    """For a run with no other gap: whatever the cause, an unread file is never a pass."""
    unread = sum(file.coverage == "none" for file in files)
    return [Gap(f"No reviewer read {count(unread, 'file')}.", "Run `adversarial-review doctor`.")] * bool(
        unread
    )


def notes(code: Code, passes: Sequence[Pass]) -> list[str]:
    result = []
    if any(one.start.moved for one in passes):
        result.append(
            "The base has moved. Reviews of unchanged files were reused; risk paths were read again."
        )
    if any(one.start.earlier and one.start.todo and one.seat.reviewed for one in passes):
        result.append("A follow-up: reviewers read only what changed since their last review.")
    if code.change.target.subject == "plan":
        result += [
            f"Quality warning: {one.seat.name} made fewer than two points about this document."
            for one in passes
            if one.task == "review" and not one.unread and len(one.claims) < 2
        ]
    return result


def _unreadable(file: File, code: Code) -> str:
    if code.is_private(file.path):
        return _PRIVATE
    if file.kind == "too-large":
        return _TOO_LARGE
    return _LONG_LINE * code.has_long_line(file)
