"""The one test of whether a name says that its value is a secret, be it a map key, a variable, a flag or a header.

A name is read as words, so DB_PASSWORD, db-password and dbPassword are alike. The words around "secret" or "key" often
say that the value only leads to a secret. Where the words leave that open, the look of the value decides.
"""

import re
from enum import IntEnum
from functools import lru_cache

LONGEST_NAME = 200


class Secrecy(IntEnum):
    """What a name says of its value."""

    NONE = 0
    DOUBTFUL = 1  # `key`, `tlsSecret`: more often a name. The value is secret if it is not made of words.
    AMBIGUOUS = 2  # `secret`: the value is secret unless it reads as the name of an object.
    LIKELY = 3  # `TOKEN_SLACK`: the value is secret unless it is a short number.
    CERTAIN = 4


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r"pass[_-]?(?:word|wd|phrase|code)(s(?![a-z]))?", re.IGNORECASE)
_ENCODING = re.compile(r"b(?:ase)?64", re.IGNORECASE)
_STEM = re.compile(
    "password|token|secret|credential|cred|key|pass|pwd|pw|psk|authorization|auth|bearer|cookie|salt|sig|jwt|pat"
)
_SECRET_WORD = re.compile(f"(?P<glued>[a-z]*?)(?P<stem>{_STEM.pattern})(?P<plural>s?)")
_GLUED_TO_PASS = _set("require db user admin root store key smtp mail bind master ssh pg mysql redis sql ftp ldap d")
_NOT_KEYS = _set("mon tur don hoc joc whis hot val turn")
_DOUBTFUL_STEMS = _set("auth cookie salt sig jwt pat")

# At the end of a name, these change nothing.
_FILLERS = _set("value data string str text txt plain plaintext raw hex pem encoded content contents hash default")
# At the end of a name, these say that the value is a fact about a secret, or a whole configuration file.
_FACTS = _set("""
    name names ref refs reference namespace selector id ids arn version label labels annotation annotations alias
    file files filename filepath path paths dir directory folder location mount volume source from env var variable
    url urls uri endpoint host hostname address addr port server domain issuer audience audiences region project
    type types kind format mode method methods provider providers backend driver engine class store manager plugin
    algorithm algorithms alg encoding encryption encoder cipher scheme strategy policy usage usages scope scopes
    size length len count limit min max bits ttl timeout lifetime lifespan expiry expiration expires age interval
    duration period seconds minutes hours days time validity rotation enabled enable disabled required optional less
    header field param parameter attribute claim property column prefix suffix pattern regex separator delimiter
    template command cmd script helper description title hint prompt message placeholder image tag repository
    username email role group owner operator checksum fingerprint authentication level status stdin
    yaml yml json xml ini toml conf cfg config properties sh py js lua rb tpl tmpl html md sql pub crt
""")
# Anywhere before "secret", "key" or "token", these say that the value is a name, or is public.
_REFERRING = _set("existing checksum public pub topology pull")
# Right before "secret", these mostly mean a Secret, and right before "key" a key in a map or a table.
_BEFORE_OBJECT = _set("""
    tls ssl cert certs certificate ca credential credentials creds password token key keys config env external
    kubernetes kube from use create ingress registry account default extra source target
""")
_BEFORE_MAP_KEY = _set("""
    password token user username name id url host port database email map config configmap file values data field
    label labels annotation selector taint toleration node zone tag group message time level log json attribute
    header context cache sort partition primary foreign unique idempotency routing hash shard row object index
    lookup match source target parent lock election ring prefix project ca cert certificate kms trace span metric
""")
_BEFORE_ROUTE = _set("proxy fastcgi uwsgi scgi grpc memcached first second single multi by")
_BEFORE_REAL_KEY = _set("api access secret private master license signing encryption")

_SWITCH = re.compile(
    r"true|false|yes|no|on|off|y|n|enabled?|disabled?|none|null|nil|auto|always|never|required|optional|include|omit"
    r"|bearer|basic|string|[^a-z0-9]{1,3}|\*+",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(ms|[smhdkKMG]|[KMG]i)?")
_URL = re.compile(r"[a-z][a-z0-9+.-]{0,30}://\S*")
_PATH = re.compile(r"(?:\.{0,2}|~|[A-Z]:)(?:[/\\][\w.@*-]++)++/?")
_FILE = re.compile(r"[\w./-]+\.(?:key|pem|crt|pub|json|ya?ml|txt|conf|p12|pfx|jks|gpg|asc|env|properties)")
_PUBLIC = re.compile(r"ssh-(?:rsa|ed25519|dss) |ecdsa-sha2-|-----BEGIN (?:PGP |RSA )?(?:PUBLIC|CERTIFICATE)|age1")
# Words in one case or in camel case. One digit may follow, as in oauth2 and k8s.
_WORDS = re.compile(
    r"(?:[A-Z]{1,20}+(?![a-z])|[A-Z]?[a-z]{1,15}+)(?:[A-Z][a-z]{2,20}+|[A-Z]{2,5}+(?![a-z]))*+(?:[0-9][a-z]?)?"
    r"|[0-9]{1,2}|(?:sha|aes|x|[HRE]S)-?(?:128|256|384|509|512)|base64"
)
_BETWEEN_WORDS = re.compile(r"[\s_./\\:,@*#`|()\[\]{}=\"'<>-]+")
_OBJECT_NAME = re.compile(r"[a-z0-9]++(?:[-./][a-z0-9]++)++")
_SUBSTITUTION = re.compile(
    r"\{\{[^{}]*+\}\}|\$\w*+\{[^{}]*+\}+|\$\([^()]*+\)+|[#%]\{[^{}]*+\}|<%[^<>]*+>|%\(\w++\)s|%[A-Za-z_]++%"
    r"|(?<![a-z])\$[A-Z_][A-Z0-9_]*+(?![a-z])|\$[0-9]$|^\{[a-z_.]++\}$"
)
_REFERENCE = re.compile(
    r"\{\{|\$[({]$|<[A-Za-z _:/#.-]+>$|%[sv]$|__[A-Z_]+__$|\$[a-z]+(?:[_.:-][A-Za-z]++)++$|\$(?:password|token|secret)$"
    r"|(?:vault|file|ref\+\w+):[\w-]*/|env:[A-Z_]+$|arn:aws|projects/[\w-]+/|os\.environ|ENV\["
    r"|(?:var|local|data|env|process\.env|self|\.Values)\.[A-Za-z_][\w.]*$|[a-z_][A-Za-z_.]*\((?:[\"'$]|[a-z_.]*\)|$)"
)


@lru_cache(maxsize=8192)
def secrecy(name: str, parent: str = "") -> Secrecy:
    """`parent` is the key of the map that has this name as a key."""
    if len(name) > LONGEST_NAME:
        name = name[-LONGEST_NAME:]
    own, above = _of_name(name), _words(parent[-LONGEST_NAME:])
    if not above:
        return own
    if parent == "stringData":
        return Secrecy.CERTAIN
    if above[-1] in ("ref", "selector") or above[-2:] == ["secret", "keys"]:
        return Secrecy.NONE if name.lower().endswith("key") else min(own, Secrecy.DOUBTFUL)
    holds_several = above[-1] in ("passwords", "tokens", "keys", "apikeys", "secrets")
    if own is Secrecy.NONE and (name in _FILLERS or holds_several) and _of_name(parent[-LONGEST_NAME:]):
        return _of_name(f"{parent[-LONGEST_NAME:]}_{name}")
    return own


def may_say_secret(name: str) -> bool:
    """For the many words of a text, which would push real names out of the cache."""
    return _STEM.search(name[-LONGEST_NAME:].lower()) is not None and bool(_of_name(name[-LONGEST_NAME:]))


def _words(name: str) -> list[str]:
    name = _PASSWORD.sub(lambda found: "_passwords_" if found[1] else "_password_", _ENCODING.sub("_", name))
    return [word.lower() for word in _WORD.findall(name)]


def _of_name(name: str) -> Secrecy:
    domain, _, rest = name.rpartition("/")
    if "." in domain:  # The prefix of a label or an annotation says only whose it is.
        name = rest
    words = _words(name)
    while words and words[-1] in _FILLERS:
        words.pop()
    if words[-2:] == ["secret", "id"]:  # Vault's is a password, and other vaults' is a name.
        return Secrecy.DOUBTFUL
    if not words or words[-1] in _FACTS:
        return Secrecy.NONE
    found = Secrecy.NONE
    for position in reversed(range(len(words))):
        if not (word := _SECRET_WORD.fullmatch(words[position])):
            continue
        before, after = words[:position], words[position + 1 :]
        said = _of_word(word["stem"], word["glued"], before, is_variable=name.isupper())
        if word["plural"] and word["stem"] in ("key", "secret") and _BEFORE_REAL_KEY.isdisjoint(before[-1:]):
            said = min(said, Secrecy.CERTAIN if word["glued"] in _BEFORE_REAL_KEY else Secrecy.DOUBTFUL)
        if after:
            said = min(said, _with_more_words(word["stem"], [*before, word["glued"]], after, name))
        elif word["plural"]:
            said = min(said, Secrecy.LIKELY)
        found = max(found, said)
        if word["stem"] in ("key", "secret") and not after:  # In passwordKey and tokenSecret, the last word decides.
            break
    return found


def _of_word(stem: str, glued: str, before: list[str], *, is_variable: bool) -> Secrecy:
    """What a name says that ends in this word. A variable holds a secret more often than it names one."""
    previous = glued or (before[-1] if before else "")
    if stem in ("key", "secret", "token", "credential") and not _REFERRING.isdisjoint([*before, glued]):
        return Secrecy.DOUBTFUL if is_variable and "existing" not in before else Secrecy.NONE
    if stem == "key":
        if glued in _NOT_KEYS:
            return Secrecy.NONE
        if previous == "secret" and len(before) > 1 and not is_variable:  # tokenSecretKey: the token's key in a Secret.
            previous = before[-2]
        is_map_key = previous in _BEFORE_MAP_KEY or (before[-2:-1] == ["name"] and previous not in _BEFORE_REAL_KEY)
        return Secrecy.DOUBTFUL if is_map_key or not (previous or is_variable) else Secrecy.CERTAIN
    if stem == "secret":
        if previous in _BEFORE_OBJECT:
            return Secrecy.AMBIGUOUS if is_variable or previous in ("token", "key") else Secrecy.DOUBTFUL
        return Secrecy.AMBIGUOUS if previous in ("", "auth") and not is_variable else Secrecy.CERTAIN
    if stem in ("password", "token"):
        return Secrecy.CERTAIN
    if stem in ("pass", "pwd", "pw"):
        is_other_word = previous in _BEFORE_ROUTE or (glued and glued not in _GLUED_TO_PASS)
        return Secrecy.NONE if is_other_word else Secrecy.CERTAIN
    if (previous, stem) in (("master", "auth"), ("erlang", "cookie"), ("redis", "auth"), ("basic", "auth")):
        return Secrecy.CERTAIN
    if glued and stem != "credential":
        return Secrecy.NONE
    if stem in ("credential", "cred") and not is_variable:
        return Secrecy.AMBIGUOUS
    return Secrecy.DOUBTFUL if stem in _DOUBTFUL_STEMS else Secrecy.CERTAIN


def _with_more_words(stem: str, before: list[str], after: list[str], name: str) -> Secrecy:
    """The most that a name can say which goes on after the word: PASSWORD_ADMIN, but also secret.store.vendor."""
    if stem in _DOUBTFUL_STEMS or stem in ("authorization", "bearer"):
        return Secrecy.NONE
    if not _FACTS.isdisjoint(after):
        return Secrecy.DOUBTFUL
    is_real_key = stem == "key" and not _BEFORE_REAL_KEY.isdisjoint(before)
    is_plain = stem in ("token", "secret") and (name.isupper() or (len(after) == 1 and "." not in name))
    return Secrecy.LIKELY if stem == "password" or is_real_key or is_plain else Secrecy.DOUBTFUL


def is_secret(said: Secrecy, value: str) -> bool:
    """Whether a value is secret, under a name that says this. A switch, a reference, a path and a URL never are."""
    value = value.strip()
    if not said or not value or _SWITCH.fullmatch(value):
        return False
    if _NUMBER.fullmatch(value):
        return value.isdigit() and len(value) > (3 if said in (Secrecy.CERTAIN, Secrecy.AMBIGUOUS) else 12)
    if is_reference(value) or _URL.fullmatch(value) or _PUBLIC.match(value) or _is_path(value):
        return False
    if said is Secrecy.DOUBTFUL:
        return not is_words(value)
    return said is not Secrecy.AMBIGUOUS or not (_OBJECT_NAME.fullmatch(value) and is_words(value))


def is_words(text: str) -> bool:
    """Whether it reads as a name or a sentence, as `tls.crt` and `db-admin` do and `hunter22` does not."""
    parts = filter(None, _BETWEEN_WORDS.split(text))
    return all(_WORDS.fullmatch(part) or (part.isalpha() and not part.isascii()) for part in parts)


def is_reference(value: str) -> bool:
    """Whether it stands for a value that is kept elsewhere, as ${PASSWORD} and {{ .Values.token }} do."""
    rest, substitutions = _SUBSTITUTION.subn(" ", value) if any(sign in value for sign in "{$%") else (value, 0)
    if substitutions:
        return is_words(rest) or _is_path(rest.strip())
    return _REFERENCE.match(value) is not None


def _is_path(value: str) -> bool:
    """Base64 can start with a slash too."""
    if _PATH.fullmatch(value):
        return value.islower() or is_words(value)
    return bool(_FILE.fullmatch(value)) or (value.count("/") > 1 and value.islower() and is_words(value))
