"""The cases that ship with the tool. Each file in `bundled/` gives a defective change and its clean twin."""

from importlib.resources import files
from pathlib import Path

import msgspec
import tomli

from adversarial_gate.eval.cases import Case, Spot

Files = dict[str, str]


class _Twins(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    description: str
    path: str
    defective: str
    """Text that stands once in `path` after the change. In the twin, `clean` takes its place."""
    clean: str
    also: tuple[str, ...] = ()
    """Files in which a finding on any line is about the defect, such as a caller that it breaks."""
    base: Files
    change: Files
    test: Files
    commands: tuple[tuple[str, ...], ...]


class Sample(msgspec.Struct, frozen=True, kw_only=True):
    case: Case
    before: Files
    after: Files
    test: Files
    """Never shown to a reviewer."""
    commands: tuple[tuple[str, ...], ...]
    """Run among `after` and `test`. With the defect, the last one prints FAILED and exits non-zero."""


def samples() -> list[Sample]:
    """Each defect, then its twin."""
    found = []
    for file in sorted(files(__package__).joinpath("bundled").iterdir(), key=lambda file: file.name):
        if file.name.endswith(".toml"):
            twins = msgspec.convert(tomli.loads(file.read_text("utf-8")), _Twins)
            found += _both(file.name.removesuffix(".toml"), twins)
    return found


def export(sample: Sample, folder: Path) -> None:
    parts = {"before": sample.before, "after": sample.after, "test": sample.test}
    written = {f"{part}/{name}": text.encode() for part in parts for name, text in parts[part].items()}
    written["case.json"] = msgspec.json.encode({"case": sample.case, "commands": sample.commands}) + b"\n"
    for name, content in written.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _both(name: str, twins: _Twins) -> list[Sample]:
    after = twins.base | twins.change
    above, below = after[twins.path].split(twins.defective)
    line = above.count("\n") + 1
    defect = Case(
        name=name,
        path=twins.path,
        line=line,
        end_line=line + twins.defective.rstrip("\n").count("\n"),
        also=tuple(map(Spot, twins.also)),
        description=twins.description,
    )
    twin = Case(name=f"{name}-twin", clean=True, description="The same change, without the defect.")
    return [
        Sample(case=case, before=twins.base, after=version, test=twins.test, commands=twins.commands)
        for case, version in ((defect, after), (twin, after | {twins.path: above + twins.clean + below}))
    ]
