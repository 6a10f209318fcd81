"""The config of pre-commit and prek: our entry in it, and adding one without disturbing the rest."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from adversarial_gate.system.errors import UsageError
from adversarial_gate.system.state import NAME

if TYPE_CHECKING:
    import yaml

YAML_FILE = ".pre-commit-config.yaml"
FILES = ("prek.toml", YAML_FILE, ".pre-commit-config.yml")
"""In prek's order. pre-commit reads only `YAML_FILE`."""
STAGES = ("pre-commit", "pre-push")
_INSTALLED = "default_install_hook_types"

# The file is shared, so it can't hold this machine's path. Nor may it block those who lack the program.
_LOCAL_ENTRY = f"""\
sh -c 'program=$(git config {NAME}.program) && [ -x "$program" ] || program={NAME}
"$program" "$@"; status=$?; [ $status = 126 ] || [ $status = 127 ] || exit $status
echo "WARNING: {NAME} is not installed, so NOTHING WAS CHECKED OR REVIEWED."
case "$*" in *--strict*) exit 3; esac' sh
"""


class Hook(msgspec.Struct, frozen=True):
    id: str
    alias: str = ""
    args: tuple[str, ...] = ()
    stages: tuple[str, ...] | None = None
    additional_dependencies: tuple[str, ...] = ()

    def runs_at(self, stage: str) -> bool:
        return not self.stages or stage in self.stages or stage.removeprefix("pre-") in self.stages


class _Repo(msgspec.Struct, frozen=True):
    hooks: tuple[Hook, ...] = ()


class RunnerConfig(msgspec.Struct, frozen=True):
    repos: tuple[_Repo, ...] | None = None
    default_stages: tuple[str, ...] = ()

    @property
    def hooks(self) -> list[Hook]:
        return [hook for repo in self.repos or () for hook in repo.hooks]


class _Source(msgspec.Struct):
    """PEP 610's record of where pip got a package."""

    url: str = ""
    vcs_info: dict[str, str] = {}
    subdirectory: str = ""


def find(root: Path) -> Path:
    return next((root / name for name in FILES if (root / name).exists()), root / YAML_FILE)


def read(path: Path) -> RunnerConfig:
    try:
        return msgspec.convert(_load(_text(path), path), RunnerConfig)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path.name} is not valid: {error}") from None


def our_hook(root: Path, stage: str) -> Hook | None:
    """The main id's entry for a stage. A config that the runner will reject has none."""
    path = find(root)
    try:
        hooks = read(path).hooks if NAME in _text(path) else []
    except (UsageError, ValueError, OSError):
        return None
    return next((hook for hook in hooks if hook.id == NAME and hook.runs_at(stage)), None)


def new_repo() -> dict[str, Any]:
    """The commit that pip installed, if it came from git. Otherwise the installed program itself."""
    from importlib.metadata import distribution

    record = distribution("adversarial-gate").read_text("direct_url.json") or "{}"
    source = msgspec.json.decode(record, type=_Source)
    # A runner can't fill in a ${TOKEN}, and a password must not be committed.
    if source.vcs_info.get("vcs") == "git" and not (source.subdirectory or "${" in source.url):
        url = re.sub(r"^(https?://)[^/]*@", r"\1", source.url)
        return {"repo": url, "rev": source.vcs_info["commit_id"], "hooks": [{"id": NAME}]}
    hook = {"id": NAME, "name": "adversarial review", "entry": _LOCAL_ENTRY, "language": "system"}
    flags = {"always_run": True, "pass_filenames": False, "verbose": True}
    return {"repo": "local", "hooks": [{**hook, "stages": [*STAGES, "manual"], **flags}]}


def as_text(path: Path, repo: dict[str, Any]) -> str:
    """One item of `repos`, in the file's own language."""
    tables = ({key: value for key, value in repo.items() if key != "hooks"}, repo["hooks"][0])
    if path.suffix == ".toml":
        outer, inner = ([f"{key} = {_inline(value)}" for key, value in table.items()] for table in tables)
        return "\n".join(["[[repos]]", *outer, "[[repos.hooks]]", *inner])
    source, hook = ("\n".join(map(_yaml_pair, table.items())) for table in tables)
    return _item(f"{source}\nhooks:\n" + _indented(_item(hook), 2))


def added(path: Path, repo: dict[str, Any]) -> bytes | None:
    """The file with `repo` added and every other line as it was. None if its layout doesn't allow that."""
    old = _text(path)
    newline = "\r\n" if "\r\n" in old else "\n"
    text = old.replace("\r\n", "\n")
    text += "\n" * (text[-1:] not in ("", "\n"))
    before = _load(old, path)
    wanted = before | {"repos": [*(before.get("repos") or ()), repo]}
    if path.suffix == ".toml":
        text += f"\n{as_text(path, repo)}\n"
    else:
        # So that a plain `pre-commit install` in another clone installs the push stage too.
        types = before.get(_INSTALLED) or []
        wanted[_INSTALLED] = [*types, *(stage for stage in STAGES if stage not in types)]
        if not types:
            text = _with_key(text, _INSTALLED, f" [{', '.join(STAGES)}]")
        for stage in wanted[_INSTALLED][len(types) :] if types else ():
            text = _with_item(text, _INSTALLED, _item(stage), stage)
        text = _with_item(text, "repos", as_text(path, repo), _inline(repo))
    text = text.replace("\n", newline)
    try:
        return text.encode() if _load(text, path) == wanted else None
    except ValueError:
        return None


def _text(path: Path) -> str:
    return path.read_bytes().decode() if path.exists() else ""


def _load(text: str, path: Path) -> Any:
    if path.suffix == ".toml":
        import tomli

        return tomli.loads(text)
    import yaml

    try:
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _pairs(text: str) -> dict[str, tuple["yaml.Node", "yaml.Node"]]:
    import yaml

    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError:  # An earlier edit didn't fit. The last comparison rejects the whole.
        return {}
    return (
        {key.value: (key, value) for key, value in root.value} if isinstance(root, yaml.MappingNode) else {}
    )


def _with_key(text: str, name: str, value: str) -> str:
    """`repos` stays last, where people append to it."""
    repos = _pairs(text).get("repos")
    at = text.rfind("\n", 0, repos[0].start_mark.index) + 1 if repos else len(text)
    at += at == 0 and text.startswith("\ufeff")
    return f"{text[:at]}{name}:{value}\n{text[at:]}"


def _with_item(text: str, name: str, block: str, flow: str) -> str:
    if name not in _pairs(text):
        return _with_key(text, name, f"\n{_indented(block, 2)}")
    key, node = _pairs(text)[name]
    if not node.value:
        text = text[: node.start_mark.index].rstrip(" ") + text[node.end_mark.index :]
        return _after_line(text, key.end_mark.index, _indented(block, 2))
    if getattr(node, "flow_style", False):
        end = node.value[-1].end_mark.index
        return f"{text[:end]}, {flow}{text[end:]}"
    dash = re.compile(r"^( *)-", re.M).search(text, key.end_mark.index)
    column = len(dash[1]) if dash else 0
    # Comments that are indented under the last item belong to it. The others lead what follows.
    lines = text[: node.end_mark.index].split("\n")[:-1]
    while re.fullmatch(rf"\s*| {{0,{column}}}#.*", lines[-1]):
        lines.pop()
    return _after_line(text, len("\n".join(lines)), _indented(block, column))


def _after_line(text: str, index: int, lines: str) -> str:
    at = text.index("\n", index) + 1
    return f"{text[:at]}{lines}\n{text[at:]}"


def _yaml_pair(pair: tuple[str, Any]) -> str:
    key, value = pair
    if isinstance(value, list):
        return f"{key}: [{', '.join(value)}]"
    if isinstance(value, str) and "\n" in value:
        return f"{key}: |\n{_indented(value.rstrip(), 2)}"
    plain = key != "rev" and isinstance(value, str) and re.fullmatch(r"\w([\w ./@-]|:(?=/))*", value)
    return f"{key}: {value if plain else _inline(value)}"


def _inline(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _item(text: str) -> str:
    return "- " + _indented(text, 2)[2:]


def _indented(text: str, columns: int) -> str:
    return "\n".join(" " * columns + line for line in text.split("\n"))
