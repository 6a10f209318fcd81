"""The console scripts, one for each hook id.

Git's own hook, which `init` writes, does the work: it sees every ref of a push, and runs outside a runner's
stash. A runner's entry does the work only where that hook is missing, by hand and in CI.
"""

import contextlib
import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from adversarial_gate.cli import main as cli
from adversarial_gate.install import scripts
from adversarial_gate.system.state import NAME

if TYPE_CHECKING:
    from adversarial_gate.install.hooks import Hooks

_STEPPED_ASIDE = "Git's own hook does this. Its result is in its own report, not on this line."


def review() -> int:
    """Checks on commit; otherwise the full review. It is also the command that people type."""
    argv = sys.argv[1:]
    own = {"pre-push": _pre_push, "stop-hook": _stop_hook}.get(argv[0]) if argv else None
    return _start(own or cli.subcommand(argv) or (lambda: _hook(NAME)))


def staged() -> int:
    return _start(lambda: _hook(f"{NAME}-staged", staged=True))


def checks() -> int:
    return _start(lambda: _hook(f"{NAME}-checks", tier="checks"))


def warm() -> int:
    return _start(_warm)


def _start(command: Callable[[], int]) -> int:
    return scripts.PROBE_STATUS if scripts.PROBE in os.environ else cli.guarded(command)


def _hook(program: str, **fixed: Any) -> int:
    from . import context

    argv = sys.argv[1:]
    if program == NAME and context.is_commit() and argv == scripts.COMMIT_ARGUMENTS:
        return _pre_commit()
    if "PRE_COMMIT" in os.environ or context.is_commit():
        with _in_hook() as hooks:
            chosen = _entry_arguments(hooks, program, argv) if "PRE_COMMIT" in os.environ else argv
            if chosen is None:
                print(_STEPPED_ASIDE)
                return 0
            if program == NAME and context.is_commit():
                _warn_if_pushes_are_open(hooks)
            argv = chosen
    return _review(argv, **fixed)


def _entry_arguments(hooks: "Hooks", program: str, given: list[str]) -> list[str] | None:
    """What a runner's entry runs with. None if git's own hook does the very same in this commit or push."""
    from adversarial_gate.install import ancestry, runner_config

    from . import context
    from .arguments import Entries

    command = ancestry.runner_command()
    stage = runner_config.option(command, "--hook-stage", "--hook-type", "--stage") or "pre-commit"
    if context.is_push():
        stage = "pre-push"
    entries = Entries(hooks.git, context.runner_config_in_use(command), program, stage)
    arguments = entries.for_runner(given)
    # Git sets GIT_EXEC_PATH for its hooks. By hand, the variables of a push can be given as options.
    started_by_git = (context.is_push() or context.is_commit()) and "GIT_EXEC_PATH" in os.environ
    if program != NAME or not started_by_git or not (hooks.own_hook(stage) and hooks.recorded_program()):
        return arguments
    has_more_packages = any(entry.additional_dependencies for entry in entries.checked_out)
    return None if arguments == _followed(hooks, stage) and not has_more_packages else arguments


def _pre_commit() -> int:
    with _in_hook() as hooks:
        _warn_if_pushes_are_open(hooks)
        arguments = _followed_unless_skipped(hooks, "pre-commit", "this commit is NOT checked")
    return 0 if arguments is None else _review(arguments, staged=True, tier="checks")


def _pre_push() -> int:
    """Given only git's two arguments, it follows the runner's entry."""
    from adversarial_gate.cli.commands import pre_push
    from adversarial_gate.install.ancestry import stop_with_hook

    argv = sys.argv[2:]
    stop_with_hook()
    if {"-h", "--help"}.isdisjoint(argv):
        with _in_hook() as hooks:
            plain = len(argv) == 2
            arguments = (
                _followed_unless_skipped(hooks, "pre-push", "this push is NOT reviewed") if plain else []
            )
        if arguments is None:
            return 0
        argv += arguments
    return pre_push.main(argv)


def _warm() -> int:
    """Answers serve the push only under the push's options, so those are the default."""
    from adversarial_gate.cli.commands import warm

    from .context import runner_stash

    with _in_hook() as hooks:
        arguments = sys.argv[1:] or _followed(hooks, "pre-push")
    return warm.main(arguments, runner_stash())


def _stop_hook() -> int:
    from adversarial_gate.cli.commands import stop_hook

    with _in_hook() as hooks:
        arguments = _followed(hooks, "pre-push")
    return stop_hook.main(sys.argv[2:] or arguments)


def _review(argv: Sequence[str], **fixed: Any) -> int:
    from adversarial_gate.cli.commands import review

    from .context import in_context

    options, pushes = in_context(replace(review.parse(argv), **fixed))
    if options.in_hook and options.tier != "checks":
        from adversarial_gate.install.ancestry import stop_with_hook

        stop_with_hook()
    return review.run(options, pushes)


@contextlib.contextmanager
def _in_hook() -> Iterator["Hooks"]:
    """A GUI client starts hooks with a bare PATH, so the PATH that `init` ran with is added to its end."""
    import tempfile

    from adversarial_gate.install.hooks import Hooks
    from adversarial_gate.system.git import Git
    from adversarial_gate.system.state import SCRATCH_PREFIX

    with (
        tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True) as scratch,
        contextlib.closing(Git(Path.cwd(), Path(scratch))) as git,
    ):
        path = os.environ.get("PATH", os.defpath).split(os.pathsep)
        recorded = git.setting("config", scripts.PATH_KEY).split(os.pathsep)
        os.environ["PATH"] = os.pathsep.join([*path, *(one for one in recorded if one and one not in path)])
        yield Hooks(git)


def _followed(hooks: "Hooks", stage: str) -> list[str]:
    from .arguments import Entries

    return Entries(hooks.git, hooks.runner_config(), NAME, stage).for_own_hook()


def _followed_unless_skipped(hooks: "Hooks", stage: str, consequence: str) -> list[str] | None:
    """The runners' SKIP variables apply to git's own hooks too."""
    from .arguments import Entries

    entries = Entries(hooks.git, hooks.runner_config(), NAME, stage)
    skipped = {name.strip() for key in ("SKIP", "PREK_SKIP") for name in os.environ.get(key, "").split(",")}
    if NAME in skipped or any(entry.alias and entry.alias in skipped for entry in entries.trusted):
        print(f"{NAME}: skipped on request, so {consequence}.", file=sys.stderr)
        return None
    return entries.for_own_hook()


def _warn_if_pushes_are_open(hooks: "Hooks") -> None:
    """The command is given in full, since a runner's own copy of us is not on the user's PATH."""
    from adversarial_gate.install.hooks import own_program

    if not (hooks.caller("pre-push") or hooks.runner_with_entry("pre-push")):
        command = f"{shlex.quote(own_program())} init"
        print(f"WARNING: pushes from this clone are NOT reviewed. Run: {command}", file=sys.stderr)
