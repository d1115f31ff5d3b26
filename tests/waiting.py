import time


def eventually(condition, timeout=60, what=None, every=0.01):
    """Wait until `condition()` is true, and give its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what or 'the condition'} did not come within {timeout} s"
        time.sleep(every)
    return value
