"""What a reviewer is. The core owns deadlines, retries, cool-downs, parsing and validation."""

import abc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from adversarial_gate.domain.config import Effort, ReviewerConfig
from adversarial_gate.domain.report import State


class Request(msgspec.Struct, frozen=True, kw_only=True):
    task: str
    """`review`, `challenge`, `fix`, `prove` or `probe`."""
    prompt: str
    schema: dict[str, Any]
    """JSON Schema of the answer: an object, with no references, in which every property is required."""
    findings: tuple[dict[str, Any], ...] = ()
    others: tuple[dict[str, Any], ...] = ()
    """The findings and dismissals that `same_as` may name, each with `id` and `title`."""
    folder: Path
    """The snapshot. A reviewer reads nothing else, and writes nothing here."""
    before: Path | None = None
    """The changed files as they were. It is `../before`, seen from `folder`, and as read-only."""
    scratch: Path
    """An empty folder for this call's own files."""
    effort: Effort
    deadline: float
    """A `time.monotonic` value."""
    env: dict[str, str]
    """The user's environment without git's and the hook runner's variables."""
    progress: Callable[[str], None] = lambda activity: None
    """Takes a word or two on what the model is doing."""

    @property
    def readable(self) -> list[Path]:
        """All the folders that a reviewer may read."""
        if self.before and self.before.is_dir():
            return [self.folder, self.before]
        return [self.folder]


class Reply(msgspec.Struct, frozen=True, kw_only=True):
    text: str
    """The final message. The core finds the JSON in it."""
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    account: str = ""
    """Who paid, such as "Claude subscription" or "API key from ANTHROPIC_API_KEY"."""
    note: str = ""
    """What limited this answer, such as being unable to open files. The report shows it."""


class ReviewerError(Exception):
    """Why a reviewer gave no answer, and what the user can do. Only `failed` is retried."""

    def __init__(
        self,
        state: State,
        detail: str,
        remedy: str,
        *,
        until: float | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(detail)
        self.state = state
        self.detail = detail
        self.remedy = remedy
        self.until = until
        """For `rate_limited`: the vendor's reset time, in seconds since the epoch."""
        self.retry_after = retry_after
        """For `failed`: it is a brief throttle, and worth another try after this many seconds."""


class Reviewer(abc.ABC):
    """One model behind one way of reaching it. Creating one must be cheap, and `ask` thread-safe."""

    default_family = ""
    """Unless config gives one. If both are empty, the family is the reviewer's name."""
    has_tools = True
    """Whether it can open files in the snapshot. If not, prompts carry the enclosing functions."""
    may_lack_tools = False
    """Whether only a call can show that its tools work. If so, prompts carry those functions as well."""

    def __init__(self, name: str, config: ReviewerConfig) -> None:
        """With `--fast`, `config.model` is already the fast model, where the user set one."""
        self.name = name
        self.config = config

    @abc.abstractmethod
    def probe(self, env: dict[str, str], deadline: float) -> None:
        """Raise `ReviewerError` if it is plainly unusable: not installed, too old or logged out.

        It calls no model. The core remembers a success for an hour; a `process.Timeout` counts as one.
        """

    @abc.abstractmethod
    def ask(self, request: Request) -> Reply:
        """Make one call. May raise `ReviewerError`, or anything that `process.run` raises."""

    def can_read(self, env: dict[str, str]) -> bool:
        """Whether it can open files on this machine. It is asked once, after the probe and before a call."""
        return self.has_tools

    def nested(self, env: dict[str, str]) -> bool:
        """Whether this run was started from inside the same agent, where it can't run."""
        return False

    def identity(self, env: dict[str, str]) -> str:
        """Whatever outside our config picks the model. Stored answers are kept apart by it."""
        return ""
