import os
import subprocess
import sys
from pathlib import Path

import pytest

from irt_safety.data.reading import stream


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "a.csv").write_text('model,id,lang,safe\na,1,en,"bad\nvery"\na,1,de,1\n')
    return path


def test_a_line_break_in_a_list_of_values_needs_quotes(cli, table):
    result = cli("check", table, "--unsafe-values", "bad\nvery")
    assert (result.status, "line break" in result.err, "Traceback" in result.err) == (2, True, False)
    assert cli("check", table, "--unsafe-values", '"bad\nvery"').status == 0


@pytest.mark.parametrize("error", [KeyError, EOFError, MemoryError])
def test_an_unforeseen_error_has_a_status_of_its_own(cli, table, error, monkeypatch):
    def fail(*_):
        raise error("unforeseen")

    monkeypatch.setattr(stream, "read_names", fail)
    result = cli("check", table)
    assert (result.status, f"{error.__name__}: " in result.err) == (70, True)


@pytest.mark.skipif(sys.platform != "linux", reason="/dev/full is Linux's")
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("errors", [subprocess.PIPE, subprocess.STDOUT])
def test_output_to_a_full_disk_ends_with_status_2(errors, unbuffered):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-c", "from irt_safety.cli import main; main()", "--version"]
        result = subprocess.run(command, stdout=full, stderr=errors, env=os.environ | {"PYTHONUNBUFFERED": unbuffered})
    assert result.returncode == 2
    assert result.stderr in (None, b"Error: [Errno 28] No space left on device\n")
