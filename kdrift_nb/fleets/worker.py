"""The default worker: a process that reads one pickled task from stdin, and writes its report to stdout."""

import os
import pickle
import subprocess
import sys

from kdrift_nb.fleets.task import Task, TaskReport, run


def run_in_own_process(task: Task) -> TaskReport:
    """ProcessPoolExecutor would import the caller's script again, and fail every task when one worker is killed."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(folder for folder in sys.path if folder)}
    command = [sys.executable, "-P", "-W", "ignore", "-m", __name__]
    done = subprocess.run(command, input=pickle.dumps(task), env=env, stdout=subprocess.PIPE, check=True)
    report: TaskReport = pickle.loads(done.stdout)
    return report


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(run(pickle.loads(sys.stdin.buffer.read()))))
