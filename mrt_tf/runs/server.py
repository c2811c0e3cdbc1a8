"""What `serve` does with a run folder."""

import asyncio
import contextlib
import os
import socket
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from aiohttp import web

from mrt_tf.console import make_console
from mrt_tf.errors import InputError
from mrt_tf.runs.following import Follower
from mrt_tf.runs.run import Run
from mrt_tf.serving.access import TOKEN_VARIABLE, Access, is_loopback
from mrt_tf.serving.routes import Routes

POLL_SECONDS = 1.0
_SECONDS_TO_FINISH = 10


class Server:
    """Answers over HTTP for a run folder, and moves to each of its new exports.

    ```python
    with mrt_tf.Server("runs/shop", port=0) as server:
        print(server.url)
    ```

    Args:
        model: The run folder.
        host: The address to listen on.
        port: The port; 0 picks a free one.
        token: What a request must show to look a user up. The default is `$MRT_TOKEN`.
        verbose: Whether to say on standard error where it listens and what it loads.

    Attributes:
        url: Where it listens, once it has started.
    """

    url: str

    def __init__(
        self,
        model: str | os.PathLike,
        host: str = "127.0.0.1",
        port: int = 8000,
        token: str | None = None,
        verbose: bool = True,
    ) -> None:
        self._path, self._host, self._port = Path(model).absolute(), host, port
        self._token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        self._console = make_console(stderr=True, quiet=not verbose)

    def serve_forever(self) -> None:
        """Returns when it is interrupted."""
        with contextlib.suppress(KeyboardInterrupt), self:
            self._stopping.wait()

    def __enter__(self) -> "Server":
        """Returns once the model is warm and the port is open."""
        Run(self._path).require_finished()
        self._stopping = threading.Event()
        with contextlib.ExitStack() as stack:
            listener = stack.enter_context(_bound(self._host, self._port))
            address, port = listener.getsockname()[:2]
            follower = Follower(self._path, self._console)
            routes = Routes(lambda: follower.service, Access(address, self._token))
            listener.listen()
            threads = stack.enter_context(ThreadPoolExecutor(2))
            stack.callback(self._stopping.set)
            self._tasks: list[Future] = [
                threads.submit(asyncio.run, self._answer(routes, listener)),
                threads.submit(self._follow, follower),
            ]
            for task in self._tasks:  # If one fails, the server stops and raises its error.
                task.add_done_callback(lambda _: self._stopping.set())
            self._stack = stack.pop_all()
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        self._console.print(f"Serving version {follower.service.version} at {self.url}")
        if not (self._token or is_loopback(address)):
            self._console.print(f"Look-up by `user` is off, since {TOKEN_VARIABLE} is not set.")
        return self

    def __exit__(self, *_: object) -> None:
        """Answers the requests that have arrived, and stops."""
        self._stack.close()
        for task in self._tasks:
            task.result()

    async def _answer(self, routes: Routes, listener: socket.socket) -> None:
        runner = web.AppRunner(
            routes.application(),
            access_log=None,
            auto_decompress=False,
            handler_cancellation=True,
            shutdown_timeout=_SECONDS_TO_FINISH,
        )
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            await asyncio.to_thread(self._stopping.wait)
        finally:
            await runner.cleanup()

    def _follow(self, follower: Follower) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            follower.refresh()


def _bound(host: str, port: int) -> socket.socket:
    """Claims the port before the model is loaded. It refuses connections until `listen`."""
    if not host:  # A socket would take that for every address.
        raise InputError("--host is empty. Give 127.0.0.1, or 0.0.0.0 for every address.")
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise InputError(f"Cannot listen on --host={host} --port={port}: {error}.") from None
    return listener
