"""ryu-manager: runs Ryu apps on OS-Ken."""

import os
import sys
import warnings

from floodward.errors import FloodwardError


def main() -> None:
    # OS-Ken picks its hub, and eventlet patches sockets, before anything else may import them.
    os.environ["OSKEN_HUB_TYPE"] = "eventlet"
    os.environ.setdefault("EVENTLET_NO_GREENDNS", "yes")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=r"\s*Eventlet is deprecated")
            from os_ken.lib import hub

            hub.patch(thread=False)
        from floodward.apps.manager import run

        run(sys.argv[1:])
    except (FloodwardError, OSError) as error:
        sys.exit(f"ryu-manager: {error}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
