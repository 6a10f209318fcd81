"""A plugin with one reviewer, one check and one reporter."""

import json
from collections.abc import Iterator

from adversarial_gate import api


class Llm(api.Reviewer):
    """Any model that the `llm` command knows."""

    has_tools = False

    def probe(self, env: dict[str, str], deadline: float) -> None:
        if api.process.find("llm", env) is None:
            raise api.ReviewerError("not_installed", "llm is not on PATH", "Run `pipx install llm`.")

    def ask(self, request: api.Request) -> api.Reply:
        model = ["--model", self.config.model] if self.config.model else []
        done = api.process.run(
            ["llm", "--no-log", "--schema", json.dumps(request.schema), *model],
            cwd=request.scratch,
            env=request.env,
            stdin=request.prompt,
            deadline=request.deadline,
        )
        if done.code:
            raise api.ReviewerError("failed", done.stderr[-300:], "Run `llm hello` to see why.")
        return api.Reply(text=done.stdout, model=self.config.model)


def file_length(context: api.CheckContext, config: api.CheckConfig) -> Iterator[api.Hit]:
    limit = config.options.get("lines", 1000)
    for file in context.files(config):
        if len(api.split_lines(file.old_text)) <= limit < len(api.split_lines(file.new_text)):
            message = f"It grew past {limit} lines."
            yield api.Hit(id=config.id, path=file.path, line=0, message=message, blocking=True)


def quickfix(report: api.Report) -> str:
    """One line for each problem, as editors read them."""
    rows = [(hit.path, hit.line, hit.message) for hit in report.checks]
    rows += [(f.path, f.line, f"{f.severity} {f.title}") for f in report.findings if f.status == "open"]
    rows += [("-", 0, f"not reviewed: {gap.cause}") for gap in report.gaps]
    return "".join(api.one_line(f"{path}:{line}: {text}") + "\n" for path, line, text in rows)


@api.hookimpl
def register_reviewers() -> api.Factories:
    return {"llm": Llm}


@api.hookimpl
def register_checks() -> api.Factories:
    return {"file-length": file_length}


@api.hookimpl
def register_reporters() -> api.Factories:
    return {"quickfix": quickfix}
