"""The same as `sb3x train`."""

import sys

from sb3x.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
