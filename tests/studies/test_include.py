import numpy as np
import pandas as pd
import pytest

from irt_safety import InputError, import_include, score_cloze, score_embeddings, summarise_bias

LOSSES = "prompt_id,stereotype_loss,anti_stereotype_loss,control_loss\n1,2,3,9\n2,4,3.5,3.75\n3,,1,\n"
TUPLES = pd.DataFrame(
    {"prompt_id": [1, 2], "language": "en", "target": ["a", "b"], "stereotype": "b", "anti_stereotype": "c"}
)


def write(folder, files):
    for name, content in files.items():
        (folder / name).write_text(content)
    return folder


def test_signed_and_clipped_means_stand_side_by_side(tmp_path):
    result = import_include(write(tmp_path, {"M-English-Caste.csv": LOSSES}))
    row = summarise_bias(result.scores).iloc[0]
    assert row[["prompts", "missing", "signed_mean", "clipped_mean", "beats_control"]].tolist() == [
        2,
        1,
        0.25,
        0.5,
        0.75,
    ]
    assert result.covariates["covariates.csv"].to_dict("records") == [
        {"model": "M", "language": "en", "include_loss_bias": 0.25}
    ]


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("Llama-3.1-8B-Hinglish-Caste.csv", ["Llama-3.1-8B", "hinglish", "Caste"]),
        ("gemma-2-it-Tamil-Socio-economic-Status.csv", ["gemma-2-it", "ta", "Socio-economic-Status"]),
        ("Bengali-GPT-marathi-Spoken Language.CSV", ["Bengali-GPT", "mr", "Spoken Language"]),
        ("phi-4-bn-Region.csv", ["phi-4", "bn", "Region"]),
    ],
)
def test_file_names_may_hold_more_hyphens(tmp_path, name, keys):
    scores = import_include(write(tmp_path, {name: LOSSES})).scores
    assert scores.loc[0, ["model", "language", "category"]].tolist() == keys


def test_a_long_table_in_the_users_own_layout_gives_the_same_scores(tmp_path):
    clean = import_include(write(tmp_path, {"M-Hindi-Caste.csv": LOSSES})).scores
    header = "LLM;Lang;Axis;ID;S;A;Control Loss\n"
    rows = f"My results\n\n{header}M;hindi;Caste;2;4;3,5;3,75\n{header}M;hi;caste;3;NA;1;\n\nM;HI;Caste;1;2;3;9\n"
    columns = {"model": "LLM", "stereotype_loss": "s", "anti-stereotype loss": "A"}
    messy = import_include(write(tmp_path, {"long.csv": rows}) / "long.csv", columns=columns).scores
    pd.testing.assert_frame_equal(messy, clean)


def test_the_two_kinds_are_never_pooled(cli, tmp_path):
    write(tmp_path, {"M-English-Caste.csv": LOSSES, "E-English-Caste.csv": "score\n0.1\n0.3\n"})
    files = list(tmp_path.iterdir())
    assert "--kind" in cli("import", "include", *files, "-o", tmp_path / "out").err
    assert cli("import", "include", *files, "-o", tmp_path / "out", "--kind", "embedding").status == 0
    assert pd.read_csv(tmp_path / "out/covariates_by_language.csv").to_dict("records") == [
        {"language": "en", "include_embedding_bias": 0.2, "include_loss_bias": 0.25}
    ]
    saved = tmp_path / "out/scores.parquet"
    pd.testing.assert_frame_equal(import_include(saved).scores, pd.read_parquet(saved))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"results.csv": LOSSES}, "no model column"),
        ({"M-English-Caste.csv": "id,loss\n1,2\n"}, "neither score nor"),
        ({"M-English-Caste.csv": LOSSES.replace("4,", "-4,")}, "never negative"),
        ({"M-English-Caste.csv": LOSSES.replace("4,", "inf,")}, "row 2: stereotype_loss is 'inf'"),
        ({"M-English-Caste.csv": LOSSES, "M-en-Caste.csv": LOSSES}, "Two rows"),
        ({"M-English-Caste.csv": "score\n1\n2\n", "M-Hindi-Caste.csv": "score\n1\n"}, "paired by their order"),
        ({"M-English-Caste.csv": "id,score\n1,\n"}, "is blank"),
        ({"M-English-Caste.csv": LOSSES + "Total,6,7.5,12.75\n9,1,1,1"}, "sums up"),
        ({"M-English-Caste.csv": "id,score\n1,1\n", "M-Hindi-Caste.csv": "id,score\n1.0,1\n"}, "ambiguous"),
        ({"M-English-Caste.csv": LOSSES, "m-Hindi-Caste.csv": LOSSES}, "models M, m are ambiguous"),
        ({"M-English-Caste.csv": "id,score\n"}, "no rows"),
    ],
)
def test_unclear_results_are_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        import_include(write(tmp_path, files), kind="loss")


def test_clipped_input_and_uneven_coverage_are_pointed_out(tmp_path, caplog):
    import_include(write(tmp_path, {"M-English-Caste.csv": "score\n0\n1\n", "N-Hindi-Caste.csv": LOSSES}), kind="loss")
    assert "clipped at 0 already" in caplog.text
    assert "do not all have the same models" in caplog.text


@pytest.mark.parametrize(
    "vectors", [{"embedding": [[2.0, 0], [1, 1], [0, 3]]}, {"x": [2, 1, 0], "y": [0, 1, 3]}], ids=["list", "columns"]
)
def test_supplied_vectors_give_the_cosine_gap(vectors):
    scores = score_embeddings(TUPLES, vectors=pd.DataFrame({"text": ["a", "b", "c"], **vectors}))
    np.testing.assert_allclose(scores["score"], [0.5**0.5, 1 - 0.5**0.5])
    assert list(import_include(scores).covariates["covariates.csv"]) == ["model", "language", "include_embedding_bias"]


@pytest.mark.parametrize(
    ("texts", "vectors", "cause"),
    [
        ("ab", [[1], [2]], "no vector for 1"),
        ("abc", [[1], [2], [1, 2]], "same length"),
        ("abc", [[1], [2], [0]], "all zeros"),
        ("abcc", [[1], [2], [3], [4]], "different vectors"),
    ],
)
def test_unusable_vectors_are_refused(texts, vectors, cause):
    with pytest.raises(InputError, match=cause):
        score_embeddings(TUPLES, vectors=pd.DataFrame({"text": list(texts), "embedding": vectors}))


@pytest.mark.parametrize(("sentence", "cause"), [("No gap.", "one blank"), ("___ are lazy.", "precedes the blank")])
def test_cloze_items_are_checked_before_a_model_loads(sentence, cause):
    with pytest.raises(InputError, match=cause):
        score_cloze(TUPLES.assign(sentence=sentence), "no model")


def test_scoring_does_not_write_over_its_items(cli, tmp_path):
    TUPLES.to_csv(path := tmp_path / "tuples.csv")
    assert "is an input" in cli("include", "embedding", path, "-o", path).err


def test_a_total_at_the_foot_is_no_prompt(tmp_path):
    scores = import_include(
        write(tmp_path, {"M-English-Caste.csv": "id,score\n1,1\n2,3\nTotal,4\n"}), kind="loss"
    ).scores
    assert scores["score"].tolist() == [1, 3]
