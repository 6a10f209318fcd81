"""Time the gate on ranges of any repository, through each way of calling it.

python benchmarks/speed.py REPOSITORY BASE..HEAD [BASE..HEAD ...]
python benchmarks/speed.py --synthetic
python benchmarks/speed.py --goals CLICK SPRING  (clones of click and spring-framework)
"""

import argparse
import os
import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import PUSH, Timing, check_out, machine, made_up_files, set_user_config, settle, timed

from adversarial_gate.testing import Project, finding

REVIEW = ("adversarial-review", "--format", "json")
CHECKS = ("adversarial-review-checks", "--staged", "--format", "json")
CLICK_S = "3bb230dcd5d7..e3e69e3bf8d7"
SPRING_COMMIT = "91eb42645e2"
SPRING_FILE = "spring-core/src/main/java/org/springframework/util/StringUtils.java"
MODULE = "p0/s0/m0.py"
LINTER = '[[checks]]\nid = "ruff"\ncommand = ["ruff", "check", "--select=F", "{files}"]\npaths = ["*.py"]\n'
RUNNER_CONFIG = """repos:
  - repo: local
    hooks:
      - {id: adversarial-review, name: review, entry: adversarial-review --format json, language: system,
         always_run: true, pass_filenames: false, verbose: true}
"""

Row = tuple[str, Timing]
Goal = tuple[str, float, float]
"""What is measured, the figure, and the most that it may be."""


def median(repeats: int, measure: Callable[[], Timing]) -> Timing:
    """The run with the median CPU time, with the median wait and the most memory of all the runs."""
    timings = sorted((measure() for _ in range(repeats)), key=lambda timing: timing.cpu / timing.bare)
    return replace(
        timings[len(timings) // 2],
        wall=statistics.median(timing.wall for timing in timings),
        megabytes=max(timing.megabytes for timing in timings),
    )


def cold(project: Project, *argv: str, keep: tuple[str, ...] = ()) -> Timing:
    for path in (project.root / ".git/adversarial-review").glob("*/"):
        if path.name not in keep:
            shutil.rmtree(path)
    for path in project.home.glob("**/adversarial-review/copies") if "copies" not in keep else ():
        shutil.rmtree(path)
    return timed(project, *argv)


def real_range(project: Project, repeats: int) -> Iterator[Row]:
    yield "first review, nothing stored", median(repeats, lambda: cold(project, *REVIEW))
    yield (
        "first review, tree seen before",
        median(repeats, lambda: cold(project, *REVIEW, keep=("scans", "copies"))),
    )
    yield "re-run", median(repeats, lambda: timed(project, *REVIEW))
    yield from _runners(project, repeats)
    yield "one more line", _one_more_line(project)
    (project.folder / "delay").touch()
    yield "3 s reviewers, nothing stored", cold(project, *REVIEW)
    (project.folder / "delay").unlink()
    project.git("reset", "-q", "--soft", "origin/main")
    yield "commit-time checks", median(repeats, lambda: cold(project, *CHECKS))


def _runners(project: Project, repeats: int) -> Iterator[Row]:
    config = project.folder / "runner.yaml"
    config.write_text(RUNNER_CONFIG)
    project.expose("prek")
    for runner in ("pre-commit", "prek"):
        argv = (runner, "run", "--config", str(config), "--all-files")
        if (project.bin / runner).exists():
            yield f"re-run under {runner}", median(repeats, lambda argv=argv: timed(project, *argv))
    hook = project.root / ".git/hooks/pre-push"
    hook.write_text('#!/bin/sh\nexec adversarial-review pre-push --format json "$@"\n')
    hook.chmod(0o755)
    push = ("git", "push", "-q", "--dry-run", "origin", "feature")
    yield "git push, reviewed before", median(repeats, lambda: timed(project, *push))
    yield "  of which our hook", median(repeats, lambda: timed(project, *PUSH))


def _one_more_line(project: Project) -> Timing:
    files = [file for file in timed(project, *REVIEW).report["files"] if file["coverage"] == "full"]
    name = max(files, key=lambda file: file["added"])["path"]
    project.commit({name: (project.root / name).read_bytes() + b"one_more = 1\n"})
    timing = timed(project, *REVIEW)
    project.git("reset", "-q", "--hard", "HEAD~1")
    return timing


def synthetic(folder: Path, repeats: int) -> Iterator[Row]:
    for lines in (5_000, 50_000):
        project = machine(folder / str(lines))
        project.start()
        body = "def step_{0}_{1}(value):\n    return transform(value, {1}) + offset_{0}\n"
        project.commit(
            {f"pkg/m{m}.py": "".join(body.format(m, n) for n in range(50)) for m in range(lines // 100)}
        )
        yield f"{lines:,} new lines", median(repeats, lambda project=project: cold(project, *REVIEW))
    project = machine(folder / "rounds")
    set_user_config(project, project.panel("alpha", "beta"))
    project.start()
    project.commit({"a.py": "ratio = done / total\n"})
    for found in ([], [finding("a.py", "done / total")]):
        project.script("alpha", delay=3, findings=found)
        project.script("beta", delay=3)
        yield f"3 s reviewers, {len(found)} finding(s)", cold(project, *REVIEW)
    yield "16 worktrees at once, the slowest", _worktrees(project)


def _worktrees(project: Project) -> Timing:
    shutil.rmtree(project.root / ".git/adversarial-review")
    hook = project.folder / "hooks/pre-push"
    hook.parent.mkdir()
    hook.write_text('#!/bin/sh\nexec adversarial-review pre-push --format json "$@"\n')
    hook.chmod(0o755)
    project.git("config", "core.hooksPath", str(hook.parent))
    trees = [project.at(project.folder / f"tree{number}") for number in range(16)]
    for tree in trees:
        project.git("worktree", "add", "-qb", tree.root.name, str(tree.root), "feature")
    before = len(project.calls())
    with ThreadPoolExecutor(16) as pool:
        timings = list(pool.map(lambda tree: timed(tree, "git", "push", "-q", "origin", "HEAD"), trees))
    assert [timing.report["gate"] for timing in timings] == ["fail"] * 16
    print(f"16 worktrees: 16 blocked pushes, {len(project.calls()) - before} calls in all")
    return max(timings, key=lambda timing: timing.wall)


def goals(folder: Path, click: Path, spring: Path, repeats: int) -> Iterator[Goal]:
    yield from _click_goals(machine(folder / "click"), click, repeats)
    yield from _spring_goals(machine(folder / "spring"), spring, repeats)
    for label, config in (("no linter", ""), ("ruff", LINTER)):
        small, large = (_made_up_tree(folder / f"{label}-{files}", files, config) for files in (150, 20_000))
        rows = []
        # By hand, a review also runs `git status`, to name the work that it leaves out.
        for way, argv in (("pushed", PUSH), ("by hand", REVIEW)):
            # They take turns, since a shared machine's speed drifts.
            pairs = [[_after_edit(one, MODULE, argv) for one in (small, large)] for _ in range(repeats)]
            few, many = (median(repeats, iter(timings).__next__) for timings in zip(*pairs, strict=True))
            rows += [(f"one more line, {way}, 150", few), (f"one more line, {way}, 20,000", many)]
            yield f"{label}, {way}: CPU, 20,000 files over 150", many.cpu / few.cpu, 1.5
            yield f"{label}, {way}: wait, 20,000 files over 150", many.wall / few.wall, 1.5
        checks = median(repeats, partial(_staged_edit, large, MODULE))
        show(f"Made-up trees, {label}", iter([*rows, ("commit-time checks, 20,000", checks)]))
        yield f"{label}: commit-time checks, 20,000 files, s", checks.wall, 0.4


def _click_goals(project: Project, source: Path, repeats: int) -> Iterator[Goal]:
    check_out(project, source, CLICK_S)
    timed(project, *REVIEW)  # The secret scanner compiles its rules once on a machine.
    (project.folder / "delay").touch()
    first = median(min(repeats, 3), lambda: _asked(cold(project, *REVIEW)))
    again = median(repeats, lambda: timed(project, *REVIEW))
    show("click, 3 s reviewers", iter([("first review", first), ("re-run", again)]))
    yield "click: first review, s", first.wall, 3.3
    yield "click: re-run, bare Python starts", again.cpu / again.bare, 10


def _spring_goals(project: Project, source: Path, repeats: int) -> Iterator[Goal]:
    check_out(project, source, f"{SPRING_COMMIT}..{SPRING_COMMIT}")
    _after_edit(project, SPRING_FILE)
    (project.folder / "delay").touch()
    first = median(min(repeats, 3), lambda: _asked(cold(project, *REVIEW)))
    seen = median(min(repeats, 5), lambda: _after_edit(project, SPRING_FILE))
    checks = median(repeats, lambda: _staged_edit(project, SPRING_FILE))
    rows = [("first review", first), ("one more line", seen), ("commit-time checks", checks)]
    show("spring-framework, 3 s reviewers", iter(rows))
    yield "spring-framework: first review, s", first.wall, 5
    yield "spring-framework: one more line, s", seen.wall, 3.4
    yield "spring-framework: memory, MB", max(first.megabytes, seen.megabytes), 150
    yield "spring-framework: commit-time checks, s", checks.wall, 0.4


def _made_up_tree(folder: Path, files: int, config: str) -> Project:
    """It has been reviewed once."""
    project = machine(folder)
    project.expose("ruff")
    project.start(config or None, made_up_files(files))
    project.git("gc", "-q")
    settle(project)
    _after_edit(project, MODULE)
    return project


def _edit(project: Project, name: str) -> None:
    text = (project.root / name).read_bytes()
    project.write({name: text + f"one_more_{len(text)} = 1;\n".encode()})
    project.git("add", name)


def _after_edit(project: Project, name: str, argv: tuple[str, ...] = REVIEW) -> Timing:
    _edit(project, name)
    project.git("commit", "-qm", "Add a line")
    return _asked(timed(project, *argv))


def _staged_edit(project: Project, name: str) -> Timing:
    _edit(project, name)
    timing = timed(project, *CHECKS)
    assert timing.report["gate"] == "pass", timing.stdout
    return timing


def _asked(timing: Timing) -> Timing:
    """A run that failed early, or asked nobody, would look fast."""
    assert timing.report["gate"] == "pass" and timing.report["usage"]["calls"] >= 2, timing.stdout
    return timing


def show(title: str, rows: Iterator[Row]) -> None:
    print(f"\n{title} (load average {os.getloadavg()[0]:.1f})")
    print(f"{'':36}{'CPU s':>7}{'x bare':>8}{'wall s':>8}{'MB':>6}{'calls':>7}{'KB sent':>9}  outcome")
    for name, timing in rows:
        report = timing.report
        unread = 0 if report["tier"] == "checks" else sum(f["coverage"] == "none" for f in report["files"])
        usage = report["usage"]
        print(
            f"{name:36}{timing.cpu:7.2f}{timing.cpu / timing.bare:8.1f}{timing.wall:8.2f}"
            f"{timing.megabytes:6.0f}{usage['calls']:7}{usage['prompt_bytes'] / 1000:9.1f}"
            f"  {report['gate']}, {report['tier']}, {unread} unread",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path, nargs="?")
    parser.add_argument("ranges", metavar="BASE..HEAD", nargs="*")
    parser.add_argument("--synthetic", action="store_true", help="scaling, rounds and 16 worktrees")
    parser.add_argument("--goals", type=Path, nargs=2, metavar=("CLICK", "SPRING"), help="check each goal")
    parser.add_argument("--repeats", type=int, default=7, help="the median run is shown")
    args = parser.parse_args()
    for span in args.ranges:
        with tempfile.TemporaryDirectory() as folder:
            project = machine(Path(folder))
            check_out(project, args.repository.resolve(), span)
            size = project.git("diff", "--shortstat", "origin/main...HEAD")
            diff = len(project.git("diff", "origin/main...HEAD").encode()) / 1000
            files = project.git("ls-files").count("\n") + 1
            title = f"{span}: {size}, {diff:.1f} KB of diff, {files:,} files in the tree"
            show(title, real_range(project, args.repeats))
    if args.goals:
        with tempfile.TemporaryDirectory() as folder:
            figures = list(goals(Path(folder), *(path.resolve() for path in args.goals), args.repeats))
        print(f"\n{'Goals':54}{'figure':>8}{'at most':>9}")
        for name, figure, most in figures:
            print(f"{name:54}{figure:8.2f}{most:9g}  {'met' if figure <= most else 'MISSED'}")
    if args.synthetic:
        with tempfile.TemporaryDirectory() as folder:
            show("Synthetic changes", synthetic(Path(folder), args.repeats))


if __name__ == "__main__":
    main()
