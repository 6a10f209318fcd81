"""Secrets that their shape gives away: private keys, URLs, headers and command lines."""

import re
from collections.abc import Iterator

from adversarial_gate.secrets.spans import PRIVATE_KEY, Grade, Span
from adversarial_gate.secrets.values import PUBLISHED, is_random, key_grade, may_be_password, password_grade
from adversarial_gate.system.patterns import pattern

_URL = pattern(r"""://[^\s:/@"'`]{0,128}:([^\s/"'`]{3,256})@(?=[\w\[$%{])""")
_GO_DSN = pattern(r"""\w:([^\s:"'`]{3,128})$""")
_AT_HOST = pattern(r"@(?<=\S@)(?:(?P<go>tcp\()|[a-z][\w-]*[.:/]\w)")
_BEFORE_HOST = pattern(r"(?:thin:\w+/|\w(?<!mailto)(?<!sip)(?<!xmpp)(?<!acct):)([\w!#-]{6,64})$")
_LOCAL_HOST = pattern(r"@(?:localhost|127\.0\.0\.1)")
_HEADER = pattern(r"(?i)(?:(?<=bearer)|(?<=basic)|(?<=token)) ([\w.~+/-]{16,4000}={0,2})", re.ASCII)
_OPTION = pattern(
    r"""-(?<=[\s"']-)(?P<flag>[pPaw]|u|-user)(?P<gap>["'],\s{0,20}|[ ]?)
    (?P<quote>["']?)(?P<value>(?:(?!(?P=quote)(?<=["']))\S){3,128})""",
    re.VERBOSE,
)
_FED = pattern(r"""\|(?= ?(?:sudo -k?S|kinit|su )\b)""")
_ECHOED = pattern(r"""echo (?:-\w )?["']?(\S{3,128}?)["']? ?$""")
# For each option that takes a password, the command line up to it.
_COMMANDS = {
    "p": pattern(
        r"(?:(?:mysql|mariadb)\w*(?=.*(?:\W-p[^\s\"]| -p\")$)"
        r"|sshpass|(?:docker|podman|az|oc) login|mongo\w*)\b.*$"
    ),
    "P": pattern(r"sqlcmd .*$"),
    "a": pattern(r"redis-cli\b.*$"),
    "w": pattern(r"ldap\w+ .*$"),
    "u": pattern(r"curl (?:.|\\\r?\n)*$"),
}
# The engine reports an AWS key id only beside its secret, drops some Vault tokens, and lacks the third.
_PREFIXED = {
    "aws-access-token": pattern(r"A[KS]IA(?<![A-Za-z0-9+/]....)[A-Z0-9]{16}(?![A-Za-z0-9+/])"),
    "vault-service-token": pattern(r"hvs\.[\w-]{90,}"),
    "google-oauth-secret": pattern(r"GOCSPX-[\w-]{28}"),
}
# Vendors change the length of their keys more often than the prefix.
_LOOSELY_PREFIXED = (pattern(r"sk-(?<![\w-]...)[\w-]{32,}"), pattern(r"SK(?<!\w..)[0-9a-f]{32}\b"))
_PREFIX = pattern(r"A[KS]IA|hvs\.|GOCSPX-|sk-|SK")
_KEY_START = pattern(r"PRIVATE KEY(?: BLOCK)? ?----|Private-Lines: \d")
_KEY_RUN = pattern(r"(?<!\\)(?:[A-Za-z0-9+/=]|\\/)+|---- ?(?:END|BEGIN)|Private-MAC")


def keys(text: str, tokens: list[tuple[int, int]]) -> Iterator[Span]:
    """The text must be ASCII. Each of these keys holds one of the `tokens`, its long runs of base64."""
    if tokens:
        yield from _private_keys(text)
    if not any(_PREFIX.search(text, max(0, start - 4), end) for start, end in tokens):
        return
    for kind, form in _PREFIXED.items():
        yield from (Span(*match.span(), kind, provider_grade(match[0])) for match in form.finditer(text))
    for match in (match for form in _LOOSELY_PREFIXED for match in form.finditer(text)):
        if grade := key_grade(match[0]):
            yield Span(*match.span(), "api-key", Grade.LIKELY if grade == Grade.SUSPECT else grade)


def header(text: str, name_end: int) -> Iterator[Span]:
    """The credentials after the name of an HTTP scheme."""
    if (match := _HEADER.match(text, name_end)) and (grade := key_grade(match[1])):
        before = text[max(0, name_end - 46) : name_end].lower()
        in_header = "authorization" in before or before.endswith("bearer")
        grade = Grade.LIKELY if in_header and grade == Grade.SUSPECT else Grade.POSSIBLE
        yield Span(*match.span(1), "authorization-header", grade)


def provider_grade(value: str) -> Grade:
    """For a value in the format of a provider's keys."""
    is_made_up = re.search(r"(?i:example|placeholder|xxxxxx|abcdefgh)|12345678|0{12}|" + PUBLISHED, value)
    return Grade.POSSIBLE if is_made_up else Grade.CERTAIN


def _login_grade(password: str) -> Grade | None:
    from adversarial_gate.secrets import blocking

    grade = password_grade(password)
    if grade is None and may_be_password(password):
        return Grade.POSSIBLE
    return blocking.login_grade(password) if grade == Grade.SUSPECT else grade


def logins(text: str) -> Iterator[Span]:
    """Passwords in addresses and command lines. The text must be ASCII."""
    for match in _URL.finditer(text):
        if grade := _login_grade(match[1]):
            is_local = _LOCAL_HOST.match(text, match.end(1))
            yield Span(*match.span(1), "url-password", Grade.POSSIBLE if is_local else grade)
    for address in _AT_HOST.finditer(text):
        at = address.start()
        login = (_GO_DSN if address["go"] else _BEFORE_HOST).search(text, max(0, at - 130), at)
        if login and (grade := _login_grade(login[1])):
            yield Span(*login.span(1), "url-password", grade if address["go"] else Grade.POSSIBLE)
    for pipe in _FED.finditer(text):
        fed = _ECHOED.search(text, max(0, pipe.start() - 150), pipe.start())
        if fed and may_be_password(fed[1]):
            yield Span(*fed.span(1), "password", Grade.POSSIBLE)
    for option in _OPTION.finditer(text):
        flag, (start, end) = option["flag"].lstrip("-")[0], option.span("value")
        if not _COMMANDS[flag].search(text, max(0, start - 300), option.end("flag") + 1):
            continue
        # The string that holds the command may end here.
        value = re.sub(r"""["'`]\W*$""", "", option["value"])
        end = start + len(value)
        if flag == "u":
            start = end - len(value.partition(":")[2])
        if start < end and (grade := _login_grade(text[start:end])):
            is_listed = "," in option["gap"] or text[option.start() - 1] in "\"'"
            yield Span(start, end, "password", Grade.POSSIBLE if is_listed else grade)


def _private_keys(text: str) -> Iterator[Span]:
    """Only the base64 of a key is masked, so that code can't hide between its first and last line."""
    done = 0
    for start in _KEY_START.finditer(text):
        if start.start() < done or "END " in text[max(0, start.start() - 20) : start.start()]:
            continue
        runs: list[tuple[int, int]] = []
        short: list[tuple[int, int]] = []
        done = start.end()
        for run in _KEY_RUN.finditer(text, done):
            if run[0].startswith(("----", "Private-MAC")):
                runs += short if runs and len(short) <= 2 else []  # The last line, and a PGP checksum.
                break
            if run.start() - done > (120 if runs else 300):
                break
            if len(run[0]) >= 40 or (runs and len(run[0]) >= 20 and is_random(run[0])):
                runs.append(run.span())
                done, short = run.end(), []
            elif len(run[0]) >= 4:
                short.append(run.span())
        if any(is_random(text[slice(*run)]) for run in runs):
            yield from (Span(*run, PRIVATE_KEY, Grade.CERTAIN) for run in runs)
