"""Overlap two stages of a stream."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor


def ahead[T](items: Iterator[T]) -> Iterator[T]:
    """The same items, each made in a second thread while the caller works on the one before. None is no item."""
    with ThreadPoolExecutor(1, thread_name_prefix="bigott-ingest") as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
