"""Running a credential plugin, and what is shown of its output."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from kdrift_nb import KdriftError
from kdrift_nb.cluster.exec_plugin import PluginSecrets, Prompt, run_exec_plugin
from kdrift_nb.cluster.kubeconfig import Context, Endpoint, ExecPlugin, User, Variable
from kdrift_nb.io import programs

CONTEXT = Context("dev", "default", (), Endpoint("https://127.0.0.1"), User())
ANSWER = """echo '{"status": {"token": "printed-token"}}'"""
WAIT = "for _ in $(seq 200); do [ -e go ] && break; sleep 0.05; done"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(script, *args, **env):
    variables = tuple(Variable(name, value) for name, value in env.items())
    return run_exec_plugin(ExecPlugin("sh", ("-c", script, "plugin", *args), variables), CONTEXT)


def test_a_prompt_is_shown_while_the_plugin_waits(monkeypatch):
    class User:
        def write(self, text):
            if "WXYZ-1234" in text:
                Path("go").touch()

        def flush(self):
            pass

    monkeypatch.setattr(sys, "stderr", User())
    assert run(f"printf 'Enter WXYZ-1234' >&2; {WAIT}; [ -e go ] && {ANSWER}").token == "printed-token"


def test_a_login_url_is_shown_whole(capsys):
    url = f"https://login.eu-north-1.test/device?state={'s' * 60}"
    run(f"echo 'Open {url}' >&2; {ANSWER}", AWS_REGION="eu-north-1", STAGE="dev", USE_TOKEN="1")
    assert capsys.readouterr() == ("", f"Open {url}\n")


def test_a_child_that_holds_stderr_is_not_waited_for():
    run(f"({WAIT}; touch ended) >/dev/null & {ANSWER}")
    has_ended = Path("ended").exists()
    Path("go").touch()
    assert not has_ended


def test_a_child_can_still_write_to_stderr():
    os.mkfifo("reply")
    run(f"(trap '' PIPE; {WAIT}; echo late >&2; echo $? >reply) >/dev/null & {ANSWER}")
    Path("go").touch()
    assert Path("reply").read_text() == "0\n"


def test_the_end_of_a_long_stderr_is_in_the_error():
    with pytest.raises(KdriftError, match=r"99999\n100000$"):
        programs.run(["sh", "-c", "seq 100000 >&2; exit 1"], what="Counting", install="")


@pytest.mark.parametrize(
    ("script", "args", "env"),
    [
        ("echo $PASSWORD", [], {"PASSWORD": "hush"}),
        ("env | grep ^ANY", [], {"ANY": "hush-and-more"}),
        ('echo "$PEM" | tail -1', [], {"PEM": "the first line\nhush-and-more"}),
        ("echo $PROXY_URL", [], {"PROXY_URL": "http://me:hush@proxy.test"}),
        ("echo https://login.test/?s=$SECRET", [], {"SECRET": "hush"}),
        ('echo "$@"', ["--client-secret=hush-and-more"], {}),
        ('echo "$@"', ["--password", "hush-and-more"], {}),
        ("echo $INHERITED_KEY", [], {}),
        ("echo eyJhush.hush.hush", [], {}),
        (f"echo {'hush' * 12}", [], {}),
    ],
)
def test_a_secret_is_neither_shown_nor_in_the_error(script, args, env, capsys, monkeypatch):
    monkeypatch.setenv("INHERITED_KEY", "hush-inherited")
    with pytest.raises(KdriftError, match=r"\(secret\)") as failure:
        run(f"echo hush; ({script}) >&2; exit 1", *args, **env)
    assert "hush" not in f"{failure.value} {capsys.readouterr()}"


@pytest.mark.parametrize("size", range(1, 8))
def test_a_secret_that_is_written_in_pieces_is_not_shown(size, capsys):
    text = "a hush hush b hush, hus"
    prompt = Prompt(PluginSecrets(["hush hush", "hush"]))
    for start in range(0, len(text), size):
        prompt.write(text[start : start + size])
    prompt.close()
    assert capsys.readouterr().err == "a (secret) b (secret), hus"


def test_a_null_certificate_is_none():
    printed = {"status": {"token": "given", "clientCertificateData": None, "clientKeyData": None}}
    assert run(f"echo '{json.dumps(printed)}'").certificate == b""


def test_the_path_that_was_found_is_what_runs(monkeypatch):
    """Windows finds login.cmd for `login`, and cannot start it by the short name."""
    Path("login.cmd").write_text("#!/bin/sh\necho ran")
    Path("login.cmd").chmod(0o700)
    monkeypatch.setattr(shutil, "which", lambda name: str(Path("login.cmd").absolute()))
    assert programs.run(["no-such-login"], what="Logging in", install="") == b"ran\n"
