"""The one module that runs git. Objects that a run creates go to a private folder, never the user's."""

import os
import shutil
import subprocess
import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from adversarial_gate.system import process
from adversarial_gate.system.errors import Incomplete, UsageError

_SETTINGS = ("core.fsmonitor=false", "core.splitIndex=false", "gc.auto=0", f"core.hooksPath={os.devnull}")
# With `-c` and GIT_CONFIG_COUNT, CI systems pass credentials and `safe.directory`.
_DROPPED = {name for name in process.GIT_LOCAL_VARIABLES if "CONFIG_" not in name} | {
    "GIT_DIFF_OPTS",
    "GIT_EXTERNAL_DIFF",
    *(f"GIT_{kind}_PATHSPECS" for kind in ("GLOB", "NOGLOB", "ICASE", "LITERAL")),
}
_SMALL = 10_000_000
_FIXED = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


class GitError(Incomplete):
    def __init__(self, command: str, message: str) -> None:
        super().__init__(f"git {command} failed: {message}", "Fix what git reports, then run again.")


class NotARepository(UsageError):
    pass


def run_git(
    cwd: Path, args: tuple[str, ...], env: Mapping[str, str], stdin: bytes = b"", ok: tuple[int, ...] = (0,)
) -> bytes:
    try:
        done = subprocess.run(["git", *args], cwd=cwd, env=env, input=stdin, capture_output=True)
    except FileNotFoundError:
        raise UsageError("git was not found on PATH. Install git 2.38 or newer.") from None
    if done.returncode not in ok:
        command = next(arg for arg in args if not arg.startswith("-") and "=" not in arg)
        raise GitError(command, done.stderr.decode(errors="replace").strip())
    return done.stdout


def plain_environment() -> dict[str, str]:
    """For git outside any repository: nothing of the user's configuration applies."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return kept | _FIXED | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Git:
    """A repository, read through object ids."""

    def __init__(self, cwd: Path, scratch: Path, environ: Mapping[str, str] = os.environ) -> None:
        queries = ("--show-toplevel", "--git-dir", "--git-common-dir", "--show-prefix")
        paths = ("--git-path", "objects", "--git-path", "index")
        try:
            found = run_git(
                cwd, ("rev-parse", "--path-format=absolute", *queries, *paths), {**environ, **_FIXED}
            )
        except GitError as error:
            raise NotARepository(error.cause.removeprefix("git rev-parse failed: fatal: ")) from None
        root, git_dir, common_dir, self.prefix, objects, index = os.fsdecode(found).split("\n")[:6]
        self.root, self.git_dir, self.common_dir = Path(root), Path(git_dir), Path(common_dir)
        self.index = Path(index)
        """The index that is being committed: a temporary one during `commit -a`."""
        self.scratch = scratch
        self.is_stand_in = False
        """Outside any repository, an empty one in the scratch folder stands in."""
        private = scratch / f"objects-{id(self)}"
        (private / "info").mkdir(parents=True)
        (private / "info" / "alternates").write_bytes(os.fsencode(objects) + b"\n")
        kept = {name: value for name, value in environ.items() if name not in _DROPPED}
        self._user_env = kept | _FIXED | {"GIT_DIR": git_dir, "GIT_WORK_TREE": root}
        self._env = self._user_env | {"GIT_OBJECT_DIRECTORY": str(private)}
        self._reading = threading.Lock()
        self._reader: subprocess.Popen[bytes] | None = None

    def run(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, ok: tuple[int, ...] = (0,)
    ) -> bytes:
        settings = tuple(part for setting in _SETTINGS for part in ("-c", setting))
        return run_git(self.root, (*settings, *args), {**self._env, **(env or {})}, stdin, ok)

    def text(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return self.run(*args, stdin=stdin, env=env).decode(errors="backslashreplace").strip()

    def maybe(self, *args: str) -> str | None:
        """The answer to a question that git may refuse, such as the merge base of unrelated commits."""
        try:
            return self.text(*args)
        except GitError:
            return None

    def setting(self, *args: str) -> str:
        """Ask about the user's own configuration, which `run` partly overrides."""
        return os.fsdecode(run_git(self.root, args, self._user_env, ok=(0, 1))).strip()

    def online(self, *args: str, deadline: float) -> str | None:
        """Talk to a remote, on the real repository. Only CI clones are deepened this way."""
        self.close()
        try:
            done = process.run(["git", *args], cwd=self.root, env=self._user_env, deadline=deadline)
        except process.Timeout:
            return None
        return None if done.code else done.stdout

    def current_branch(self) -> str:
        """Empty on a detached HEAD."""
        return (self.maybe("symbolic-ref", "-q", "HEAD") or "").removeprefix("refs/heads/")

    def commit(self, name: str) -> str | None:
        return self.object_id(f"{name}^{{commit}}")

    def tree(self, name: str) -> str:
        if tree := self.object_id(f"{name}^{{tree}}"):
            return tree
        raise GitError("cat-file", f"{name} is missing from the repository")

    def object_id(self, name: str) -> str | None:
        found = self._ask(name, _SMALL, 0)
        return found[0] if found else None

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", older, newer) is not None

    def read(self, name: str, limit: int, start: int = 0) -> tuple[int, bytes] | None:
        """An object's size and content, or None if it is missing. Past `limit`, only `start` bytes."""
        found = self._ask(name, limit, start)
        return found[1:] if found else None

    def read_root_file(self, tree: str, name: str, limit: int) -> bytes | None:
        """Up to one byte past `limit`. A file that is there but can't be read is an error, not None."""
        if found := self.read(f"{tree}:{name}", limit, limit + 1):
            return found[1]
        listing = self.read(f"{tree}^{{tree}}", _SMALL)
        if listing is None or f" {name}\0".encode() in listing[1]:
            raise GitError("cat-file", f"{name} can't be read in {tree}")
        return None

    @cached_property
    def empty_tree(self) -> str:
        return self.text("hash-object", "-t", "tree", "-w", "--stdin")

    def staged_tree(self) -> str:
        """The tree that a commit would hold now. `write-tree` rewrites its index, so it gets a copy."""
        if not self.index.exists():
            return self.empty_tree
        copy = shutil.copyfile(self.index, self.scratch / "index")
        try:
            return self.text("write-tree", "--missing-ok", env={"GIT_INDEX_FILE": str(copy)})
        except GitError as error:
            if "unmerged" in error.cause:
                raise Incomplete("The index has unresolved conflicts.", "Resolve and stage them.") from None
            raise

    def edited_tree(self, tree: str, files: Mapping[str, tuple[str, bytes | str] | None]) -> str:
        """`tree` with these paths set to a mode and content or blob id, or removed."""
        env = {"GIT_INDEX_FILE": str(self.scratch / "edited-index")}
        self.run("read-tree", tree, env=env)
        records = []
        for path, file in files.items():
            mode, content = file or ("0", b"")
            write = ("hash-object", "-w", "--no-filters", "--stdin")
            blob = content if isinstance(content, str) else self.text(*write, stdin=content)
            records.append(os.fsencode(f"{mode} {blob}\t{path}\0"))
        self.run("update-index", "-z", "--index-info", stdin=b"".join(records), env=env)
        return self.text("write-tree", env=env)

    def close(self) -> None:
        if self._reader:
            with self._reader:
                self._reader.kill()
            self._reader = None

    def _ask(self, name: str, limit: int, start: int) -> tuple[str, int, bytes] | None:
        if "\n" in name:
            return None
        with self._reading:
            self._reader = self._reader or subprocess.Popen(
                ["git", "cat-file", "--batch", "--follow-symlinks"],
                cwd=self.root,
                env=self._env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            asking, answers = self._reader.stdin, self._reader.stdout
            assert asking and answers
            asking.write(os.fsencode(f"{name}\n"))
            asking.flush()
            fields = answers.readline().split()
            if len(fields) != 3 or not fields[2].isdigit():
                if fields[-1:] != [b"missing"]:  # Git has exited, or has more to say about a symlink.
                    self.close()
                return None
            size = int(fields[2])
            data = answers.read(size + 1)[:-1] if size <= limit else answers.read(start)
            if size > limit:
                self.close()
            elif len(data) < size:
                self.close()
                raise GitError("cat-file", f"{name} is cut short")
            return fields[0].decode(), size, data
