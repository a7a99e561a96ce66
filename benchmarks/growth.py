"""Times each kind of work at one size and at ten times it: `python -m benchmarks.growth [WORD]`."""

import sys
import time

from benchmarks import growth_cases

LIMIT = 15


def seconds(prepare, size):
    """The least CPU time of three runs, each prepared anew."""
    times = []
    for _ in range(3):
        work = prepare(size)
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
        if times[-1] > 5:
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
