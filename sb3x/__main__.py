import sys

from sb3x.cli import main

if __name__ == "__main__":
    sys.exit(main())
