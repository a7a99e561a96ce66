"""The secrets that their own shape gives away: well-known tokens, private keys and the passwords of connection strings.

Every pattern takes time in proportion to the text. A repeat is bounded, or cannot run over the start of the next try.
"""

import base64
import re
from collections.abc import Iterator
from typing import NamedTuple

from kdrift_nb.redaction import names
from kdrift_nb.redaction.search import Span, inside_base64


class Token(NamedTuple):
    start: str  # A pattern of letters, digits, "_", "." and "-", with which a word starts.
    rest: str


TOKENS = {
    "1Password": Token("ops_eyJ", r"[\w+/=-]{40,}"),
    "age": Token("AGE-SECRET-KEY-1", "[A-Z0-9]{40,}"),
    "Atlassian": Token("ATATT3", r"[\w=-]{40,}"),
    "AWS": Token("A[KS]IA", r"[A-Z0-9]{16}\b"),
    "Databricks": Token("dapi", "[0-9a-f]{32}"),
    "DigitalOcean": Token("do[por]_v1_", "[0-9a-f]{40,}"),
    "Discord webhook": Token(r"discord(?:app)?\.com", r"/api/webhooks/[0-9]{1,30}/[\w-]{20,}"),
    "Docker Hub": Token("dckr_[po]at_", r"[\w-]{20,}"),
    "Doppler": Token(r"dp\.(?:st|pt|sa|ct)\.", r"[\w.-]{30,}"),
    "GitHub": Token("gh[pousr]_", "[A-Za-z0-9]{20,}"),
    "GitHub, fine-grained": Token("github_pat_", r"\w{20,}"),
    "GitLab": Token("gl(?:pat|dt|rt|ptt|cbt|oas|soat|ft|imt|agent)-", r"[\w.-]{20,}"),
    "Google API key": Token("AIza", r"[\w-]{30,}"),
    "Google OAuth": Token(r"GOCSPX-|ya29\.", r"[\w.-]{20,}"),
    "Grafana": Token("glsa_|glc_", r"[\w+/=]{30,}"),
    "Hugging Face": Token("hf_", "[A-Za-z0-9]{30,}"),
    "JWT": Token("eyJ", r"[\w-]{8,}+\.[\w-]{2,}+\.[\w.-]*"),
    "New Relic": Token("NRAK-", "[A-Z0-9]{20,}"),
    "npm": Token("npm_", "[A-Za-z0-9]{30,}"),
    "OpenAI and Anthropic": Token("sk-", r"(?:(?:proj|svcacct|admin|ant|or)-[\w-]{20,}|[A-Za-z0-9]{32,})"),
    "OpenShift": Token("sha256", r"~[\w-]{40,}"),
    "Pulumi": Token("pul-", "[0-9a-f]{40}"),
    "PyPI": Token("pypi-AgE", r"[\w-]{20,}"),
    "RubyGems": Token("rubygems_", "[0-9a-f]{40,}"),
    "SendGrid": Token(r"SG\.", r"[\w-]{16,64}\.[\w-]{16,}"),
    "Sentry": Token("sntry[su]_", r"[\w+/=]{30,}"),
    "Shopify": Token("shp(?:at|ca|pa|ss)_", "[0-9a-fA-F]{32}"),
    "Slack": Token("xox[abeoprs]-|xapp-", "[0-9][A-Za-z0-9-]{9,}"),
    "Slack webhook": Token(r"hooks\.slack\.com", r"/(?:services|workflows|triggers)/[\w/-]{16,}"),
    "Stripe": Token("[sr]k_(?:live|test)_|whsec_", "[A-Za-z0-9]{16,}"),
    "Tailscale": Token("tskey-", r"[a-z]{1,10}-[\w-]{20,}"),
    "Teams webhook": Token(r"webhook\.office\.com", r"/webhookb2/[\w@/-]{20,}"),
    "Telegram": Token(r"api\.telegram\.org", r"/bot[0-9]{1,16}:[\w-]{30,}"),
    "Vault": Token(r"hv[sbr]\.", r"[\w-]{20,}"),
}
_TOKEN = re.compile(r"(?<![\w-])(?:" + "|".join(f"(?:{start}){rest}" for start, rest in TOKENS.values()) + ")")

_KEY_ARMOUR = ("PRIVATE KEY-----", "PRIVATE KEY BLOCK-----")
_ENCODED_ARMOUR = tuple(form for text in _KEY_ARMOUR for form in inside_base64(text.encode()))
_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----\s*+(.+?)(?:-----END [A-Z0-9 ]{1,40}-----|\Z)", re.DOTALL)

_ARGUMENT = r"""["']?([^\s"']{1,256})"""
_OPTIONS = r"(?: ++(?!curl|mysql|mariadb|redis-cli|sshpass|docker|helm|mongo)[^\s|;&]{1,200}+){0,16}? ++"
# Each pattern's group is a password. The pattern is tried only on a text that has the sign beside it.
_PASSWORDS = [
    (sign, re.compile(pattern))
    for sign, pattern in (
        # Digits after the colon that end the host are a port, and @sha256: starts an image's digest.
        ("@", r"""://[^/\s:\["]{0,256}+:(?![0-9]+[/?#,;'])((?:(?!://)[^\s"]){1,1024})@(?!sha256:)"""),
        ("@", r"://((?=[a-zA-Z]*+[0-9])[A-Za-z0-9]{20,256}+):?@"),  # A token as the user.
        ("@", r"""(?<![^\s"'=])[\w.-]{1,64}+:(?!//)([^\s"']{1,256})@(?:(?:tcp6?|unix|cloudsql)\(|/\w)"""),  # Go.
        ("@", r"""(?<![^\s"'=])[\w.-]{1,64}+:([^\s"'@/]{1,256}+)@(?!sha256:)[\w.-]{1,256}+:[0-9]"""),
        ("jdbc:oracle:", r"jdbc:oracle:\w{1,8}:\w{1,64}/([^\s@]{1,256}+)@"),
        ("curl", rf"""\bcurl{_OPTIONS}(?:-u|--user)[ =]?["']?[^\s:"']{{0,256}}+:([^\s"']{{1,256}})"""),
        ("mysql", rf"\bmysql\w{{0,8}}{_OPTIONS}-p{_ARGUMENT}"),
        ("mariadb", rf"\bmariadb[\w-]{{0,8}}{_OPTIONS}-p{_ARGUMENT}"),
        ("redis-cli", rf"\bredis-cli{_OPTIONS}-a {_ARGUMENT}"),
        (" -p ", rf"\b(?:sshpass|(?:docker|helm registry) login|mongo(?:sh|dump|restore)?){_OPTIONS}-p {_ARGUMENT}"),
        ("identified", r"(?i)\bidentified (?:with \w{1,40} )?by '([^'\n]{1,256})'"),
        ("$", r"(\$(?:2[aby]\$[0-9]{2}|apr1|argon2id?|[156])\$[\w./$=,+]{20,})"),  # A hash lets one test guesses.
    )
]
_SCHEME = re.compile(r"\b(?:([Bb]earer|BEARER)|[Bb]asic) ([\w.~+/-]{8,}+=*+)")

# In a text that has anything of this module's, one of these is found in some word, unless the text has "@" or "$".
SIGN = re.compile(
    rf"(?<![\w-])(?:{'|'.join(token.start for token in TOKENS.values() if token.start != 'sha256')})"
    rf"|{'|'.join(map(re.escape, _ENCODED_ARMOUR))}|PRIVATE|\b(?:[Bb]earer|BEARER|[Bb]asic|(?i:identified))\b"
    r"|\b(?:curl|mysql|mariadb|redis-cli|sshpass|login|mongo)"
)
# What no single word shows.
SIGN_IN_PUNCTUATION = re.compile(r"@(?!sha256:)|\$(?:[1256]|apr1|argon2)|~(?<=sha256~)")


def tokens_in(text: str) -> Iterator[Span]:
    """Where the tokens and private keys are. Of a private key in base64, that is the whole text."""
    if any(form in text for form in _ENCODED_ARMOUR):
        yield 0, len(text)
    if "PRIVATE KEY" in text:
        yield from ((key.start(1), key.start(1) + len(key[1].rstrip())) for key in _PRIVATE_KEY.finditer(text))
    yield from (token.span() for token in _TOKEN.finditer(text))


def spans_in(text: str) -> Iterator[Span]:
    yield from tokens_in(text)
    lower_case = text.lower()
    for sign, pattern in _PASSWORDS:
        if sign in lower_case:
            yield from (found.span(1) for found in pattern.finditer(text) if not names.is_reference(found[1]))
    for found in _SCHEME.finditer(text):
        if (not names.is_words(found[2])) if found[1] else _is_user_and_password(found[2]):
            yield found.span(2)


def _is_user_and_password(encoded: str) -> bool:
    try:
        return ":" in base64.b64decode(f"{encoded}==").decode()
    except ValueError:
        return False
