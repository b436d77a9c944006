"""Stage 3: the lexicon, the grammars, and the transcripts as the lexicon's words."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from espnet_ext.datadir.tables import read_table, write_table
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_text, replacing, write_text
from espnet_ext.hmm.grammars import BUILTIN, is_builtin, listed_words, load_grammar
from espnet_ext.hmm.lexicon import Lexicon, plain_words
from espnet_ext.pipeline.fingerprint import content, fingerprint
from espnet_ext.systems.hmm.experiment import Experiment
from espnet_ext.systems.shared.experiment import made_by
from espnet_ext.text.normalise import HAN, Unit

log = logging.getLogger(__name__)

LEXICON, TRAINING_LEXICON, TRAINING_TEXT, MISSING = "lexicon.txt", "training_lexicon.txt", "text", "missing.txt"
_STAMP = "stamp"
_SPACED_HAN = re.compile(f"{HAN.pattern} +{HAN.pattern}")
_MOST_WORDS_PER_TOKEN = 1.1  # a token is what stands between a transcript's spaces


def training_texts(experiment: Experiment) -> dict[str, str]:
    return {key: text for name in experiment.training_sets for key, text in experiment.references(name).items()}


def writes_spaces(experiment: Experiment) -> bool:
    """Whether most training sentences in Chinese have spaces between their words."""
    chinese = [text for text in training_texts(experiment).values() if HAN.search(text)]
    return 2 * sum(bool(_SPACED_HAN.search(text)) for text in chinese) >= len(chinese)


@lru_cache(1)
def _lexicon(path: Path, _digest: str) -> Lexicon:
    """A whole dictionary takes seconds to read, and each stage asks for it many times."""
    return Lexicon.read(path)


def read_lexicon(experiment: Experiment) -> Lexicon:
    path = made_by("words", experiment.words / LEXICON)
    return _lexicon(path, content(path))


def lexicon_for_aligning(path: Path, texts: Iterable[str], is_spelled: bool) -> Lexicon:
    """Most held-out sentences of free speech have a new word. Its spelling serves, if the model has those phones."""
    lexicon = Lexicon.read(path)
    if not is_spelled:
        return lexicon
    new = Lexicon.spelled(word for text in texts for word in lexicon.split(text) if not lexicon.find(word))
    usable = {word: own for word, own in new.pronunciations.items() if set(own[0]).issubset(lexicon.phones)}
    return Lexicon(lexicon.pronunciations | usable)


def words_of(lexicon: Lexicon, text: str) -> list[str] | None:
    """None if the lexicon lacks one."""
    words = lexicon.split(text)
    return words if all(word in lexicon.pronunciations for word in words) else None


def spoken_references(experiment: Experiment, name: str) -> dict[str, str]:
    """What errors are counted against: the transcripts less the punctuation and marks that the HMM never writes."""
    lexicon = read_lexicon(experiment)
    return {
        key: " ".join(filter(None, ("".join(lexicon.split(token)) for token in text.split())))
        for key, text in experiment.references(name).items()
    }


def scoring_unit(experiment: Experiment) -> Unit:
    """The recipe's, unless the lexicon's words are not those between the transcripts' spaces, as in Chinese."""
    texts, as_words = training_texts(experiment), read_table(made_by("words", experiment.words / TRAINING_TEXT))
    words, tokens = (sum(len(each[key].split()) for key in as_words) for each in (as_words, texts))
    unit = experiment.recipe.unit
    return "char" if unit == "word" and words > _MOST_WORDS_PER_TOKEN * tokens else unit


def _given_files(experiment: Experiment) -> list[Path]:
    recipe = experiment.recipe
    grammars = (Path(each.source) for each in recipe.grammars.values() if not is_builtin(each.source))
    return [*filter(None, (recipe.lexicon, recipe.lm_text)), *grammars]


def _stamp(experiment: Experiment) -> str:
    """Of all that decides this stage's files."""
    recipe = experiment.recipe
    grammars = {
        name: each.source.lower() if is_builtin(each.source) else content(Path(each.source))
        for name, each in recipe.grammars.items()
    }
    files = [path and content(path) for path in (recipe.lexicon, recipe.lm_text)]
    return fingerprint(training_texts(experiment), files, grammars)


def check_words_are_current(experiment: Experiment) -> None:
    if read_text(made_by("words", experiment.words / _STAMP)) != _stamp(experiment):
        raise UserError(
            f"{experiment.words} was made from another lexicon, grammar or training text than this run has. "
            "Give the --lexicon and --grammar that it was made with, or run --stage words."
        )


def check_given_files(experiment: Experiment) -> None:
    """Before any work, since cropping may take hours."""
    for path in _given_files(experiment):
        if not path.is_file():
            raise UserError(
                f"There is no file {path}. Correct the path; a grammar may also be one of {', '.join(BUILTIN)}."
            )
        if path.resolve().is_relative_to(experiment.words.resolve()):
            raise UserError(f"{path} is in a folder that the words stage replaces. Move it, and give its new path.")


def _report_unknown_words(experiment: Experiment, lexicon: Lexicon) -> None:
    for name in experiment.held_out_sets:
        words = [word for text in experiment.references(name).values() for word in lexicon.split(text)]
        if unknown := Counter(word for word in words if word not in lexicon.pronunciations):
            commonest = name_some(word for word, _ in unknown.most_common())
            share = f"{unknown.total()} of {len(words)}"
            log.warning("  %s: the lexicon lacks %s words, which will count as errors: %s", name, share, commonest)


def _check_coverage(experiment: Experiment, kept: int, total: int, missing: Counter[str]) -> None:
    commonest = name_some(word for word, _ in missing.most_common())
    problem = f"{total - kept} of {total} training clips have a word that the lexicon lacks: {commonest}."
    if total - kept > experiment.recipe.max_rejected_share * total or not kept:
        raise UserError(f"{problem} Add the words, or give no lexicon and they are spelled.")
    if missing:
        log.warning("  %s They are left out; see %s", problem, experiment.words / MISSING)


def prepare_words(experiment: Experiment) -> None:
    recipe, texts, stamp = experiment.recipe, training_texts(experiment), _stamp(experiment)
    sentences = [*texts.values(), *(filter(str.strip, read_text(recipe.lm_text).split("\n")) if recipe.lm_text else ())]
    if recipe.lexicon:
        lexicon = Lexicon.read(recipe.lexicon).spelt_as(sentences)
    else:
        listed = [word for each in recipe.grammars.values() for word in listed_words(each.source)]
        lexicon = Lexicon.spelled(word for text in (*sentences, *listed) for word in plain_words(text))
    split = {key: lexicon.split(text) for key, text in texts.items()}
    missing = Counter(word for words in split.values() for word in words if word not in lexicon.pronunciations)
    kept = {key: words for key, words in split.items() if missing.keys().isdisjoint(words)}
    _check_coverage(experiment, len(kept), len(split), missing)
    trained = lexicon.only(word for words in kept.values() for word in words)
    if not trained.pronunciations:
        raise UserError("The training transcripts have no words. Check the 'text' file of the train set.")
    all_words = [lexicon.split(text) for text in sentences]
    grammars = {name: load_grammar(each.source, lexicon, all_words) for name, each in recipe.grammars.items()}
    with replacing(experiment.words) as scratch:
        lexicon.write(scratch / LEXICON)
        trained.write(scratch / TRAINING_LEXICON)
        write_table(scratch / TRAINING_TEXT, {key: " ".join(words) for key, words in kept.items()})
        write_table(scratch / MISSING, missing)
        write_text(scratch / _STAMP, stamp)
        for name, grammar in grammars.items():
            grammar.write(scratch / "grammars" / f"{name}.txt")
            log.info("  %s: %d words, %d arcs", name, len(grammar.words), len(grammar.arcs))
    _report_unknown_words(experiment, lexicon)
    if scoring_unit(experiment) != recipe.unit:
        log.info("  errors are counted by character, since the transcripts' spaces do not mark the lexicon's words")
    used = lexicon.only(word for grammar in grammars.values() for word in grammar.words)
    if unheard := sorted(set(used.phones) - set(trained.phones)):
        log.warning("  no training word has the phones %s, so words with them will seldom be found", name_some(unheard))
