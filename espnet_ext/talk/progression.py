"""Reading a recording's windows from front to back, each stretch in its own language, and each only once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate, batched, pairwise

from espnet_ext.media.clock import FPS
from espnet_ext.talk.deck import Deck
from espnet_ext.talk.excerpt import Excerpt
from espnet_ext.talk.journal import Journal
from espnet_ext.talk.languages import Guess, choose_languages, guess, split_by_language
from espnet_ext.talk.passage import Passage, join_passages
from espnet_ext.talk.reader import Reader, Request
from espnet_ext.talk.reading import read_together
from espnet_ext.talk.windows import Span, Window


def _entry(what: str, window: Window) -> str:
    return f"{what}_{window.extent.start}_{window.extent.stop}"


def read_windows(
    reader: Reader, windows: Sequence[Window], cut: Callable[[Span], Excerpt], deck: Deck | None, journal: Journal
) -> Iterator[tuple[Span, Passage]]:
    """``cut`` gives a window's sound and lips. It is asked in the order of time, and not for what the journal has."""
    excerpts: dict[Window, Excerpt] = {}
    before: str | None = None  # the language of the speech so far

    def excerpt_of(wanted: Window) -> Excerpt:
        # Earlier ones that are to be read come first, since the sound cannot go back.
        for each in (*(earlier for earlier in due if earlier.extent < wanted.extent), wanted):
            excerpts[each] = excerpts.get(each) or cut(each.extent)
        return excerpts[wanted]

    def recall[Value](what: str, window: Window, kind: type[Value], work: Callable[[Window], Value]) -> Value:
        return journal.recall(_entry(what, window), kind, partial(work, window))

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

    def languages_of(index: int) -> Sequence[str | None]:
        nonlocal before
        window = windows[index]
        if reader.language or not reader.can.languages:
            return [reader.language] * len(window.stretches)
        # With the next window in view, a switch is found even just before this one's end.
        own, ahead = guesses(window), [each for later in windows[index + 1 : index + 2] for each in guesses(later)]
        languages = choose_languages(own + ahead, before)[: len(own)]
        if set(languages) != {before}:
            own = recall("switches", window, list[Guess], partial(confirm, languages))
            languages = choose_languages(own + ahead, before)[: len(own)]
        before = languages[-1]
        return languages

    def read(languages: Mapping[Window, Sequence[str | None]]) -> Iterator[tuple[Window, Passage]]:
        parts = {
            window: [
                (part, Request(excerpt_of(window), deck.glossary(part.extent) if deck else None, language))
                for part, language in split_by_language(window, languages[window])
            ]
            for window in due
        }
        found = iter(read_together(reader, [each for own in parts.values() for each in own]))
        for window, own in parts.items():
            passage, note = join_passages((part.extent, next(found)) for part, _ in own), excerpts.pop(window).note
            journal.put(_entry("frames", window), Passage, passage := replace(passage, notes=[note] if note else []))
            yield window, passage

    guesses = lru_cache(maxsize=2)(lambda window: recall("languages", window, list[Guess], guess_languages))
    for batch in batched(range(len(windows)), reader.can.batch_size):
        passages = {windows[index]: journal.get(_entry("frames", windows[index]), Passage) for index in batch}
        due = [window for window, passage in passages.items() if passage is None]
        languages = {windows[index]: languages_of(index) for index in batch}
        new = dict(read(languages)) if due else {}
        yield from ((window.extent, passage or new[window]) for window, passage in passages.items())
