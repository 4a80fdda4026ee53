import sys
from types import SimpleNamespace

import pytest
from hypothesis import settings

from irt_safety.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `irt-safety` in this process; the result has `status`, `out` and `err`."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["irt-safety", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
