"""Mutated questions, and damaged HTTP, to a viewer that this starts. It must answer each, or hang up, and live on."""

import http.client
import json
import random
import socket
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import fuzzing
import tap
from browser import Shell

MODEL = """<ir_version: 10, opset_import: ["": 21]> g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
    ["/one/a"] a = Neg(x) ["/one/b"] b = Neg(a) ["/two/m"] m = Mul(b, w) ["/two/r"] r = Relu(m)
    y = If(c) <then_branch = t () => (float[2] p) { p = Abs(r) },
        else_branch = e () => (float[2] q) { q = Exp(r) }> }"""
QUESTIONS = {
    "versions": {},
    "shell": {},
    "model": {"version": "@0"},
    "picture": {"version": "@0", "graph": 1, "open": ["/one"], "closed": ["/two"], "reveal": [1], "details": True},
    "node": {"version": "@0", "node": 1},
    "value": {"version": "@0", "value": 1},
    "search": {"version": "@0", "text": "op:Neg"},
    "touched": {"version": "@1", "against": "@0"},
    "changes": {"version": "@1", "against": "@0"},
    "change": {"version": "@1", "against": "@0", "index": 1, "instance": 1},
    "elements": {"version": "@0", "values": [1, 2]},
    "numbers": {"version": "@1", "against": "@0", "color": "range"},
}
WORDS = ["/one", "/two", "Neg(x)", "up(m)", "w", "time", "error", "memory", "version", "node", "graph", "open", "id"]
HTTP_PIECES = [b"\r\n", b"\r\n\r\n", b"\n", b" ", b":", b"/", b"%", b"%00", b"?", b"-1", b"9" * 20, b"\0", b"\xff"]
HTTP_PIECES += [b"a" * 70000]


@contextmanager
def viewer():
    path = tap.folder() / "model.onnxtxt"
    path.write_text(MODEL)
    with Shell(tap.GOVSH, path) as shell:
        shell.type("rewrite 'Neg(Neg(x)) => x'")
        yield urlsplit(shell.url)


def ask(address, body):
    connection = http.client.HTTPConnection("127.0.0.1", address.port, timeout=60)
    connection.request("POST", address.path + "ask", body)
    with connection.getresponse() as response:
        assert response.status == 200, (body, response.status)
        reply = fuzzing.check_reply(response.read().splitlines()[-1], body)
    connection.close()
    return reply


@fuzzing.test("questions", 300)
def any_question_gets_an_answer():
    with viewer() as address:
        while True:
            name, options = random.choice(list(QUESTIONS.items()))
            request = {"command": name, "options": fuzzing.mutated(options, WORDS)}
            body = json.dumps(request, separators=(",", ":")).encode()
            yield ask(address, fuzzing.damaged(body) if random.random() < 0.2 else body)["status"] == 0


def some_request(address):
    body = b'{"command":"versions"}'
    own = f"Host: {address.netloc}\r\nOrigin: http://{address.netloc}\r\nConnection: close\r\n"
    post = f"POST {address.path}ask HTTP/1.1\r\n{own}".encode()
    return random.choice(
        [
            f"GET {address.path} HTTP/1.1\r\n{own}\r\n".encode(),
            f"GET {address.path}news?seen=99999 HTTP/1.1\r\n{own}\r\n".encode(),
            post + b"Content-Length: %d\r\n\r\n%s" % (len(body), body),
            post + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(body), body),
        ]
    )


@fuzzing.test("http", 200)
def damaged_http_is_answered_only_with_the_secret():
    with viewer() as address:
        while True:
            request, status = fuzzing.damaged(some_request(address), HTTP_PIECES), b""
            # A request for news may rightly wait, and one that is too long may be cut off.
            with socket.create_connection(("127.0.0.1", address.port), timeout=0.2) as link, suppress(OSError):
                link.sendall(request)
                link.shutdown(socket.SHUT_WR)
                status = link.recv(12)
            assert not status.endswith(b" 200") or address.path.strip("/").encode() in request, request
            assert ask(address, b'{"command":"versions"}')["status"] == 0
            yield status.endswith(b" 200")


tap.done()
