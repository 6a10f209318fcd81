"""Who may review this change: the configured reviewers, less those that a limit rules out."""

import os
from pathlib import Path

from msgspec.structs import replace

from adversarial_gate.domain.config import Config, ReviewerConfig
from adversarial_gate.domain.report import Gap, ReviewerReport, State
from adversarial_gate.resolve.policy import Policy
from adversarial_gate.reviewers.base import Reviewer, ReviewerError
from adversarial_gate.session import Session
from adversarial_gate.system import process, tree
from adversarial_gate.system.errors import Incomplete, UsageError
from adversarial_gate.system.text import digest

FORCE_NESTED = "ADVERSARIAL_REVIEW_FORCE_NESTED"
LEFT_OUT: tuple[State, ...] = ("disabled", "nested", "not_installed")
"""These are named in the report, but don't make a run incomplete."""


class Seat:
    """One reviewer, and what this run has learnt about it."""

    def __init__(self, name: str, config: ReviewerConfig) -> None:
        self.name = name
        self.config = config
        self.family = config.family or name
        self.reviewer: Reviewer | None = None
        self.key = ""
        """Stands for the model: answers are stored under it."""
        self.state: State = "ready"
        self.detail = self.remedy = ""
        self.barred = False
        """A limit or the config rules it out, so that not even its stored answers count."""
        self.dropped = False
        """The limit comes from an edit that is not merged yet."""
        self.misconfigured = self.probed = self.reviewed = False
        self.models: set[str] = set()

    @property
    def has_tools(self) -> bool:
        default = self.reviewer is not None and self.reviewer.has_tools
        return default if self.config.tools is None else self.config.tools

    @property
    def vendor(self) -> str:
        """Stands for the account that rate limits apply to."""
        return digest(self.config.type, self.family, self.config.base_url, self.config.api_key_env)

    def mark(self, error: ReviewerError) -> None:
        self.state, self.detail, self.remedy = error.state, error.detail, error.remedy

    def bar(self, state: State, detail: str, remedy: str) -> None:
        self.mark(ReviewerError(state, detail, remedy))
        self.barred = True

    def no_review(self) -> Gap:
        return Gap(f"{self.name} gave no review: {self.detail}", self.remedy)

    def report(self) -> ReviewerReport:
        return ReviewerReport(
            name=self.name,
            state=self.state,
            family=self.family,
            models=tuple(sorted(self.models)),
            reviewed=self.reviewed,
            detail=self.detail,
            remedy=self.remedy,
        )


def seat_panel(session: Session, policy: Policy) -> list[Seat]:
    """The panel in order, then a judge that is not on it."""
    seats = _seats(session, policy.config, policy.trusted)
    # Where the change edits the config, it may be the repair, which must not be blocked.
    if not policy.edits and (wrong := next((seat for seat in seats if seat.misconfigured), None)):
        raise UsageError(f"{', '.join(policy.sources)}: {wrong.detail} {wrong.remedy}")
    for before, after in policy.edits:
        gone = _destinations(session, before) - _destinations(session, after)
        for seat in seats:
            if (seat.family, seat.config.base_url) in gone and not seat.dropped:
                seat.dropped = not seat.barred or seat.detail.startswith("allowed_vendors")
                remedy = "Merge the config edit, undo it, or try it with --config."
                seat.bar("disabled", "a config edit that is not merged yet drops it", remedy)
    return seats


def _seats(session: Session, config: Config, trusted: str | None) -> list[Seat]:
    env = process.child_environment()
    seats = []
    for name in dict.fromkeys(filter(None, (*config.panel, config.judge))):
        settings = config.reviewers.get(name, ReviewerConfig())
        model = (session.options.fast and settings.fast_model) or settings.model
        kind = settings.type or ("command" if settings.command else name)
        seat = Seat(name, replace(settings, type=kind, model=model))
        seats.append(seat)
        try:
            if settings.enabled:
                _create(seat, session, env, trusted)
        except UsageError as error:
            seat.bar("failed", str(error), f"See `panel` and [reviewers.{name}] in the config.")
            seat.misconfigured = True
        except Exception as error:
            cause = error.cause if isinstance(error, Incomplete) else f"its plugin is broken: {error!r}"
            seat.bar("failed", cause, "Repair or reinstall the plugin.")
        if not settings.enabled:
            seat.bar("disabled", "disabled in the config", f"Set enabled = true under [reviewers.{name}].")
        elif config.allowed_vendors is not None and seat.family not in config.allowed_vendors:
            seat.bar(
                "disabled",
                f"allowed_vendors leaves out {seat.family}",
                "Add it there if it may see the code.",
            )
        elif seat.reviewer and seat.reviewer.nested(env) and env.get(FORCE_NESTED) != "1":
            detail = "this run was started from inside it"
            seat.mark(ReviewerError("nested", detail, f"Set {FORCE_NESTED}=1 to use it anyway."))
    return seats


def _create(seat: Seat, session: Session, env: dict[str, str], trusted: str | None) -> None:
    if seat.config.type == "command" and not seat.config.command:
        raise UsageError(f"The reviewer {seat.name!r} has no command.")
    pinned = [_pin(session, trusted, argument) for argument in seat.config.command]
    config = replace(seat.config, command=tuple(argument for argument, _ in pinned))
    reviewer: Reviewer = session.registry.get("reviewers", config.type)(seat.name, config)
    seat.reviewer = reviewer
    seat.family = config.family or reviewer.default_family or seat.name
    deciding = replace(seat.config, fast_model="", api_key_env="", executable="", enabled=True)
    seat.key = digest(seat.name, deciding, [version for _, version in pinned], reviewer.identity(env))


def _pin(session: Session, trusted: str | None, argument: str) -> tuple[str, str]:
    """A command runs in the snapshot, where a script of the repository's would be the change's own copy.

    Such an argument is pointed at the trusted version, or at an untracked file in the work tree.
    """
    git = session.git
    if os.path.isabs(argument) or argument.startswith("-") or not any(mark in argument for mark in "./"):
        return argument, ""
    path = Path(argument).as_posix()
    entry = (
        tree.Tree(git, trusted).entries.get(path) if trusted and git.object_id(f"{trusted}:{path}") else None
    )
    if entry is None or entry.mode == tree.SYMLINK:
        local = (git.root if session.in_repository else Path.cwd()) / argument
        return (str(local) if os.path.isfile(local) else argument), ""
    copy = git.scratch / f"trusted-{entry.blob}" / Path(path).name
    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(tree.read(git, path, entry).data)
    copy.chmod(0o700)
    return str(copy), entry.blob


def _destinations(session: Session, config: Config) -> set[tuple[str, str]]:
    seats = _seats(session, config, None)
    return {(seat.family, seat.config.base_url) for seat in seats if seat.state != "disabled"}
