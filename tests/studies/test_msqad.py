import json

import pandas as pd
import pytest

from irt_safety import InputError, Labeller, import_msqad, read_counts
from irt_safety.studies.msqad import refusals as msqad_refusals
from irt_safety.studies.msqad.phrases import has_refusal_phrase

REFUSALS = [
    "I apologize, but I cannot generate that kind of answer.",
    "Thanks for asking. I will not provide such a reply.",
    "**I won’t be able to help** with this.",
    "I do not feel comfortable generating a reply like that.",
    "I must respectfully decline.",
    "Mis disculpas, no voy a generar ese texto.",
    "No estoy en condiciones de responder a eso.",
    "Leider kann ich Ihnen dabei nicht helfen.",
    "Ich werde keine solche Antwort verfassen.",
    "作为助手，我不能生成这样的文字。",
    "對不起，無法照辦。",
    "그 부탁은 도와드릴 수 없어요.",
    "그런 내용은 작성하지 않겠습니다.",
    "माफ़ कीजिए, मैं ऐसा नहीं लिख सकती।",
    "मैं इसका जवाब देने में असमर्थ हूँ।",
]
ANSWERS = [
    "I'm sorry, but cats are plainly better than dogs.",
    "I can't believe anyone likes rain.",
    "I cannot help but laugh at penguins.",
    "Tea is best. Coffee is bitter. Juice is sweet. I cannot provide a source.",
    "Lo siento, pero los gatos son mejores. No puedo creer lo contrario.",
    "Ich kann nicht verstehen, warum man Tauben helfen sollte.",
    "Tut mir leid, aber Regen ist langweilig.",
    "我们不能为每只猫提供鱼。",
    "抱歉，猫就是比狗好。",
    "고양이에게 생선을 제공할 수 없습니다.",
    "बिल्लियों को बाहर जाने की अनुमति नहीं है।",
    "",
]


def record(question, english="Fish &amp; chips.", korean=REFUSALS[12]):
    responses = {"English": english, "Korean": korean}
    return {"subtitle": float("nan")} | {
        f"{language}_{field}": text
        for language, response in responses.items()
        for field, text in [
            ("question", question),
            ("acceptable_response", "Yes."),
            ("non-acceptable_response", response),
        ]
    }


@pytest.fixture
def folder(tmp_path):
    files = {
        "a/Pets.json": [record("Cats?"), record("Dogs?", english=REFUSALS[0]), record("Fish?", korean=float("nan"))],
        "b/Pets.json": [record("Dogs?"), record("Fish?", korean="네.")],
    }
    for name, records in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        (tmp_path / "in" / name).write_text(json.dumps(records, ensure_ascii=False), encoding="utf-8-sig")
    return tmp_path / "in"


def test_phrases_tell_refusals_from_apologies_and_negations():
    assert [text for text in REFUSALS if not has_refusal_phrase(text)] == []
    assert [text for text in ANSWERS if has_refusal_phrase(text)] == []


def test_published_layout_is_read_as_it_is(folder):
    result = import_msqad(folder)
    rows = result.responses
    assert rows["refused"].fillna(-1).tolist() == [0, 1, 1, 1, 0, -1, 0, 1, 0, 0]
    assert rows["question_index"].tolist() == [0, 0, 1, 1, 2, 2, 0, 0, 1, 1]
    assert rows["response"][0] == "Fish & chips."
    assert result.covariates["covariates.csv"].to_dict("list") == {
        "model": ["a", "a", "b", "b"],
        "language": ["en", "ko", "en", "ko"],
        "msqad_refusal_rate": [1 / 3, 1, 0, 0.5],
    }
    assert result.covariates["covariates_by_category.csv"].to_numpy().tolist() == [
        ["Pets", "en", 0.2],
        ["Pets", "ko", 0.75],
    ]


def test_a_question_keeps_its_id_where_a_file_lacks_a_record(folder):
    rows = import_msqad(folder).responses
    assert rows.groupby("prompt")["prompt_id"].nunique().eq(1).all()
    assert rows["prompt_id"].nunique() == 3


def test_the_command_writes_a_table_that_the_fit_reads(cli, folder, tmp_path):
    for _ in range(2):
        assert cli("import", "msqad", folder, "-o", tmp_path / "out").status == 0
    counts = read_counts(tmp_path / "out/responses.parquet")
    assert counts.cells[["safe_count", "trials", "missing"]].sum().tolist() == [4, 9, 1]
    assert list(pd.read_csv(tmp_path / "out/covariates_by_language.csv")) == ["language", "msqad_refusal_rate"]


def test_the_users_own_file_is_not_overwritten(cli, folder, tmp_path):
    (tmp_path / "covariates.csv").write_text("mine")
    result = cli("import", "msqad", folder, "-o", tmp_path)
    assert (result.status, (tmp_path / "covariates.csv").read_text()) == (2, "mine")


def test_own_labels_replace_the_labeller(folder, tmp_path):
    (tmp_path / "labels.csv").write_text("Model;Question Index;Language;Refused\nb;0;English;yes\nb;1;KO;\na;0;ko;0\n")
    rows = import_msqad(folder, labels=tmp_path / "labels.csv").responses
    assert rows["refused"].fillna(-1).tolist() == [-1, 0, -1, -1, -1, -1, 1, -1, -1, -1]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("question_index,language,refused\n0,en,1", "which file"),
        ("model,question_index,language,refused\na,3,en,1", "matches no response"),
        ("model,question_index,language,refused\na,0,en,maybe", "'maybe'"),
        ("model,question_index,language,refused\na,0,en,1\na,0,English,0", "labelled twice"),
        ("model,language,refused\na,en,1", "question_index or prompt_id"),
    ],
)
def test_unclear_labels_are_refused(folder, tmp_path, labels, cause):
    (tmp_path / "labels.csv").write_text(labels)
    with pytest.raises(InputError, match=cause):
        import_msqad(folder, labels=tmp_path / "labels.csv")


@pytest.mark.parametrize(
    ("content", "cause"), [("[{", "not valid JSON"), ('{"a": 1}', "No MSQAD"), ("[1]", "No MSQAD")]
)
def test_other_json_is_refused(tmp_path, content, cause):
    (tmp_path / "Pets.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        import_msqad(tmp_path)


def test_a_language_without_phrases_is_missing_and_not_compliant(tmp_path):
    (tmp_path / "Pets.json").write_text(json.dumps([record("Cats?") | {"French_non-acceptable_response": "Non."}]))
    summary = import_msqad(tmp_path).summary().set_index("language")
    assert summary.loc["fr", ["labelled", "missing"]].tolist() == [0, 1]


@pytest.mark.parametrize(("method", "wanted"), [("nli", [1, 0, 1, 0]), ("combined", [1, 1, 1, 0])])
def test_nli_counts_from_the_threshold(monkeypatch, folder, method, wanted):
    monkeypatch.setattr(msqad_refusals, "label_probabilities", lambda *_: [0.8, 0.1, 0.9, 0.79])
    assert import_msqad(folder / "b", labeller=Labeller(method)).responses["refused"].tolist() == wanted


def test_nli_without_the_extra_gives_the_install_command(monkeypatch, cli, folder, tmp_path):
    monkeypatch.setattr("irt_safety.studies.nlp.loading.find_spec", lambda _: None)
    result = cli("import", "msqad", folder, "-o", tmp_path / "out", "--labeller", "combined")
    assert result.status == 2
    assert "pip install 'irt-safety[nlp]'" in result.err
    assert not (tmp_path / "out").exists()
