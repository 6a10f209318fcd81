"""What one invocation holds open: the repository, the stores, a scratch folder and the terminal."""

import time
from functools import cached_property

from adversarial_gate.domain.config import Config
from adversarial_gate.domain.options import Options
from adversarial_gate.plugins import Registry
from adversarial_gate.secrets.masking import Secrets
from adversarial_gate.system import state
from adversarial_gate.system.git import Git
from adversarial_gate.system.progress import Progress

HOOK_SECONDS, HAND_SECONDS = 540, 1800


class Session:
    def __init__(self, options: Options, git: Git, store: state.Store, progress: Progress) -> None:
        self.options = options
        self.git = git
        self.store = store
        self.progress = progress
        self.in_repository = not git.is_stand_in
        """If not, `git` is an empty repository in the scratch folder."""
        self.secrets = Secrets(store)
        self.started = time.monotonic()

    @cached_property
    def registry(self) -> Registry:
        return Registry()

    @cached_property
    def user_store(self) -> state.Store:
        return state.user_store(writable=self.store.writable)

    def deadline(self, config: Config) -> float:
        default = HOOK_SECONDS if self.options.in_hook else HAND_SECONDS
        return self.started + (self.options.timeout or config.timeout or default)
