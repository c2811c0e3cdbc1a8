"""The HTTP interface."""

import asyncio
import importlib.resources
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from mrt_tf.errors import InputError
from mrt_tf.serving.access import Access
from mrt_tf.serving.batcher import Batcher
from mrt_tf.serving.messages import MAX_BODY_BYTES, Question
from mrt_tf.serving.service import Answer, Service

_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src data:"}


class Routes:
    """Answers each request with the `service` that is current at that moment."""

    def __init__(self, service: Callable[[], Service], access: Access) -> None:
        self._service, self._access = service, access
        self._batcher = Batcher(lambda questions: service().recommend(questions))
        # The page's calls are slower, and must not queue in front of recommendations.
        self._page_thread = ThreadPoolExecutor(1)

    def application(self) -> web.Application:
        application = web.Application(middlewares=[_errors_as_json], client_max_size=MAX_BODY_BYTES)
        application.cleanup_ctx.append(self._workers)
        application.add_routes(
            [
                web.post("/recommend", self._recommend),
                web.post("/explain", self._explain),
                web.get("/search", self._search),
                web.get("/health", self._health),
                *(web.get(path, _page) for path in _PAGE),
            ]
        )
        return application

    async def _workers(self, _: web.Application) -> AsyncIterator[None]:
        batches = asyncio.create_task(self._batcher.run())
        with self._page_thread:
            yield
        batches.cancel()

    async def _recommend(self, request: web.Request) -> web.Response:
        return web.json_response(await self._batcher.submit(await self._question(request)))

    async def _explain(self, request: web.Request) -> web.Response:
        return await self._for_page(Service.explain, await self._question(request))

    async def _search(self, request: web.Request) -> web.Response:
        return await self._for_page(Service.search, request.query.get("q", ""))

    async def _health(self, _: web.Request) -> web.Response:
        return web.json_response({"version": self._service().version})

    async def _question(self, request: web.Request) -> Question:
        question = Question.read(await request.read())
        if question.user is not None:
            self._access.check(request)
        return question

    async def _for_page(self, method: Callable[[Service, Any], Answer], value: Any) -> web.Response:
        answer = self._page_thread.submit(lambda: method(self._service(), value))
        return web.json_response(await asyncio.wrap_future(answer))


async def _page(request: web.Request) -> web.Response:
    name, kind = _PAGE[request.path]
    text = (importlib.resources.files("mrt_tf.serving") / "page" / name).read_text("utf-8")
    return web.Response(text=text, content_type=kind, headers=_PAGE_HEADERS)


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        return web.json_response({"error": str(error)}, status=400)
    except web.HTTPClientError as error:
        headers = {name: value for name, value in error.headers.items() if name != "Content-Type"}
        return web.json_response({"error": error.text}, status=error.status, headers=headers)
    except asyncio.QueueFull:
        return web.json_response({"error": "Too many requests are waiting."}, status=503)
