import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def site(monkeypatch):
    """A web server on loopback. It keeps the paths `asked` for and the statuses `answered`.

    Set `pages[path]` to a body, or to a status with its headers.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = server.pages.get(self.path)
            tag = f'"{hash(str(body))}"'
            status = 404 if body is None else 304 if self.headers["If-None-Match"] == tag else 200
            status, headers = body if isinstance(body, tuple) else (status, {"ETag": tag})
            server.asked.append(self.path)
            server.answered.append(status)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if status == 200 else b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.answered, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        server.asked = []
        monkeypatch.setattr("gateformer.files.feeds.web.PAUSE", 0)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
