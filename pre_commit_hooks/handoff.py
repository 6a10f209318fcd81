"""One push, two hooks: git's own, which sees every ref and no stash, and the runner's. Only one reviews."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from adversarial_gate import __version__
from adversarial_gate.cli.opening import open_session
from adversarial_gate.domain.options import Options
from adversarial_gate.install import ancestry, hooks, runner_config
from adversarial_gate.system import state
from adversarial_gate.system.text import digest, one_line

_SET_BY_RUNNERS = ("PRE_COMMIT", "PRE_COMMIT_RUNNING_LEGACY", "PREK_RUNNING_LEGACY")
_ABOVE = "The review ran before the runner started. Its result is in the report above, not on this line."
_BLOCKED = "The push is blocked: see the report above, or run `adversarial-review show`."
_BELOW = "The review runs after the runner has ended. Its result is in the report below, not on this line."


class _Receipt(msgspec.Struct, frozen=True):
    review: str
    """Stands for one `git push` process, the options and our version. Nothing else can use it."""
    status: int


def pre_push(argv: Sequence[str]) -> int:
    """Git's hook. Given no options of its own, it follows the runner's entry: its `args`, and SKIP."""
    from adversarial_gate.cli.commands import pre_push

    ancestry.stop_with_hook()
    hook = push_hook() if len(argv) == 2 else None
    if hook is None:
        return pre_push.main(argv)
    skipped = {name.strip() for key in ("SKIP", "PREK_SKIP") for name in os.environ.get(key, "").split(",")}
    if skipped & {hook.id, hook.alias} - {""}:
        print("adversarial-review: skipped on request, so this push is NOT reviewed.", file=sys.stderr)
        return 0
    if missing := _not_installed(hook.additional_dependencies):
        warning = (
            f"adversarial-review: only the runner's hook has {', '.join(missing)}, and it sees one ref of a "
            f"push. Install the same beside {sys.argv[0]}."
        )
        print(one_line(warning), file=sys.stderr)
        return pre_push.main([*argv, *hook.args])
    _leave(hook.args, 1)  # If this run is cut short, the runner's hook must not start another.
    status = pre_push.main([*argv, *hook.args])
    _leave(hook.args, status)
    return status


def push_hook() -> runner_config.Hook | None:
    """The runner's entry for pushes, unless its `args` name something else to review.

    Its `args` can run programs, so they count only for someone who has installed the runner.
    """
    hook = runner_config.our_hook(Path.cwd(), "pre-push")
    if not hook or any(arg.startswith(("--staged", "--head")) for arg in hook.args):
        return None
    if not os.environ.keys().isdisjoint(_SET_BY_RUNNERS):
        return hook
    with _installed() as installed:
        return hook if any(map(installed.runner, runner_config.STAGES)) else None


def settled_elsewhere(args: Sequence[str]) -> int | None:
    """For the runner's hook: its exit status, if git's own hook does this very review."""
    if not ancestry.push_identity():
        return None
    store = state.user_store()
    receipt = store.read(_name(), _Receipt)
    if receipt and receipt.review == _review(args):
        store.delete(_name())
        print(_BLOCKED if receipt.status else _ABOVE)
        return receipt.status
    if _follows(args):
        print(_BELOW)
        return 0
    return None


def _follows(args: Sequence[str]) -> bool:
    """A runner that is registered in git's config (2.54 and newer) runs before the hook file."""
    hook = push_hook()
    if not hook or hook.args != tuple(args) or hook.additional_dependencies:
        return False
    with _installed() as installed:
        path = installed.folder / "pre-push"
        unedited = os.access(path, os.X_OK) and path.read_bytes() == hooks.script("pre-push").encode()
        return unedited and installed.program() is not None


@contextlib.contextmanager
def _installed() -> Iterator[hooks.Hooks]:
    with open_session(Options(no_state=True)) as session:
        yield hooks.Hooks(session.git)


def _leave(args: Sequence[str], status: int) -> None:
    if ancestry.push_identity():
        state.user_store().write(_name(), _Receipt(_review(args), status))


def _name() -> str:
    return f"pushes/{digest(ascii(os.getcwd()))}"


def _review(args: Sequence[str]) -> str:
    return digest(ancestry.push_identity(), ascii(tuple(args)), __version__)


def _not_installed(requirements: Sequence[str]) -> list[str]:
    """A path, a URL or an extra can't be looked up by name, so it counts as missing."""
    if not requirements:
        return []
    from importlib.metadata import distributions

    named = {text: re.fullmatch(r"(\w[\w.-]*)\s*(?:[<>=!~].*)?", text) for text in requirements}
    return [text for text, name in named.items() if not (name and any(distributions(name=name[1])))]
