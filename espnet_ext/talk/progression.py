"""Reading a recording's windows from front to back, each stretch in its own language, and each only once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate, pairwise

from espnet_ext.media.clock import FPS
from espnet_ext.talk.deck import Deck
from espnet_ext.talk.excerpt import Excerpt
from espnet_ext.talk.journal import Journal
from espnet_ext.talk.languages import Guess, choose_languages, guess, split_by_language
from espnet_ext.talk.passage import Passage, join_passages
from espnet_ext.talk.reader import Reader
from espnet_ext.talk.reading import read_window
from espnet_ext.talk.windows import Span, Window


def read_windows(
    reader: Reader, windows: Sequence[Window], cut: Callable[[Span], Excerpt], deck: Deck | None, journal: Journal
) -> Iterator[tuple[Span, Passage]]:
    """``cut`` gives a window's sound and lips. It is asked in the order of time, and not for what the journal has."""
    excerpts: dict[Window, Excerpt] = {}

    def excerpt_of(wanted: Window) -> Excerpt:
        for each in (current, wanted):  # the one that is to be read comes first, since the sound cannot go back
            excerpts[each] = excerpts.get(each) or cut(each.extent)
        return excerpts[wanted]

    def recall[Value](what: str, window: Window, kind: type[Value], work: Callable[[Window], Value]) -> Value:
        return journal.recall(f"{what}_{window.extent.start}_{window.extent.stop}", kind, partial(work, window))

    def guess_languages(window: Window) -> list[Guess]:
        heard = [stretch.heard for stretch in window.stretches]
        spans = [Span(*pair) for pair in pairwise(accumulate((span.frames for span in heard), initial=0))]
        chances = reader.detect_languages(excerpt_of(window).join(heard), spans)
        return [
            guess(stretch.speech.frames / FPS, each) for stretch, each in zip(window.stretches, chances, strict=True)
        ]

    def confirm(languages: Sequence[str], window: Window) -> list[Guess]:
        """A small model can be sure of a wrong language in part of a window. So a switch is heard again, alone."""
        confirmed = list(guesses(window))
        for part, language in split_by_language(window, languages):
            if language != before:
                chances = reader.detect_language(excerpt_of(window).join([each.heard for each in part.stretches]))
                for stretch in part.stretches:
                    confirmed[window.stretches.index(stretch)] = guess(stretch.speech.frames / FPS, chances)
        return confirmed

    def read(languages: Sequence[str | None], window: Window) -> Passage:
        excerpt = excerpt_of(window)
        passage = join_passages(
            (part.extent, read_window(reader, part, excerpt, deck.glossary(part.extent) if deck else None, language))
            for part, language in split_by_language(window, languages)
        )
        return replace(passage, notes=[excerpt.note] if excerpt.note else [])

    guesses = lru_cache(maxsize=2)(lambda window: recall("languages", window, list[Guess], guess_languages))
    before: str | None = None
    for index, current in enumerate(windows):
        languages: Sequence[str | None] = [reader.language] * len(current.stretches)
        if reader.can.languages and not reader.language:
            # With the next window in view, a switch is found even just before this one's end.
            own, ahead = guesses(current), [each for later in windows[index + 1 : index + 2] for each in guesses(later)]
            languages = proposed = choose_languages(own + ahead, before)[: len(own)]
            if set(proposed) != {before}:
                own = recall("switches", current, list[Guess], partial(confirm, proposed))
                languages = choose_languages(own + ahead, before)
            before = languages[len(current.stretches) - 1]
        yield current.extent, recall("frames", current, Passage, partial(read, languages))
        excerpts.pop(current, None)
