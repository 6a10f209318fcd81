"""Runs one case through the pipeline, in a repository that holds that change and nothing later."""

import contextlib
import tempfile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from adversarial_gate import pipeline
from adversarial_gate.domain.change import Target
from adversarial_gate.domain.config import Config
from adversarial_gate.domain.options import Options
from adversarial_gate.domain.outcome import broken
from adversarial_gate.domain.report import Report
from adversarial_gate.eval.bundle import Files, Sample
from adversarial_gate.eval.cases import Case
from adversarial_gate.eval.clones import Commit, own_configs
from adversarial_gate.eval.meter import Call, Meter
from adversarial_gate.resolve.config_files import combine, from_tree
from adversarial_gate.resolve.policy import Policy, tighten
from adversarial_gate.resolve.targets import scratch_commit
from adversarial_gate.session import Session
from adversarial_gate.system import process
from adversarial_gate.system.errors import UsageError
from adversarial_gate.system.git import Git, plain_environment, run_git
from adversarial_gate.system.state import Store


class Run(NamedTuple):
    case: Case
    report: Report
    calls: list[Call]


class Replayer:
    """Today's config says who reviews. Rules, house rules and dismissals are those from before each case."""

    def __init__(self, home: Session, policy: Policy, options: Options, clones: list[Git]) -> None:
        self._home, self._options = home, options
        self._limits = {git: own_configs(git) for git in clones}
        # A reviewer's script that lives in the repository is not in a case's, so it goes by its full path.
        pinned = {
            member.name: replace(policy.config.reviewers[member.name], command=member.reviewer.config.command)
            for member in home.panel(policy).members
            if member.reviewer and member.config.command
        }
        config = replace(policy.config, reviewers=policy.config.reviewers | pinned, rules=(), checks=())
        self._policy = replace(policy, config=config, notes=())

    def run(self, source: Sample | Commit) -> Run:
        meter = Meter()
        with tempfile.TemporaryDirectory(dir=self._home.git.scratch, ignore_cleanup_errors=True) as folder:
            try:
                report = self._review(source, Path(folder), meter)
            except Exception as error:
                if process.stopping.is_set():
                    raise
                report = broken(error, self._home.secrets.mask)
        return Run(source.case, report, meter.calls)

    def _review(self, source: Sample | Commit, scratch: Path, meter: Meter) -> Report:
        sha256 = isinstance(source, Commit) and len(source.head) == 64
        init = ("init", "--quiet", "--template=", f"--object-format={'sha256' if sha256 else 'sha1'}", "case")
        run_git(scratch, init, plain_environment())
        with contextlib.closing(Git(scratch / "case", scratch, plain_environment())) as git:
            target = _target(git, *_trees(source, git))
            policy = replace(self._policy, config=self._config(source, git, target), trusted=target.fork)
            store = Store(scratch / "state", writable=not self._options.no_state)
            session = Session(self._options, git, store, self._home.progress)
            session.registry = meter
            return pipeline.review_target(session, target, policy)

    def _config(self, source: Sample | Commit, git: Git, target: Target) -> Config:
        config = self._policy.config
        for limits in self._limits.get(source.git, ()) if isinstance(source, Commit) else ():
            config = tighten(config, replace(limits, rules=()))
        with contextlib.suppress(UsageError):  # An old config that is no longer valid has nothing to add.
            config = tighten(config, combine(from_tree(git, target.base, "")))
        return config


def _trees(source: Sample | Commit, git: Git) -> tuple[str, str]:
    """Copy the two trees. No commit comes along, so neither a message nor a later object can be found."""
    if isinstance(source, Sample):
        return _write_tree(git, source.before), _write_tree(git, source.after)
    pack, wanted = git.git_dir / "objects" / "pack" / "pack", f"{source.base}\n{source.head}\n"
    source.git.run("pack-objects", "--quiet", "--revs", "--window=0", str(pack), stdin=wanted.encode())
    return source.base, source.head


def _write_tree(git: Git, files: Files) -> str:
    return git.edited_tree(git.empty_tree, {path: ("100644", text.encode()) for path, text in files.items()})


def _target(git: Git, base: str, head: str) -> Target:
    fork = scratch_commit(git, base)
    commit = scratch_commit(git, head, fork)
    return Target(
        base=base,
        head=head,
        base_label="base",
        head_label="change",
        commit=commit,
        commits=(commit,),
        fork=fork,
    )
