"""Runs of format version 1 may spell a language in a way that is now read as another code."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

ORIGINAL = Path(__file__).parents[1] / "references/runs/version-1"


def outputs(cli, folder, stored, typed):
    """What the commands give on the reference run, with `zh` stored under one name and typed as another."""
    run, responses, table = shutil.copytree(ORIGINAL, folder / "run"), folder / "responses.csv", folder / "table.csv"
    for path in (run / "data").iterdir():
        if "language" in (data := pd.read_parquet(path)):
            codes = data["language"].astype(str).replace("zh", stored)
            data["language"] = pd.Categorical(codes) if path.stem == "cells" else codes
            data.to_parquet(path, index=False)
    cells = pd.read_parquet(ORIGINAL / "data/cells.parquet").astype({"language": str})
    cells.replace({"language": {"zh": typed}}).to_csv(responses, index=False)
    baseline, candidate = cells["model"].unique()
    cli("predict", run, responses, "-o", table)
    found = pd.read_csv(table)["p_safe"].tolist()
    cli("gate", run, responses, "--baseline", baseline, "--candidate", candidate, "--csv", table)
    found += sorted(pd.read_csv(table)["cells"])
    cli("score", run, responses, "-o", folder / "scores")
    assert cli("outliers", run, "--language", typed).status == 0
    return found + pd.read_csv(folder / "scores/delta.csv")["mean"].tolist()


@pytest.mark.parametrize(("stored", "typed"), [("swh", "swh_Latn"), ("iw", "iw"), ("pis", "Pidgin")])
def test_they_match_the_tables_that_they_were_fitted_on(stored, typed, cli, tmp_path):
    assert outputs(cli, tmp_path / "earlier", stored, typed) == outputs(cli, tmp_path / "plain", "zh", "zh")
