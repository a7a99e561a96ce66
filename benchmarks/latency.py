"""Times each concurrency with 30 ms of delay on every request, as to a cloud: `python -m benchmarks.latency`."""

import asyncio
import json
import statistics
import sys
import threading
from collections import defaultdict
from urllib.parse import urlsplit

from benchmarks.audit import PEERS, timed
from benchmarks.workload import fill
from kdrift_nb.sandbox.control_plane import Sandbox

SIZE, ROUNDS, DELAY = 1000, 3, 0.030
OURS = "import sys, kdrift_nb as kd; kd.collect(kd.manifests(sys.argv[1]), concurrency=int(sys.argv[2])).audit()"


async def forward(reader, writer):
    """Delays each piece by half of a round trip, and holds up no other."""
    loop = asyncio.get_running_loop()
    try:
        while data := await reader.read(2**18):
            loop.call_later(DELAY / 2, writer.write, data)
    except ConnectionError:
        pass
    loop.call_later(DELAY, writer.close)


def start_relay(port):
    """It passes TLS through, so a handshake is delayed too. Returns its own port."""

    async def relay(reader, writer):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(forward(reader, to_server), forward(from_server, writer))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0, backlog=256))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return server.sockets[0].getsockname()[1]


if __name__ == "__main__":
    with Sandbox(controllers=False, audit_policy=None) as sandbox:
        folder, kubeconfig = sandbox.home / "workload", sandbox.home / "far.kubeconfig"
        fill(sandbox, folder, SIZE)
        config = sandbox.config("admin", "default")
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{start_relay(urlsplit(sandbox.url).port)}"
        kubeconfig.write_text(json.dumps(config))
        env = sandbox.environment() | {"KUBECONFIG": str(kubeconfig), "PYTHONDONTWRITEBYTECODE": ""}
        seconds = defaultdict(list)
        for _ in range(ROUNDS):
            seconds["kubectl diff"].append(timed([*PEERS["server-side"], str(folder)], env, 1)[0])
            for concurrency in ("4", "8", "16", "32", "64"):
                seconds[concurrency].append(timed([sys.executable, "-c", OURS, str(folder), concurrency], env, 0)[0])
        peer = statistics.median(seconds["kubectl diff"])
        for name, times in seconds.items():
            print(f"{name:>12} {statistics.median(times):6.2f} s, {statistics.median(times) / peer:.2f} of the peer")
