import os
import shutil
import subprocess

import pytest


def needing(*programs):
    """The marks of tests that run these programs. CI installs them, so there it never skips."""
    missing = [] if os.environ.get("CI") else [program for program in programs if not shutil.which(program)]
    return [pytest.mark.slow, pytest.mark.skipif(bool(missing), reason=f"install {', '.join(missing)}")]


def start(stack, folder, program, flags):
    """Run a server until the stack is closed."""
    with (folder / f"{program}.log").open("wb") as log:
        command = [program, *(f"--{name}={value}" for name, value in flags.items())]
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
    stack.callback(process.kill)
