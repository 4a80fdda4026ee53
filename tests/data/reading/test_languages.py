import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt_safety import read_counts
from irt_safety.data.reading.languages import canonical_language, language_among
from irt_safety.data.reading.options import for_run

SPELLINGS = {
    "en": ["EN", " en ", "en.", "English.", "eng", "English", "eng_Latn", "ｅｎ", "ＥＮ"],
    "zh": ["zho", "chi", "cmn", "chinese", "中文"],
    "he": ["heb", "Hebrew", "iw", "IW"],
    "he-IL": ["iw_IL"],
    "sw": ["swh", "swa", "swh_Latn", "Kiswahili"],
    "ar": ["arb", "arb_Arab", "Arabic"],
    "jv": ["jw", "jav"],
    "ms": ["zsm_Latn"],
    "yue": ["YUE", "Cantonese"],
    "tl": ["tgl", "Tagalog"],
    "no": ["NO", "Norwegian"],
    "zh-Hant": ["zho_Hant", "zh-hant", "Traditional Chinese"],
    "pt-BR": ["pt_BR", "pt-br"],
    "en-US": ["en_us"],
}


@pytest.mark.parametrize("code", SPELLINGS)
def test_spellings_of_one_language(code):
    assert {canonical_language(text) for text in [code, *SPELLINGS[code]]} == {code}


@pytest.mark.parametrize(
    "text",
    ["en-de", "sp", "SP", "hinglish", "nan", "NA", "English (UK)", "hi-Latn", "original", ""]
    + ["Batak", "Pidgin", "DSN", "PAP", "DAN", "Label", "Male", "arz", "ar-Latn"],
)
def test_other_codes_stay_as_typed(text):
    assert canonical_language(text) == text


@given(st.from_regex(r"[a-zA-Z]{2,3}([-_](Latn|hans))?([-_][a-zA-Z]{2})?", fullmatch=True) | st.text(max_size=6))
def test_a_canonical_code_stays_as_it_is(text):
    assert canonical_language(canonical_language(text)) == canonical_language(text)


@pytest.mark.parametrize(
    ("text", "labels", "label"),
    [
        ("swh_Latn", ["en", "swh"], "swh"),
        ("Swahili", ["en", "swh"], "swh"),
        ("SWH", ["sw", "swh"], "swh"),
        ("Swahili", ["swh", "sw"], "sw"),
        ("swh", ["en", "sw"], "sw"),
        ("iw_IL", ["he-IL", "iw-IL"], "iw-IL"),
        ("Batak", ["en", "bya"], "bya"),
        ("Pidgin", ["en", "pis"], "pis"),
        ("DSN", ["en", "dsn"], "dsn"),
        ("English (UK)", ["en"], "English (UK)"),
        ("en-de", ["en", "en-DE"], "en-de"),
        ("jw", ["en"], "jv"),
    ],
)
def test_a_runs_languages_keep_its_spelling(text, labels, label):
    assert language_among(text, labels) == label


def test_responses_are_read_in_a_runs_languages():
    table = pd.DataFrame({"model": "a", "id": 1, "lang": ["sw", "swh", "Batak"], "safe": 1})
    options = for_run(None, ["bya", "sw", "swh"])
    assert read_counts(table, options).labels("language").tolist() == ["bya", "sw", "swh"]
    assert read_counts(read_counts(table[2:]), options).labels("language").tolist() == ["bya"]
