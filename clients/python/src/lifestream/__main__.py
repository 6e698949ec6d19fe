"""The `lifestream` command: the program that the wheel carries."""

import os
import sys

from ._local import BINARY


def main() -> None:
    os.execv(BINARY, [str(BINARY), *sys.argv[1:]])


if __name__ == "__main__":
    main()
