"""Each bundled defect is real, and its twin is without it."""

import difflib
import os
import re
import shutil
import subprocess
import sys

import pytest

from adversarial_gate.eval.bundle import samples

SAMPLES = samples()
PAIRS = list(zip(SAMPLES[::2], SAMPLES[1::2], strict=True))


def run_test(sample, folder):
    for name, text in (sample.after | sample.test).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    kept = ("PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME", "JAVA_HOME", "SYSTEMROOT", "TMPDIR")
    env = {name: os.environ[name] for name in kept if name in os.environ}
    for command in sample.commands:
        program = sys.executable if command[0] == "python3" else command[0]
        if not program.startswith("./") and not shutil.which(program):
            pytest.skip(f"{program} is not installed")
        done = subprocess.run([program, *command[1:]], cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0 or command == sample.commands[-1], done.stderr
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.case.name)
def test_the_test_fails_on_the_defect_alone(sample, tmp_path):
    code, output = run_test(sample, tmp_path)
    assert (code != 0, "FAILED" in output) == (not sample.case.clean,) * 2, output


def test_the_set_is_balanced_over_several_languages():
    assert len(SAMPLES) >= 24
    assert all(not defect.case.clean and twin.case.clean for defect, twin in PAIRS)
    assert len({sample.case.name.split("-")[0] for sample in SAMPLES}) >= 4


@pytest.mark.parametrize(("defect", "twin"), PAIRS, ids=[defect.case.name for defect, _ in PAIRS])
def test_twins_differ_only_at_the_defect_and_give_no_hint(defect, twin):
    case = defect.case
    assert [name for name in defect.after if defect.after[name] != twin.after[name]] == [case.path]
    ours, theirs = (sample.after[case.path].splitlines() for sample in (defect, twin))
    for tag, start, end, _, _ in difflib.SequenceMatcher(None, ours, theirs).get_opcodes():
        assert tag == "equal" or case.line - 1 <= start <= end <= case.end_line
    for sample in (defect, twin):
        assert sample.test.keys().isdisjoint(sample.after)
        shown = " ".join(f"{name} {text}" for name, text in (*sample.before.items(), *sample.after.items()))
        assert not re.search(r"(?i)\b(bug|defect|fixme|todo|unsafe|wrong|broken|vulnerab|twin)", shown)
