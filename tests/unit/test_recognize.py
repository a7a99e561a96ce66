"""The secrets that need no mark."""

import base64
import json

import pytest
import yaml

from kdrift_nb.redaction import gather, names, recognize
from kdrift_nb.redaction.messages import scrub_quoted
from kdrift_nb.redaction.search import Finder
from tests.harness import obj

KEY = "-----BEGIN RSA PRIVATE KEY-----\nbWFkZS11cC1rZXktbGluZQ\n-----END RSA PRIVATE KEY-----\n"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("redis://:hunter22@cache:6379/0", "hunter22"),
        ("postgres://me@server:p@ss/word@db/shop", "p@ss/word"),
        ("amqp://me:1234@queue", "1234"),
        ("a=1\nurl=https://me:hunter22@git.example\n", "hunter22"),
        ("jdbc:mysql://db/shop?user=me&password=hunter22&ssl=true", "hunter22"),
        ("export DB_PASSWORD='hunter22'; run", "hunter22"),
        ('{"env":[{"name":"apiKey","value":"hunter22"}]}', "hunter22"),
        ("env:\n- name: chat_token\n  value: hunter22\n", "hunter22"),
        (f"tls:\n  key: {KEY}", "bWFkZS11cC1rZXktbGluZQ"),
        (encoded(KEY), encoded(KEY)),
        (encoded(f"x{KEY}"), encoded(f"x{KEY}")),
    ],
)
def test_a_secret_in_text(text, secret):
    assert secret in recognize.secrets_in_text(text)
    assert recognize.may_be_in(json.dumps({"k": text}).encode())


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@code.example:2222/shop.git",
        "https://help.example:8443/write?to=desk@help.example",
        "http://[::1]:80/@me",
        "docker://app:1.2@sha256:0123",
        "postgres://me:$(DB_PASSWORD)@db",
        "run --with TOKEN=$CHAT_TOKEN TOKEN_TTL=60",
        "-----BEGIN CERTIFICATE-----\nbWFkZS11cA\n-----END CERTIFICATE-----",
    ],
)
def test_text_with_no_secret(text):
    assert list(recognize.secrets_in_text(text)) == []


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("PGPASSWORD", "x", True),
        ("MYSQL_PASSWD", "x", True),
        ("clientSecret", "x", True),
        ("APIKEY", "x", True),
        ("github_token", "x", True),
        ("DB_PASSWORD", "48151623", True),
        ("SECRET_KEY", "/K7MDENG/bPxRfiCY", True),
        ("TOKEN_TTL", "86400000", False),
        ("MAX_TOKENS", "100000", False),
        ("TOKEN_LIFETIME", "15m", False),
        ("USE_SECRET", "Off", False),
        ("TLS_KEY", "/etc/tls/tls.key", False),
        ("PASSWORD_FILE", "/Run/Secrets/db", False),
        ("KEYCLOAK_REALM", "shop", False),
        ("CHAOS_MONKEY", "wild", False),
        ("TOKENIZER", "words", False),
    ],
)
def test_a_variable(name, value, is_secret):
    assert names.is_secret(names.secrecy(name), value) is is_secret


def test_a_tools_message_loses_the_password_of_a_url():
    assert (
        scrub_quoted("cannot clone https://me:hunter22@git.example/a")
        == "cannot clone https://me:(secret)@git.example/a"
    )


@pytest.mark.parametrize("secret", ["user: me\npin: 4815\n", "one long phrase " * 9 + "end", f"{'a1' * 9}\n{'b2' * 9}"])
def test_a_value_is_found_once_yaml_has_indented_or_folded_it(secret):
    texts = [yaml.safe_dump({"a": {"b": secret}}, default_style=style) for style in ("|", None)]
    for text in texts:
        assert Finder([secret]).is_in(text)
        assert Finder([secret]).may_be_in(json.dumps({"k": text}).encode())


def test_the_first_line_of_a_key_is_not_looked_for():
    assert not Finder([KEY]).is_in("-----BEGIN RSA PRIVATE KEY-----")


def test_a_password_inside_a_secrets_value_is_looked_for():
    secret = obj("Secret", stringData={"url": "db://me:a-long-password-0123@host"})
    assert "a-long-password-0123" in gather.of_declared(secret)


@pytest.mark.parametrize("annotation", ["a-long-token-0123456789", "Bearer a-long-token-0123456789"])
@pytest.mark.parametrize("value", ['{"password":"a-long-token-0123456789"}', encoded("me:a-long-token-0123456789")])
def test_a_part_that_an_annotation_repeats_is_looked_for(annotation, value):
    secret = obj(
        "Secret", stringData={"k": value}, metadata={"annotations": {"a": annotation, "b": "nothing-of-the-kind"}}
    )
    found = gather.of_declared(secret)
    assert ("a-long-token-0123456789" in found, "nothing-of-the-kind" in found) == (True, False)
