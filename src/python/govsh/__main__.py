"""The `govsh` command."""

import os
import signal
import sys

from ._program import environment, program


def main() -> None:
    # Python ignores these, which the program would inherit.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execve(program(), ["govsh", *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
