import json
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import irt_safety
from irt_safety import InputError
from irt_safety.run import storage


@pytest.fixture
def folder(small_run_folder, tmp_path):
    return shutil.copytree(small_run_folder, tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_loads_whole(small_run, small_run_folder):
    def assert_equal(ours, theirs):
        if isinstance(ours, pd.DataFrame):
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
        elif hasattr(ours, "__dataclass_fields__"):
            for field in fields(ours):
                assert_equal(getattr(ours, field.name), getattr(theirs, field.name))
        else:
            np.testing.assert_equal(ours, theirs)

    assert_equal(irt_safety.load(small_run_folder), small_run)


def test_a_run_opens_in_a_new_process_without_jax_and_in_arviz(small_run, small_run_folder):
    script = """if True:
        import sys, irt_safety
        print(irt_safety.load(sys.argv[1]).outliers(top=1)["prompt_id"][0], "jax" in sys.modules)
        import arviz
        print(*arviz.from_netcdf(sys.argv[1] + "/posterior.nc").posterior["tau"].dims)
    """
    output = subprocess.check_output([sys.executable, "-W", "ignore", "-c", script, small_run_folder], text=True)
    assert output.splitlines() == [
        f"{small_run.outliers(top=1)['prompt_id'][0]} False",
        "chain draw prompt_id language",
    ]


def test_a_run_is_replaced_only_on_request_and_the_users_files_stay(small_run, folder):
    for name in ("notes.txt", "tables/mine.csv", "report.html"):
        (folder / name).write_text("kept")
    (folder / "tables/theta.csv").write_text("stale")
    with pytest.raises(InputError, match="--overwrite"):
        small_run.save(folder)
    small_run.save(folder, overwrite=True)
    assert (folder / "notes.txt").read_text() == (folder / "tables/mine.csv").read_text() == "kept"
    assert (folder / "tables/theta.csv").read_text().startswith("model,mean,sd,lower,upper")
    assert not (folder / "report.html").exists()
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize("name", ["thesis.tex", "run.json"])
def test_a_folder_that_is_not_a_run_is_never_overwritten(small_run, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for destination in (tmp_path, tmp_path / name, tmp_path / name / "below"):
        with pytest.raises(InputError, match="not a run|is a file"):
            small_run.save(destination, overwrite=True)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


@pytest.mark.parametrize("moment", ["writing", "swapping"])
def test_an_interrupted_save_leaves_the_earlier_run_whole(small_run, folder, monkeypatch, moment):
    def interrupt(*_):
        raise KeyboardInterrupt

    before, rename = contents(folder), Path.rename
    if moment == "writing":
        monkeypatch.setattr(storage, "asdict", interrupt)
    else:
        monkeypatch.setattr(Path, "rename", lambda path, to: interrupt() if path.name == "new" else rename(path, to))
    with pytest.raises(KeyboardInterrupt):
        small_run.save(folder, overwrite=True)
    assert contents(folder.parent) == before


def test_a_newer_or_damaged_run_names_the_cause(folder):
    (folder / "posterior.nc").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        irt_safety.load(folder)
    (folder / "run.json").write_text(json.dumps({"format": storage.FORMAT, "format_version": 99}))
    with pytest.raises(InputError, match="newer irt_safety"):
        irt_safety.load(folder)
    with pytest.raises(InputError, match="not a run"):
        irt_safety.load(folder / "tables")


@pytest.mark.parametrize("name", ["posterior.nc", "data/cells.parquet", "data/tau.parquet"])
def test_overwritten_bytes_are_noticed(name, folder):
    content = bytearray((folder / name).read_bytes())
    content[len(content) // 2] ^= 0xFF
    (folder / name).write_bytes(content)
    with pytest.raises(InputError, match=f"damaged.*{name}"):
        irt_safety.load(folder)


def test_a_full_disk_ends_with_status_2_and_its_cause(small_simulation, tmp_path):
    small_simulation.responses().to_parquet(tmp_path / "rows.parquet")
    script = """if True:
        import resource, signal, irt_safety.cli
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        irt_safety.cli.main()
    """
    command = [sys.executable, "-B", "-c", script, "fit", "rows.parquet", "-o", "run"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "File too large" in result.stderr, "Traceback" in result.stderr) == (2, True, False)
    assert [path.name for path in tmp_path.iterdir()] == ["rows.parquet"]
