"""The review's HTTP interface. Images are addressed by their index in the run, never by a path."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, NonNegativeInt, ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from ovda.errors import InputError, OvdaError
from ovda.io.hashing import compute_cache_key, hash_table
from ovda.review.class_edits import ClassEdit
from ovda.review.live_state import build_live_state, estimate_class
from ovda.review.session import ReviewSession
from ovda.web.image_table import AnswerKind
from ovda.web.page import render_page
from ovda.web.page_state import describe_run
from ovda.web.previews import encode_preview, read_model_spec, read_preview

TABS = {"images": "Images", "review": "Review", "spot-check": "Spot check", "classes": "Classes"}
PREVIEW_SIDES = {"thumbnail": 320, "large": 1600}
MAX_CONCURRENT_PREVIEWS = 6  # a browser's limit of connections to one host
POLL_INTERVAL_SECONDS, MAX_POLL_COUNT = 0.02, 1000


class Answers(BaseModel):
    kind: AnswerKind
    images: list[NonNegativeInt]
    labels: list[str | None]


class Skipped(BaseModel):
    images: list[NonNegativeInt]


class Empty(BaseModel):
    pass


class RankingQuery(BaseModel):
    phrase: str | None = None
    image: NonNegativeInt | None = None


class _Endpoints:
    def __init__(self, session: ReviewSession) -> None:
        self._session, self._bands = session, read_model_spec(session.results).preprocessing.bands
        # A page of other images must not reach this session, in which its indexes mean something else.
        self.api_url = f"/api/{compute_cache_key(hash_table(session.images.select('digest')), self._bands)}"
        self._preview_slots = asyncio.Semaphore(MAX_CONCURRENT_PREVIEWS)
        self._get_state = lru_cache(1)(lambda version: build_live_state(session))

    def get_page(self, request: Request) -> Response:
        session = self._session
        data = describe_run(session.results.run) | {
            "tabs": TABS,
            "apiUrl": self.api_url,
            "labelsFile": str(session.directory.labels_file),
            "paths": session.images["path"].to_list(),
            "state": self._get_state(session.version),
        }
        page = render_page(f"{session.results.run.dataset} · ovda review", data)
        return HTMLResponse(page, headers={"Cache-Control": "no-store"})

    async def poll_state(self, request: Request) -> Response:
        """Respond once the state's version is not `after`, or with null after a timeout."""
        for _ in range(MAX_POLL_COUNT):
            if str(version := self._session.version) != request.query_params.get("after"):
                return await run_in_threadpool(lambda: _create_response(self._get_state(version)))
            if self._session.is_closed:
                return PlainTextResponse("The server is stopping.", 503)
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
        return _create_response(None)

    async def get_preview(self, request: Request) -> Response:
        async with self._preview_slots:
            if await request.is_disconnected():  # the tile was scrolled out of view while it waited
                return Response(status_code=204)
            return await run_in_threadpool(self._render_preview, request)

    def _render_preview(self, request: Request) -> Response:
        index, side = request.path_params["index"], PREVIEW_SIDES.get(request.path_params["size"])
        if side and index < len(images := self._session.images):
            path, digest = images["path"][index], images["digest"][index]
            if image := read_preview(self._session.source, path, digest, side, self._bands):
                headers = {"Cache-Control": "private, max-age=86400, immutable"}
                return Response(encode_preview(image, "JPEG", quality=85), 200, headers, "image/jpeg")
        return PlainTextResponse("The run has no such image, or its file has changed.", 404)

    def get_ranking(self, request: Request) -> Response:
        query, search = RankingQuery.model_validate(dict(request.query_params)), self._session.search
        if query.image is not None:
            return _create_response(search.rank_by_image(query.image))
        return _create_response(
            search.rank_by_phrase(query.phrase) if query.phrase else search.similarity_order
        )

    def get_class_estimates(self, request: Request) -> Response:
        return _create_response(estimate_class(self._session, request.query_params.get("name", "")))

    def create_action[Body: BaseModel](
        self, body_class: type[Body], apply_action: Callable[[Body], list[int] | None]
    ) -> Callable[[Request], Awaitable[Response]]:
        """Return an endpoint that responds with the new state, once `apply_action` has saved its change."""

        def handle_body(body: bytes) -> Response:
            restored_images = apply_action(body_class.model_validate_json(body))
            state = self._get_state(self._session.version)
            return _create_response({"state": state, "restoredImages": restored_images})

        async def handle_request(request: Request) -> Response:
            return await run_in_threadpool(handle_body, await request.body())

        return handle_request


def create_app(session: ReviewSession) -> Starlette:
    endpoints = _Endpoints(session)
    create_action = endpoints.create_action
    actions = {
        "answers": create_action(
            Answers, lambda body: session.set_answers(body.kind, body.images, body.labels)
        ),
        "classes": create_action(ClassEdit, session.edit_classes),
        "skipped": create_action(Skipped, lambda body: session.set_skipped(body.images)),
        "undo": create_action(Empty, lambda _: session.restore_change(is_redo=False)),
        "redo": create_action(Empty, lambda _: session.restore_change(is_redo=True)),
        "finish": create_action(Empty, lambda _: session.request_finish()),
    }
    api_routes = [
        Route("/state", endpoints.poll_state),
        Route("/images/{index:int}/{size}", endpoints.get_preview),
        Route("/ranking", endpoints.get_ranking),
        Route("/class-estimates", endpoints.get_class_estimates),
        *(Route(f"/{name}", endpoint, methods=["POST"]) for name, endpoint in actions.items()),
    ]
    return Starlette(
        routes=[Route("/", endpoints.get_page), Mount(endpoints.api_url, routes=api_routes)],
        exception_handlers=dict.fromkeys([OvdaError, OSError, ValidationError], _report_error),
    )


def _create_response(value: Any) -> Response:
    return Response(to_json(value), media_type="application/json", headers={"Cache-Control": "no-store"})


def _report_error(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 400 if isinstance(error, InputError | ValidationError) else 500)
