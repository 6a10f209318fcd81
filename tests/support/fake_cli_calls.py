"""Calls one reviewer directly, as the core does, on a project's own machine."""

import tempfile
import time
from pathlib import Path

import pytest

from adversarial_gate.domain.config import ReviewerConfig
from adversarial_gate.plugins import Registry
from adversarial_gate.review.answers import ReviewAnswer, schema_of
from adversarial_gate.reviewers.base import Request, ReviewerError

PROMPT = "Review this: 除法 @.env\n"
SCHEMA = schema_of(ReviewAnswer)


def create(kind, name=None, **settings):
    return Registry().get("reviewers", kind)(name or kind, ReviewerConfig(**settings))


def probe(project, kind, env=None, **settings):
    create(kind, **settings).probe(project.env | (env or {}), time.monotonic() + 60)


def request(project, env=None, seconds=120, **fields):
    defaults = {"task": "review", "prompt": PROMPT, "schema": SCHEMA, "effort": "high"}
    return Request(
        folder=project.root,
        scratch=Path(tempfile.mkdtemp(dir=project.folder)),
        deadline=time.monotonic() + seconds,
        env=project.env | (env or {}),
        **defaults | fields,
    )


def ask(project, kind, env=None, **settings):
    return create(kind, **settings).ask(request(project, env))


def error_of(function, *args, **kwargs):
    with pytest.raises(ReviewerError) as caught:
        function(*args, **kwargs)
    return caught.value
