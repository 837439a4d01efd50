"""The same as `sb3x train`."""

import sys

from sb3x.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "train")
    sys.exit(main())
