"""ryu-manager: runs Ryu apps on OS-Ken."""

import sys

from floodward.apps import green_hub
from floodward.errors import FloodwardError


def main() -> None:
    try:
        green_hub.install()
        from floodward.apps.manager import run

        run(sys.argv[1:])
    except (FloodwardError, OSError) as error:
        sys.exit(f"ryu-manager: {error}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
