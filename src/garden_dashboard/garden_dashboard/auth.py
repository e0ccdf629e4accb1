"""Origin, host and token checks for the dashboard."""

import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

LOCAL_HOSTNAMES = ("127.0.0.1", "localhost", "::1")
COOKIE_MAX_AGE_S = 365 * 86400
RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # The next run is served from the same URLs.
    "Cache-Control": "no-cache",
}


class AccessPolicy:
    """HTTP middleware. With an empty `token`, it accepts only a local Host header."""

    def __init__(self, address: str, port: int, token: str) -> None:
        self._allowed_hosts = {*LOCAL_HOSTNAMES, address}
        self._token = token
        # Browsers share cookies between a host's ports.
        self._cookie_name = f"polygarden_{port}"

    async def __call__(
        self, request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._intercept_request(request) or await call_next(request)
        response.headers.update(RESPONSE_HEADERS)
        return response

    def _intercept_request(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if origin not in (None, f"http://{host}", f"https://{host}"):
            return PlainTextResponse("Other web pages may not use the dashboard.", 403)
        if not self._token:
            # Prevents DNS rebinding, which would make a remote page same-origin.
            if _parse_hostname(host) in self._allowed_hosts:
                return None
            return PlainTextResponse("Without a token, open the dashboard as localhost.", 403)
        if request.method == "GET" and self._is_token(request.query_params.get("token", "")):
            redirect = RedirectResponse("./", 303)
            redirect.set_cookie(self._cookie_name, self._token, COOKIE_MAX_AGE_S, httponly=True)
            return redirect
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(self._cookie_name, "")):
            return None
        message = "This dashboard needs its token. Open the whole link, up to the end of ?token=..."
        return PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})

    def _is_token(self, provided: str) -> bool:
        return secrets.compare_digest(provided.encode(), self._token.encode())


def _parse_hostname(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
