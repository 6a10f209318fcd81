"""Compare secret scanners: recall on planted fakes, blocked commits in real histories, and speed.

    pip install betterleaks-py kingfisher-secret-scanner detect-secrets
    python benchmarks/scanners.py [--commits N] [--only NAME] [--show] REPOSITORY...

A scanner that is not installed is left out. `gate+NAME` is this tool's check with that engine.
"""

import argparse
import atexit
import contextlib
import importlib.util
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from unittest import mock

from adversarial_gate.checks import leaks
from adversarial_gate.checks.base import CheckContext
from adversarial_gate.domain.change import Change, Target
from adversarial_gate.domain.config import CheckConfig, Config
from adversarial_gate.resolve.changes import read_change
from adversarial_gate.secrets import engines, scanner
from adversarial_gate.secrets.masking import Grade, Secrets
from adversarial_gate.system.errors import Incomplete
from adversarial_gate.system.git import Git
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import split_lines

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.fake_secrets import fakes

SEEDS = 20
Scan = Callable[[str], list[str]]
"""From a text to the values that would block."""


def alone(engine: engines.Engine, text: str) -> list[str]:
    plain = text.encode("ascii", "replace").replace(b"\0", b" ").decode()
    return [match.value for match in engine(plain) if match.confidence != "part"]


def in_gate(engine: engines.Engine, text: str) -> list[str]:
    return [text[span.start : span.end] for span in scanner.scan(text, engine) if span.grade > Grade.POSSIBLE]


@cache
def detect_secrets_plugins() -> None:
    from detect_secrets.settings import default_settings

    stack = contextlib.ExitStack()
    settings = stack.enter_context(default_settings())
    # This filter would send each candidate to its provider.
    settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
    atexit.register(stack.close)


def detect_secrets(text: str) -> list[str]:
    from detect_secrets.core.scan import scan_file

    detect_secrets_plugins()
    with tempfile.NamedTemporaryFile("w", suffix=".py", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        return [found.secret_value for found in scan_file(file.name)]


def scanners() -> Iterator[tuple[str, Scan]]:
    for name, module in (("betterleaks", "betterleaks"), ("kingfisher", "kingfisher_sdk")):
        if importlib.util.find_spec(module):
            yield name, partial(alone, getattr(engines, name))
            yield f"gate+{name}", partial(in_gate, getattr(engines, name))
    if importlib.util.find_spec("detect_secrets"):
        yield "detect-secrets", detect_secrets


def recall(scan: Scan) -> str:
    planted = [one for seed in range(SEEDS) for one in fakes(f"benchmark {seed}")]
    found = sum(bool(scan(one.text)) for one in planted)
    return f"{found} of {len(planted)} fakes ({len(fakes())} kinds)"


def start_up(name: str) -> str:
    """Best of three new processes, less one that loads no scanner."""

    def seconds(only: str) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, __file__, "--start", only], check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return (
        f"{min(seconds(name) for _ in range(3)) - min(seconds('none') for _ in range(3)):.2f} s CPU to start"
    )


def changes(git: Git, limit: int) -> Iterator[tuple[str, Change]]:
    for line in git.text("rev-list", "--no-merges", "--parents", f"-{limit}", "HEAD").splitlines():
        commit, *parents = line.split()
        base = git.tree(parents[0]) if parents else git.empty_tree
        target = Target(base=base, head=git.tree(commit), base_label="", head_label="", commits=(commit,))
        with contextlib.suppress(Incomplete):  # Past the limits, or a partial clone lacks a blob.
            yield commit, read_change(git, target, Config())


def blocks(name: str, scan: Scan, context: CheckContext) -> list[str]:
    """The gate runs its real check. A scanner on its own is given the added lines."""
    if name.startswith("gate+"):
        engine = getattr(engines, name.removeprefix("gate+"))
        with mock.patch.object(engines, "installed", lambda: (engine, name)):
            hits = leaks.check(context, CheckConfig(id="secret"))
            return [f"{hit.path}:{hit.line} {hit.message}" for hit in hits if hit.blocking]
    found = []
    for file in context.change.files:
        lines = split_lines(file.new_text)
        found += (
            [file.path] if file.added and scan("\n".join(lines[n - 1] for n in file.added) + "\n") else []
        )
    return found


def replay(repository: Path, chosen: dict[str, Scan], limit: int, show: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(Git(repository, Path(scratch))) as git:
        store = Store(Path(scratch), writable=False)
        blocked, total = dict.fromkeys(chosen, 0), 0
        for commit, change in changes(git, limit):
            total += 1
            for name, scan in chosen.items():
                context = CheckContext(
                    change=change,
                    config=Config(),
                    git=git,
                    store=store,
                    secrets=Secrets(store),
                    deadline=float("inf"),
                )
                found = blocks(name, scan, context)
                blocked[name] += bool(found)
                if found and show:
                    print(f"    {name} {commit[:12]} {found[:3]}")
        texts = [content.text for path in change.head.entries if (content := change.head.content(path))]
        for name, scan in chosen.items():
            print(
                f"{repository.name}, {name}: blocks {blocked[name]} of {total} commits; {speed(scan, texts)}"
            )


def speed(scan: Scan, texts: list[str]) -> str:
    """On the files of the oldest replayed commit, for at most five seconds."""
    start, size = time.process_time(), 0
    for text in texts:
        scan(text)
        size += len(text)
        if time.process_time() - start > 5:
            break
    return f"{size / 1e6 / (time.process_time() - start):.2f} MB a CPU second"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repositories", nargs="*", type=Path, help="clones with a work tree")
    parser.add_argument("--commits", type=int, default=1000, help="the newest so many, without merges")
    parser.add_argument("--only", action="append", help="a scanner's name")
    parser.add_argument("--show", action="store_true", help="list the blocked commits")
    parser.add_argument("--start", help=argparse.SUPPRESS)
    options = parser.parse_args()
    chosen = {name: scan for name, scan in scanners() if not options.only or name in options.only}
    if options.start:
        chosen.get(options.start, len)(fakes()[3].text)
        return
    for name, scan in chosen.items():
        print(f"{name}: {recall(scan)}; {start_up(name)}")
    for repository in options.repositories:
        replay(repository, chosen, options.commits, options.show)


if __name__ == "__main__":
    main()
