"""`view`: the viewer's server. It answers only on loopback, to a local host name, at an address with its token."""

import contextlib
import os
import re
import secrets
import socketserver
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from coverslip.errors import InputError
from coverslip.viewer.site import Reply, Site

LOOPBACK = "127.0.0.1"
# A web page can point its own name at this machine, but cannot change the name it sends. A tunnel changes the port.
_LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def view(folder: Path | str, *, port: int = 0, open_browser: bool = True) -> None:
    """Show a folder of results in the browser, until interrupted. Port 0 is any free one."""
    with serving(Path(folder), port) as address, tempfile.TemporaryDirectory() as private:
        print(f"The viewer is at {address}\nAnyone with that address can see the slides. Ctrl+C stops it.", flush=True)
        if "SSH_CONNECTION" in os.environ:
            own = address.split("/")[2]
            print(f"On your own computer, first run: ssh -N -L {own.split(':')[1]}:{own} THIS_MACHINE", flush=True)
        elif open_browser:
            _open_browser(address, Path(private))
        with contextlib.suppress(KeyboardInterrupt):
            while not threading.Event().wait(1):  # On Windows, a wait with no end cannot be interrupted.
                pass


@contextlib.contextmanager
def serving(folder: Path, port: int = 0) -> Iterator[str]:
    """The address of a viewer that runs in the background while the block lasts."""
    site = Site(folder)
    try:
        server = _Server(site, port)
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} cannot be used ({error}). Choose another, or 0 for any free one.") from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_address[1]}/{server.token}/"
        finally:
            server.shutdown()
            server.token = secrets.token_urlsafe()  # Connections that are still open would go on being served.


def _open_browser(address: str, private: Path) -> None:
    """By way of a private file, since other users can read a command line, and so would have the token."""
    page = private / "coverslip.html"
    page.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', encoding="utf-8")
    webbrowser.open(page.as_uri())


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # On Windows it would let another program share the port.
    request_queue_size = 64

    def __init__(self, site: Site, port: int) -> None:
        self.site, self.token = site, secrets.token_urlsafe(24)
        super().__init__((LOOPBACK, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # A browser drops the tiles that it no longer needs.
            super().handle()

    def do_GET(self) -> None:
        status, (media_type, body) = self._answer()
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": media_type, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _answer(self) -> tuple[HTTPStatus, Reply]:
        token, slash, path = self.path.partition("?")[0].removeprefix("/").partition("/")
        if not _LOCAL_HOST.fullmatch(self.headers.get("Host", "")):
            return HTTPStatus.FORBIDDEN, _text("Open the viewer as localhost or 127.0.0.1.")
        if not (slash and secrets.compare_digest(token.encode(), self.server.token.encode())):
            return HTTPStatus.FORBIDDEN, _text("Use the whole address that `coverslip view` printed.")
        try:
            return HTTPStatus.OK, self.server.site.get(path)
        except LookupError:
            return HTTPStatus.NOT_FOUND, _text("The viewer has no such page.")
        except InputError as error:
            return HTTPStatus.UNPROCESSABLE_ENTITY, _text(str(error))

    def log_message(self, *_: Any) -> None:
        """Addresses hold the token, so none is logged."""


def _text(message: str) -> Reply:
    return "text/plain; charset=utf-8", message.encode(errors="replace")
