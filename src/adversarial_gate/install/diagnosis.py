"""What `doctor` says about git, the hooks, the base branch, the config and plugins."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args

import msgspec

from adversarial_gate import pipeline
from adversarial_gate.domain.config import Config
from adversarial_gate.install import hooks, rescue, runner_config
from adversarial_gate.install.hooks import Hooks
from adversarial_gate.plugins import Kind, Registry
from adversarial_gate.resolve.branches import Branches
from adversarial_gate.resolve.policy import Policy, trusted_policy
from adversarial_gate.resolve.targets import staged_target
from adversarial_gate.session import Session
from adversarial_gate.system.errors import Incomplete, UsageError
from adversarial_gate.system.git import Git, plain_environment, run_git
from adversarial_gate.system.state import NAME
from adversarial_gate.system.text import count

Status = Literal["ok", "warning", "problem"]
OLDEST_GIT = (2, 38)
_INIT = f"Run `{NAME} init`."


class Item(msgspec.Struct, frozen=True):
    topic: str
    status: Status
    detail: str
    remedy: str = ""


def of_git() -> Item:
    remedy = f"Install git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or newer."
    try:
        said = run_git(Path.cwd(), ("version",), plain_environment()).decode(errors="replace").strip()
    except (UsageError, Incomplete):
        return Item("git", "problem", "git was not found on PATH, or does not run.", remedy)
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
        return Item("git", "problem", f"{said} is too old.", remedy)
    return Item("git", "ok", said)


def of_config(session: Session) -> tuple[Policy | None, list[Item]]:
    """The policy that a review would use now. Without one, nobody knows who may be called."""
    try:
        if session.in_repository:
            _, policy = pipeline.resolve(session, staged_target)
        else:
            policy = trusted_policy(session.git, session.options, None)
    except UsageError as error:
        return None, [Item("config", "problem", str(error), "Correct it. Until then, reviews stop here.")]
    except Incomplete as error:
        return None, [Item("config", "problem", f"It could not be read: {error.cause}", error.remedy)]
    config = policy.config
    facts = [count(len(config.rules), "rule"), count(len(config.checks), "check")]
    facts += [f"private paths: {', '.join(config.private_paths)}"] * bool(config.private_paths)
    if config.allowed_vendors is not None:
        facts.append(f"allowed vendors: {', '.join(config.allowed_vendors) or 'none'}")
    source = " over ".join(reversed(policy.sources)) or "the defaults"
    items = [Item("config", "ok", f"{source}: {'; '.join(facts)}")]
    return policy, items + [Item("config", "warning", note) for note in policy.notes]


def of_base(session: Session, config: Config) -> Item:
    branches = Branches(session.git, None, session.deadline(config))
    try:
        base = branches.base(config.base, required=True)
    except Incomplete as error:
        return Item("base", "problem", error.cause, error.remedy)
    if base is None:
        remedy = "Run `git remote set-head origin --auto`, or set `base` in the config."
        return Item("base", "warning", "No base branch was found: there is no main or master.", remedy)
    if session.git.commit("HEAD") and not session.git.maybe("merge-base", base.commit, "HEAD"):
        remedy = "Run `git fetch --unshallow`." if branches.shallow_commits() else "Review with --base REF."
        return Item("base", "warning", f"HEAD shares no history with {base.label}.", remedy)
    return Item("base", "ok", f"{base.label} at {base.commit[:10]}")


def of_plugins(registry: Registry) -> Iterator[Item]:
    for kind in get_args(Kind):
        with contextlib.suppress(UsageError, Incomplete):
            registry.get(kind, "")  # A name that nobody has makes it load and ask every plugin.
    for name, why in registry.broken.items():
        yield Item("plugin", "problem", f"{name} is broken: {why}", "Repair, reinstall or uninstall it.")


def of_hooks(git: Git) -> Iterator[Item]:
    installed = Hooks(git)
    try:
        named = runner_config.read(runner_config.find(git.root)).hooks
    except UsageError as error:
        named = []
        yield Item("hooks", "problem", str(error), "Correct it: the runner can't read it either.")
    for stage, topic in (
        ("pre-commit", "commit hook"),
        ("pre-push", "push hook"),
        ("post-commit", "warming"),
    ):
        ids = [f"{NAME}-warm" if stage == "post-commit" else NAME]
        ids += [f"{NAME}-staged", f"{NAME}-checks"] * (stage == "pre-commit")
        entry = any(hook.id in ids and hook.runs_at(stage) for hook in named)
        yield _of_stage(installed, stage, topic, installed.runner(stage) if entry else "")
    if folders := sorted((git.common_dir / rescue.FOLDER).glob("*")):
        detail = f"Edits made during {count(len(folders), 'review')} were saved; the last in {folders[-1]}"
        yield Item("edits", "warning", detail, "Copy back what you miss, then delete those folders.")


def _of_stage(installed: Hooks, stage: str, topic: str, runner: str) -> Item:
    caller = installed.caller(stage)
    ours = hooks.owner(installed.slot(stage)) == "us"
    if (
        stage == "post-commit"
        and ours
        and installed.git.setting("config", "--bool", hooks.WARM_KEY) != "true"
    ):
        caller = ""
    if caller and ours and not installed.program():
        return Item(topic, "problem", f"{caller} can't find {NAME}, so it lets everything through.", _INIT)
    if caller or (runner and stage != "pre-push"):
        return Item(topic, "ok", caller or f"run by {runner}")
    if stage == "post-commit":
        return Item(topic, "ok", f"off; `{NAME} init --warm` turns it on")
    if runner:
        return Item(topic, "warning", f"Only {runner} runs it: on one ref of a push, under a stash.", _INIT)
    return Item(topic, "warning", "Not installed.", _INIT)
