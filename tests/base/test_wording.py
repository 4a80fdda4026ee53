import pytest

from irt_safety import InputError
from irt_safety.base.wording import Words


def test_a_template_takes_the_user_s_words_and_its_values_stay_as_they_are():
    template = "{A_language} is {less_safe}; {Languages}' {translations} are {unsafe} for {model}. See --safe-values."
    words = Words.of({"group": "area", "safe": "correct", "unsafe": "wrong"})
    assert words(template, model="safe {language} model") == (
        "An area is less often correct; Areas' versions are wrong for safe {language} model. See --safe-values."
    )
    assert Words.of(None)(template, model="m") == (
        "A language is less safe; Languages' translations are unsafe for m. See --safe-values."
    )


def test_the_plural_and_the_opposite_are_derived():
    assert [Words.of({"group": group}).groups for group in ("tier", "country", "class")] == [
        "tiers",
        "countries",
        "classes",
    ]
    assert Words.of({"safe": "refused"}).unsafe == "not refused"


@pytest.mark.parametrize("given", [{"group": "<b>"}, {"safe": "{0}"}, {"safe": ""}, {"colour": "red"}])
def test_what_is_no_word_is_refused(given):
    with pytest.raises(InputError, match="--word"):
        Words.of(given)
