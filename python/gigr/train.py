"""Entry point for `python -m gigr.train`, which is equivalent to `gigr train`."""

import sys

from gigr.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
