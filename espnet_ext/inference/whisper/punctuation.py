"""Punctuation for Chinese, which Whisper writes only after a punctuated prompt.

A prompt in the search would also change the words, and can be recited. So the words are fixed first, and the
prompted decoder only chooses the marks between them.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise

import torch

from espnet_ext.inference.whisper.engine import CrossKV, Engine
from espnet_ext.inference.whisper.tree import Tree
from espnet_ext.slides.rarity import words_of
from espnet_ext.text.normalise import HAN
from espnet_ext.text.script import script_of, to_script

# Whisper's training text has the narrow comma and question mark.
_MARKS = (",", "。", "、", "?")
_PROMPT = "好,我们接着讲。首先,请大家想一想,这是为什么呢?原因有时间、地点和方法。"
_LONGEST_CLAUSE = 24  # characters: where no mark is likelier than the next word, the likeliest place gets one
_HAS_ENOUGH = 20  # characters for each mark
_MARK = re.compile(r"[,.:](?![0-9A-Za-z])|[?!;，。？！；：、]")
_SPACE_BETWEEN_HAN = re.compile(rf"(?<={HAN.pattern}) +(?={HAN.pattern})")
_HAN_RUN = re.compile(f"{HAN.pattern}+")


@torch.no_grad()
def punctuate(engine: Engine, kv: CrossKV, language: str, ids: Sequence[int]) -> list[int]:
    """The transcript of one clip with marks added between its Chinese words. One that has enough stays as it is."""
    tokens, text = engine.tokens, engine.tokens.decode(ids)
    if not HAN.search(text) or len(HAN.findall(text)) <= _HAS_ENOUGH * len(_MARK.findall(text)):
        return list(ids)
    start = tokens.start(language, tokens.encode(to_script(_PROMPT, script_of([text]))))
    marks = [tokens.encode(mark)[0] for mark in _MARKS]
    pieces = _pieces(_SPACE_BETWEEN_HAN.sub("", text))
    encoded = [tokens.encode(piece) for piece in pieces]
    ends = list(accumulate(map(len, pieces), initial=0))
    room = engine.sizes.text_positions - len(start) - sum(map(len, encoded))

    tree, last, waiting = Tree(engine, kv), None, start
    written: list[int] = []
    first = 0
    while first < len(pieces) and room > 0:
        stop = max(first + 1, bisect_right(ends, ends[first] + _LONGEST_CLAUSE) - 1)
        clause = [token for piece in encoded[first:stop] for token in piece]
        nodes = tree.add(0, [*waiting, *clause], last)[len(waiting) :]
        after_pieces = [nodes[count - 1] for count in accumulate(map(len, encoded[first:stop]))]
        log_probs = engine.logits(tree.run(after_pieces)).log_softmax(dim=1)
        following = [*(piece[0] for piece in encoded[first + 1 : stop + 1]), tokens.end][: stop - first]
        odds = (log_probs[:, marks].logsumexp(dim=1) - log_probs[range(stop - first), following]).tolist()
        is_marked = [bool(_MARK.search(piece)) for piece in pieces[first:stop]]
        if stop == len(pieces):
            odds[-1] = max(odds[-1], 0.0)  # a window ends at a pause
        likely = (place for place, each in enumerate(odds) if each >= 0 or is_marked[place])
        place = next(likely, odds.index(max(odds)))
        waiting = [] if is_marked[place] else [marks[int(log_probs[place, marks].argmax())]]
        written += [token for piece in encoded[first : first + place + 1] for token in piece] + waiting
        first, last, room = first + place + 1, after_pieces[place], room - len(waiting)
    written += [token for piece in encoded[first:] for token in piece]
    fits = len(tokens.start(language)) + len(written) <= engine.sizes.text_positions
    return written if fits else list(ids)


def _pieces(text: str) -> list[str]:
    """The text, cut between any two Chinese words. So no mark lands in a word or a number, or beside another mark."""
    cuts = [
        cut
        for run in _HAN_RUN.finditer(text)
        for cut in list(accumulate(map(len, words_of(run[0])), initial=run.start()))[1:-1]
    ]
    return [text[start:stop] for start, stop in pairwise([0, *cuts, len(text)])]
