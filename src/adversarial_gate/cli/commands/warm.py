"""`adversarial-review-warm`: starts the next push's review after a commit, and returns at once."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from adversarial_gate.cli import arguments
from adversarial_gate.cli import main as cli
from adversarial_gate.cli.opening import open_session
from adversarial_gate.domain.options import Options
from adversarial_gate.resolve.config_files import FILES
from adversarial_gate.resolve.pushes import Push
from adversarial_gate.system import process
from adversarial_gate.system.errors import UsageError
from adversarial_gate.system.git import Git
from adversarial_gate.system.text import digest

_REPLAYING = ("rebase-merge", "rebase-apply", "sequencer", "CHERRY_PICK_HEAD")


class _Job(msgspec.Struct, frozen=True):
    """The review that a worktree wants now. A run that sees another key here stops itself.

    So no process id is stored and no signal is sent, and a reused id can't be hit.
    """

    key: str
    argv: tuple[str, ...]
    push: Push
    unstaged: bytes
    """A patch of the config's unstaged edits. The next commit's runner may hide them before we read them."""


def main(argv: Sequence[str], stash: Path | None = None) -> int:
    options = _parse(argv)
    if options.no_state or options.dry_run:
        raise UsageError("--no-state and --dry-run store no answer, so the push would find none.")
    if process.ACTIVE in os.environ:
        return 0
    with open_session(options) as session:
        git = session.git
        if any((git.git_dir / name).exists() for name in _REPLAYING) or not (push := _next_push(git)):
            return 0
        # A reworded commit has the same key, and the review in flight goes on.
        key = digest(git.tree(push.new), push.remote, push.remote_ref, argv)
        unstaged = stash.read_bytes() if stash else git.run("diff-files", "--binary", "--", *FILES)
        if not session.store.write(_name(git), _Job(key, tuple(argv), push, unstaged)):
            print(f"adversarial-review: no review was started. {session.store.trouble}", file=sys.stderr)
            return 0
        _detach(git.root, key)
    return 0


def _parse(argv: Sequence[str]) -> Options:
    about = "Start the review of this branch's next push in the background. It sends unpushed code."
    parser = argparse.ArgumentParser("adversarial-review-warm", description=about, allow_abbrev=False)
    parser.add_argument("--base", metavar="REF", help="the branch whose commits are not part of the push")
    arguments.add_review(parser)
    arguments.add_output(parser)  # So that it can share its `args` with the push hook.
    flags, pathspec = arguments.split_pathspec(argv)
    return arguments.options_from(parser.parse_args(flags), pathspec=pathspec, background=True)


def _next_push(git: Git) -> Push | None:
    """Where `git push` would send this branch. None on a detached HEAD, or with no remote."""
    ref, commit = git.maybe("symbolic-ref", "-q", "HEAD"), git.commit("HEAD")
    remotes = git.text("remote").split()
    if not (ref and commit and remotes):
        return None
    listed = git.text("for-each-ref", "--format=%(push:remotename):%(push)", ref)
    remote, _, tracking = listed.rpartition(":")
    if remote not in remotes:
        remote = "origin" if "origin" in remotes else remotes[0]
    prefix = f"refs/remotes/{remote}/"
    name = tracking.removeprefix(prefix) if tracking.startswith(prefix) else ref.removeprefix("refs/heads/")
    old = git.commit(prefix + name) or ""
    return Push(remote=remote, local_ref=ref, remote_ref=f"refs/heads/{name}", new=commit, old=old)


def _name(git: Git) -> str:
    return f"warm/{digest(ascii(git.git_dir))}"


def _detach(root: Path, key: str) -> None:
    env = process.child_environment()
    del env[process.ACTIVE]
    subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, key],  # -P: import nothing from the checkout.
        cwd=root,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=sum(getattr(subprocess, f"CREATE_{f}", 0) for f in ("NO_WINDOW", "NEW_PROCESS_GROUP")),
    )


def _review(key: str) -> int:
    from adversarial_gate.cli.commands.review import review_pushes
    from adversarial_gate.install.ancestry import stop_when

    with open_session(Options(background=True)) as session:

        def wanted() -> _Job | None:
            job = session.store.read(_name(session.git), _Job)
            return job if job and job.key == key else None

        if job := wanted():
            stop_when(lambda: not wanted())
            patch = session.git.scratch / "unstaged.patch"
            patch.write_bytes(job.unstaged)
            session.options = msgspec.structs.replace(_parse(job.argv), stash=patch if job.unstaged else None)
            review_pushes(session, [job.push])
    return 0


if __name__ == "__main__":
    sys.exit(cli.guarded(lambda: _review(sys.argv[1])))
