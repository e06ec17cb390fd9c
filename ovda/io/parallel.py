"""Lazy, ordered maps over threads. Chaining two of them overlaps their work."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor


def map_ordered[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    worker_count: int,
    prefetch_count: int = 0,
    initializer: Callable[[], object] | None = None,
) -> Iterator[R]:
    """Yield results in input order, with at most `max(prefetch_count, 2 * worker_count)` pending."""
    pool = ThreadPoolExecutor(worker_count, initializer=initializer)
    try:
        yield from pool.map(function, items, buffersize=max(prefetch_count, 2 * worker_count))
    except Exception:
        pool.shutdown()  # calls in progress may still save their results
        raise
    finally:
        # After an interrupt, waiting for a slow request would delay writing the run record.
        pool.shutdown(wait=False, cancel_futures=True)
