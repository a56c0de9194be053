"""Whom the viewer's server answers, what it refuses, and that it never holds up or outlives the shell."""

import http.client
import json
import socket
import time
from pathlib import Path
from urllib.parse import urlsplit

import tap
from browser import Shell

BERT = tap.EXAMPLES / "bert.onnx"
VERSIONS = json.dumps({"command": "versions"})

shell = Shell(tap.GOVSH, BERT)
address = urlsplit(shell.url)


def fetch(path, body=None, method=None, port=address.port, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method or ("POST" if body else "GET"), path, body, headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def ask(url=address, **request):
    status, lines = fetch(url.path + "ask", json.dumps(request), port=url.port)
    assert status == 200, status
    return json.loads(lines.splitlines()[-1])


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)


def children(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


@tap.test
def it_listens_on_the_loopback_address_alone():
    sockets = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    port, listening = f":{address.port:04X}", "0A"
    assert [row[1] for row in sockets if row[1].endswith(port) and row[3] == listening] == ["0100007F" + port]


@tap.test
def every_request_needs_the_whole_secret():
    secret = address.path.strip("/")
    assert len(secret) >= 32 and fetch(address.path)[0] == 200
    near = ("1" if secret[0] == "0" else "0") + secret[1:]
    for prefix in ["/", "//", f"/{near}/", f"/{secret[:-1]}/", f"/{secret}0/", f"/x/{secret}/"]:
        for name, body in [("", None), ("news", None), ("ask", VERSIONS)]:
            status, text = fetch(prefix + name, body)
            assert status == 403 and secret not in text and "@0" not in text, (prefix, name)


@tap.test
def another_host_or_origin_is_refused():
    own = f"127.0.0.1:{address.port}"
    assert fetch(address.path + "ask", VERSIONS, Origin=f"http://{own}")[0] == 200
    assert fetch(address.path, Host=f"localhost:{address.port}")[0] == 200
    for origin in ["null", "http://example.org", f"https://{own}", f"http://{own}.example.org", "http://127.0.0.1:1"]:
        assert fetch(address.path + "ask", VERSIONS, Origin=origin)[0] == 403, origin
    for host in [f"example.org:{address.port}", "127.0.0.1", f"{own}.example.org", ""]:
        assert fetch(address.path, Host=host)[0] == 403, host


@tap.test
def it_serves_no_file():
    for name in ["page.js", "../README.md", "%2e%2e/README.md", str(BERT), "ask"]:
        assert fetch(address.path + name)[0] == 404, name
    assert fetch(address.path, "text", method="PUT")[0] == 404
    assert fetch(address.path + "ask", " " * 100_000)[0] == 413


@tap.test
def it_runs_no_command_of_the_shell_and_opens_no_other_model():
    target, other = tap.folder() / "written.onnx", str(tap.EXAMPLES / "resnet.onnx")
    for request in [
        {"line": f"save {target}"},
        {"command": "save", "args": [str(target)]},
        {"command": "optimize"},
        {"command": "model", "folder": str(target.parent)},
        {"command": "model", "options": {"version": other}},
        {"command": "changes", "options": {"against": other}},
        {"command": "numbers", "options": {"color": "error", "against": other}},
        {"command": "elements", "options": {"values": {"$tensor": other}, "inputs": other}},
    ]:
        assert ask(**request)["status"] == 2, request
    assert not list(target.parent.iterdir())
    assert [row["version"] for row in shell.type("log")["versions"]] == ["@0"]


@tap.test
def a_bad_request_gets_an_error_and_the_next_an_answer():
    for body in ["{", "[]", '{"command":"node"}', '{"command":"picture","options":{"open":7,"reveal":[{}]}}']:
        status, text = fetch(address.path + "ask", body)
        assert status == 200 and json.loads(text)["error"]["message"], body
    reply = ask(id=7, command="model")
    assert (reply["id"], reply["version"], reply["result"]["nodes"]) == (7, "@0", shell.type("info")["nodes"])


@tap.test
def clients_that_stall_hold_up_neither_the_shell_nor_others():
    head = (
        f"POST {address.path}ask HTTP/1.1\r\nHost: 127.0.0.1:{address.port}\r\nContent-Length: {len(VERSIONS)}\r\n\r\n"
    )
    place = "127.0.0.1", address.port
    with socket.create_connection(place) as mute, socket.create_connection(place) as deaf:
        mute.sendall(head.encode())
        deaf.sendall((head + VERSIONS).encode() * 200)
        assert shell.type("rewrite 'Pow(x, 2) => x * x'")["version"] == "@1"
        assert ask(command="versions")["result"]["current"] == "@1"


@tap.test
def it_answers_while_the_shell_is_at_work():
    gate = tap.folder() / "gate"
    print(f"repeat os.execute 'sleep 0.02' until io.open '{gate}'", file=shell.process.stdin, flush=True)
    assert ask(command="search", options={"text": "op:Softmax"})["result"]["count"] == 4
    gate.touch()
    assert shell.type("undo")["version"] == "@0"


@tap.test
def a_second_view_is_the_same_and_a_busy_port_is_named():
    assert shell.type("view browser=false")["url"] == shell.url
    refused = tap.govsh(BERT, "-c", f"view browser=false port={address.port}", status=2)
    assert f"port {address.port}: Address already in use" in refused.stderr


@tap.test
def nothing_outlives_the_shell_even_if_it_is_killed():
    def has_ended(process_id):
        try:
            return Path(f"/proc/{process_id}/stat").read_text().rsplit(")")[-1].split()[0] == "Z"
        except OSError:
            return True

    with Shell(tap.GOVSH, BERT) as doomed:
        assert urlsplit(doomed.url).path != address.path
        for _ in range(5):
            doomed.type("info")
        helpers = children(doomed.process)
        assert 2 <= len(helpers) <= 3, "mirrors pile up"
        doomed.process.kill()
    eventually(lambda: all(map(has_ended, helpers)))


@tap.test
def the_port_is_free_once_the_input_ends():
    shell.__exit__()
    assert shell.process.returncode == 0 and shell.process.stdout.read() == ""
    eventually(lambda: not is_listening(address.port))


tap.done()
