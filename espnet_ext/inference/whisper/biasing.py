"""Contextual biasing that can respell Whisper's words after a slide, and do nothing else to them.

The search never sees a slide. Spans of its transcript that sound like a term are proposed for respelling, and Whisper
scores each proposal against the audio. ``slides.acceptance`` then decides.
"""

import codecs
import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from espnet_ext.inference.whisper.engine import CrossKV, Engine
from espnet_ext.inference.whisper.forced import score
from espnet_ext.slides.acceptance import shortlist
from espnet_ext.slides.glossary import Glossary
from espnet_ext.slides.prompt import build_prompt
from espnet_ext.slides.proposals import Change, propose
from espnet_ext.text.whisper_tokens import WhisperTokens

NO_SPEECH = 0.6  # Whisper's own threshold
_TOKENS_AFTER = 3  # the words that follow a change must fit it too
_MOST_PROMPT_TOKENS = 120
_SPARE_TOKENS = 32  # a term may take more than the words that it replaces


def scored_changes(
    engine: Engine, kv: CrossKV, language: str | None, ids: Sequence[int], glossary: Glossary
) -> list[Change]:
    """The likeliest changes to the transcript of one clip, with what the audio says of each.

    Whisper hardly writes a term that it has never met, however well it fits. So each change is scored twice: as it
    is, and after a prompt that lists the proposed terms.
    """
    tokens, start = engine.tokens, engine.tokens.start(language)
    proposed = propose(tokens.decode(ids), glossary, language or "en")
    changes = shortlist(change for change in proposed if not change.only_recases)
    room = min(_MOST_PROMPT_TOKENS, engine.sizes.text_positions - len(start) - len(ids) - _SPARE_TOKENS)
    prompt = build_prompt([change.term for change in changes], tokens, language, limit=room).tokens
    alone, prompted = (gains_of(engine, kv, each, ids, changes) for each in (start, tokens.start(language, prompt)))
    # Of the ways to write a term in one place, the model's favourite is kept.
    best: dict[tuple[int, int, str], Change] = {}
    for change, *gains in sorted(zip(changes, alone, prompted, strict=True), key=lambda each: each[1] + each[2]):
        if sum(gains) > -math.inf:
            cues = change.cues._replace(audio=gains[0], prompted=gains[1])
            best[change.start, change.end, change.term.casefold()] = change._replace(cues=cues)
    return [*best.values(), *(change for change in proposed if change.only_recases)]


def gains_of(
    engine: Engine, kv: CrossKV, start: Sequence[int], ids: Sequence[int], changes: Sequence[Change]
) -> list[float]:
    """How much each change alone raises the log-probability of the transcript, up to a few tokens after it."""
    if not changes:
        return []
    tokens, text = engine.tokens, engine.tokens.decode(ids)
    counts, places = _boundaries(ids, tokens)
    pairs = []
    for change in changes:
        # From a token earlier, since the term's first letter may join the character or space before it.
        first = max(0, bisect_left(places, change.start) - 1)
        after = bisect_left(counts, counts[bisect_right(places, change.end - 1)] + _TOKENS_AFTER)
        last, ending = (after, []) if after < len(counts) else (-1, [tokens.end])
        rewritten = text[places[first] : change.start] + change.written + text[change.end : places[last]]
        pairs.append(([*ids[: counts[last]], *ending], [*ids[: counts[first]], *tokens.encode(rewritten), *ending]))
    room = engine.sizes.text_positions - len(start)
    wanted = [each[:room] for pair in pairs for each in pair]
    totals = [sum(each) for each in score(engine, kv, 0, start, wanted, end=False)]
    return [
        new - old if max(map(len, pair)) <= room else float("-inf")
        for pair, old, new in zip(pairs, totals[::2], totals[1::2], strict=True)
    ]


def _boundaries(ids: Sequence[int], tokens: WhisperTokens) -> tuple[list[int], list[int]]:
    """Where tokens and characters both end: the number of tokens before each such place, and of characters."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    counts, places, length = [0], [0], 0
    for count, token in enumerate(ids, 1):
        length += len(decoder.decode(tokens.bytes_of(token), final=count == len(ids)))
        if not decoder.getstate()[0]:
            counts.append(count)
            places.append(length)
    return counts, places
