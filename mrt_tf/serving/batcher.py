"""Answering concurrent requests together."""

import asyncio
from collections.abc import Callable
from typing import Any

MAX_BATCH, MAX_WAITING = 64, 1_000


class Batcher:
    """Works on one batch at a time, in a thread. What arrives meanwhile is the next batch.

    So a lone request never waits for company, and batches grow with the load.

    Args:
        work: Returns a result, or an exception to raise, for each value of a list.
    """

    def __init__(self, work: Callable[[list[Any]], list[Any]]) -> None:
        self._work = work
        self._waiting: asyncio.Queue[tuple[Any, asyncio.Future]] = asyncio.Queue(MAX_WAITING)

    async def submit(self, value: Any) -> Any:
        """Raises `asyncio.QueueFull` if too many are waiting."""
        result = asyncio.get_running_loop().create_future()
        self._waiting.put_nowait((value, result))
        if isinstance(await result, Exception):
            raise result.result()
        return result.result()

    async def run(self) -> None:
        while True:
            await self._next_batch()

    async def _next_batch(self) -> None:
        batch = [await self._waiting.get()]
        while len(batch) < MAX_BATCH and not self._waiting.empty():
            batch.append(self._waiting.get_nowait())
        batch = [(value, future) for value, future in batch if not future.cancelled()]
        try:
            results = await asyncio.to_thread(self._work, [value for value, _ in batch])
        except Exception as error:
            results = [error] * len(batch)
        for (_, future), result in zip(batch, results, strict=True):
            if not future.cancelled():
                future.set_result(result)
