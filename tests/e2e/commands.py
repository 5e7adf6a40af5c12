"""Calls weir with a command line of the test's own."""

import os
import subprocess

from harness import WEIR


def weir(*arguments, status=0, env=None, cwd=None):
    done = subprocess.run(
        [WEIR, *arguments],
        env=os.environ | (env or {}),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert done.returncode == status, done.stderr
    return done
