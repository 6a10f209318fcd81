"""The console scripts, one for each hook id."""

import sys
from typing import Any

from msgspec.structs import replace

from adversarial_gate.cli import main as cli


def review() -> int:
    """Checks on commit; otherwise the full review. It is also the command that people type."""
    argv = sys.argv[1:]
    return cli.guarded(_pre_push if argv[:1] == ["pre-push"] else cli.subcommand(argv) or _main_hook)


def staged() -> int:
    return cli.guarded(lambda: _hook(staged=True))


def checks() -> int:
    return cli.guarded(lambda: _hook(tier="checks"))


def warm() -> int:
    return cli.guarded(_warm)


def _pre_push() -> int:
    from .handoff import pre_push

    return pre_push(sys.argv[2:])


def _main_hook() -> int:
    from .context import is_push

    if is_push():
        from .handoff import settled_elsewhere

        if (status := settled_elsewhere(sys.argv[1:])) is not None:
            return status
    return _hook()


def _hook(**fixed: Any) -> int:
    from adversarial_gate.cli.commands import review

    from .context import in_context

    options, pushes = in_context(replace(review.parse(sys.argv[1:]), **fixed))
    if options.in_hook and options.tier != "checks":
        from adversarial_gate.install.ancestry import stop_with_hook

        stop_with_hook()
    return review.run(options, pushes)


def _warm() -> int:
    """Answers serve the push only under the push's options, so those are the default."""
    from adversarial_gate.cli.commands import warm

    from .context import runner_stash
    from .handoff import push_hook

    hook = None if sys.argv[1:] else push_hook()
    return warm.main(hook.args if hook else sys.argv[1:], runner_stash())
