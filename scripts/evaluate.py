"""The same as `sb3x evaluate`."""

import sys

from sb3x.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "evaluate")
    sys.exit(main())
