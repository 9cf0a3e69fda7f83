"""Runs a command, then prints its seconds and peak KiB as the last line of standard error.

Linux counts a parent's memory towards its child's peak, so the parent has to be as small as this one.
"""

import os
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(f"\n{time.perf_counter() - started} {usage.ru_maxrss}", file=sys.stderr)
    sys.exit(os.waitstatus_to_exitcode(status))
