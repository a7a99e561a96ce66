"""What the debug log holds, and what it never holds."""

import base64
import logging
import re

import pytest

from tests.harness import config_map, obj
from tests.proxy import status

PASSWORD = "a-password-that-opens-nothing"


@pytest.fixture(autouse=True)
def debug_log(caplog):
    caplog.set_level(logging.DEBUG, logger="kdrift_nb")


def test_a_request_is_logged_without_its_query(space, caplog):
    space.deploy(config_map())
    space.audit()
    assert f"PATCH /api/v1/namespaces/{space.name}/configmaps/it: HTTP 200." in caplog.messages


def test_a_retry_is_logged(space, proxy, caplog):
    space.deploy(config_map())
    proxy.inject("^PATCH", status(503), times=1)
    space.audit()
    assert re.search(r"PATCH \S+/it: try 1 of 5 failed", caplog.text)


def test_no_token_or_secret_value_reaches_the_log(space, proxy, caplog):
    def repeat_in_an_error(request):
        status(503, f"{request.headers['Authorization']} {request.body}")(request)

    def repeat_in_a_broken_reply(request):
        request.wfile.write(f"{request.headers['Authorization']} {request.body}\r\n".encode())
        request.close_connection = True

    space.deploy(obj("Secret", stringData={"password": PASSWORD}))
    proxy.inject("^PATCH", repeat_in_an_error, times=1)
    proxy.inject("^PATCH", repeat_in_a_broken_reply, times=1)
    space.audit().check()
    assert "try 2 of 5 failed" in caplog.text
    for secret in (space.sandbox.tokens["auditor"], PASSWORD, base64.b64encode(PASSWORD.encode()).decode()):
        assert secret not in caplog.text
