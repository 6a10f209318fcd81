"""A review never costs anyone their login, and is billed as their own CLI would bill it."""

import json
import os
import pty
import select
import signal
import subprocess
import time

import pytest
from contract.oauth import Issuer, jwt
from contract.setups import CHANGE, KEY, name_of
from contract.standin import Refuse

subscribers = pytest.mark.parametrize("kind", ["claude", "claude-older", "codex", "codex-npm"])
EXPIRED, LASTING = 1_000, 4_000_000_000
EXPORTED = "dummy-key-that-was-exported-for-something-else"


@pytest.fixture
def issuer(tools, tmp_path):
    with Issuer(tmp_path) as server:
        yield server
        server.shutdown()


def subscribe(setup, issuer, kind, expires):
    """Log in with a subscription. Returns the file that holds the login."""
    setup.connect(kind)
    env, name, token = setup.project.env, name_of(kind), jwt(expires)
    env |= issuer.env[name]
    if name == "claude":
        del env["ANTHROPIC_API_KEY"]
        tokens = {"accessToken": token, "refreshToken": issuer.valid, "expiresAt": expires * 1000}
        file, login = ".claude/.credentials.json", {"claudeAiOauth": tokens | {"scopes": ["user:inference"]}}
    else:
        del env["CODEX_API_KEY"]
        tokens = {
            "id_token": token,
            "access_token": token,
            "refresh_token": issuer.valid,
            "account_id": "account",
        }
        file, login = (
            ".codex/auth.json",
            {"tokens": tokens, "last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ")},
        )
    setup.home.write({file: json.dumps(login)})
    return setup.project.home / file


def survives(login, issuer):
    """Waits for a renewal that may outlast the tool."""
    for _ in range(300):
        if issuer.valid in login.read_text():
            return issuer.redeemed == ["refresh-0"]
        time.sleep(0.1)
    return False


def start(project, *args):
    quiet = subprocess.DEVNULL
    argv = ["adversarial-review", *args]
    return subprocess.Popen(argv, cwd=project.root, env=project.env, stdin=quiet, stdout=quiet, stderr=quiet)


def prepare(project, kind):
    project.start(f'panel = ["{name_of(kind)}"]')
    project.commit(CHANGE)


@subscribers
def test_an_expired_login_survives_a_deep_review(setup, issuer, api, kind):
    login, issuer.delay = subscribe(setup, issuer, kind, EXPIRED), 12
    assert setup.review(kind, "--tier", "deep")["gate"] == "pass"
    assert survives(login, issuer) and len(api.calls) > 1


@subscribers
def test_an_expired_login_survives_doctor_running_out_of_time(setup, issuer, bare, kind):
    login, issuer.delay = subscribe(setup, issuer, kind, EXPIRED), 12
    prepare(bare, kind)
    bare.cli("doctor", "--timeout", "4")
    assert issuer.asked.wait(30) and survives(login, issuer)


@subscribers
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["interrupt", "kill"])
def test_a_login_survives_a_run_that_is_stopped_in_mid_renewal(setup, issuer, api, bare, kind, stop):
    login, issuer.delay = subscribe(setup, issuer, kind, EXPIRED), 6
    prepare(bare, kind)
    with start(bare) as run:
        assert issuer.asked.wait(60)
        run.send_signal(stop)
    assert survives(login, issuer) and not api.calls


@subscribers
def test_runs_at_once_spend_the_refresh_token_once(setup, issuer, api, bare, kind):
    login, issuer.delay = subscribe(setup, issuer, kind, EXPIRED), 4
    prepare(bare, kind)
    bare.git("clone", "-q", "--branch", "main", ".", "../clone")
    clone = bare.at(bare.folder / "clone")
    clone.git("switch", "-qc", "other")
    clone.commit(CHANGE)
    runs = [start(project, "--strict", "--base", "main") for project in (bare, clone)]
    assert [run.wait() for run in runs] == [0, 0]
    assert survives(login, issuer) and len(api.calls) == 2


@subscribers
def test_a_login_that_cannot_be_renewed_is_reported_as_that(setup, issuer, api, kind):
    subscribe(setup, issuer, kind, EXPIRED)
    issuer.valid = "revoked"
    api.script = lambda call: Refuse(401, {"type": "authentication_error", "message": "Expired."})
    [reviewer] = setup.review(kind)["reviewers"]
    assert (reviewer["state"], "login`" in reviewer["remedy"]) == ("not_authed", True), reviewer


@pytest.mark.parametrize(
    ("kind", "variable", "answer", "account"),
    [
        ("claude", "ANTHROPIC_API_KEY", None, "Claude subscription"),
        ("claude", "ANTHROPIC_API_KEY", "rejected", "Claude subscription"),
        ("claude", "ANTHROPIC_API_KEY", "approved", "API key from ANTHROPIC_API_KEY"),
        ("codex", "OPENAI_API_KEY", None, "ChatGPT subscription"),
        ("codex-npm", "OPENAI_API_KEY", None, "ChatGPT subscription"),
        ("codex", "CODEX_API_KEY", None, "API key from CODEX_API_KEY"),
    ],
)
def test_who_pays_when_a_key_is_exported_beside_a_subscription(
    setup, issuer, api, bare, kind, variable, answer, account
):
    subscribe(setup, issuer, kind, LASTING)
    bare.env[variable] = EXPORTED
    if answer:  # What Claude Code stores when it has asked its user about the key.
        setup.home.write({".claude.json": json.dumps({"customApiKeyResponses": {answer: [EXPORTED[-20:]]}})})
    assert setup.ask(kind).account == account
    [call] = api.calls
    assert (EXPORTED in str(call.headers), jwt(LASTING) in str(call.headers)) == (
        "key" in account,
        "key" not in account,
    )


@pytest.mark.parametrize("answer", ["approved", "rejected"])
def test_a_review_is_billed_like_an_interactive_session_of_claude(setup, issuer, api, bare, answer):
    subscribe(setup, issuer, "claude", LASTING)
    bare.env["ANTHROPIC_API_KEY"] = EXPORTED
    state = {"hasCompletedOnboarding": True, "projects": {str(bare.root): {"hasTrustDialogAccepted": True}}}
    setup.home.write(
        {".claude.json": json.dumps(state | {"customApiKeyResponses": {answer: [EXPORTED[-20:]]}})}
    )
    ours, theirs = pty.openpty()
    env, screen = bare.env | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}, b""
    with subprocess.Popen(
        ["claude", "Hello"], cwd=bare.root, env=env, stdin=theirs, stdout=theirs
    ) as session:
        end = time.monotonic() + 60
        while not api.calls and time.monotonic() < end:
            if select.select([ours], [], [], 0.1)[0]:
                screen += os.read(ours, 65536)
        session.kill()
    os.close(ours)
    os.close(theirs)
    assert api.calls, screen
    setup.ask("claude")
    first, last = (
        [call.headers.get(name) for name in ("x-api-key", "authorization")]
        for call in (api.calls[0], api.calls[-1])
    )
    assert first == last and (EXPORTED in first) == (answer == "approved")


def test_a_key_does_not_make_codex_drop_a_login_that_its_config_insists_on(setup, issuer, bare):
    login = subscribe(setup, issuer, "codex", LASTING)
    bare.env["CODEX_API_KEY"] = KEY
    config = bare.home / ".codex/config.toml"
    config.write_text(f'forced_login_method = "chatgpt"\n{config.read_text()}')
    assert setup.ask("codex").account == "ChatGPT subscription"
    assert login.exists()
