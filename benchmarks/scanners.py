"""Measure the secret check: made-up forms, blocked commits in real histories, and the lines that are masked.

python benchmarks/scanners.py [--show] [FORMS.toml...]
python benchmarks/scanners.py [--show] [--commits N] CLONE...

A forms file is TOML. Each `[[secret]]` has a `path`, a `text` and the `value` in that text which must be
masked. Each `[[harmless]]` has a `path` and a `text`, which must not block.
"""

import argparse
import contextlib
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import tomli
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


def is_sent(value: str, text: str, shown: str) -> bool:
    """Whether the value shows, or any eight characters of it that the rest of the text doesn't hold."""
    rest = text.replace(value, "\0")
    pieces = (value[at : at + 8] for at in range(max(1, len(value) - 7)))
    return value in shown or any(piece in shown and piece not in rest for piece in pieces)


def read_forms(file: Path) -> dict[str, Any]:
    forms = {"secret": [], "harmless": [], **tomli.loads(file.read_text(encoding="utf-8-sig"))}
    for form in forms["secret"]:
        if not form.get("value") or form["value"] not in form["text"]:
            sys.exit(f"{file}: the text of {form['path']} does not hold its value.")
    return forms


def own_forms() -> dict[str, Any]:
    from support.unseen_forms import harmless, secret

    return {
        "secret": [form._asdict() for form in secret()],
        "harmless": [form._asdict() for form in harmless()],
    }


def score(forms: dict[str, Any], show: bool) -> None:
    sent, caught, blocked = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        with contextlib.closing(Git(Path(folder), Path(folder, ".git"))) as git:
            for kind, blocks in (("secret", caught), ("harmless", blocked)):
                for form in forms[kind]:
                    path, text = form["path"], form["text"]
                    head = git.edited_tree(git.empty_tree, {path: ("100644", text.encode())})
                    if blocking(git, git.empty_tree, head):
                        blocks.append(path)
                    entry = tree.Tree(git, head).entries[path]
                    shown = Secrets(Store(git.scratch, writable=False)).masked(entry, text, path)
                    if kind == "secret" and is_sent(form["value"], text, shown):
                        sent.append(path)
                    if show:
                        print(f"  {path}: {shown!r}")
    print(f"{len(sent)} of {len(forms['secret'])} secrets are not masked: {sent}")
    print(f"{len(blocked)} of {len(forms['harmless'])} harmless values block: {blocked}")
    print(f"{len(caught)} of {len(forms['secret'])} secrets block")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "inputs", nargs="*", type=Path, help="forms files or clones; by default, our own forms"
    )
    parser.add_argument("--commits", type=int, default=500, help="the newest so many, without merges")
    parser.add_argument("--show", action="store_true", help="list the masked lines")
    options = parser.parse_args()
    engine.prepare()
    if not options.inputs:
        score(own_forms(), options.show)
    for path in options.inputs:
        print(path.name)
        if path.is_file():
            score(read_forms(path), options.show)
            continue
        with (
            tempfile.TemporaryDirectory() as scratch,
            contextlib.closing(Git(path, Path(scratch))) as git,
        ):
            replay(git, options.commits)
            masking(git, options.show)


if __name__ == "__main__":
    main()
