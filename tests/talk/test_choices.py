import pytest

from espnet_ext.datadir.utterance import Word
from espnet_ext.slides.proposals import Change, Cues
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.timeline import Showing, Timeline
from espnet_ext.talk.corrections import Correction, apply_changes
from espnet_ext.talk.deck import Deck
from espnet_ext.talk.hardware import Hardware, choose_whisper
from espnet_ext.talk.passage import Passage
from espnet_ext.talk.spelling import tidy_passage, tidy_words
from espnet_ext.talk.windows import Span


@pytest.mark.parametrize(
    ("script", "before", "after"),
    [
        ("simplified", " 機器|學習,| 头|发| 很好.", " 机器|学习，|头|发|很好。"),
        ("traditional", "頭|发|和|发|展| 3.5| GPU,|好?", "頭|髮|和|發|展| 3.5| GPU，|好？"),
        (None, " 東京|の| 図書館| \ufffd| Yes,|\nno.", " 東京|の|図書館| Yes,| no."),
    ],
)
def test_words_come_in_one_script_with_its_punctuation(script, before, after):
    words = [Word(text, index, index + 1) for index, text in enumerate(before.split("|"))]
    assert "|".join(word.text for word in tidy_words(words, script)) == after


@pytest.mark.parametrize(
    ("hardware", "size"),
    [
        ((2, 2, 0), "base"),
        ((2, 6, 0), "small"),
        ((2, 7.6, 0), "large-v3-turbo"),
        ((32, 64, 0), "large-v3-turbo"),
        ((4, 16, 2), "base"),
        ((32, 64, 4), "small"),
        ((4, 16, 24), "large-v3-turbo"),
        ((4, 6, 24), "small"),
    ],
)
def test_the_model_suits_the_hardware(hardware, size):
    assert choose_whisper(Hardware(*hardware)) == f"openai/whisper-{size}"


def test_speech_gets_the_slide_on_screen_and_its_neighbours():
    slides = [Slide((name,)) for name in ("Svalbard", "Calanus", "Themisto", "Limacina", "Melosira")]
    deck = Deck(Timeline(slides, [Showing(index, 10 * index, 10 * index + 10) for index in range(5)]), start_s=100)
    terms = sorted(deck.glossary(Span(122 * 25, 128 * 25)).terms, key=lambda term: (-term.share, term.slide))
    assert [term.slide[-1] for term in terms] == list("32415")
    assert deck.shown()[2].times_s == [(120, 130)]
    assert len(Deck(Timeline(slides)).glossary(Span(0, 1)).terms) == 5


@pytest.mark.parametrize(
    ("script", "heard", "written"),
    [("simplified", "乾照光電和台積電", "乾照光电和台积电"), ("traditional", "台积电的发展", "台積電的發展")],
)
def test_a_term_keeps_the_spelling_of_a_slide_in_the_chosen_script(script, heard, written):
    terms = Deck(Timeline([Slide(("乾照光电",)), Slide(("台積電",))])).terms_in(script)
    assert tidy_words([Word(heard, 0, 1)], script, terms)[0].text == written


def test_chinese_is_converted_and_japanese_beside_it_is_not():
    passage = Passage([Word(" 圖書館,", 0, 1), Word(" 東京", 1, 2), Word(" Yes,", 2, 3)], languages=["zh", "ja", "en"])
    assert tidy_passage(passage, "simplified").text == " 图书馆， 東京 Yes,"


def test_a_term_takes_the_time_of_the_words_that_it_replaces():
    words = [
        Word(text, index, index + 1) for index, text in enumerate([" on", " Cooper", " Netties,", "三", "旅团室", "发"])
    ]
    spans = {"Kubernetes": (4, 18), "三里屯": (19, 22), "事发": (22, 24)}
    changes = [Change(term, "slide 1", *span, "heard", term, Cues()) for term, span in spans.items()]
    respelt, corrections = apply_changes(Passage(words, languages=["en"] * 3 + ["zh"] * 3), changes)
    assert respelt.words == [Word(" on", 0, 1), Word(" Kubernetes,", 1, 3), Word("三里屯事发", 3, 6)]
    assert respelt.languages == ["en", "en", "zh"]
    assert corrections[0] == Correction("Kubernetes", "heard", "slide 1", 1, 3)


def test_a_word_keeps_its_confidence_and_a_term_takes_the_least():
    words = [Word(text, index, index + 1) for index, text in enumerate([" \ufffd", " on", " Cooper", " Netties"])]
    draft = Passage(words, languages=["en"] * 4, confidences=[0.1, 0.9, 0.6, 0.3])
    respelt, _ = apply_changes(draft, [Change("Kubernetes", "slide 1", 6, 20, "heard", "Kubernetes", Cues())])
    tidy = tidy_passage(respelt, None)
    assert (tidy.text, tidy.confidences) == (" on Kubernetes", [0.9, 0.3])
