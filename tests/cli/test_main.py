import os
import subprocess

import pytest

from tests.support.processes import MONITORD


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_ends_a_command_quietly(tmp_path, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        env = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        ended = subprocess.run([*MONITORD, "examples", tmp_path], stdout=pipe, stderr=subprocess.PIPE, env=env)
    assert (ended.returncode, ended.stderr) == (141, b"")
