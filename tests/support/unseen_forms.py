"""Secrets and harmless values, after the files of well-known tools. All values are made up.

`benchmarks/scanners.py` scores them. The rules were developed on these, so only new forms measure them.
"""

import base64
import random
import uuid
from typing import NamedTuple

from support.fake_secrets import ALNUM, BASE64, HEX


class Form(NamedTuple):
    path: str
    text: str
    value: str
    """What must be masked. Empty for a harmless form."""


def _values() -> dict[str, str]:
    chance = random.Random("forms")

    def made(length: int, alphabet: str = ALNUM) -> str:
        return "".join(chance.choices(alphabet, k=length))

    return {
        "weak": "bluebirds",
        "chosen": "Harbour!2031",
        "digits": "orchard77",
        "key": made(32),
        "short": made(20),
        "hex": made(32, HEX),
        "sha": made(40, HEX),
        "long": made(64, HEX),
        "uuid": str(uuid.UUID(int=chance.getrandbits(128), version=4)),
        "b64": made(43, BASE64) + "=",
        "blob": made(300, BASE64),
        "pair": base64.b64encode(f"deploy:{made(14)}".encode()).decode(),
    }


# Each is a path, the kind of value that stands for `§`, and the text.
_SECRET = [
    ("rabbitmq.conf", "weak", "default_user = shop\ndefault_pass = §"),
    ("elasticsearch/kibana.yml", "digits", 'elasticsearch.username: "kibana"\nelasticsearch.password: "§"'),
    ("zabbix_server.conf", "weak", "DBUser=zabbix\nDBPassword=§"),
    ("msmtprc", "chosen", "account default\nuser           alerts\npassword       §"),
    ("ipsec.secrets", "short", '203.0.113.4 198.51.100.7 : PSK "§"'),
    ("clients.conf", "digits", "client office {\n\tipaddr = 10.0.0.0/24\n\tsecret = §\n}"),
    ("snmpd.conf", "digits", "rocommunity § 10.0.0.0/8"),
    ("turnserver.conf", "long", "use-auth-secret\nstatic-auth-secret=§"),
    ("homeserver.yaml", "key", 'registration_shared_secret: "§"'),
    ("gitlab.rb", "chosen", "gitlab_rails['smtp_password'] = \"§\""),
    ("gitea/app.ini", "chosen", "[database]\nUSER   = gitea\nPASSWD = `§`"),
    ("clickhouse/users.xml", "weak", "<reporter>\n    <password>§</password>\n</reporter>"),
    (
        "persistence.xml",
        "digits",
        '<property name="jakarta.persistence.jdbc.password"\n          value="§"/>',
    ),
    ("NuGet.config", "key", '<add key="ClearTextPassword" value="§" />'),
    (
        "local.settings.json",
        "b64",
        '"Bus": "Endpoint=sb://shop.servicebus.windows.net/;SharedAccessKeyName=send;SharedAccessKey=§"',
    ),
    ("task-definition.json", "weak", '{\n  "name": "REDIS_PASSWORD",\n  "value": "§"\n},'),
    ("kustomization.yaml", "digits", "secretGenerator:\n- name: db\n  literals:\n  - password=§"),
    ("k8s/registry.yaml", "pair", "kind: Secret\ndata:\n  users: §"),
    ("rds.tf", "chosen", 'resource "aws_db_instance" "shop" {\n  username = "shop"\n  password = "§"\n}'),
    ("configuration.nix", "weak", 'users.users.ops.initialPassword = "§";'),
    ("preseed.cfg", "digits", "d-i passwd/root-password password §"),
    ("docker-run.sh", "weak", "docker run -e MYSQL_ROOT_PASSWORD=§ -d mysql:8"),
    ("join.sh", "long", "curl -sfL https://get.k3s.io | K3S_TOKEN=§ sh -"),
    ("mint.sh", "digits", "htpasswd -bc /etc/nginx/users admin §"),
    ("s3.sh", "short", "mc alias set store https://minio.internal shop §"),
    (".circleci/config.yml", "uuid", "- run: bash <(curl -s https://codecov.io/bash) -t §"),
    ("database.yml", "digits", "  password: <%= ENV.fetch('DATABASE_PASSWORD', '§') %>"),
    ("settings.py", "chosen", "EMAIL_HOST_PASSWORD = config('EMAIL_HOST_PASSWORD', default='§')"),
    ("app.py", "weak", "app.secret_key = '§'"),
    ("tasks.py", "digits", "app = Celery('tasks', broker='amqp://shop:§@queue//')"),
    ("upload.py", "digits", "ftp = ftplib.FTP('files.internal', 'shop', '§')"),
    ("scrape.py", "chosen", 'driver.find_element(By.NAME, "passwd").send_keys("§")'),
    ("models/index.js", "digits", "const db = new Sequelize('shop', 'root', '§', { dialect: 'mysql' });"),
    ("environment.prod.ts", "hex", "export const environment = {\n  production: true,\n  newsApi: '§',\n};"),
    ("Crypto.java", "short", 'new SecretKeySpec("§".getBytes(UTF_8), "AES");'),
    ("Startup.cs", "key", 'IssuerSigningKey = new SymmetricSecurityKey(Encoding.UTF8.GetBytes("§")),'),
    ("mail.go", "digits", 'auth := smtp.PlainAuth("", "alerts@shop.internal", "§", host)'),
    ("main.rs", "digits", 'let creds = Credentials::new("alerts".to_owned(), "§".to_owned());'),
    ("init.lua", "weak", 'local ok, err = red:auth("§")'),
    ("mailer.php", "weak", "$mail->Password   = '§';"),
]
_HARMLESS = [
    (
        "yarn.lock",
        "sha",
        'jsonwebtoken@^9.0.0:\n  resolved "https://registry.example/jsonwebtoken-9.0.2.tgz#§"',
    ),
    ("pnpm-lock.yaml", "b64", "  '@octokit/auth-token@4.0.0':\n    resolution: {integrity: sha512-§}"),
    ("Cargo.lock", "long", 'name = "password-hash"\nversion = "0.5.0"\nchecksum = "§"'),
    ("Gemfile.lock", "", "    devise_token_auth (1.2.2)\n    strong_password (0.0.10)"),
    ("flake.lock", "b64", '"secrets": {\n  "locked": {\n    "narHash": "sha256-§"'),
    (".terraform.lock.hcl", "b64", 'provider "hashicorp/vault" {\n  hashes = [\n    "h1:§",'),
    ("WORKSPACE", "long", 'http_archive(\n    name = "rules_secret",\n    sha256 = "§",\n)'),
    ("Formula/pass.rb", "long", 'class Pass < Formula\n  sha256 arm64_sonoma: "§"'),
    ("Password.prefab.meta", "hex", "fileFormatVersion: 2\nguid: §"),
    ("Login.storyboard", "", '<outlet property="password" destination="Xk3-Ab-9fQ" id="b7R-2c-Lm4"/>'),
    ("Product.wxs", "uuid", '<Component Id="LicenseKey" Guid="§">'),
    ("sonar-project.properties", "key", "sonar.projectKey=shop_api_§"),
    ("wrangler.toml", "hex", '[[kv_namespaces]]\nbinding = "TOKENS"\nid = "§"'),
    (
        "cdk.out/stack.json",
        "",
        '"Secret": {"Ref": "DatabaseSecret3B817195"},\n"Password": {"Ref": "Pw9F2A11C0"}',
    ),
    (
        "iam.tf",
        "",
        "access_key = aws_iam_access_key.ci_2024.id\ntoken = data.aws_eks_cluster_auth.k8s01.token",
    ),
    ("vault.hcl", "", 'secret = "kv/data/prod/eu1/db"\ntoken_file = "/run/secrets/vault-token"'),
    ("argocd-secret.yaml", "key", 'admin.password: "$2a$10$§"\nadmin.passwordMtime: "2024-03-01T10:00:00Z"'),
    ("slapd.conf", "key", "rootpw {SSHA}§"),
    ("grants.sql", "sha", "CREATE USER app IDENTIFIED BY PASSWORD '*§';"),
    ("roles.sql", "b64", "ALTER ROLE app PASSWORD 'SCRAM-SHA-256$4096:§$§';"),
    ("authelia/users.yml", "key", 'password: "$argon2id$v=19$m=65536,t=3,p=4$§"'),
    (".drone.yml", "long", "password:\n  from_secret: docker_password\n---\nkind: signature\nhmac: §"),
    ("mvn/settings.xml", "b64", "<password>{§}</password>"),
    ("dns/shop.zone", "blob", 'mail._domainkey IN TXT "v=DKIM1; k=rsa; p=§"'),
    ("jwks.json", "blob", '{"keys": [{"kty": "RSA", "kid": "2024a", "e": "AQAB", "n": "§"}]}'),
    ("push.js", "key", "const applicationServerKey = urlBase64ToUint8Array('BEl62§');"),
    ("head.html", "key", '<meta name="google-site-verification" content="§" />'),
    ("form.html", "key", '<input type="hidden" name="csrf_token" value="§">'),
    ("analytics.ts", "hex", "export const MIXPANEL_TOKEN = process.env.MIXPANEL_TOKEN; // project §"),
    (
        "billing.ts",
        "key",
        'const PADDLE_CLIENT_TOKEN = import.meta.env.VITE_PADDLE;\nconst PRICE_KEY = "price_§";',
    ),
    (
        "avatar.ts",
        "uuid",
        'const url = "https://firebasestorage.googleapis.com/v0/b/shop/o/a.png?alt=media&token=§";',
    ),
    ("Lexer.java", "", 'static final String NUMBER_TOKEN = "[0-9]+(\\\\.[0-9]+)?([eE][+-]?[0-9]+)?";'),
    ("Ldap.cs", "", 'const string ResetPassword = "00299570-246d-11d0-a768-00aa006e0529";'),
    ("Prefs.kt", "", 'const val KEY_AUTH_TOKEN = "com.shop.prefs.v2.AUTH_TOKEN"'),
    ("errors.go", "", 'ErrInvalidToken = "AUTH_E4012_InvalidToken"\nErrWeakPassword = "ERR-1042-Weak"'),
    ("shader.py", "", 'render_pass = "GBuffer2Depth_v3"\nfirst_pass = "x264-2Pass"'),
    (
        "tokenizer_config.json",
        "",
        '"eos_token": "<|im_end|>",\n"pad_token": "<|reserved_special_token_250|>"',
    ),
    (
        "tasks/main.yml",
        "",
        "password: \"{{ lookup('password', 'creds/db length=15 chars=ascii_letters') }}\"",
    ),
    ("features/login.feature", "chosen", 'When I sign in with the password "§"'),
    ("CHANGELOG.md", "sha", "* **auth:** refresh the token: [§](https://example.com/commit/§)"),
]


def secret() -> list[Form]:
    values = _values()
    return [Form(path, text.replace("§", values[kind]) + "\n", values[kind]) for path, kind, text in _SECRET]


def harmless() -> list[Form]:
    values = _values()
    return [Form(path, text.replace("§", values.get(kind, "")) + "\n", "") for path, kind, text in _HARMLESS]
