"""Opens the session that a command runs in."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from adversarial_gate.cli.progress import Progress
from adversarial_gate.domain.options import Options
from adversarial_gate.session import Session
from adversarial_gate.system import state
from adversarial_gate.system.git import Git, NotARepository
from adversarial_gate.system.git_process import plain_environment, run_git
from adversarial_gate.system.state import SCRATCH_PREFIX


@contextlib.contextmanager
def open_session(options: Options, cwd: Path | None = None, *, anywhere: bool = False) -> Iterator[Session]:
    """With `anywhere`, no repository is needed, and state goes to the user's cache directory."""
    writable = not (options.no_state or options.dry_run)
    with (
        tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True) as folder,
        Progress(quiet=options.background) as progress,
    ):
        scratch = Path(folder).resolve()
        try:
            git = Git(cwd or Path.cwd(), scratch)
            session = Session(
                options, git, state.repository_store(git.common_dir, writable=writable), progress
            )
        except NotARepository:
            if not anywhere:
                raise
            run_git(scratch, ("init", "--quiet", "--template=", "empty"), plain_environment())
            git = Git(scratch / "empty", scratch, plain_environment())
            git.is_stand_in = True
            store = state.Store(state.user_store().folder / "documents", writable=writable)
            session = Session(options, git, store, progress)
        with contextlib.closing(git):
            yield session
