"""What the user, or a hook, asked for."""

from pathlib import Path

import msgspec

from adversarial_gate.domain.change import Tier
from adversarial_gate.domain.config import Strategy
from adversarial_gate.domain.findings import Threshold


class Options(msgspec.Struct, frozen=True, kw_only=True):
    base: str | None = None
    head: str | None = None
    staged: bool = False
    pathspec: tuple[str, ...] = ()
    tier: Tier | None = None
    challenge: Strategy | None = None
    block_at: Threshold | None = None
    fast: bool = False
    prove: bool = False
    strict: bool = False
    accept_dismissals: bool = False
    dry_run: bool = False
    no_state: bool = False
    config: Path | None = None
    timeout: float | None = None
    format: str | None = None
    output: Path | None = None
    criteria: tuple[str, ...] = ()
    non_scope: tuple[str, ...] = ()
    in_hook: bool = False
    under_runner: bool = False
    """A runner fails the hook if a file is edited meanwhile, and may have stashed unstaged work."""
    stash: Path | None = None
    """The runner's patch of that work."""
    background: bool = False
    """Nobody waits for this run or is blocked by it."""
