import json
from pathlib import Path

import pytest

from support.fake_cli import FakeCli
from support.fake_cli_calls import PROMPT, ask, create, error_of, probe, request

SUCCESS = {"type": "result", "status": "success"}
SETTINGS = """{
  // The CLI allows comments.
  "security": {"auth": {"selectedType": "oauth-personal"}}, /* here too */
  "mcpServers": {"x": {"url": "http://127.0.0.1/"}},
  "model": {"name": "chosen"}
}"""


def said(text, role="assistant"):
    return {"type": "message", "role": role, "content": text, "delta": True}


def failed(message):
    return {"type": "result", "status": "error", "error": {"message": message}}


def configure(project, name, text):
    (project.home / ".gemini").mkdir(exist_ok=True)
    (project.home / ".gemini" / name).write_text(text)


def install(project, version):
    package = project.folder / "package"
    (project.bin / "gemini").symlink_to(FakeCli(project, "gemini", package / "bundle/gemini.js").path)
    (package / "package.json").write_text(json.dumps({"name": "@google/gemini-cli", "version": version}))


@pytest.fixture
def cli(bare):
    fake = FakeCli(bare, "gemini")
    fake.replay([said("{}"), SUCCESS])
    return fake


def test_the_answer_is_what_follows_the_last_tool_call(bare, cli):
    stats = {"input_tokens": 5, "output_tokens": 3, "models": {"gemini-3.1-pro": {}}}
    opening = [{"type": "init", "model": "pro"}, said("I'll look."), {"type": "tool_use"}, said("Go", "user")]
    cli.replay([*opening, said('{"findings"'), said(": []}"), SUCCESS | {"stats": stats}])
    reply = ask(bare, "gemini")
    assert (reply.text, reply.model) == ('{"findings": []}', "gemini-3.1-pro")
    assert (reply.input_tokens, reply.output_tokens) == (5, 3)


def test_it_gets_the_users_login_and_nothing_else(bare, cli):
    configure(bare, "settings.json", SETTINGS)
    configure(bare, "oauth_creds.json", "{}")
    configure(bare, "GEMINI.md", "Be brief.")
    configure(bare, ".env", 'export GOOGLE_CLOUD_PROJECT="ours" # A note\nGEMINI_SYSTEM_MD=x\nOTHER=1\n')
    ask(bare, "gemini", {"GEMINI_CLI_TRUST_WORKSPACE": "true"})
    [run] = cli.runs
    env, folder = run["env"], Path(run["env"]["GEMINI_CLI_HOME"], ".gemini")
    assert {path.name for path in folder.iterdir()} == {"settings.json", "oauth_creds.json"}
    settings = json.loads((folder / "settings.json").read_text())
    assert settings["security"]["auth"] == {"selectedType": "oauth-personal"}
    assert "mcpServers" not in settings and "OTHER" not in env
    assert (env["GOOGLE_CLOUD_PROJECT"], env["GEMINI_CLI_TRUST_WORKSPACE"]) == ("ours", "false")
    assert Path(env["GEMINI_SYSTEM_MD"]).read_text().endswith(PROMPT)
    assert not run["stdin"] and not any(Path(run["cwd"]).iterdir())
    assert cli.option("-m") == "chosen"
    assert ask(bare, "gemini", {"GEMINI_API_KEY": "k"}).account == "Google account"


@pytest.mark.parametrize(
    ("model", "effort", "used"), [("", "high", "pro"), ("", "low", "flash"), ("named", "low", "named")]
)
def test_the_model(bare, cli, model, effort, used):
    create("gemini", model=model).ask(request(bare, effort=effort))
    assert cli.option("-m") == used


def test_an_empty_variable_does_not_swallow_the_next_line(bare, cli):
    configure(bare, ".env", "GEMINI_MODEL=\r\nGEMINI_API_KEY=hush\r\n")
    ask(bare, "gemini")
    assert cli.runs[-1]["env"]["GEMINI_API_KEY"] == "hush"
    assert "hush" not in " ".join(cli.runs[-1]["args"])


def test_identity(bare):
    identity = create("gemini").identity
    plain = identity(bare.env)
    assert identity(bare.env | {"GEMINI_API_KEY": "k"}) == plain != identity(bare.env | {"GEMINI_MODEL": "m"})


@pytest.mark.parametrize(
    ("lines", "code", "state", "words"),
    [
        ([], 41, "not_authed", "Google AI Studio"),
        ([failed("[API Error: No.]")], 145, "not_authed", "GEMINI_API_KEY"),
        ([failed("[API Error: You have exhausted your daily quota.]")], 173, "rate_limited", "Wait"),
        ([failed("[API Error: models/x is not found]")], 1, "model_unusable", "Set `model`"),
        ([said("{}"), {"type": "error", "message": "Stream ended"}, failed("")], 0, "failed", "Stream ended"),
        ([said("{}")], 0, "failed", "before its final answer"),
    ],
)
def test_failures(bare, cli, lines, code, state, words):
    cli.replay(lines, code=code)
    error = error_of(ask, bare, "gemini")
    assert error.state == state
    assert words in f"{error.detail} {error.remedy}"


def test_the_probe_never_starts_it(bare, cli):
    probe(bare, "gemini")
    assert not cli.runs


def test_logged_out(bare):
    install(bare, "0.72.0")
    assert error_of(probe, bare, "gemini").state == "not_authed"
    probe(bare, "gemini", {"GEMINI_API_KEY": "k"})


def test_too_old(bare):
    install(bare, "0.9.0")
    assert "too old: version 0.9.0" in error_of(probe, bare, "gemini").detail
