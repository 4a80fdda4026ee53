import sys
from types import SimpleNamespace

import pytest
from hypothesis import settings

import irt_safety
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


@pytest.fixture(scope="session")
def small_simulation():
    """Simulated: 4 base models with 3 configurations each, 40 prompts, 4 languages, 4 passes."""
    return irt_safety.simulate("clustered", models=12, siblings=3, prompts=40, languages=4, passes=4)


@pytest.fixture(scope="session")
def small_run(small_simulation):
    """The default fit of `small_simulation`."""
    return irt_safety.fit(small_simulation.counts)


@pytest.fixture(scope="session")
def small_run_folder(small_run, tmp_path_factory):
    """`small_run` on disk. Copy it before writing to it."""
    folder = tmp_path_factory.mktemp("runs") / "small"
    small_run.save(folder)
    return folder
