"""Runs a command, then prints its CPU seconds, wall seconds and peak megabytes on a line of their own.

It is a small process of its own because a child's peak memory starts at its parent's.
"""

import os
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"\n{usage.ru_utime + usage.ru_stime} {time.perf_counter() - started} {megabytes}")
    sys.exit(os.waitstatus_to_exitcode(status))
