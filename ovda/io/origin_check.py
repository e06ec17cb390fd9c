"""ASGI middleware that keeps web pages from using a server on loopback."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

LOOPBACK_HOSTS = ("127.0.0.1", "localhost")


def list_origins(port: int) -> list[str]:
    """Return the origins of the server's own UI."""
    return [f"http://{host}" + (f":{port}" if port != 80 else "") for host in LOOPBACK_HOSTS]


class OriginCheckMiddleware:
    """CORS alone is not enough: it does not stop simple POST requests, WebSockets or DNS rebinding."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self.app, self.origins = app, list_origins(port)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":  # against clickjacking
                MutableHeaders(scope=message).append("Content-Security-Policy", "frame-ancestors 'none'")
            await send(message)

        if self._is_allowed(Headers(scope=scope)):
            await self.app(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            response = PlainTextResponse("The Host or Origin header does not name this server.", 403)
            await response(scope, receive, send)

    def _is_allowed(self, headers: Headers) -> bool:
        if headers.get("host", "").partition(":")[0].lower() not in LOOPBACK_HOSTS:
            return False
        if "origin" in headers:
            return headers["origin"] in self.origins
        # Browsers omit Origin from a GET for an image or a script. Following a link is harmless.
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        return not is_foreign or headers.get("sec-fetch-dest") == "document"
