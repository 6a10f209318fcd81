"""A real llama-server with a real model. One this small finds no real bugs, so none is asserted."""

import contextlib
import json
import socket
import subprocess
import time
import urllib.request

import pytest
from contract.setups import CHANGE


@pytest.fixture
def llama(tools, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    argv = [tools / "llama/bin/llama-server", "--model", tools / "model/model.gguf", "--port", str(port)]
    argv += ["--ctx-size", "8192", "--parallel", "1", "--threads", "1"]
    log = tmp_path / "llama.log"
    with log.open("w") as output, subprocess.Popen(argv, stdout=output, stderr=output) as server:
        try:
            while not healthy(port):
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def healthy(port):
    with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False


def test_a_local_model_completes_the_review_of_a_push(setup, bare, llama):
    """Left alone, this model rambles for minutes. The bias makes it close its list and its answer early.

    Its turn with tools is then nonsense, so only the server's enforcing of the schema gives a valid answer.
    """
    setup.install("openai")
    bare.start(f"""
panel = ["local"]
[reviewers.local]
type = "openai"
base_url = "{llama}"
model = "smollm2"
[reviewers.local.options]
max_tokens = 60
extra_body = {{temperature = 0, logit_bias = [["]", 100], [" null", 90], ["}}", 80]]}}
""")
    bare.commit(CHANGE)
    pushed = setup.push()
    report = json.loads(bare.cli("show", "--format", "json").stdout)
    [reviewer] = report["reviewers"]
    assert (reviewer["state"], reviewer["family"], reviewer["reviewed"]) == ("ready", "local", True), report
    assert (pushed.code, report["gate"], report["usage"]["calls"]) == (0, "pass", 1), pushed.output
    assert report["usage"]["output_tokens"] > 0 and not reviewer["notes"]  # It took the request with tools.
