"""Feeds mutated input to a reader, which may raise only KdriftError: `python -m scripts.fuzz TARGET SECONDS`."""

import io
import json
import math
import random
import sys
import tempfile
import time
import zipfile
from collections import Counter
from pathlib import Path

import kdrift_nb as kd
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.paths import parse_path, print_path
from kdrift_nb.model.values import to_json
from kdrift_nb.sources.base import objects_in

TOKENS = [
    *(bytes([char]) for char in b"[]{}\"'\\.,=*?|#"),
    *(b"&a", b"*a", b"<<:", b"!!binary", b"!!int", b"!<%ff>", b">-", b"---", b"...", b"%YAML"),
    *(rb"\ud800", rb"\u0000", b"\n", b"\r", b"\t", b": ", b"- ", b"\xef\xbb\xbf", b"\xff\xfe", b"\0", b"1e999", b"NaN"),
    *(b"9" * 5000, b"0x" + b"f" * 400, b"[" * 300, b'{"a":' * 300, b"null", b"true", b"1.5", b"items: ", b"kind: List"),
]
ODD_VALUES = [None, True, 0, -1.5, "", "x", "(secret:", [], [[]], [1, 1], {}, {"a": {}}, {"$ref": "x"}, {"k:{": 1}]
PATHS = [b'spec.containers[name="a",port=80].env[0]["a.b/c"]', b'a[*][="x"][order]', b'["a"=true,b={"c":[1]}]', b"."]
DOCUMENTS = [
    b"apiVersion: v1\nkind: Pod\nmetadata: &m {name: a, 0o7: y}\nspec:\n  <<: [*m]\n  t: |\n    x\n  u: [1e3]\n---\n",
    b'{"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "\\ud83d\\ude00"}, "n": 1.0}]}\n',
]


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


SNAPSHOTS = [members_of(path) for path in sorted(Path(__file__).parents[1].glob("tests/formats/*.kdrift"))]


def mutated(rng, data):
    for _ in range(rng.randint(1, 4)):
        at, length = rng.randint(0, len(data)), rng.choice([0, 0, 1, 1, 5, 40])
        start = rng.randint(0, len(data))
        data = (
            data[:at]
            + rng.choice([b"", rng.choice(TOKENS), rng.randbytes(1), data[start : start + 20]])
            + data[at + length :]
        )
    return data


def reshaped(rng, value):
    """Valid JSON with one value of another shape."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.12:
        return rng.choice(ODD_VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = reshaped(rng, value[key])
    return value


def paths(rng, folder):
    path = parse_path(mutated(rng, rng.choice(PATHS)).decode(errors="surrogateescape"))
    print_path(path).encode()


def documents(rng, folder):
    found = parse_documents(mutated(rng, rng.choice(DOCUMENTS)), "fuzz.yaml")
    to_json([body for body, _ in objects_in(found, "fuzz.yaml")])


def snapshots(rng, folder):
    members = dict(rng.choice(SNAPSHOTS))
    name, how = rng.choice([*members, "resources.jsonl"]), rng.random()
    if how < 0.6:
        lines = members[name].splitlines() if name.endswith("l") else [members[name]]
        at = rng.randrange(len(lines))
        lines[at] = json.dumps(reshaped(rng, json.loads(lines[at]))).encode()
        members[name] = b"\n".join(lines)
    elif how < 0.8:
        members[name] = mutated(rng, members[name])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for member, data in members.items():
            archive.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED, 1)
    data = buffer.getvalue()
    if how >= 0.8:  # Mostly the directory at the end, where the reader starts.
        split = rng.choice([0, len(data) - 220])
        data = data[:split] + mutated(rng, data[split:])
    (folder / "fuzz.kdrift").write_bytes(data)
    kd.load(folder / "fuzz.kdrift").audit()


TARGETS = {target.__name__: target for target in (paths, documents, snapshots)}


def run(target, runs=math.inf, seconds=math.inf):
    """Run number N always has seed N."""
    counts, deadline = Counter(), time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        while counts.total() < runs and time.monotonic() < deadline:
            try:
                TARGETS[target](random.Random(counts.total()), Path(folder))
                counts["accepted"] += 1
            except kd.KdriftError:
                counts["refused"] += 1
            except Exception as error:
                error.add_note(f"Fuzzing {target}, with seed {counts.total()}")
                raise
    return counts


if __name__ == "__main__":
    print(sys.argv[1], dict(run(sys.argv[1], seconds=float(sys.argv[2]))))
