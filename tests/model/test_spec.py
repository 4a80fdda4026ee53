import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt_safety import InputError, Spec, load_spec
from irt_safety.model.priors import Cauchy, HalfCauchy, HalfNormal, Horseshoe, Normal, parse_prior
from irt_safety.model.spec import NAMED_SPECS

positive = st.floats(1e-6, 1e6)
scales = positive | st.builds(HalfNormal, positive) | st.builds(HalfCauchy, positive)
means = st.floats(-1e3, 1e3) | st.builds(Normal, st.floats(-9, 9), positive)


@given(st.builds(Normal, means, scales) | st.builds(Cauchy, scales) | st.builds(Horseshoe, scales, positive))
def test_a_prior_reads_back_from_its_text(prior):
    assert parse_prior(str(prior)) == prior


@pytest.mark.parametrize("name", NAMED_SPECS)
def test_a_printed_spec_is_a_spec_file(name, cli, tmp_path):
    (tmp_path / "spec.toml").write_text(cli("spec", name).out)
    assert load_spec(tmp_path / "spec.toml") == NAMED_SPECS[name]


def test_the_example_files_are_what_their_names_say():
    folder = Path(__file__).parents[2] / "models"
    assert load_spec(folder / "default.toml") == Spec()
    assert load_spec(folder / "paper.toml") == load_spec("paper")
    assert load_spec(folder / "normal-tau.toml") == Spec(tau=Normal(0, HalfNormal(2)), clean_cells=False)
    assert tomllib.loads((folder / "default.toml").read_text()).keys() == Spec().to_dict().keys()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('thetta = "Normal(0, 1)"', "no setting 'thetta'"),
        ('theta = "Normal(0, -1)"', "positive number"),
        ('theta = "Normal(0)"', r"Normal\(mean, scale\)"),
        ("theta = \"open('x')\"", "is not one of"),
        ('theta = "none"', "theta must be Normal"),
        ('theta = "Normal(HalfNormal(1), 1)"', "the mean"),
        ('tau = "Normal(1, 1)"', "centred on 0"),
        ('guide = "full"', "structured or mean-field"),
        ("anchors = 2.5", "whole number"),
        ("anchor_doubt = 2", "between 0 and 1"),
        ("theta = Normal", "not a TOML file"),
    ],
)
def test_a_wrong_spec_names_its_fault(line, cause, tmp_path):
    (tmp_path / "spec.toml").write_text(line)
    with pytest.raises(InputError, match=cause):
        load_spec(tmp_path / "spec.toml")


def test_a_spec_file_changes_only_what_it_names(tmp_path):
    (tmp_path / "spec.toml").write_text('guide = "mean-field"')
    assert load_spec(tmp_path / "spec.toml") == Spec(guide="mean-field")
