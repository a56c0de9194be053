"""`govsh --serve`, through a client of a few lines."""

import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import tap

ENDLESS = "print('begun') while true do end"


class Shell:
    def __init__(self, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen([tap.GOVSH, "--serve", *arguments], **pipes)
        self.events = []
        assert self.read()["event"] == "ready"

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.process.kill()
        self.process.stdin.close()
        assert self.process.wait(60) == 0 or failure

    def send(self, message):
        self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def reply(self, answer=None):
        while "event" in (message := self.read()):
            self.events.append(message)
            if message["event"] in ("call", "question"):
                self.send(answer(message))
        return message

    def call(self, command, *args, answer=None, **fields):
        self.send({"command": command, "args": args, **fields})
        return self.reply(answer)

    def line(self, text):
        self.send({"line": text})
        return self.reply()


def model(text):
    path = tap.folder() / "model é.onnx"
    onnx.save(onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]> ' + text), path)
    return str(path)


SMALL = model("g (float[n] x) => (float[n] y) { a = Neg(x) b = Neg(a) y = Abs(b) }")


@tap.test
def bad_lines_get_errors_and_the_history_stays():
    bad = [b"{", b"[]", b"{} {}", b"\xff\x00", b"[" * 300000, {}, {"command": "inf"}, {"command": 3},
           {"comand": "info"}, {"command": "info", "args": {}}, {"command": "info", "options": {"x": 1}},
           {"command": "info", "folder": "/no/such"}, {"command": "input", "args": ["x", {"$tensor": 1}]},
           {"line": "error('no')"}]  # fmt: skip
    with Shell(SMALL) as shell:
        assert shell.call("rewrite", "Neg(Neg(x)) => x", id="first")["id"] == "first"
        for line in bad:
            shell.send(line)
            reply = shell.reply()
            assert (reply["status"], reply["version"]) == (2, "@1") and reply["error"]["message"], reply
        assert shell.call("undo", None)["version"] == "@0"


@tap.test
def odd_keys_and_element_types_are_named():
    path = tap.folder() / "x.npy"
    np.save(path, np.ones(2, "f"))
    with Shell(SMALL) as shell:
        for line in [b'{"command": "info", null: 1}', b'{"command" "info"}', b'{"command": "nodes", "args": ["a": 1]}']:
            shell.send(line)
            assert shell.reply()["error"]["message"].startswith("the line is not JSON: "), line
        assert "no option '$function'" in shell.call("info", options={"$function": 1})["error"]["message"]
        reply = shell.call("input", "x", {"$tensor": str(path), "dtype": "flot"})
        assert reply["error"]["message"] == "flot is not an element type", reply


@tap.test
def results_are_those_of_json():
    expected = json.loads(tap.govsh("--json", SMALL, "-c", "info").stdout)
    with Shell(SMALL) as shell:
        reply = shell.call("info", text=True)
        assert {"command": "info", **reply["result"]} == expected
        assert reply["text"] == tap.govsh(SMALL, "-c", "info").stdout
        table = {entry["name"]: entry for entry in shell.call("commands")["result"]["commands"]}
        assert table["rewrite"]["changes"] and table["open"]["args"][0]["type"] == "file"
        options = {option["name"]: option for option in table["save"]["options"]}
        assert "outside" in options["weights"]["choices"]


@tap.test
def nothing_else_reaches_the_streams():
    with Shell(SMALL) as shell:
        typed = "io.write('raw') os.execute('echo raw; cat') print(io.read(), 1)\n!echo é\n6 * 7"
        assert shell.line(typed)["status"] == 0
        seen = [(event["event"], event["text"]) for event in shell.events]
        assert seen == [("output", "nil\t1\n"), ("output", "é\n"), ("result", "42\n")], seen


@tap.test
def tensors_go_in_and_out_as_files():
    folder, x = tap.folder(), np.array([-1.5, 2, np.nan], np.float32)
    np.save(folder / "x.npy", x)
    inputs = {"inputs": {"x": {"$tensor": str(folder / "x.npy")}}}
    with Shell(SMALL) as shell:
        found = {tuple(item["at"]): item for item in shell.call("eval", options=inputs, folder=str(folder))["tensors"]}
        np.testing.assert_array_equal(np.load(found["values", "y"]["$tensor"]), np.abs(x))
        assert len(list(folder.iterdir())) == 2

        refused = shell.call("rewrite", "Abs(x) => x", folder=str(folder))
        assert (refused["status"], refused["error"]["data"]["verdict"]) == (1, "different")
        assert any(item["at"][:2] == ["counterexample", "inputs"] for item in refused["tensors"])

        shell.call("open", model("g (bfloat16[n] x) => (bfloat16[n] y) { y = Neg(x) }"))
        inputs["inputs"]["x"]["dtype"] = "bfloat16"
        result = shell.call("eval", options=inputs, folder=str(folder))["tensors"][0]
        assert result["dtype"] == "bfloat16"
        np.testing.assert_array_equal(np.load(result["$tensor"]), -x)


@tap.test
def a_function_of_the_client_is_called_back():
    def has_no_abs(event):
        operators = [node.op_type for node in onnx.load(event["args"][0]["$model"]).graph.node]
        return {"return": ["Abs" not in operators, "it has Abs"]}

    folder, case = tap.folder(), tap.folder() / "case"
    fields = {"options": {"check": {"$function": 7}}, "folder": str(folder)}
    weighty, outside = onnx.load(SMALL), tap.folder() / "outside.onnx"
    weighty.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1000, np.float32), "w"))
    onnx.save(weighty, outside, save_as_external_data=True)
    with Shell(outside) as shell:
        failed = shell.call("reduce", str(case), answer=lambda _: {"raise": "broken"}, **fields)
        assert "broken" in failed["error"]["message"] and not list(folder.iterdir())
        assert shell.call("reduce", str(case), answer=has_no_abs, **fields)["status"] == 0
        assert [node.op_type for node in onnx.load(Path(case, "model.onnx")).graph.node] == ["Abs"]
        asked = shell.call("rewrite", "Neg(x) => 0 - x", options={"ask": True}, answer=lambda _: {"return": ["a"]})
        assert asked["result"]["count"] == 2


@tap.test
def an_interrupt_stops_what_was_sent_before_it():
    with Shell(SMALL) as shell:
        shell.send({"interrupt": True})
        shell.send({"id": 1, "line": ENDLESS})
        shell.send({"id": 2, "command": "optimize"})
        assert shell.read()["text"] == "begun\n"
        shell.send({"interrupt": True})
        shell.send({"id": 3, "command": "info"})
        replies = [shell.reply() for _ in range(3)]
        assert [(reply["id"], reply["status"], reply["version"]) for reply in replies] == [
            (1, 130, "@0"), (2, 130, "@0"), (3, 0, "@0")]  # fmt: skip
        shell.send({"line": ENDLESS})
        shell.read()
        shell.process.send_signal(signal.SIGINT)
        assert shell.reply()["status"] == 130
        waiting = {"options": {"check": {"$function": 1}}, "folder": str(tap.folder())}
        assert shell.call("reduce", str(tap.folder()), answer=lambda _: {"interrupt": True}, **waiting)["status"] == 130


@tap.test
def every_request_gets_one_reply_wherever_an_interrupt_falls():
    with Shell(SMALL) as shell:
        for number in range(200):
            shell.send({"id": number, "command": "nodes"})
            shell.send({"interrupt": True})
            reply = shell.reply()
            assert reply["id"] == number and reply["status"] in (0, 130), reply
            assert shell.call("log")["status"] == 0


@tap.test
def long_work_sends_progress():
    chain = " ".join(f"v{index + 1} = Tanh(v{index})" for index in range(20000))
    with Shell(model(f"g (float[2000000] v0) => (float[2000000] v20000) {{ {chain} }}")) as shell:
        shell.send({"command": "eval"})
        event = shell.read()
        assert event["event"] == "progress" and 0 <= event["done"] < event["total"], event
        shell.send({"interrupt": True})
        assert shell.reply()["status"] == 130


@tap.test
def the_quiet_time_counts_from_the_start_of_a_command_whose_parts_are_short():
    # This clock gains a second at each look.
    hurry = "local s, t = require 'govsh.core.system', 0; s.clock = function() t = t + 1 return t end"
    path = model("g (float[3] x) => (float[3] y) { a = Neg(x) b = Neg(a) [last] y = Tanh(b) }")
    cases = [
        ("optimize", [], ["rules, 3 nodes", "checking the step"]),
        ("convert", ["float16"], [r"finding ranges, at last\x1b", "node 1 of 1"]),
        ("prove", ["Neg(Neg(x)) => x"], ["making up models", "case 1 of"]),
    ]
    with Shell(path) as shell:
        assert shell.call("rename", "last", "last\x1b")["status"] == 0
        shell.send({"line": hurry})
        shell.reply()
        for name, args, expected in cases:
            shell.send({"command": name, "args": args})
            texts = []
            while "event" in (event := shell.read()):
                texts.append(event["text"])
            assert event["status"] == 0, event
            for words in expected:
                assert any(text.startswith(f"{name}: ") and words in text for text in texts), (words, texts)


@tap.test
def waiting_for_a_program_can_send_progress():
    with Shell(SMALL) as shell:
        shell.send({"line": "require('govsh.base.system').run({'sleep', '60'}, {timeout = 60, progress = 'asleep'})"})
        event = shell.read()
        assert event["text"] == "asleep" and event["done"] < event["total"], event
        shell.send({"interrupt": True})
        assert shell.reply()["status"] == 130


@tap.test
def it_ends_when_its_client_has_gone():
    shell = Shell(SMALL)
    shell.send({"line": ENDLESS})
    shell.read()
    shell.process.stdin.close()
    shell.process.stdout.close()
    try:
        shell.process.wait(30)
    finally:
        shell.process.kill()


tap.done()
