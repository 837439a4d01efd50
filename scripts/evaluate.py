"""The same as `sb3x evaluate`."""

import sys

from sb3x.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
