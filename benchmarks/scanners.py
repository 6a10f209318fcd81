"""Measure the secret check: made-up forms, blocked commits in real histories, and the lines that are masked.

python benchmarks/scanners.py [--commits N] [--show] [REPOSITORY...]
"""

import argparse
import contextlib
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from identify.identify import tags_from_filename

from adversarial_gate.checks.run import run_secret_check
from adversarial_gate.domain.change import Target
from adversarial_gate.secrets import engine
from adversarial_gate.secrets.masking import Secrets
from adversarial_gate.system import tree
from adversarial_gate.system.git import Git
from adversarial_gate.system.state import Store

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

CODE = {"python", "javascript", "ts", "tsx", "jsx", "go", "rust", "java", "kotlin", "ruby", "php", "c", "c#"}


def blocking(git: Git, base: str, head: str, commits: tuple[str, ...] = ()) -> list[str]:
    target = Target(base=base, head=head, base_label="", head_label="", commits=commits)
    store = Store(git.scratch, writable=False)
    hits = run_secret_check(git, target, store, Secrets(store), math.inf)
    return [f"{hit.path}:{hit.line} {hit.message[:80]}" for hit in hits if hit.blocking and not hit.waived]


def replay(git: Git, limit: int) -> None:
    listed = git.text("rev-list", "--min-parents=1", "--max-parents=1", f"-{limit}", "HEAD").split()
    blocked = 0
    for commit in listed:
        if hits := blocking(git, git.tree(f"{commit}^"), git.tree(commit), (commit,)):
            blocked += 1
            print(f"  {commit[:12]} {len(hits)} {hits[:3]}", flush=True)
    print(f"  blocked {blocked} of {len(listed)} commits")


def masking(git: Git, show: bool) -> None:
    """On the source files of the newest commit, tests included."""
    secrets = Secrets(Store(git.scratch, writable=False))
    texts = {
        (path, entry): tree.read(git, path, entry).text
        for path, entry in tree.Tree(git, git.tree("HEAD")).entries.items()
        if CODE & tags_from_filename(path)
    }
    start = time.process_time()
    for (path, entry), text in texts.items():
        secrets.spans(entry, text, path)
    speed = sum(map(len, texts.values())) / 1e6 / (time.process_time() - start)
    lines = touched = 0
    for (path, entry), text in texts.items():
        for real, shown in zip(text.split("\n"), secrets.masked(entry, text, path).split("\n"), strict=True):
            lines += 1
            touched += real.rstrip() != shown.rstrip()
            if show and real.rstrip() != shown.rstrip():
                print(f"    {path}: {real.strip()[:150]}  =>  {shown.strip()[:150]}")
    print(
        f"  masked {touched:,} of {lines:,} lines of code ({touched / lines:.3%}), at {speed:.0f} MB a second"
    )


def forms() -> None:
    from support.unseen_forms import harmless, secret

    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        with contextlib.closing(Git(Path(folder), Path(folder, ".git"))) as git:
            sent, blocked = [], []
            for form in (*secret(), *harmless()):
                head = git.edited_tree(git.empty_tree, {form.path: ("100644", form.text.encode())})
                blocks = blocking(git, git.empty_tree, head)
                entry = tree.Tree(git, head).entries[form.path]
                shown = Secrets(Store(git.scratch, writable=False)).masked(entry, form.text, form.path)
                if form.value and (form.value[:8] in shown or form.value[-8:] in shown):
                    sent.append(form.path)
                if blocks and not form.value:
                    blocked.append(form.path)
    print(f"{len(sent)} of {len(secret())} secrets are not masked: {sent}")
    print(f"{len(blocked)} of {len(harmless())} harmless values block: {blocked}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repositories", nargs="*", type=Path, help="clones; with none, the forms are scored")
    parser.add_argument("--commits", type=int, default=500, help="the newest so many, without merges")
    parser.add_argument("--show", action="store_true", help="list the masked lines")
    options = parser.parse_args()
    if not options.repositories:
        forms()
    engine.prepare()
    for repository in options.repositories:
        print(repository.name)
        with (
            tempfile.TemporaryDirectory() as scratch,
            contextlib.closing(Git(repository, Path(scratch))) as git,
        ):
            replay(git, options.commits)
            masking(git, options.show)


if __name__ == "__main__":
    main()
