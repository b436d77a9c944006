from itertools import pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_ext.talk.languages import SWITCH_S, Guess, choose_languages

EN, ZH, ACCENT = {"en": 0.99, "zh": 0.001}, {"zh": 0.99, "en": 0.001}, {"cy": 0.7, "en": 0.2}


@pytest.mark.parametrize(
    ("stretches", "before", "expected"),
    [
        ([(8, ZH), (2, EN), (8, ZH)], None, "zh zh zh"),  # a term
        ([(8, ZH), (4, EN), (8, ZH)], None, "zh en zh"),  # a sentence
        ([(8, EN), (1, ZH), (9, ZH)], "en", "en zh zh"),
        ([(0.6, ZH), (9, EN)], None, "en en"),
        ([(0.6, ZH)], "en", "en"),
        ([(20, ACCENT), (20, ACCENT)], "en", "en en"),
        ([(9, ACCENT), (3, EN)], None, "en en"),
        ([(9, {"zh": 0.8, "en": 0.15}), (9, {"en": 0.6, "zh": 0.3})], None, "en en"),
        ([(1, {"zh": 0.4, "ja": 0.3})], None, "zh"),
    ],
)
def test_a_sentence_switches_the_language_and_a_term_or_an_accent_does_not(stretches, before, expected):
    assert choose_languages([Guess(*each) for each in stretches], before) == expected.split()


CHANCES = st.fixed_dictionaries(dict.fromkeys("abc", st.sampled_from([1e-4, 0.02, 0.3, 0.9])))


@given(st.lists(st.builds(Guess, st.floats(0.2, 6), CHANCES), min_size=1, max_size=5), st.sampled_from("abc"))
def test_no_other_choice_costs_less(guesses, before):
    def cost_s(languages):
        switches = sum(one != other for one, other in pairwise([before, *languages]))
        return SWITCH_S * switches + sum(map(Guess.cost_s, guesses, languages))

    least_s = min(map(cost_s, product("abc", repeat=len(guesses))))
    assert cost_s(choose_languages(guesses, before)) == pytest.approx(least_s)
