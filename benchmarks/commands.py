"""Time every command and hook on a blocked change, as the tree, the change and the store grow.

python benchmarks/commands.py [CASE ...]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import PUSH, Timing, machine, made_up_files, set_user_config, timed

from adversarial_gate.testing import Project, finding

NAME = "adversarial-review"
CASES = {
    "small": {},
    "2,000 files": {"files": 2_000},
    "20,000 files": {"files": 20_000},
    "5,000 lines": {"lines": 5_000, "findings": 10},
    "50,000 lines": {"lines": 50_000, "findings": 100},
    "10 reviews": {"reviews": 10},
    "100 reviews": {"reviews": 100},
}
RUNNER_CONFIG = f"""repos:
  - repo: local
    hooks:
      - {{id: {NAME}, name: review, entry: {NAME}, language: system, always_run: true, pass_filenames: false}}
"""


def blocked(folder: Path, files: int = 150, lines: int = 100, findings: int = 1, reviews: int = 0) -> Project:
    """Each of the stored reviews is of another branch, and left two blockers open."""
    project = machine(folder)
    set_user_config(project, project.panel("alpha", "beta", extra="[budget]\ndaily_calls = 5000"))
    project.start(None, {**made_up_files(files), ".pre-commit-config.yaml": RUNNER_CONFIG})
    project.git("gc", "-q")
    project.cli("doctor")  # The secret scanner compiles its rules once on a machine.
    for number in range(reviews):
        project.git("switch", "-qc", f"other{number}", "main")
        _add_defects(project, f"other{number}", modules=2, findings=2)
        assert project.review()["gate"] == "fail"
    project.git("switch", "-q", "feature")
    _add_defects(project, "new", modules=lines // 100, findings=findings)
    return project


def _add_defects(project: Project, package: str, modules: int, findings: int) -> None:
    body = "def {2}_{0}_{1}(value):\n    return value / {2}_count_{0}_{1}\n"
    texts = ["".join(body.format(m, n, package) for n in range(50)) for m in range(modules)]
    project.commit({f"{package}/m{m}.py": text for m, text in enumerate(texts)})
    found = [
        finding(
            f"{package}/m{m}.py", f"value / {package}_count_{m}_49", line=100, title=f"{package} {m} fails"
        )
        for m in range(0, modules, modules // findings)
    ]
    edit = {"path": found[0]["path"], "search": found[0]["quote"], "replace": "value"}
    project.script("alpha", findings=found, answers={"fix": {"edits": [edit], "summary": "No division."}})


def commands(project: Project) -> Iterator[tuple[str, Timing]]:
    def run(*args: str) -> Timing:
        return timed(project, NAME, *args)

    first = run("--format", "json")
    assert first.report["gate"] == "fail", first.stdout
    id = first.report["findings"][0]["id"]
    saved = project.folder / "report.json"
    saved.write_text(first.stdout)
    yield "first review", first
    yield "re-run", run()
    yield "push hook", timed(project, *PUSH)
    yield "show", run("show")
    yield "show ID", run("show", id)
    yield "log", run("log")
    yield "doctor", run("doctor")
    yield "reply", run("reply", id, "The count is never zero.")
    yield "fix --dry-run ID", run("fix", "--dry-run", id)
    yield "load", run("load", str(saved))
    yield "dismiss", run("dismiss", id, "--reason", "The count is never zero.")
    yield "--commit", run("--commit", "HEAD")
    project.write({"later.py": "one_more = 1\n"})
    yield "--uncommitted", run("--uncommitted")
    project.write({"later.py": "one_more = 2\n"})
    yield "stop hook", timed(project, "sh", "-c", f"echo {{}} | {NAME} stop-hook")
    project.git("add", "later.py")
    project.run("pre-commit", "install")
    yield "commit under pre-commit", timed(project, "git", "commit", "-qm", "Add a line")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", metavar="CASE", nargs="*", help="; ".join(CASES))
    cases = parser.parse_args().cases or list(CASES)
    rows: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for number, case in enumerate(cases):
            for name, timing in commands(blocked(Path(folder, str(number)), **CASES[case])):
                assert timing.code in (0, 1) and "broke" not in timing.stdout, timing.stdout
                rows.setdefault(name, []).append(f"{timing.cpu:.2f}")
    for name, cells in {"CPU seconds": cases, **rows}.items():
        print(f"{name:24}" + "".join(f"{cell:>14}" for cell in cells))


if __name__ == "__main__":
    main()
