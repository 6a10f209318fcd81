"""Runs the checks in this process, on a real repository."""

import contextlib
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import msgspec

from adversarial_gate.checks.base import CheckContext
from adversarial_gate.checks.plan import validate
from adversarial_gate.checks.run import run_checks
from adversarial_gate.domain.change import Target
from adversarial_gate.domain.config import Config
from adversarial_gate.plugins import Registry
from adversarial_gate.resolve.changes import read_change
from adversarial_gate.secrets.masking import Secrets
from adversarial_gate.system.git import Git
from adversarial_gate.system.state import Store


@contextlib.contextmanager
def opened(project):
    """The project's repository, in the project's environment."""
    with (
        mock.patch.dict(os.environ, project.env, clear=True),
        tempfile.TemporaryDirectory(dir=project.folder) as scratch,
        contextlib.closing(Git(project.root, Path(scratch))) as git,
    ):
        yield git


def store_of(project):
    return Store(project.folder / "state")


def change(project, base, *commits):
    """Start the repository with `base` on main, and make these commits on a branch."""
    project.git("init", "-q", "--template=")
    project.commit({"README.md": "A project.\n", **base})
    project.git("switch", "-qc", "feature")
    for files in commits:
        project.commit(files)
    return project


def check(project, *, registry=None, seconds=60, pathspec=(), trusted=None, tags=(), **settings):
    """The hits and gaps of HEAD against main."""
    config = msgspec.convert(settings, Config)
    validate(config)
    with opened(project) as git:
        target = Target(
            base=git.tree("main"),
            head=git.tree("HEAD"),
            base_label="main",
            head_label="HEAD",
            commits=tuple(git.text("rev-list", "main..HEAD").split()),
            pathspec=pathspec,
            tags=tags,
        )
        store = store_of(project)
        context = CheckContext(
            change=read_change(git, target, config),
            config=config,
            git=git,
            store=store,
            secrets=Secrets(store),
            deadline=time.monotonic() + seconds,
            trusted=trusted,
        )
        return run_checks(context, registry or Registry())


def places(project, **settings):
    """Each hit's id, path and line, where no check may leave a gap."""
    hits, gaps = check(project, **settings)
    assert gaps == []
    return [(hit.id, hit.path, hit.line) for hit in hits]
