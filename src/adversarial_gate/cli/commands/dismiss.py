"""`dismiss`: say that a finding or a check hit is wrong, or take that back."""

import argparse
import os
import re
from collections.abc import Sequence

from msgspec.structs import replace

from adversarial_gate.cli import arguments
from adversarial_gate.cli.opening import open_session
from adversarial_gate.domain.findings import FINDING_ID, Finding, Hit
from adversarial_gate.domain.options import Options
from adversarial_gate.history import journal, learnings
from adversarial_gate.history.dismissals import SHARED, Dismissal
from adversarial_gate.session import Session
from adversarial_gate.system.errors import UsageError
from adversarial_gate.system.text import now, one_line

_HIT_REF = r"c[0-9a-f]{7}"
_AGENTS = {
    "CLAUDECODE": "claude",
    "CODEX_THREAD_ID": "codex",
    "GEMINI_CLI": "gemini",
    "CURSOR_AGENT": "cursor",
}
"""Each agent sets its variable for the commands that it runs."""


def main(argv: Sequence[str]) -> int:
    args = _parse(argv)
    with open_session(Options(), anywhere=True) as session:
        if args.undo:
            said = _undo(session, args.id.strip())
        else:
            said = _dismiss(session, _find(session, args), args.reason.strip(), shared=args.shared)
    print(one_line(said))
    return 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = arguments.new_parser("dismiss", "Stop a finding or a check hit from blocking.")
    parser.add_argument("id", metavar="ID", help="as the report gives it")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument(
        "--reason", metavar="TEXT", type=arguments.words, help="why it is wrong, or acceptable"
    )
    action.add_argument("--undo", action="store_true", help="take the dismissal back")
    parser.add_argument("--shared", action="store_true", help=f"write it to {SHARED.name}, for you to commit")
    unseen = parser.add_argument_group("for a finding or a hit that this clone never saw, as CI prints them")
    unseen.add_argument("--path", metavar="FILE", type=arguments.words)
    unseen.add_argument("--title", metavar="TEXT", type=arguments.words)
    unseen.add_argument("--check", metavar="NAME")
    unseen.add_argument("--digest", metavar="HEX")
    args = parser.parse_args(argv)
    if not (args.undo or args.reason.strip()):
        raise UsageError("--reason is empty. Say why the finding is wrong, or acceptable.")
    return args


def _find(session: Session, args: argparse.Namespace) -> Finding | Hit:
    name = args.id.strip()
    try:
        return journal.find(session.store, session.git, name)
    except UsageError:
        if args.path is not None and args.check and args.digest and re.fullmatch(_HIT_REF, name):
            message = f"A hit of {args.check}"
            return Hit(
                id=args.check,
                ref=name,
                path=args.path,
                line=0,
                message=message,
                blocking=True,
                evidence=args.digest,
            )
        if args.path is None or not args.title or not re.fullmatch(FINDING_ID, name):
            raise
    return Finding(id=name, path=args.path, line=0, severity="P1", title=args.title)


def _dismiss(session: Session, item: Finding | Hit, reason: str, *, shared: bool) -> str:
    if shared and not session.in_repository:
        raise UsageError("--shared needs a repository.")
    dismissal = replace(
        _describe(item, session.secrets.scrub(reason)),
        by=session.git.setting("config", "user.name"),
        agent=next((agent for variable, agent in _AGENTS.items() if os.environ.get(variable)), ""),
    )
    said = f"Dismissed {dismissal.id}: {dismissal.title.rstrip('.')}."
    if shared:
        SHARED.rewrite(session.git, session.store, lambda other: other.id == dismissal.id, dismissal)
        said += f" Commit {SHARED.name} to share it."
    elif not session.store.write(f"dismissals/{dismissal.id}", dismissal, durable=True):
        raise UsageError(f"{session.store.trouble} Nothing was dismissed.")
    learnings.from_dismissal(session.store, dismissal)
    return f"{said} --undo takes it back."


def _undo(session: Session, name: str) -> str:
    shared = [d for d in SHARED.on_disk(session.git) if d and name in (d.id, d.check)]
    local = [d for d in session.store.read_all("dismissals", Dismissal) if name in (d.id, d.check)]
    ids = sorted({dismissal.id for dismissal in local + shared})
    if not ids:
        raise UsageError(f"{name} is not dismissed.")
    if len(ids) > 1:
        raise UsageError(f"{name} has several dismissals: {', '.join(ids)}.")
    if local:
        session.store.delete(f"dismissals/{ids[0]}")
    learnings.forget(session.store, f"dismissed-{ids[0]}")
    if session.store.trouble:
        raise UsageError(session.store.trouble)
    if not shared:
        return f"{ids[0]} is no longer dismissed."
    SHARED.rewrite(session.git, session.store, lambda other: other.id == ids[0])
    return f"{ids[0]} is no longer dismissed. Commit {SHARED.name} for that to apply."


def _describe(item: Finding | Hit, reason: str) -> Dismissal:
    common = {"reason": reason, "time": now(), "path": item.path}
    if isinstance(item, Hit):
        return Dismissal(
            id=item.ref, quote=item.evidence, title=item.message, check=item.id, reviewers=(), **common
        )
    reviewers = tuple(dict.fromkeys(source.reviewer for source in item.sources))
    described = {"quote": item.quote, "title": item.title, "why": item.why, "within": item.within}
    return Dismissal(id=item.id, reviewers=reviewers, **described, **common)
