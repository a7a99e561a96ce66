"""Times each kind of work at one size and at ten times it: `python -m benchmarks.growth [WORD]`."""

import resource
import sys

from benchmarks import growth_cases, growth_on_a_cluster  # noqa: F401 (it adds its rows)

LIMIT = 15


def cpu_seconds():
    """Of this process, and of the programs that it has run. The sandbox's servers still run, and do not count."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def seconds(prepare, size):
    """The least CPU time of five runs, each prepared anew."""
    times = []
    for _ in range(5):
        work = prepare(size)
        start = cpu_seconds()
        work()
        times.append(cpu_seconds() - start)
        if sum(times) > 8:
            break
    return min(times)


if __name__ == "__main__":
    too_slow = []
    for words, size, prepare in growth_cases.CASES:
        if all(word in words for word in sys.argv[1:]):
            small, large = seconds(prepare, size), seconds(prepare, 10 * size)
            print(f"| {words.format(size)} | {small:.3f} | {large:.2f} | {large / small:.1f} |", flush=True)
            too_slow += [words.format(size)] * (large > LIMIT * small)
    sys.exit(f"More than {LIMIT} times as long: {'; '.join(too_slow)}" if too_slow else 0)
