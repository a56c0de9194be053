"""What the fuzz tests of `--serve` and the viewer share. scripts/fuzz finds each `@fuzzing.test("TARGET", ...)`."""

import json
import os
import random
import re
import time

import tap

SECONDS = float(os.environ.get("GOVSH_FUZZ_SECONDS", "0"))
TARGET = os.environ.get("GOVSH_FUZZ_TARGET")

ATOMS = [None, True, False, 0, 1, 2, 3, 7, -1, 2**31, 2**53, 2**63 - 1, -(2**63), 2**64, 0.5, -0.0, 1e308]
ATOMS += ["", " ", "0", "1", "-1", "@0", "@1", "@1.1", "@99", "*", "%", "%s", "(", "[", "é", "\0", "\ud800", "x" * 300]
JSON_PIECES = [b"{", b"}", b"[", b"]", b'"', b",", b":", b"\\", b"\\u", b"\\ud83d", b"null", b"-", b"1e999", b"0x"]
JSON_PIECES += [b"/*", b"\0", b"\xff", b"\xef\xbb\xbf", b"\r", b" ", b"[" * 300]

# One for each place in the source, so that a first finding does not hide the others.
_findings = {}


def any_value(words, depth=0):
    """`words` serve as strings and as keys."""
    kind = random.randrange(8 if depth < 3 else 6)
    if kind < 6:
        return random.choice(ATOMS if kind < 4 else words)
    items = [any_value(words, depth + 1) for _ in range(random.randrange(4))]
    return items if kind == 6 else {random.choice(words): item for item in items}


def mutated(value, words):
    """A copy in which one item, at any depth, is dropped or is something else."""
    if not isinstance(value, list | dict) or not value or random.random() < 0.15:
        return any_value(words)
    copy = value.copy()
    key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if random.random() < 0.1:
        del copy[key]
    else:
        copy[key] = mutated(copy[key], words)
    return copy


def damaged(data, pieces=JSON_PIECES):
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(data))
        end = min(start + random.choice([0, 0, 1, 1, 5, len(data)]), len(data))
        data = data[:start] + random.choice([b"", data[start:end] * 2, random.choice(pieces)]) + data[end:]
    return data


def check_reply(line, request):
    """A refusal is a message of govsh's own; one of Lua's, or of a binding, has a place in the source."""
    reply = json.loads(line)
    assert reply["status"] in (0, 1, 2, 3) and ("error" in reply or reply["status"] != 2), (request, reply)
    message = reply.get("error", {}).get("message", "")
    if place := re.search(r"\w+\.lua:\d+: |attempt to|bad argument", message):
        _findings.setdefault(place[0], f"{request}: {message}")
    return reply


def test(target, least):
    """The function yields after each attempt, whether it was accepted. It is closed after at least `least` of them."""

    def run(attempts):
        random.seed(int(os.environ.get("GOVSH_FUZZ_SEED", "1")))
        _findings.clear()
        deadline, accepted = time.monotonic() + SECONDS, 0
        for count, was_accepted in enumerate(attempts, 1):
            accepted += was_accepted
            if count >= least and time.monotonic() > deadline:
                break
        attempts.close()
        print(f"# {count} attempts, {accepted} accepted")
        assert not _findings, "\n".join(_findings.values())
        assert count / 50 < accepted < count

    def register(function):
        if TARGET in (None, target):
            tap.case(function.__name__.replace("_", " "), run, function())

    return register
