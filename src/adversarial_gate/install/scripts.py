"""The shell code that starts us from a hook. It holds no path of this machine, so it can be committed."""

import hashlib
import shlex

from adversarial_gate.system.state import NAME

PROGRAM_KEY, PATH_KEY, WARM_KEY, STOP_KEY = (f"{NAME}.{key}" for key in ("program", "path", "warm", "stop"))
SIGNATURE = f"# Written by `{NAME} init`."
COMMIT_ARGUMENTS = ["--staged", "--tier", "checks"]
PROBE = "ADVERSARIAL_REVIEW_PROBE"
PROBE_STATUS = 97
"""While `PROBE` is set, we exit at once with this. It is not 0, so the variable lets nothing through."""

_CALLS = {
    "pre-commit": f'"$program" {shlex.join(COMMIT_ARGUMENTS)}',
    "pre-push": '"$program" pre-push "$@"',
    "post-commit": '"$program-warm"',
}
_LOST = {
    "pre-commit": "THIS COMMIT WAS NOT CHECKED",
    "pre-push": "THIS PUSH WAS NOT REVIEWED",
    "post-commit": "NO REVIEW WAS STARTED",
}
_EARLIER = {"0150d8c9e8afb9db", "aa8f13852a22b1ff", "9292c8b5f7f322d5"}
"""The start of the SHA-256 of each hook file that the first release wrote."""


def hook_file(stage: str) -> str:
    """On Windows, pre-commit reads the first line itself, and finds `sh` but no `/bin/sh`."""
    lines = ["#!/usr/bin/env sh", f"{SIGNATURE} `{NAME} uninstall` removes it."]
    if stage == "post-commit":
        # In a shared hooks folder, one person's choice must not send everyone's unpushed code.
        lines.append(f'[ "$(git config --bool {WARM_KEY})" = true ] || exit 0')
    return "\n".join([*lines, *_steps(stage, _CALLS[stage]), ""])


def is_unedited(content: bytes, stage: str) -> bool:
    """Whether a file is just what this or an earlier `init` wrote."""
    return content == hook_file(stage).encode() or hashlib.sha256(content).hexdigest()[:16] in _EARLIER


def lines_to_add(stage: str) -> str:
    """For the top of someone else's shell hook."""
    if stage != "pre-push":
        return "\n".join(_steps(stage, _CALLS[stage]))
    # Git's ref lines can be read only once, and the rest of the hook needs them too.
    steps = _steps(stage, f'echo "$refs" | {_CALLS[stage]}')
    return "\n".join(["refs=$(cat)", *steps, '[ -z "$refs" ] || exec <<REFS', "$refs", "REFS"])


def plain_call(stage: str) -> str:
    """For a hook that is not a shell script."""
    return _CALLS[stage].replace("$program", NAME).replace('"', "", 2)


def config_command(stage: str) -> str:
    """For a hook in git's config. Git adds the hook's arguments at the end."""
    return shlex.join(["sh", "-c", "; ".join(_steps(stage, _CALLS[stage])), "sh"])


def stand_in_command(stage: str, hooks_path: str) -> str:
    """For a hook in git's config, which does the work where `core.hooksPath` doesn't lead to our file.

    Another tool may change that path, and a relative one leads elsewhere in each worktree.
    """
    warning = f"WARNING: core.hooksPath has changed, so {NAME} runs from git's config. Run:"
    told = f'echo "{warning} $(git config {PROGRAM_KEY}) init" >&2'
    has_changed = f'[ "$(git config core.hooksPath)" != {shlex.quote(hooks_path)} ]'
    is_there = f'[ -e "$(git rev-parse --git-path hooks)/{stage}" ]'
    test = f"if {has_changed}; then {told}; elif {is_there}; then exit 0; fi"
    return shlex.join(["sh", "-c", "; ".join([test, *_steps(stage, _CALLS[stage])]), "sh"])


def _steps(stage: str, call: str) -> list[str]:
    """A shell gives 126 or 127 if it can't start a program. That must not block those who lack it."""
    warning = f"WARNING: {NAME} could not be started, so {_LOST[stage]}. Install it, then run: {NAME} init"
    return [
        f'program=$(git config {PROGRAM_KEY}) && command -v "$program" >/dev/null || program={NAME}',
        f"code=0; {call} || code=$?",
        f'case $code in 0) ;; 126 | 127) echo "{warning}" >&2 ;; *) exit $code ;; esac',
    ]
