"""How deep a review goes. Size and risk add depth; they never switch the gate off."""

import re

from adversarial_gate.domain.change import Change, File, Tier
from adversarial_gate.domain.config import Config
from adversarial_gate.resolve.inert import is_inert
from adversarial_gate.resolve.kinds import is_prose
from adversarial_gate.system.paths import matcher
from adversarial_gate.system.text import count

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_RISK_WORDS = frozenset(
    """auth authn authz oauth authentication authenticate authenticator authorization authorisation authorize
    authorizer login logout signin sso saml oidc jwt password passwords passwd credential credentials
    permission permissions acl rbac csrf security secrets crypto crypt cryptography encrypt encryption decrypt
    cipher ciphers tls ssl payment payments billing invoice invoices refund refunds migration migrations
    migrate deploy deployment deployments terraform helm kubernetes""".split()  # noqa: SIM905
)
_RISK_FILES = re.compile(
    r"""(?:^|/)(?:
      \.github/(?:workflows|actions)/ | \.circleci/ | \.buildkite/ | \.ci/ | \.husky/ | k8s/ | alembic/
      | (?:docker|container)file[^/]*$ | (?:docker-)?compose[^/]*\.ya?ml$ | [^/]*\.(?:tf|gemspec|csproj)$
      | (?:\.gitlab-ci|\.travis|azure-pipelines|bitbucket-pipelines|action|lefthook)\.ya?ml$
      | (?:jenkinsfile|procfile|codeowners|gemfile|pipfile|go\.mod|cargo\.toml|pom\.xml|mix\.exs)$
      | (?:package|composer)\.json$ | pyproject\.toml$ | setup\.(?:py|cfg)$ | build\.gradle(?:\.kts)?$
      | (?:requirements|constraints)(?:[^/]*|/[^/]*)\.(?:txt|in)$ | [^/]*-requirements\.(?:txt|in)$
      | \.(?:adversarial-review\.toml|pre-commit-config\.yaml|gitattributes|gitmodules|npmrc)$
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_AGENT_FILES = re.compile(
    r"^(?i:agents|claude|review)\.md$|(?:^|/)(?:(?:AGENTS|CLAUDE|GEMINI|REVIEW|SKILL)(?:\.\w+)?\.md$"
    r"|\.(?:claude|codex|gemini|agents|cursor)/|\.mcp\.json$|\.cursorrules$|copilot-instructions\.md$)"
)


def is_risky(file: File, config: Config) -> bool:
    return any(_is_risk_path(path, config) for path in {file.path, file.old_path})


def choose_tier(change: Change, config: Config, requested: Tier | None) -> tuple[Tier, str]:
    if not change.files:
        return "checks", "nothing changed"
    if requested:
        return requested, "checks only" if requested == "checks" else "on request"
    if change.target.whole_files:
        return "standard", "whole files"
    if risky := next((file for file in change.files if is_risky(file, config)), None):
        return "deep", f"risk path {risky.path}"
    if all(map(is_inert, change.files)):
        return "checks", "nothing executable changed"
    if change.lines >= config.deep_lines:
        return "deep", count(change.lines, "changed line")
    return "standard", "code changed"


def _is_risk_path(path: str, config: Config) -> bool:
    if _AGENT_FILES.search(path) or matcher(config.risk_paths)(path):
        return True
    if is_prose(path):  # A page about authentication is not authentication.
        return False
    return bool(_RISK_FILES.search(path)) or not _RISK_WORDS.isdisjoint(map(str.lower, _WORD.findall(path)))
