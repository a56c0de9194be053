"""Mutated requests and answers to `govsh --serve`. Each request must get one reply, and the process must live on."""

import json
import random
import subprocess

import fuzzing
import numpy as np
import tap

MODEL = '<ir_version: 10, opset_import: ["": 21]> g (float[n] x) => (float[n] y) { a = Neg(x) b = Neg(a) y = Abs(b) }'
# So that no mutation can write a file or run a program, the server keeps only these commands and runs no lines.
CONFINE = """
local commands = require("govsh.command").table
local kept = { info = 1, nodes = 1, input = 1, rewrite = 1, match = 1, checkout = 1, stats = 1, tag = 1, freeze = 1 }
for name in pairs(commands) do commands[name] = kept[name] and commands[name] or nil end
require("govsh.shell.lines").run = function() return 0 end
"""
REQUESTS = [
    {"command": "info", "id": 1, "text": True},
    {"command": "nodes", "args": [["a", "b"]], "id": {"any": [1]}},
    {"command": "input", "args": ["x", {"$tensor": "x.npy", "dtype": "float"}]},
    {"command": "input", "args": ["x"], "options": {"range": [0, 1]}},
    {"command": "freeze", "args": ["x", [1, 2]], "options": {"force": True}},
    {"command": "stats", "args": ["y"], "options": {"inputs": {"x": [0.5, 1]}}},
    {"command": "match", "args": ["Neg(x)"], "options": {"limit": 1, "of": "a"}},
    {"command": "rewrite", "args": ["Neg(Neg(x)) => x"], "options": {"ask": True}},
    {"command": "rewrite", "args": [{"from": "Neg(Neg(x))", "to": "x", "where": {"$function": 1}}]},
    {"command": "tag", "args": ["before", "@0"]},
    {"line": "info"},
]
ANSWERS = [{"return": [True]}, {"return": ["y"]}, {"return": [{"$tensor": "x.npy"}]}, {"raise": "no"}]
WORDS = [
    "x",
    "y",
    "a",
    "n",
    "x.npy",
    "float",
    "int4",
    "string",
    "Neg(x)",
    "$tensor",
    "$function",
    "dtype",
    "from",
    "to",
]
WORDS += ["id", "args", "options", "name", "model", "nodes"]


def spoilt(message):
    if random.random() < 0.7:
        return json.dumps(fuzzing.mutated(message, WORDS)).encode()
    return fuzzing.damaged(json.dumps(message).encode()).strip() or b"?"


def exchange(server, request):
    def send(line):
        server.stdin.write(line + b"\n")
        server.stdin.flush()

    send(request)
    while True:
        line = server.stdout.readline()
        assert line, f"the server ended at {request}"
        message = json.loads(line)
        if "event" not in message:
            return fuzzing.check_reply(line, request)
        if message["event"] in ("call", "question"):
            answer = random.choice(ANSWERS)
            answer = spoilt(answer) if random.random() < 0.5 else json.dumps(answer).encode()
            request += b" and then " + answer
            send(answer)


@fuzzing.test("serve", 600)
def any_line_gets_one_reply():
    folder = tap.folder()
    (folder / "model.onnxtxt").write_text(MODEL)
    np.save(folder / "x.npy", np.ones(2, "f"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([tap.GOVSH, "--serve", "model.onnxtxt", "-e", CONFINE], cwd=folder, **pipes)
    try:
        assert json.loads(server.stdout.readline())["event"] == "ready"
        assert exchange(server, b'{"command": "commands"}')["status"] == 2
        while True:
            yield exchange(server, spoilt(random.choice(REQUESTS)))["status"] == 0
            assert exchange(server, b'{"command": "checkout", "args": ["@0"], "id": "back"}')["id"] == "back"
    finally:
        server.stdin.close()
        assert server.wait(60) == 0


tap.done()
