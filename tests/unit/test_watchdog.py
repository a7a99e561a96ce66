"""What a process that is killed leaves behind."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

OWNER = """
import subprocess, sys
from kdrift_nb.sandbox.watchdog import watchdog

with watchdog("kdrift-") as (folder, watch):
    server = subprocess.Popen(["sh", "-c", sys.argv[1]], stdout=subprocess.PIPE, start_new_session=True)
    watch(server.pid)
    server.stdout.readline()
    print(folder, flush=True)
    sys.stdin.read()
"""
STUBBORN_SERVER = "trap '' TERM; sleep 100 & echo started; wait"


def test_nothing_is_left_when_the_owners_whole_process_group_is_killed():
    command = [sys.executable, "-c", OWNER, STUBBORN_SERVER]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as owner:
        folder = Path(owner.stdout.readline().strip())
        descendants = psutil.Process(owner.pid).children(recursive=True)
        os.killpg(owner.pid, signal.SIGKILL)
    assert psutil.wait_procs(descendants, timeout=30)[1] == []
    assert not folder.exists()
