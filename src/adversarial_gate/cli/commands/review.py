"""The review itself: of a branch, of what is staged, or of each ref of a push."""

import contextlib
import posixpath
import re
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from adversarial_gate import __version__, pipeline
from adversarial_gate.cli import arguments
from adversarial_gate.cli.main import COMMANDS
from adversarial_gate.cli.opening import open_session
from adversarial_gate.cli.output import Output, exit_status
from adversarial_gate.domain.options import Options
from adversarial_gate.domain.outcome import broken
from adversarial_gate.domain.report import Gap, Report
from adversarial_gate.history.owed import settle
from adversarial_gate.install.rescue import saving_edits
from adversarial_gate.resolve.branches import Branches
from adversarial_gate.resolve.pushes import Push, push_target
from adversarial_gate.resolve.targets import branch_target, staged_target
from adversarial_gate.session import Session
from adversarial_gate.system.errors import Incomplete, UsageError

_SSH = re.compile(r"ssh://|git\+ssh://|[^/:]{2,}:(?!//)")
_SSH_SECONDS = 60
_SSH_NOTE = (
    "This took long enough for the SSH link to drop. If the push fails, push again: it will be instant."
)
_UNSTAGED = "Edits that are not staged are no part of it: `git add` them first."
_RESTAGED = Gap("More was staged during each of three reviews.", "Stop staging, then run it again.")


def parse(argv: Sequence[str]) -> Options:
    parser = arguments.new_parser("", "Model families review a change, then challenge each other's findings.")
    parser.usage = "%(prog)s [options] [-- PATHSPEC...]\n       %(prog)s COMMAND ..."
    parser.epilog = "commands:\n" + "".join(f"  {name:<10}{summary}\n" for name, summary in COMMANDS.items())
    parser.epilog += (
        "\nexit status: 0 pass or incomplete, 1 fail, 2 wrong usage or config, "
        "3 incomplete in CI or under --strict"
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    for add in (arguments.add_scope, arguments.add_review, arguments.add_output):
        add(parser)
    flags, pathspec = arguments.split_pathspec(argv)
    return arguments.options_from(parser.parse_args(flags), pathspec=pathspec)


def run(options: Options, pushes: Sequence[Push] = ()) -> int:
    if options.staged and options.head:
        raise UsageError("--staged and --head each say what to review; give one of them.")

    def produce(session: Session) -> list[Report]:
        prefix = session.git.prefix
        pathspec = (p if p.startswith((":", "/")) else posixpath.join(prefix, p) for p in options.pathspec)
        session.options = replace(options, pathspec=tuple(pathspec))
        return review_pushes(session, pushes) if pushes else [_review_checkout(session)]

    return deliver(options, produce)


def deliver(options: Options, produce: Callable[[Session], list[Report]], *, anywhere: bool = False) -> int:
    """Open a session, review in it, and report. Even a session that can't be opened gets a report."""
    output, reports = Output(options), []
    try:
        with open_session(options, anywhere=anywhere) as session, saving_edits(session):
            session.registry = output.registry
            reports = produce(session)
    except UsageError:
        raise
    except Exception as error:
        reports.append(replace(broken(error), strict=options.strict or options.strict_in_ci))
    output.deliver(reports)
    return exit_status(reports)


def review_pushes(session: Session, pushes: Sequence[Push]) -> list[Report]:
    results = [pipeline.review(session, partial(push_target, push=push), push.remote) for push in pushes]
    reports = [report for report, _ in results]
    if session.options.tier != "checks" and not session.options.background and exit_status(reports) == 0:
        for push, (report, target) in zip(pushes, results, strict=True):
            with contextlib.suppress(Incomplete):  # Even without its base, what went out can be told.
                target = target or push_target(Branches(session.git, push.remote, 0), None, push)
                settle(session.store, target, report)
    reports = [report for report in reports if report.files or report.gaps] or reports[:1]
    last = reports[-1]
    if _SSH.match(pushes[0].url) and last.usage.seconds > _SSH_SECONDS and exit_status(reports) == 0:
        reports[-1] = replace(last, notes=(*last.notes, _SSH_NOTE))
    return reports


def _review_checkout(session: Session) -> Report:
    """Git commits what is staged when the hook ends, so what is staged during the review is reviewed too."""
    options = session.options
    scope = staged_target if options.staged else partial(branch_target, options=options)
    for _ in range(3):
        report, target = pipeline.review(session, scope)
        if target and not (report.files or report.gaps or options.head):
            report = replace(report, notes=(*report.notes, _UNSTAGED))
        if (
            not (options.staged and options.in_hook and target)
            or report.gate == "fail"
            or _still_staged(session, target.head)
        ):
            return report
    return replace(report, gate="incomplete", gaps=(*report.gaps, _RESTAGED))


def _still_staged(session: Session, tree: str) -> bool:
    try:
        return session.git.staged_tree() == tree
    except Incomplete:
        return False
