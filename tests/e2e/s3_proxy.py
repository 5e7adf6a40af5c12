"""Stands between weir and the S3 server, to give the answers that a healthy server does not."""

import copy
import http.client
import ssl
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: tuple = ()


def error(status, code, extra="", headers=()):
    body = f'<?xml version="1.0"?>\n<Error><Code>{code}</Code>{extra}</Error>'
    return Answer(status, body.encode(), headers)


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream)) as connection:
            connection.request(self.command, self.path, self.body, dict(self.headers))
            response = connection.getresponse()
            framing = {"content-length", "transfer-encoding", "connection"}
            headers = [pair for pair in response.getheaders() if pair[0].lower() not in framing]
            return Answer(response.status, response.read(), tuple(headers))

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(copy.copy(self))  # the next request reuses this one
        answer = self.server.answer(self)
        if answer is None:
            self.close_connection = True
            return
        self.send_response_only(answer.status)
        for name, value in [*answer.headers, ("Content-Length", len(answer.body))]:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(answer.body)

    def handle(self):
        with suppress(ConnectionError, ssl.SSLError):
            super().handle()

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = serve


class Proxy(ThreadingHTTPServer):
    """`answer(request)` returns an Answer, such as `request.forward()`, or None to hang up."""

    request_queue_size = 64

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Request)
        self.upstream = upstream
        self.answer = Request.forward
        self.seen = []
        self.connections = 0
        self.tls = None
        self.host = f"127.0.0.1:{self.server_port}"
        self.env = {"AWS_ENDPOINT_URL": f"http://{self.host}"}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def get_request(self):
        connection, peer = super().get_request()
        self.connections += 1
        if self.tls:
            connection = self.tls.wrap_socket(connection, True, do_handshake_on_connect=False)
        return connection, peer

    def spoil(self, applies, *answers):
        """Gives these answers, one each, to the next requests that `applies` picks.

        An answer may be a function of the request. Returns the list of those not yet given.
        """
        left, otherwise, lock = list(answers), self.answer, threading.Lock()

        def answer(request):
            with lock:
                chosen = left.pop(0) if left and applies(request) else otherwise
            return chosen(request) if callable(chosen) else chosen

        self.answer = answer
        return left
