"""A loopback stand-in for the vendors' token endpoints, whose refresh tokens work only once."""

import base64
import json
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_CLAUDE_HOST = "platform.claude.com"


def jwt(expires):
    claims = {"exp": int(expires), "https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}}
    claims["https://api.openai.com/auth"]["chatgpt_account_id"] = "account"
    body = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"e30.{body}.dummy"


class Issuer(ThreadingHTTPServer):
    """Spends a refresh token when a request arrives, and answers `delay` seconds later."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.valid, self.redeemed, self.delay = "refresh-0", [], 0
        self.asked, self.lock = threading.Event(), threading.Lock()
        certificate, key = folder / "issuer.pem", folder / "issuer.key"
        subject = ["-subj", f"/CN={_CLAUDE_HOST}", "-addext", f"subjectAltName=DNS:{_CLAUDE_HOST}"]
        make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key]
        subprocess.run([*make, "-out", certificate, *subject], check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        url = f"http://127.0.0.1:{self.server_port}"
        # Claude Code has no setting for its token endpoint, so this server is its proxy as well.
        self.env = {
            "claude": {"HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1", "NODE_EXTRA_CA_CERTS": str(certificate)},
            "codex": {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": f"{url}/oauth/token"},
        }
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def redeem(self, token):
        with self.lock:
            self.redeemed.append(token)
            if token != self.valid:
                return None
            self.valid = f"refresh-{len(self.redeemed)}"
            return self.valid

    def handle_error(self, request, address):
        """Clients may hang up."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):
        if not self.path.startswith(f"{_CLAUDE_HOST}:"):
            return self.send_error(502)
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            return _Handler(tunnel, self.client_address, self.server)

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        renewed = self.server.redeem(sent["refresh_token"])
        self.server.asked.set()
        if renewed is None:
            return self._send(400, {"error": "invalid_grant"})
        time.sleep(self.server.delay)
        token = jwt(time.time() + 86400)
        answer = {"access_token": token, "id_token": token, "refresh_token": renewed}
        return self._send(200, answer | {"expires_in": 86400, "scope": "user:inference"})

    def _send(self, status, answer):
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
