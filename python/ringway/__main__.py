"""The entry point of the `ringway` command. It executes the binary bundled in the package."""

import os
import signal
import sys
from typing import NoReturn

from ringway._answers import COMMAND


def main() -> NoReturn:
    # Python ignores these signals, and the command and its ranks would inherit that setting.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(COMMAND, ["ringway", *sys.argv[1:]])


if __name__ == "__main__":
    main()
