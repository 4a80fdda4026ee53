import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt_safety.reading.languages import canonical_language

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
