"""Requests to the Prefect server wait for its database.

Most of Prefect's routes read and then write in one transaction. SQLite cannot make such a transaction wait, so it
fails at once if anything else writes meanwhile, and Prefect answers 503. Prefect's client sleeps for seconds before it
tries again, and other callers just fail.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 0.5


@dataclass(frozen=True)
class RetryWhenBusy:
    """ASGI middleware that repeats a request answered with 503. That is what Prefect asks of its clients."""

    app: Callable[[Message, Receive, Send], Awaitable[None]]
    patience: float = 20.0
    """Seconds after which the 503 is passed on. Prefect's client gives up on a request after 60."""

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received: list[Message] = []
        deadline, pause = time.monotonic() + self.patience, _FIRST_PAUSE
        while time.monotonic() < deadline:
            if await self._answers(scope, _replaying(received, receive), send):
                return None
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        return await self.app(scope, _replaying(received, receive), send)

    async def _answers(self, scope: Message, receive: Receive, send: Send) -> bool:
        """Try once, and hold back a 503."""
        busy = False

        async def send_unless_busy(message: Message) -> None:
            nonlocal busy
            busy = busy or message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE
            if not busy:
                await send(message)

        try:
            # Routers write their progress into the scope.
            await self.app(dict(scope), receive, send_unless_busy)
        except Exception:
            # Starlette raises an error again after it has answered for it.
            if not busy:
                raise
        return not busy


def _replaying(received: list[Message], receive: Receive) -> Receive:
    """The part of the request that earlier tries have read, and then the rest, which is added to `received`."""
    earlier = list(received)

    async def read() -> Message:
        if earlier:
            return earlier.pop(0)
        received.append(await receive())
        return received[-1]

    return read
