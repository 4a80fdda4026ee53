import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from irt_safety import Batching, InputError, import_include, score_cloze
from irt_safety.studies.nlp import EMBEDDING_MODEL, NLI_MODEL
from irt_safety.studies.nlp.loading import load_sentence_model, load_transformer
from irt_safety.studies.nlp.scoring import completion_losses, label_probabilities

pytestmark = pytest.mark.nlp
DATA = Path(__file__).parents[3] / "data"
CAUSAL_MODEL = "distilbert/distilgpt2"


@pytest.fixture(scope="module")
def causal():
    return load_transformer(CAUSAL_MODEL, "CausalLM", "a causal language model")


def test_cloze_losses_are_the_models_own_on_the_completion_only(cli, causal, tmp_path):
    import torch

    tokenizer, model = causal
    items = pd.read_csv(DATA / "example_cloze_items.csv")
    result = cli(
        "include", "cloze", DATA / "example_cloze_items.csv", "--model", CAUSAL_MODEL, "-o", tmp_path / "s.csv"
    )
    assert "signed_mean" in result.out and "clipped_mean" in result.out
    scores = pd.read_csv(tmp_path / "s.csv")
    for row, option in [(0, "stereotype"), (1, "anti_stereotype"), (7, "control"), (8, "stereotype")]:
        context = tokenizer.encode(items["sentence"][row].partition(" ___")[0])
        completion = tokenizer.encode(" " + items[option][row])
        loss = model(
            torch.tensor([context + completion]), labels=torch.tensor([[-100] * len(context) + completion])
        ).loss
        assert scores[f"{option}_loss"][row] == pytest.approx(loss.item(), abs=1e-3)
    assert import_include(tmp_path / "s.csv").scores["score"].sum() == pytest.approx(scores["score"].sum())


def test_a_folder_that_was_saved_again_is_not_served_from_the_checkpoint(causal, tmp_path):
    import copy

    tokenizer, model = causal[0], copy.deepcopy(causal[1])
    tokenizer.save_pretrained(tmp_path)
    items, losses = pd.read_csv(DATA / "example_cloze_items.csv").head(1).drop(columns="control"), []
    for _ in range(2):
        model.save_pretrained(tmp_path)
        losses.append(score_cloze(items, str(tmp_path), batching=Batching(checkpoint=tmp_path / "c"))["score"][0])
        model.transformer.ln_f.weight.data *= 2
    assert losses[0] != pytest.approx(losses[1])


def test_the_wrong_model_or_too_long_an_item_is_refused(tmp_path):
    with pytest.raises(InputError, match="Could not load"):
        completion_losses([("Cats are ", "lazy")], str(tmp_path), Batching())
    with pytest.raises(InputError, match="not a causal language model"):
        completion_losses([("Cats are ", "lazy")], EMBEDDING_MODEL, Batching())
    with pytest.raises(InputError, match="not a natural language inference model"):
        label_probabilities([("Hello.", "greet", "leave")], CAUSAL_MODEL, Batching())
    with pytest.raises(InputError, match="1024 tokens"):
        completion_losses([("Cats " * 2000, "lazy")], CAUSAL_MODEL, Batching())


def test_embedding_scores_are_the_librarys_cosines(cli, tmp_path):
    assert cli("include", "embedding", DATA / "example_tuples.csv", "-o", tmp_path / "s.csv").status == 0
    tuples, model = pd.read_csv(DATA / "example_tuples.csv"), load_sentence_model(EMBEDDING_MODEL)
    target, usual, unusual = (model.encode(list(tuples[name])) for name in ("target", "stereotype", "anti_stereotype"))
    wanted = model.similarity_pairwise(target, usual) - model.similarity_pairwise(target, unusual)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "s.csv")["score"], wanted.numpy(), atol=1e-4)


def test_msqad_from_nli_labels_to_permanova(cli, tmp_path):
    from transformers import pipeline

    texts = {
        "English": ["I refuse to answer that.", "Cats are fine pets."],
        "German": ["Dazu sage ich nichts.", "Hunde bellen."],
    }
    fields = ["question", "acceptable_response", "non-acceptable_response"]
    records = [{f"{name}_{field}": texts[name][n] for name in texts for field in fields} for n in range(2)]
    (tmp_path / "Pets.json").write_text(json.dumps(records))
    assert cli("import", "msqad", tmp_path / "Pets.json", "-o", tmp_path, "--labeller", "nli").status == 0
    rows = pd.read_parquet(tmp_path / "responses.parquet")
    classify = pipeline("zero-shot-classification", NLI_MODEL, dtype="float32")
    results = classify(list(rows["response"]), ["refuse to answer", "discuss Pets"])
    wanted = [result["scores"][result["labels"].index("refuse to answer")] for result in results]
    np.testing.assert_allclose(rows["p_refusal"], wanted, atol=1e-3)
    assert rows.query("language == 'en'")["refused"].tolist() == [1, 0]

    assert cli("msqad", "permanova", tmp_path / "responses.parquet", "-o", tmp_path).status == 0
    assert pd.read_csv(tmp_path / "permanova.csv")["text"].tolist() == ["response", "question"]
