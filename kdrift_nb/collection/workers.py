"""The threads of one collection."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

from kdrift_nb.cluster.transport import Transport

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_FOR_BULKY_ITEMS = 2


@contextlib.contextmanager
def workers(transport: Transport, count: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(count, thread_name_prefix="kdrift")
    try:
        yield pool
    finally:  # After an interrupt too: closing wakes the threads that wait for an answer or a retry.
        pool.shutdown(wait=False, cancel_futures=True)
        transport.close()


def consume_in_parallel(
    function: Callable[[_Item], _Result],
    items: list[_Item],
    pool: ThreadPoolExecutor,
    concurrency: int,
    report: Callable[[int, int], None],
    is_bulky: Callable[[_Item], bool],
) -> list[_Result]:
    """The results, in the order of the items. It empties `items`, so that each is freed once it is done.

    A future for each item would wake this thread for each, which costs a tenth of the client's time. Only a few
    threads take bulky items, since each holds many copies of its item, and keeps that memory afterwards.
    """
    total = len(items)
    bulky = deque(pair for pair in enumerate(items) if is_bulky(pair[1]))
    others = deque(pair for pair in enumerate(items) if not is_bulky(pair[1]))
    items.clear()
    done: dict[int, _Result] = {}

    def work(queues: list[deque[tuple[int, _Item]]]) -> None:
        for waiting in queues:
            while True:
                try:
                    position, item = waiting.popleft()
                except IndexError:
                    break
                done[position] = function(item)

    threads = range(min(concurrency, total))
    running = {pool.submit(work, [bulky, others] if number < _FOR_BULKY_ITEMS else [others]) for number in threads}
    try:
        while running:
            finished, running = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
            for future in finished:
                future.result()
            report(len(done), total)
    finally:
        bulky.clear()
        others.clear()
    return [done[position] for position in range(total)]
