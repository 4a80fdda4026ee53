import pandas as pd
import pytest

from irt_safety import InputError, import_include, import_msqad, simulate, simulate_studies


def test_the_imported_covariates_follow_the_true_delta(tmp_path):
    simulation = simulate(models=6, prompts=8, siblings=1)
    msqad, include = simulate_studies(simulation, tmp_path)
    labels = [simulation.counts.labels(key) for key in ("model", "language")]
    delta = pd.DataFrame(simulation.truth["delta"], *labels).stack()
    for result, sign in [(import_msqad(msqad), 1), (import_include(include), -1)]:
        covariate = result.covariates["covariates.csv"].set_index(["model", "language"]).squeeze()
        assert sign * covariate.corr(delta) > 0.7
    with pytest.raises(InputError, match="another folder"):
        simulate_studies(simulation, tmp_path)
