import pytest

from irt_safety import InputError
from irt_safety.base.wording import Words


def test_our_words_give_way_to_the_user_s_but_names_and_options_stay():
    words = Words.of({"group": "area", "safe": "correct", "unsafe": "wrong"})
    ours = "A language is less safe; Languages' translations are unsafe for safe-7b and safe model. See --safe-values."
    assert words(ours, keep=["safe model"]) == (
        "An area is less often correct; Areas' versions are wrong for safe-7b and safe model. See --safe-values."
    )
    assert Words.of(None)(ours) == ours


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
