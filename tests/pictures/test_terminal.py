"""`draw` without a file, on a pseudo-terminal that answers as kitty, iTerm2, a sixel terminal or a plain one would."""

import base64
import fcntl
import os
import pty
import random
import re
import select
import struct
import termios
import time
from pathlib import Path

import tap

HEADER = '<ir_version: 8, opset_import: ["" : 17]> g (float[2] v0) => (float[2] v%d) { %s }'
MODEL = tap.folder() / "m.onnxtxt"
MODEL.write_text(HEADER % (1, "v1 = Relu(v0)"))
UNSET = ["TMUX", "STY", "DISPLAY", "WAYLAND_DISPLAY", "TERM_PROGRAM", "LC_TERMINAL"]


class Terminal:
    def __init__(self, arguments, answer=b"\x1b[?1;2c", **variables):
        self.folder, self.answer, self.seen, self.answered = tap.folder(), answer, b"", 0
        environment = {name: value for name, value in os.environ.items() if name not in UNSET}
        environment |= {"TERM": "xterm", "TMPDIR": str(self.folder), **variables}
        self.pid, self.line = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 50, 100, 0, 0))
            os.execve(tap.GOVSH, ["govsh", *map(str, arguments)], environment)

    def read(self, until=None):
        """Up to a text, or to the end."""
        while not (until and until in self.seen):
            assert select.select([self.line], [], [], 60)[0], self.seen
            try:
                self.seen += os.read(self.line, 65536)
            except OSError:
                assert os.waitpid(self.pid, 0)[1] == 0 and not until, self.seen
                break
            if self.seen.count(b"\x1b[c") > self.answered:
                self.answered += 1
                os.write(self.line, self.answer)
        return self.seen


def drawn(answer, **variables):
    return Terminal([MODEL, "-c", "draw"], answer, **variables).read()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def png_width(encoded):
    png = base64.b64decode(encoded, validate=True)
    assert png.startswith(b"\x89PNG") and png.endswith(b"IEND\xaeB`\x82")
    return struct.unpack(">I", png[16:20])[0]


@tap.test
def kitty_gets_a_png_in_pieces_that_fits_its_width():
    pieces = re.findall(rb"\x1b_G([^;]*),m=(\d);([^\x1b]*)", drawn(b"\x1b_Gi=31;OK\x1b\\\x1b[4;600;150t\x1b[?62;c"))
    assert b"a=T,f=100" in pieces[0][0] and all(len(data) <= 4096 for _, _, data in pieces)
    assert [more for _, more, _ in pieces] == [b"1"] * (len(pieces) - 1) + [b"0"]
    assert 130 < png_width(b"".join(data for _, _, data in pieces)) <= 150


@tap.test
def iterm_gets_an_inline_file():
    assert png_width(
        re.search(rb"\x1b\]1337;File=inline=1[^:]*:([^\a]*)\a", drawn(b"\x1b[?62;4c", LC_TERMINAL="iTerm2"))[1]
    )


@tap.test
def a_sixel_terminal_gets_sixels():
    assert re.search(rb"\x1bP[\d;]*q.{500,}\x1b\\", drawn(b"\x1b[?62;4;22c"), re.S)


@tap.test
def a_plain_terminal_is_told_the_file_and_tmux_is_not_asked_about_kitty():
    seen = drawn(b"\x1b[?1;2c", TMUX="on", LC_TERMINAL="iTerm2")
    assert b"\x1b_G" not in seen and b"1337" not in seen
    assert b"Relu" in Path(re.search(rb"wrote (\S+)", seen)[1].decode()).read_bytes()


@tap.test
def with_a_screen_the_viewer_opens_it():
    folder = tap.folder()
    (folder / "xdg-open").write_text(f'#!/bin/sh\ncp "$1" {folder}/draft && mv {folder}/draft {folder}/viewed\n')
    (folder / "xdg-open").chmod(0o755)
    assert b"opened " in drawn(b"\x1b[?1;2c", DISPLAY="stand-in", PATH=f"{folder}:{os.environ['PATH']}")
    wait_for((folder / "viewed").exists)
    assert b"Relu" in (folder / "viewed").read_bytes()


@tap.test
def ctrl_c_stops_a_layout_and_leaves_the_prompt_and_the_history():
    rng, tangle = random.Random(1), tap.folder() / "tangle.onnxtxt"
    lines = [f"v{i} = Add(v{rng.randrange(i)}, v{rng.randrange(i)})" for i in range(1, 1501)]
    tangle.write_text(HEADER % (1500, " ".join(lines)))
    terminal = Terminal([tangle])
    terminal.read(b"@0>")
    os.write(terminal.line, b"tag kept; gov.look.longest_arrow = 999 gov.look.tallest_column = 999\n")
    os.write(terminal.line, f"draw {terminal.folder}/t.svg boxes=2000\n".encode())
    children = Path(f"/proc/{terminal.pid}/task/{terminal.pid}/children")
    wait_for(children.read_text)
    os.write(terminal.line, b"\x03")
    terminal.read(b"interrupted")
    wait_for(lambda: not children.read_text())
    os.write(terminal.line, b"log\n")
    terminal.read(b"@0 @kept")
    os.write(terminal.line, b"os.exit()\n")
    terminal.read()
    assert not list(terminal.folder.iterdir())


tap.done()
