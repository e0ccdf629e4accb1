"""Serves the dashboard from a thread. FastAPI can be imported lazily, on the first connection."""

import errno
import ipaddress
import re
import secrets
import selectors
import socket
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

from garden_core.errors import InputError
from garden_dashboard.client_activity import ClientActivity

if TYPE_CHECKING:
    from fastapi import APIRouter
    from uvicorn import Server

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8765
ANY_PORT = 0
TOKEN_PATTERN = re.compile(r"[A-Za-z0-9_-]{16,}")
TOKEN_QUERY = "token="


class DashboardServer:
    """Binds the dashboard's socket; `start` begins serving.

    Args:
        make_routes: Creates the router. It is called on the server's thread.
        address: The address to bind.
        port: The port to bind. 0 selects `DEFAULT_PORT` or, if that is in use, a free port.
        token: The access token. If empty, one is generated for a non-loopback `address`.
        url_file: Receives the URL. The port and token of an existing file are reused, so that
            open pages keep working after a restart.

    Raises:
        InputError: `token` is too weak, or the socket cannot be bound.
    """

    def __init__(
        self,
        make_routes: Callable[[], APIRouter],
        address: str = LOOPBACK,
        port: int = ANY_PORT,
        token: str = "",
        url_file: Path | None = None,
    ) -> None:
        if token and not TOKEN_PATTERN.fullmatch(token):
            raise InputError("dashboard token: use at least 16 letters, digits, - or _")
        previous_url = _read_previous_url(url_file)
        ports = [port] if port else [previous_url.port or DEFAULT_PORT, ANY_PORT]
        self._listener = _bind_socket(address, ports)
        self._address, self.port = self._listener.getsockname()[:2]
        bound = ipaddress.ip_address(self._address)
        if not (token or bound.is_loopback):
            previous_token = previous_url.query.removeprefix(TOKEN_QUERY)
            token = (
                previous_token
                if TOKEN_PATTERN.fullmatch(previous_token)
                else secrets.token_urlsafe()
            )
        self.token = token
        host = f"[{bound}]" if bound.version == 6 else str(bound)
        self.public_url = (
            f"http://{socket.gethostname() if bound.is_unspecified else host}:{self.port}/"
        )
        self.url = f"{self.public_url}?{TOKEN_QUERY}{token}" if token else self.public_url
        if url_file:
            _write_privately(url_file, f"{self.url}\n")
        self.activity = ClientActivity()
        self._make_routes = make_routes
        self._server: Server | None = None
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None

    def start_serving(self, lazily: bool = True) -> None:
        self._thread = threading.Thread(target=self._run_server, args=(lazily,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._server:
            self._server.should_exit = True
        else:
            self._listener.shutdown(socket.SHUT_RDWR)  # wakes the waiting thread
        if self._thread:
            self._thread.join()
        self._listener.close()

    def _run_server(self, lazily: bool) -> None:
        if lazily:
            with selectors.DefaultSelector() as selector:
                selector.register(self._listener, selectors.EVENT_READ)
                selector.select()
        if not self._closing.is_set():
            self._server = self._make_server()
            if not self._closing.is_set():
                self._server.run([self._listener])

    def _make_server(self) -> Server:
        import uvicorn

        from garden_dashboard.app import create_app
        from garden_dashboard.auth import AccessPolicy

        access_policy = AccessPolicy(self._address, self.port, self.token)
        app = create_app(self._make_routes(), access_policy, self.activity)
        config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=2
        )
        return uvicorn.Server(config)


def _bind_socket(address: str, ports: Sequence[int]) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, ports[0]), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE and ports[1:]:
            return _bind_socket(address, ports[1:])
        raise InputError(f"the dashboard cannot listen: {error.strerror}") from None
    # asyncio sets this only on sockets that name their protocol; replies would lag by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _read_previous_url(path: Path | None) -> SplitResult:
    """Return the URL stored in `path`, or an empty URL if the file is missing or corrupt."""
    try:
        url = urlsplit(path.read_text().strip() if path else "")
        return url if url.port else urlsplit("")
    except FileNotFoundError, ValueError:
        return urlsplit("")


def _write_privately(path: Path, text: str) -> None:
    """Write `path` with mode 0600, which it inherits from the temporary file."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as temporary_file:
        temporary_file.write(text)
    Path(temporary_file.name).replace(path)
