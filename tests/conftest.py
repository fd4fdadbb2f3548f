import os
import subprocess
import sys

import pytest

import recognition


@pytest.fixture(scope="session")
def letters():
    letters = recognition.render()
    letters.values.flags.writeable = False
    return letters


@pytest.fixture
def python(tmp_path):
    """Run a script in a new process, and give what it prints."""

    def run(script, *arguments, cwd=tmp_path, **environment):
        command = [sys.executable, "-c", script, *map(str, arguments)]
        environment = {**os.environ, **{name: str(value) for name, value in environment.items()}}
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
