"""`dismiss`: say that a finding or a check hit is wrong, or take that back."""

import re
import time
from collections.abc import Sequence

from adversarial_gate.cli import arguments
from adversarial_gate.cli.opening import open_session
from adversarial_gate.domain.change import DISMISSALS_FILE
from adversarial_gate.domain.findings import Finding, Hit
from adversarial_gate.domain.options import Options
from adversarial_gate.history import journal, learnings
from adversarial_gate.history.dismissals import Dismissal, parse_shared
from adversarial_gate.session import Session
from adversarial_gate.system import state
from adversarial_gate.system.errors import UsageError
from adversarial_gate.system.text import decode, now, one_line, split_lines

_LOCK_SECONDS = 30


def main(argv: Sequence[str]) -> int:
    parser = arguments.new_parser("dismiss", "Stop a finding or a check hit from blocking.")
    parser.add_argument("id", metavar="ID", help="as the report gives it")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--reason", metavar="TEXT", help="why it is wrong, or acceptable")
    action.add_argument("--undo", action="store_true", help="take the dismissal back")
    parser.add_argument(
        "--shared", action="store_true", help=f"write it to {DISMISSALS_FILE}, for you to commit"
    )
    elsewhere = parser.add_argument_group(
        "a finding that this clone never saw, as CI describes it"
    ).add_argument
    elsewhere("--path", metavar="FILE")
    elsewhere("--title", metavar="TEXT")
    args = parser.parse_args(argv)
    if not (args.undo or args.reason.strip()):
        raise UsageError("--reason is empty. Say why the finding is wrong, or acceptable.")
    with open_session(Options(), anywhere=True) as session:
        name = args.id.strip()
        if args.undo:
            print(one_line(_undo(session, name)))
        else:
            print(
                one_line(
                    _dismiss(session, _item(session, name, args.path, args.title), args.reason, args.shared)
                )
            )
    return 0


def _item(session: Session, name: str, path: str | None, title: str | None) -> Finding | Hit:
    try:
        return journal.find(session.store, session.git, name)
    except UsageError:
        if path is None or not title or not re.fullmatch(r"f[0-9a-f]{7}(-\d+)?", name):
            raise
    return Finding(id=name, path=path, line=0, severity="P1", title=title)


def _dismiss(session: Session, item: Finding | Hit, reason: str, shared: bool) -> str:
    if shared and not session.in_repository:
        raise UsageError("--shared needs a repository.")
    dismissal = _describe(item, session.secrets.scrub(reason.strip()))
    if shared:
        _rewrite_shared(session, dismissal.id, dismissal)
    elif not session.store.write(f"dismissals/{dismissal.id}", dismissal, durable=True):
        raise UsageError(f"{session.store.trouble} Nothing was dismissed.")
    learnings.from_dismissal(session.store, dismissal)
    where = f" Commit {DISMISSALS_FILE} to share it." * shared
    return f"Dismissed {dismissal.id}: {dismissal.title.rstrip('.')}.{where} --undo takes it back."


def _undo(session: Session, name: str) -> str:
    local = [d for d in session.store.read_all("dismissals", Dismissal) if name in (d.id, d.check)]
    shared = [d for d in parse_shared(_read_shared(session))[0] if name in (d.id, d.check)]
    ids = sorted({dismissal.id for dismissal in local + shared})
    if len(ids) != 1:
        raise UsageError(
            f"{name} has several dismissals: {', '.join(ids)}." if ids else f"{name} is not dismissed."
        )
    session.store.delete(f"dismissals/{ids[0]}")
    learnings.forget(session.store, f"dismissed-{ids[0]}")
    if session.store.trouble:
        raise UsageError(session.store.trouble)
    if shared:
        _rewrite_shared(session, ids[0], None)
    return f"{ids[0]} is no longer dismissed." + f" Commit {DISMISSALS_FILE} for that to apply." * bool(
        shared
    )


def _describe(item: Finding | Hit, reason: str) -> Dismissal:
    common = {"reason": reason, "time": now(), "path": item.path}
    if isinstance(item, Hit):
        return Dismissal(
            id=item.ref, quote=item.evidence, title=item.message, check=item.id, reviewers=(), **common
        )
    reviewers = tuple(dict.fromkeys(source.reviewer for source in item.sources))
    return Dismissal(
        id=item.id,
        quote=item.quote,
        title=item.title,
        why=item.why,
        within=item.within,
        reviewers=reviewers,
        **common,
    )


def _read_shared(session: Session) -> bytes:
    path = session.git.root / DISMISSALS_FILE
    if path.is_symlink():  # What it points at would be copied into a file that the user commits.
        raise UsageError(f"{DISMISSALS_FILE} is a symlink. Remove it, or put a plain file in its place.")
    return path.read_bytes() if path.is_file() else b""


def _rewrite_shared(session: Session, name: str, dismissal: Dismissal | None) -> None:
    """Replace or remove one line. Every other line stays, even one that can't be read."""
    path = session.git.root / DISMISSALS_FILE
    with session.store.lock("shared-dismissals", deadline=time.monotonic() + _LOCK_SECONDS):
        lines = [f"{line}\n".encode() for line in split_lines(decode(_read_shared(session)))]
        kept = [line for line in lines if name not in [found.id for found in parse_shared(line)[0]]]
        try:
            state.replace_file(
                path, b"".join(kept) + (state.encode(dismissal) if dismissal else b""), durable=True
            )
        except OSError as error:
            raise UsageError(f"Could not write {path}: {error.strerror}. Nothing was changed.") from None
