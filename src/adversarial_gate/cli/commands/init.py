"""`init`: set a repository up. It adds to what is there, and replaces nothing."""

import shutil
import time
from collections.abc import Sequence

from adversarial_gate.cli import arguments
from adversarial_gate.cli.opening import open_session
from adversarial_gate.domain.options import Options
from adversarial_gate.install import hooks, linters, runner_config
from adversarial_gate.install.hooks import Hooks
from adversarial_gate.install.runner_config import STAGES
from adversarial_gate.reporters.page import Page, wants_colour
from adversarial_gate.resolve import config_files
from adversarial_gate.system import process
from adversarial_gate.system.errors import UsageError
from adversarial_gate.system.git import Git
from adversarial_gate.system.state import NAME
from adversarial_gate.system.text import visible

_PURPOSE = {
    "pre-commit": "checks each commit",
    "pre-push": "reviews every ref of a push",
    "post-commit": "starts the review after each commit, and so sends code that is not pushed yet",
}
_STARTER = (
    "# Settings for adversarial-review. They apply once they are on the trusted branch.\n\n"
    "# These linters are configured here. Uncomment one, and the errors that a change causes block it.\n\n"
)
_RUNNER_SECONDS = 120


def main(argv: Sequence[str]) -> int:
    parser = arguments.new_parser("init", "Install the hooks. No existing hook is overwritten or edited.")
    parser.add_argument("--native", action="store_true", help="plain git hooks, without pre-commit or prek")
    parser.add_argument("--warm", action="store_true", help="also review in the background after each commit")
    parser.epilog = "exit status: 0 done, 1 a step is left for you, 2 wrong usage or config"
    args = parser.parse_args(argv)
    with open_session(Options(no_state=True)) as session:
        setup = _Setup(session.git)
        try:
            setup.run(native=args.native, warm=args.warm)
        finally:
            setup.show()
    return int(bool(setup.left))


class _Setup:
    def __init__(self, git: Git) -> None:
        self.git, self.hooks = git, Hooks(git)
        self.page = Page(colour=wants_colour())
        self.left: list[tuple[str, str]] = []
        """What the user must do, and the lines to add."""
        self.proposed = ""
        self.to_commit: list[str] = []

    def run(self, *, native: bool, warm: bool) -> None:
        for path in (self.git.root / name for name in (config_files.PROJECT_FILE, runner_config.YAML_FILE)):
            if path.is_symlink() and not path.exists():  # Writing it would create a file anywhere.
                raise UsageError(f"{path.name} is a symlink to a file that doesn't exist. Remove it.")
        project = config_files.from_folder(self.git.root)
        runner = None if native else self._find_runner()
        named = bool(runner) and self._name_in_config()
        self.git.setting("config", "--local", hooks.PROGRAM_KEY, hooks.own_program())
        if warm:
            self.git.setting("config", "--local", hooks.WARM_KEY, "true")
        if runner and named:
            self._install_runner(runner)
        for stage in (*STAGES, *["post-commit"] * warm):
            self._install(stage)
        self._propose_linters(project)
        if self.to_commit:
            self._say("next", f"Commit the files: `git add {' '.join(self.to_commit)}`.")
        self._say("next", f"Run `{NAME} doctor` to see whether the reviewers are ready.")

    def show(self) -> None:
        """Lines to copy are printed bare: an indent would break a here-document."""
        print(str(self.page).strip("\n"))
        if self.proposed:
            print(f"\n{self.proposed}", end="")
        for advice, lines in self.left:
            print(visible(f"\nNOT INSTALLED YET. {advice}" + f"\n\n{lines}" * bool(lines)))

    def _say(self, label: str, text: str) -> None:
        self.page.field(label, text, indent=0, pad=5)

    def _find_runner(self) -> str | None:
        """The one in use, else the one that can read the config."""
        if self.hooks.moved or self.hooks.lefthook_configs():
            why = "core.hooksPath is set" if self.hooks.moved else "This repository uses lefthook"
            self._say("note", f"{why}, so these are plain git hooks.")
            return None
        names = [name for name in map(self.hooks.runner, STAGES) if name][:1] or list(hooks.RUNNERS)
        if runner_config.find(self.git.root).name != runner_config.YAML_FILE:
            names = ["prek"]
        if found := next(filter(None, map(shutil.which, names)), None):
            return found
        self._say("note", f"{' or '.join(names)} was not found on PATH, so these are plain git hooks.")
        return None

    def _name_in_config(self) -> bool:
        path = runner_config.find(self.git.root)
        config = runner_config.read(path)
        if any(hook.id == NAME for hook in config.hooks):
            self._say("kept", f"{path.name} names the hook.")
            return True
        repo = runner_config.new_repo()
        content = runner_config.added(path, repo)
        if content is None:
            advice = f"The layout of {path.name} can't be added to safely. Add this to its `repos`:"
            self.left.append((advice, runner_config.as_text(path, repo)))
            return False
        path.write_bytes(content)
        self.to_commit.append(path.name)
        self._say("added", f"{path.name} names the hook.")
        if not config.default_stages and any(not hook.stages for hook in config.hooks):
            self._say("note", "Your other hooks now run on push too, unless you set `default_stages`.")
        return True

    def _install_runner(self, runner: str) -> None:
        """Only where the runner would move nobody else's hook."""
        stages = []
        for stage in STAGES:
            path = self.hooks.folder / stage
            if self.hooks.runner(stage):
                continue
            if hooks.owner(path) == "us" and path.read_bytes() == hooks.script(stage).encode():
                path.unlink()  # From `init --native`. It is written again where it is still needed.
            if hooks.owner(path) == "nobody":
                stages.append(f"--hook-type={stage}")
        if not stages:
            return
        deadline = time.monotonic() + _RUNNER_SECONDS
        try:
            done = process.run([runner, "install", *stages], cwd=self.git.root, deadline=deadline)
        except process.Timeout:
            raise UsageError(f"`{runner} install` did not finish in {_RUNNER_SECONDS} s.") from None
        if done.code:
            self.left.append((f"`{runner} install` failed:", (done.stdout + done.stderr).strip()))

    def _install(self, stage: str) -> None:
        runner = self.hooks.runner(stage)
        if stage == "pre-commit" and runner and runner_config.our_hook(self.git.root, stage):
            self._say("ready", f"{runner} {_PURPOSE[stage]}.")
        elif caller := self.hooks.caller(stage):
            self._say("kept", f"{caller} {_PURPOSE[stage]}.")
        elif self.hooks.install(stage):
            path = self.hooks.slot(stage)
            self._say("added", f"{self.hooks.shown(path)} {_PURPOSE[stage]}.")
            if not path.is_relative_to(self.git.common_dir) and path.is_relative_to(self.git.root):
                self.to_commit.append(self.hooks.shown(path))
        else:
            self.left.append(self.hooks.advice(stage))

    def _propose_linters(self, project: config_files.Layer) -> None:
        """An existing config is left alone: every clone runs `init`, and the team may have said no."""
        checks = linters.proposals(self.git.root, config_files.combine(project).checks)
        if checks and project.source:
            table = "checks" if project.source == config_files.PROJECT_FILE else f"tool.{NAME}.checks"
            self.proposed = f"# To run your linters too, add this to {project.source}:\n"
            self.proposed += linters.as_toml(checks, table)
        elif checks:
            commented = "".join(
                f"# {line}\n" if line else "\n" for line in linters.as_toml(checks).splitlines()
            )
            (self.git.root / config_files.PROJECT_FILE).write_bytes((_STARTER + commented).encode())
            self.to_commit.append(config_files.PROJECT_FILE)
            names = ", ".join(check.id for check in checks)
            self._say("added", f"{config_files.PROJECT_FILE} proposes {names}. Uncomment what you want.")
