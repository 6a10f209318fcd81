"""`eval`: measure the reviewers and the gate on changes whose defects are known."""

import argparse
import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from msgspec.structs import replace

from adversarial_gate import pipeline
from adversarial_gate.cli import arguments
from adversarial_gate.cli.opening import open_session
from adversarial_gate.cli.output import check_destination
from adversarial_gate.domain.config import Config
from adversarial_gate.eval import bundle, scores, tables
from adversarial_gate.eval.bundle import Sample
from adversarial_gate.eval.cases import encode_cases, read_cases
from adversarial_gate.eval.clones import Commit, Missing, locate, name_of, open_clone
from adversarial_gate.eval.mining import Miner
from adversarial_gate.eval.replay import Replayer, Run
from adversarial_gate.reporters.json import dumps
from adversarial_gate.resolve.targets import staged_target
from adversarial_gate.session import Session
from adversarial_gate.system import process
from adversarial_gate.system.errors import UsageError
from adversarial_gate.system.git import Git
from adversarial_gate.system.text import count, one_line

HISTORY_CASES = 40
_LATER_RULES = (
    "Today's rules and checks were left out, as they may have been written for these defects. "
    "Each case met the rules of its parent commit."
)


class _Selection(msgspec.Struct, kw_only=True):
    source: str
    found: list[Sample | Commit]
    missing: list[Missing] = []
    notes: list[str] = []


def main(argv: Sequence[str]) -> int:
    args = _parse(argv)
    options = arguments.options_from(args)
    # This session only reads. Each case gets a repository and a store of its own.
    reading = replace(options, no_state=True, staged=True)
    with open_session(reading, anywhere=True) as home, contextlib.ExitStack() as stack:
        clones = [stack.enter_context(open_clone(path, home.git.scratch)) for path in args.clone]
        _, policy = pipeline.resolve(home, staged_target)
        selection = _select(args, home, clones, policy.config)
        if args.export:
            _export(selection, args.export)
        if args.list or args.dry_run or args.export:
            _list(selection, args)
            return 0
        if process.ACTIVE in os.environ:
            raise UsageError("This was started from inside a review, where no reviewer can be called.")
        selection.notes += [
            *policy.notes,
            *[_LATER_RULES] * bool(policy.config.rules or policy.config.checks),
        ]
        runs: list[Run] = []
        try:
            for run in _replay(Replayer(home, policy, options, clones), selection, args.jobs):
                runs.append(run)
                result = scores.outcome(scores.GATE, run)
                home.progress.say(one_line(f"{len(runs)}/{len(selection.found)} {run.case.title}: {result}"))
        finally:  # What was paid for is reported, even after Ctrl-C.
            if runs:
                _report(selection, policy.config.panel, runs, args)
    return 3 if options.strict and (selection.missing or any(run.report.gaps for run in runs)) else 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = arguments.new_parser("eval", "Replay changes with known defects through your own reviewers.")
    cases = parser.add_argument_group("which cases (by default, the bundled set)")
    source = cases.add_mutually_exclusive_group()
    source.add_argument("--cases", metavar="FILE", type=Path, help="commits listed in a JSON Lines file")
    source.add_argument("--history", action="store_true", help="commits that a revert or `Fixes:` names")
    add = cases.add_argument
    add("--clone", metavar="DIR", type=Path, action="append", default=[], help="look here too; repeatable")
    add("--limit", metavar="N", type=_positive, help=f"the first N cases ({HISTORY_CASES} with --history)")
    add("--list", action="store_true", help="show the cases, and call no model")
    add(
        "--export",
        metavar="PATH",
        type=Path,
        help="also save them: a case file, or the bundled set's folders",
    )
    arguments.add_review(parser)
    add = parser.add_argument_group("the run").add_argument
    add("--jobs", metavar="N", type=_positive, default=1, help="cases to run at once")
    add("--format", choices=("terminal", "json"), type=str.lower)
    add("--output", metavar="FILE", type=Path, help="write the report to this file")
    args = parser.parse_args(argv)
    if args.clone and not (args.cases or args.history):
        parser.error("--clone goes with --cases or --history")
    if args.history and len(args.clone) > 1:
        parser.error("--history reads one repository; give --clone once")
    check_destination(args.output)
    if args.output and args.cases and args.output.resolve() == args.cases.resolve():
        raise UsageError(f"--output {args.output} would overwrite the cases.")
    if args.export and os.path.lexists(args.export):
        raise UsageError(f"--export {args.export}: it exists already. Name a new path.")
    return args


def _positive(value: str) -> int:
    if not value.isdecimal() or not int(value):
        raise argparse.ArgumentTypeError(f"{value!r} is not a positive whole number")
    return int(value)


def _select(args: argparse.Namespace, home: Session, clones: list[Git], config: Config) -> _Selection:
    if args.history:
        if not (clones or home.in_repository):
            raise UsageError("--history needs a repository: run it in one, or name one with --clone.")
        return _mine(clones[0] if clones else home.git, config, args.limit or HISTORY_CASES)
    if not args.cases:
        return _Selection(source="the bundled set", found=[*bundle.samples()[: args.limit]])
    located = [locate(case, [*clones, home.git]) for case in read_cases(args.cases)]
    found, missing = (
        [c for c in located if isinstance(c, Commit)],
        [m for m in located if isinstance(m, Missing)],
    )
    if not found:
        reasons = "".join(f"\n  {one_line(f'{each.case.title}: {each.reason}')}" for each in missing[:20])
        raise UsageError(f"{args.cases}: none of its {count(len(missing), 'case')} can be replayed.{reasons}")
    return _Selection(source=str(args.cases), found=[*found[: args.limit]], missing=missing)


def _mine(git: Git, config: Config, limit: int) -> _Selection:
    name = name_of(git)
    miner = Miner(git, config, name)
    located = [locate(case, [git]) for case in itertools.islice(miner.cases(), limit)]
    skipped = "; ".join(f"{reason}: {times}" for reason, times in miner.skipped.items())
    note = f"Reverts and `Fixes:` trailers name {count(miner.named, 'commit')} of this history."
    note += f" Left out: {skipped}." * bool(skipped)
    note += (
        " The clone is shallow: `git fetch --unshallow` may give more."
        * (git.common_dir / "shallow").exists()
    )
    if not located:
        raise UsageError(f"No case was found. {note}")
    return _Selection(
        source=f"the history of {name}",
        found=[each for each in located if isinstance(each, Commit)],
        missing=[each for each in located if isinstance(each, Missing)],
        notes=[note],
    )


def _replay(replayer: Replayer, selection: _Selection, jobs: int) -> Iterator[Run]:
    with ThreadPoolExecutor(jobs) as pool:
        yield from pool.map(replayer.run, selection.found)


def _export(selection: _Selection, path: Path) -> None:
    try:
        if samples := [each for each in selection.found if isinstance(each, Sample)]:
            for sample in samples:
                bundle.export(sample, path / sample.case.name)
        else:
            path.write_bytes(encode_cases(each.case for each in selection.found))
    except OSError as error:
        raise UsageError(f"--export {path}: {error.strerror}.") from None


def _list(selection: _Selection, args: argparse.Namespace) -> None:
    cases, missing, notes = [each.case for each in selection.found], selection.missing, selection.notes
    data = {"version": 1, "source": selection.source, "cases": cases, "missing": missing, "notes": notes}
    _deliver(tables.render_list(selection.source, cases, missing, notes), data, args)


def _report(selection: _Selection, panel: Sequence[str], runs: list[Run], args: argparse.Namespace) -> None:
    stopped = f"Stopped after {len(runs)} of {count(len(selection.found), 'case')}."
    notes = selection.notes + [stopped] * (len(runs) < len(selection.found))
    evaluation = scores.evaluate(selection.source, panel, runs, selection.missing, notes)
    _deliver(tables.render(evaluation), evaluation, args)


def _deliver(text: str, data: object, args: argparse.Namespace) -> None:
    """With `--output`, the table still goes to stdout."""
    by_suffix = "json" if args.output and args.output.suffix.lower() == ".json" else "terminal"
    chosen = dumps(data) if (args.format or by_suffix) == "json" else text
    print(text if args.output else chosen, end="", flush=True)
    if args.output:
        try:
            args.output.write_bytes(chosen.encode())
        except OSError as error:
            raise UsageError(f"--output {args.output}: {error.strerror}.") from None
