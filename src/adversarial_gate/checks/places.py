"""From a path as a linter prints it to a file in the tree.

A tool prints paths from the folder in which it ran, and a script can run it anywhere. So `main.py` may be
any file whose path ends that way.
"""

import codecs
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from posixpath import basename

from adversarial_gate.checks.base import without_numbers
from adversarial_gate.checks.diagnostics import Diagnostic

Candidates = Mapping[str, Sequence[str]]
"""For each printed path, the files that it may name."""

_PREAMBLE = re.compile(rb"(%s)?(#![^\n]*\n)?" % codecs.BOM_UTF8)


def candidates(printed: Iterable[str], files: Collection[str]) -> dict[str, list[str]]:
    """The nearest to the root come first."""
    endings = {path: "/" + re.sub(r"^(\.\./)+", "", path) for path in printed}
    by_name: dict[str, list[str]] = {basename(path): [] for path in endings}
    for file in files if endings else ():
        if (name := file.rpartition("/")[2]) in by_name:
            by_name[name].append(file)
    return {
        path: sorted((file for file in by_name[basename(path)] if f"/{file}".endswith(ending)), key=len)
        for path, ending in endings.items()
    }


def traced(
    problems: Sequence[Diagnostic], doubtful: Candidates, folder: Path, run: Callable[[], list[Diagnostic]]
) -> dict[Diagnostic, list[str]]:
    """Find out by experiment which files these problems are in.

    Each candidate gets another number of blank lines at its top, and the tool runs again. How far a problem
    moves tells its file. One that doesn't move, such as one about a whole file, is missing from the result.
    """
    step = max(one.line for one in problems) + 1
    files = sorted({file for some in doubtful.values() for file in some if not (folder / file).is_symlink()})
    contents = {file: (folder / file).read_bytes() for file in files if (folder / file).is_file()}
    try:
        for number, (file, data) in enumerate(contents.items(), 1):
            preamble = _PREAMBLE.match(data)
            top = preamble.end() if preamble else 0
            newline = b"\r\n" if b"\r\n" in data else b"\n"
            (folder / file).write_bytes(data[:top] + newline * (number * step) + data[top:])
        again = run()
    finally:
        for file, data in contents.items():
            (folder / file).write_bytes(data)
    numbered = dict(enumerate(contents, 1))
    moved: dict[tuple[str, int, str], list[str]] = {}
    for one in again:
        number, line = divmod(one.line, step)
        if numbered.get(number) in doubtful.get(one.path, ()):
            moved.setdefault((one.path, line, without_numbers(one.text)), []).append(numbered[number])
    keys = {one: (one.path, one.line, without_numbers(one.text)) for one in problems}
    return {one: moved[key] for one, key in keys.items() if key in moved}
