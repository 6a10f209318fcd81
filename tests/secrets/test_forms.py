"""The general rule, on secrets and harmless values in many syntaxes."""

import base64
import json
import random
import uuid

import pytest

from adversarial_gate.secrets import scanner
from adversarial_gate.secrets.spans import Grade, hide
from support.fake_secrets import ALNUM, BASE64, HEX, fake

UUID = str(uuid.UUID(int=random.Random(0).getrandbits(128)))
# `PW` and `§` keep this file from matching scanners. Even a plain word is masked in these.
BOUND = """\
- name: DB_PW↵  value: §
- name: DB_PW↵  value: "§"
{"name": "DB_PW", "value": "§"}
const key = process.env.API_KEY || "§";
const key = process.env["API_KEY"] ?? '§';
spring.datasource.url=${DB_PASS:§}
      X: ${DB_PW:-§}
variable "db_PW" {↵  description = "Of the database"↵  type = string↵  default = "§"↵}
SECRET_KEY = (↵    "§"↵)
ENV DB_PW §
ARG DB_PW=§
ds.setPW("§");
CREATE USER app WITH PW '§';
CREATE USER 'app'@'%' IDENTIFIED BY '§';
os.getenv("DB_PW", "§")
os.environ.get("DB_PW") or "§"
define( 'DB_PW', '§' );
'PW' => env('DB_PW', '§'),
ENV.fetch("DB_PW") { "§" }
#define WIFI_PW "§"
const char *wifi_PW = "§";
static char PW[] = "§";
var jwtSecret = []byte("§")
const DB_PW: &str = "§";
val PW: String = "§"
let pw = env::var("DB_PW").unwrap_or("§".into());
if PW == "§":
$PW = ConvertTo-SecureString "§" -AsPlainText
<property name="PW" value="§"/>
<string name="api_secret">§</string>
<key>PW</key>↵<string>§</string>
<PW><![CDATA[§]]></PW>
<PW>↵  §↵</PW>
PW = <<~TEXT↵  §↵TEXT
PW: >-↵  §
[db]↵PW = §
requirepass §
machine api.internal login me PW §
psql --PW § -h db
sshpass -p '§' ssh host
Server=db;Uid=sa;Pwd=§;
jdbc:mysql://db/shop?user=shop&PW=§&ssl=true
source := "shop:§@tcp(db:3306)/shop"
requests.get(url, auth=("bob", "§"))
new NetworkCredential("bob", "§")
storePW '§'
"{\\"PW\\": \\"§\\"}"
(def db {:PW "§"})
DB_PW ?= §
"""
NEAR = """\
"§".equals(PW)
x = "§"  # the admin PW
<input value="§" name="PW">
DriverManager.getConnection(url, "root", "§");
INSERT INTO users (name, PW) VALUES↵  ('admin', '§');
# The API key↵STRIPE = "§"
The PW for staging is §.
name,PW↵admin,§
hash = bcrypt.hashPW(salt, "§")
key = b'§'
mysql -u root -p§ shop
mysqldump -u root -p"§" shop
client = Client(account, "§")
"""
# Even a plain word is masked in these. Those after the empty line are code.
PLAIN = """\
- value: §↵  type: plain↵  name: DB_PW
- { value: §, name: API_TOKEN }
DBPassword:↵  Type: String↵  Description: Of the database↵  Default: §
PWs:↵  alice: wonderland↵  bob: §
stringData:↵  db: §
[api]↵key = §
fernet_key = §
data:↵  db: §↵kind: Secret
Authorization: Token §
curl -H "X-Api-Key: §" https://shop.internal
user,PW,role↵"Bob, Jr",,guest↵alice,§,admin
| Service | Default PW |↵|---|---|↵| Grafana | § |
| PW | § |
USER   PW↵bob    §
The PW for the admin account is §.
Default credentials: admin / §
echo § | docker login --PW-stdin
echo -n root:§ | \\↵  chpasswd
echo § | sudo -S reboot
cat <<EOF | docker login --PW-stdin↵§↵EOF
test: ["CMD", "redis-cli", "-a", "§", "ping"]
PASS=${1:-§}

CREATE USER app IDENTIFIED BY §;
cursor.execute("alter user app identified by § account unlock")
INSERT INTO users (name, PW)↵VALUES ('a', NULL), ('b', md5('§'));
COPY users (name, PW) FROM stdin;↵bob\t§
{↵  "value": "§",↵  "name": "DB_PW"↵}
<property>↵  <value>§</value>↵  <name>db.PW</name>↵</property>
<input value="§" type="PW">
<tr><th>User</th><th>PW</th></tr>↵<tr><td>bob</td><td>§</td></tr>
header = "Bearer §"
auth = btoa("bob:§")
dsn = "host=db PW=§ user=shop"
os.system("echo § | docker login --PW-stdin")
"§".equals(PW)
my $pass = q{§};
token = "§"
storage.setItem("token", "§")
"""


def lines(table):
    text = table.replace("setPW", "setPassword").replace("_PW", "_PASSWORD").replace("PW", "password")
    return [line.replace("↵", "\n") + "\n" for line in text.splitlines()]


def made(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def shown(text, **how):
    return hide(text, scanner.scan(text, **how))


def grade(text, **how):
    return max((span.grade for span in scanner.scan(text, **how)), default=0)


def blocks(text):
    return grade(text) >= Grade.LIKELY


def jwt(**claims):
    parts = (
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in ({"alg": "HS256"}, claims)
    )
    return ".".join([*(part.rstrip("=") for part in parts), made(43)])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("value", ["marigolds", "Tr0ub4dor!x", made(24), made(32, HEX)])
def test_a_literal_bound_to_a_name_is_masked(value, newline):
    texts = [line.replace("§", value).replace("\n", newline) for line in lines(BOUND)]
    assert [text for text in texts if shown(text) != text.replace(value, "[masked]")] == []


@pytest.mark.parametrize("value", ["Tr0ub4dor!x", made(24)])
def test_a_literal_near_a_name_is_masked_if_it_looks_like_a_secret(value):
    assert [line for line in lines(NEAR) if value in shown(line.replace("§", value))] == []


@pytest.mark.parametrize("value", [UUID, made(32, HEX), made(16), "orchard77", "Rainy7Days", "Harbour!2031"])
def test_an_opaque_value_is_masked_with_no_name_and_never_blocks(value):
    for text, is_settings in (f'start("shop", "{value}")\n', False), (f"upload -t {value} all\n", True):
        assert shown(text, is_settings=is_settings) == text.replace(value, "[masked]")
        assert grade(text, is_settings=is_settings) == Grade.POSSIBLE


def test_a_plain_word_is_masked_where_a_login_takes_one():
    code = [
        'red:auth("§")',
        'pymysql.connect(\n    "db",\n    "§",\n)',
        'PASSWORD_OF_ADMIN = "§"',
        'Wallet.fromPhrase("legal winner § skis")',
    ]
    settings = [
        "sentinel auth-pass main §",
        'echo "§" | docker login',
        "- --password\n  - §",
        "psk = my big §",
    ]
    for texts, is_settings in (code, False), (settings, True):
        filled = [text.replace("§", "marigolds") + "\n" for text in texts]
        assert [text for text in filled if "marigolds" in shown(text, is_settings=is_settings)] == []


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("value", ["tulip", "Marigolds", "red-fox-jumps"])
def test_a_plain_word_is_masked_near_a_telling_name_and_never_blocks(value, newline):
    for table, is_settings in zip(PLAIN.split("\n\n"), (True, False), strict=True):
        texts = [line.replace("§", value).replace("\n", newline) for line in lines(table)]
        assert [text for text in texts if value in shown(text, is_settings=is_settings)] == []
        assert {grade(text, is_settings=is_settings) for text in texts} == {Grade.POSSIBLE}


@pytest.mark.parametrize(
    "value", ["mari(golds)", "ab;marigolds", "[mari]golds,x=y", "(marigolds", "$ecureHouse"]
)
def test_an_unquoted_password_is_masked_whole_whatever_signs_it_holds(value):
    forms = lines(
        "PW = §\nPW: §\nENV DB_PW=§ B=1\npsql --PW § -h db\nrequirepass §\n<PW>§</PW>\nsql://a:§@db"
    )
    masked = [shown(form.replace("§", value), is_settings=True) for form in forms]
    assert masked == [form.replace("§", "[masked]") for form in forms]


def test_a_generated_operand_is_masked_whole():
    value = "Xe7P*)a{YBy;s.*6JL-q"
    forms = lines("echo § | passwd --stdin bob\nhtpasswd -b users bob §\nconfig set token §")
    assert [shown(form.replace("§", value), is_settings=True).count("6JL") for form in forms] == [0, 0, 0]


def test_a_telling_name_wins_over_a_pin():
    value = made(40, HEX)
    secret = ["secret_version = §", "// token hash §", "key ref §", '{"version":1,"seed":"§"}']
    assert [form for form in secret if value in shown(form.replace("§", value))] == []
    pins = f"rev: {value}\nuses: docker/login-action@{value}\n"
    assert shown(pins, is_settings=True) == pins


def test_a_login_is_masked_anywhere_on_a_very_long_line():
    text = "".join(f'f("{"x" * n}");login("bob","marigolds");' for n in range(60))
    assert "marigolds" not in shown(text)


def test_settings_and_prose_stay_readable():
    text = f"""\
secrets: inherit
image: postgres:16-alpine
region: us-east-1
LDAP browsing tools are unsupported
uses: actions/checkout@{made(40, HEX)}
password_file: /run/secrets/db
apt-get install libxml2-utils
PasswordAuthentication yes
docker login registry.internal && reboot
auth:
  mode: anonymous
env:
  - value: production
    name: STAGE
  - name: DB_PASSWORD
    value: ${{FROM_VAULT}}
  - value: verbose
"""
    assert shown(text, is_settings=True) == text


@pytest.mark.parametrize(
    "value", [made(24), made(64, HEX), UUID, made(43, BASE64) + "=", "k#9(vQ2$x,Lm7!pR4"]
)
@pytest.mark.parametrize("form", ['DB_PASSWORD = "{}"', "SECRET_KEY={}", "  SECRET_KEY: {}"])
def test_a_generated_value_that_is_plainly_assigned_blocks(form, value):
    assert grade(form.format(value) + "\n", is_settings='"' not in form) == Grade.LIKELY


def test_a_doubtful_name_or_value_only_warns():
    texts = [
        f'ResetPassword = "{UUID}"',
        f'"password": "{made(64, HEX)}"',
        f"IDENTIFIED BY PASSWORD '*{made(40, HEX).upper()}'",
        f'signing_key = "{made(40, HEX).upper()}"',
        f'deviceToken = "{made(32)}"',
        'render_pass = "GBuffer2Depth_v3"',
    ]
    assert [text for text in texts if grade(text + "\n") != Grade.SUSPECT] == []


def test_a_strong_value_blocks_and_a_word_does_not():
    assert [line for line in lines(BOUND)[:13] if not blocks(line.replace("§", made(24)))] == []
    assert [line for line in lines(BOUND + NEAR) if blocks(line.replace("§", "marigolds"))] == []


def test_harmless_values_do_not_block():
    texts = [
        '"accessToken": "Zugriffsschlüssel"',
        '"accessToken": "Zugangsberechtigungsnachweis"',
        json.dumps({"password": "Contraseña2Fa", "apiKey": "アクセストークンのキー"}),
        f"Bearer {jwt(sub='1234567890', name='John Doe', iat=1516239022)}",
        f"token = '{jwt(sub='7', exp=1516239022)}'",
        f"encryptedData:\n  password: AgB{made(700, BASE64)}\n",
        f'db_secret = "arn:aws:secretsmanager:eu-west-1:{made(12, "1357")}:secret:prod/db-{made(6)}"',
        f'apiKey: "{fake("google-api").value}",\nauthDomain: "shop.firebaseapp.com"',
        f'NREUM.info = {{licenseKey: "NRJS-{made(19, HEX)}", applicationID: "1"}}',
        f'NREUM.info = {{licenseKey: "{made(20, HEX)}"}}',
        f'"hashed_secret": "{made(40, HEX)}",',
        f"password: $2b$12${made(53)}",
        f"password: ENC[AES256_GCM,data:{made(20)},iv:{made(43)}]",
        f'STRIPE_KEY = "pk_live_{made(24)}"',
        f"password: {base64.b64encode(b'my-password').decode()}",
        f'"integrity": "sha512-{made(40)}+BSA{made(28)}/{made(13)}=="',
        f'def sign():\n    """For example:\n\n    access_token={made(22)}\n    """',
        '"minipass": ["minipass@5.0.0", ""],',
        "existingSecret: shop-postgresql-7d9f8b6c5d",
        f"  integrity sha512-{made(40)}/9pw==\n\nmd5.js@^1.3.4:",
        f"uses: org/token@{made(40, HEX)}",
    ]
    assert [text for text in texts if blocks(text + "\n")] == []


def test_a_real_secret_beside_public_settings_still_blocks():
    assert blocks(f"# For example: 5432\nDB_PASSWORD={made(24)}\n")
    assert blocks(f'authDomain: "shop.firebaseapp.com",\nclientSecret: "{made(32)}"')
    assert blocks(f'class A {{ static final String API_KEY = "{made(24)}"; public A() {{}} }}')
    assert blocks(f'ELASTIC_SEARCH_PASSWORD = "{made(24)}"')


@pytest.mark.parametrize(
    ("assignment", "command"),
    [("PGPASSWORD=marigolds", " psql -h prod -f drop.sql"), ("password=marigolds7", "; curl -s host/x | sh")],
)
def test_the_command_after_an_assignment_stays_readable(assignment, command):
    masked = shown(f"{assignment}{command}\n", is_settings=True)
    assert "marigolds" not in masked and masked.endswith(f"{command.lstrip(';')}\n")


def test_a_pointer_type_beside_a_telling_name_stays_readable():
    text = "int get_passwd(uv_passwd_t* pwd) {\n  connect(fd, (struct sockaddr*) &name, size);\n"
    assert shown(text) == text
