from espnet_ext.slides.acceptance import accept, log_odds, with_confirmation
from espnet_ext.slides.glossary import Glossary
from espnet_ext.slides.proposals import propose


def respelt(transcript, terms, audio, threshold=0.0):
    """``audio(change)`` stands for both of the model's scores."""
    changes = [
        change._replace(cues=change.cues._replace(audio=audio(change), prompted=audio(change)))
        for change in propose(transcript, Glossary({"slide": terms}), "en")
    ]
    for change in reversed(accept(transcript, changes, threshold)):
        transcript = transcript[: change.start] + change.written + transcript[change.end :]
    return transcript


def test_the_audio_and_the_threshold_decide():
    heard = " We run Kubernetties."
    assert respelt(heard, ["Kubernetes"], lambda change: -change.written.islower()) == " We run Kubernetes."
    assert respelt(heard, ["Kubernetes"], lambda change: -30) == heard
    assert respelt(heard, ["Kubernetes"], lambda change: 0, threshold=20) == heard


def test_a_garbled_term_that_passes_once_is_spelt_alike_throughout():
    heard = " We give ruxalitinib. Ruxalitinib works, and ruxalitinib is safe."

    def audio(change):
        return -30 if change.start > 10 else 3 * change.written.islower()

    assert respelt(heard, ["Ruxolitinib"], audio) == " We give ruxolitinib. Ruxolitinib works, and ruxolitinib is safe."


def test_one_lucky_score_does_not_change_a_known_name_throughout():
    heard = " We met Tesco, then Tesco, then Tesco."
    assert respelt(heard, ["Tasca"], lambda change: 5 if change.start < 10 else -25) == heard
    assert "Tesco" not in respelt(heard, ["Tasca"], lambda change: 5)


def test_of_two_terms_for_one_span_the_likelier_is_written():
    def audio(change):
        return 5 if change.written == "Limacina" else 1

    assert respelt(" We found Limakina.", ["Limacina", "Limakino"], audio) == " We found Limacina."


def test_a_term_that_is_spoken_elsewhere_needs_less_evidence():
    def odds(transcript):
        changes = propose(transcript, Glossary({"slide": ["alopecia"]}), "en")
        return log_odds(with_confirmation(transcript, changes)[0].cues)

    assert odds(" Both alopetia and alopecia.") > odds(" Both alopetia and baldness.")


def test_a_word_with_other_sounds_changes_only_if_the_prompted_model_prefers_the_term():
    heard = " The other trial used empagliflozin."
    assert respelt(heard, ["Ertugliflozin"], lambda change: 1) == heard
    assert "rtugliflozin" in respelt(heard, ["Ertugliflozin"], lambda change: 10)


def test_even_one_sound_stays_if_the_prompted_model_is_against_the_term():
    heard = " It is activated by ubiquination."
    assert respelt(heard, ["ubiquitination"], lambda change: -1) == heard
    assert "ubiquitination" in respelt(heard, ["ubiquitination"], lambda change: 1)
