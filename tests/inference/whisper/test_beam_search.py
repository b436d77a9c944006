"""The search and forced scoring with random weights, against the uncached decoder that training uses."""

import itertools

import numpy as np
import pytest
import torch

from espnet_ext.errors import ClipError, UserError
from espnet_ext.inference.whisper import forced
from espnet_ext.inference.whisper.engine import Engine, in_batches
from espnet_ext.inference.whisper.repetition import length_without_loop
from espnet_ext.inference.whisper.search import Pruning, detect_language, no_speech, search
from espnet_ext.inference.whisper.word_times import best_path, word_times
from espnet_ext.nets.whisper.attention import Memory
from tests.tiny_whisper import noise, open_gates, tiny_whisper, whisper_tokens

TOKENS = whisper_tokens()
CLIPS, FRAMES = noise(0.3, 0.1, 0.5), [4, 0, 6]
STARTS = [TOKENS.start("zh", TOKENS.encode(" a prompt of some length")), TOKENS.start("en"), TOKENS.start("zh", [40])]
LIPS = Memory.of(torch.randn(3, 6, 32, generator=torch.Generator().manual_seed(0)), torch.tensor(FRAMES))


@pytest.fixture(scope="module")
def whisper():
    whisper = open_gates(tiny_whisper(["lips"])).requires_grad_(False)
    whisper.decoder.token_embedding.weight *= 15  # so that tokens differ in probability, and depend on those before
    whisper.decoder.positional_embedding *= 40
    return whisper


@pytest.fixture(scope="module")
def engine(whisper):
    return Engine(whisper, TOKENS, "float32")


@pytest.fixture(scope="module")
def kv(engine):
    return engine.encode_kv(CLIPS, False, {"lips": LIPS})


def plain_log_probs(whisper, row, tokens):
    """(tokens, vocabulary), of that clip alone."""
    wave = torch.from_numpy(CLIPS[row])[None]
    audio = whisper.encoder(*whisper.log_mel(wave, torch.tensor([wave.size(1)]), False))
    lips = {"lips": Memory(LIPS.values[None, row, : FRAMES[row]])}
    return whisper.decoder(torch.tensor([tokens]), audio, lips)[0].log_softmax(dim=1)


def plain_score(whisper, row, tokens):
    log_probs = plain_log_probs(whisper, row, [*STARTS[row], *tokens])[len(STARTS[row]) - 1 :]
    return log_probs[range(len(tokens) + 1), [*tokens, TOKENS.end]].tolist()


class Towards:
    """Leads through these tokens, then to the end. The state is how many have been taken."""

    def __init__(self, tokens):
        self.tokens = [*tokens, TOKENS.end]

    def start(self):
        return 0

    def bonuses(self, taken):
        return -100.0, {self.tokens[taken]: 1.0} if taken < len(self.tokens) else {}

    def advance(self, taken, token):
        return taken + 1


def test_a_batch_finds_what_its_clips_find_alone_with_the_decoders_own_scores(whisper, engine, kv):
    for row, found in enumerate(search(engine, kv, STARTS, beam_size=[3, 2, 4])):
        alone = engine.encode_kv([CLIPS[row]], False, {"lips": Memory(LIPS.values[None, row, : FRAMES[row]])})
        [expected] = search(engine, alone, [STARTS[row]], len(found))
        assert [each.tokens for each in found] == [each.tokens for each in expected]
        assert len(found) == [3, 2, 4][row]
        assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
        for each in found:
            assert each.log_probs == pytest.approx(plain_score(whisper, row, each.tokens), abs=1e-4)
            assert max(each.tokens) < TOKENS.end


def test_clips_that_were_encoded_apart_are_searched_together(whisper, engine, kv):
    without_lips = engine.encode_kv(CLIPS[1:2], False)
    kvs = in_batches([kv.select([2]), kv.select([0]), without_lips, kv.select([2])])
    assert list(map(len, kvs)) == [2, 1, 1]
    rows, sizes = [2, 0, 1, 2], [3, 1, 2, 4]
    for row, size, found in zip(rows, sizes, search(engine, kvs, [STARTS[row] for row in rows], sizes), strict=True):
        [alone] = search(engine, kv.select([row]), [STARTS[row]], size)
        assert [each.tokens for each in found] == [each.tokens for each in alone]
        assert found[0].log_probs == pytest.approx(plain_score(whisper, row, found[0].tokens), abs=1e-4)


def test_a_margin_of_nothing_is_greedy_and_a_wide_one_prunes_nothing(engine, kv):
    def tokens(*settings, **more):
        return [[each.tokens for each in found] for found in search(engine, kv, STARTS, *settings, **more)]

    assert tokens(4, pruning=Pruning(margin=0)) == tokens(1) != [found[:1] for found in tokens(4)]
    assert tokens(4, pruning=Pruning(margin=100)) == tokens(4)


@pytest.mark.parametrize(("shared_tokens", "expected"), [(2, [[1, 5, 6, 7]]), (3, [[1, 5, 6, 7], [2, 5, 6, 7]])])
def test_of_hypotheses_that_go_on_alike_the_better_is_kept(engine, kv, shared_tokens, expected):
    def two_ways_in(hidden, logits, history, rows):
        log_probs = torch.full_like(logits, -50)
        for row, last in enumerate(history[:, -1].tolist()):
            following = {1: {5: 0}, 2: {5: 0}, 5: {6: 0}, 6: {7: 0}, 7: {TOKENS.end: 0}}.get(last, {1: -0.5, 2: -1})
            log_probs[row, list(following)] = log_probs.new_tensor(list(following.values()))
        return log_probs

    [found] = search(engine, kv.select([1]), STARTS[1:2], 3, rescore=two_ways_in, pruning=Pruning(9, shared_tokens))
    assert [each.tokens for each in found] == expected


def test_a_bias_steers_only_its_own_row_and_stays_out_of_the_log_probabilities(whisper, engine, kv):
    wanted, rows = TOKENS.encode(" 鑫"), [2, 0, 2]
    found = search(engine, kv.select(rows), [STARTS[row] for row in rows], 2, [Towards(wanted), None, None])
    assert (found[0][0].tokens, found[0][0].cut) == (wanted, False)
    assert found[0][0].bonus == pytest.approx(len(wanted) + 1)
    assert found[0][0].log_probs == pytest.approx(plain_score(whisper, 2, wanted), abs=1e-4)
    assert found[2][0].tokens == search(engine, kv.select([2]), STARTS[2:], 2)[0][0].tokens != wanted


def test_rescoring_is_given_each_hypothesis_with_its_row(engine, kv):
    def count_on(hidden, logits, history, rows):
        """After the start comes the row's number, then the next three tokens, then the end."""
        assert torch.allclose(engine.logits(hidden), logits)
        last = history[:, -1]
        following = torch.where(last > TOKENS.end, rows, torch.where(last == rows + 3, TOKENS.end, last + 1))
        return (logits + 100 * torch.nn.functional.one_hot(following, logits.size(1))).log_softmax(dim=1)

    found = search(engine, kv, STARTS, 2, rescore=count_on)
    assert [best.tokens for best, _ in found] == [[0, 1, 2, 3], [1, 2, 3, 4], [2, 3, 4, 5]]


def test_the_length_is_bounded_by_the_duration_and_by_the_decoders_positions(engine):
    kv = engine.attend(Memory(torch.ones(2, 5, 32)), [1.0, 30.0])
    starts = [STARTS[1], TOKENS.start("en", [40] * 223)]
    found = search(engine, kv, starts, 1, [Towards(range(256))] * 2)
    assert [(len(best.tokens), best.cut) for [best] in found] == [(16 + 25, True), (448 - 228, True)]


@pytest.mark.parametrize("beam_size", [1, 3])
def test_a_loop_is_cut_back_to_its_first_copy(beam_size, engine):
    kv = engine.attend(Memory(torch.ones(1, 5, 32)), [30.0])
    best = search(engine, kv, STARTS[1:2], beam_size, [Towards([1, 2] + [7, 8, 9] * 100)])[0]
    assert ([1, 2, 7, 8, 9], True) in [(each.tokens, each.cut) for each in best]
    assert all(len(each.tokens) < 20 for each in best)


def test_what_people_repeat_is_no_loop():
    assert length_without_loop([1, 2] * 14) is length_without_loop([*range(20)] * 4) is None
    assert length_without_loop([9] + [1, 2] * 15) == 3
    assert length_without_loop([*range(20)] * 5) == 20


@pytest.mark.parametrize("most_tokens", [768, 5])
def test_forced_scores_are_the_decoders_own(most_tokens, whisper, engine, kv, monkeypatch):
    monkeypatch.setattr(forced, "_MOST_TOKENS_A_PASS", most_tokens)
    candidates = [[5, 6, 7, 8], [], [5, 6], [5, 9, 7, 8], [5, 6, 7, 8], [4], [5, 6, 7, 9], list(range(5, 140))]
    expected = [plain_score(whisper, 2, each) for each in candidates]
    for end in (True, False):
        found = forced.score(engine, kv, 2, STARTS[2], candidates, end)
        assert found == [pytest.approx(each if end else each[:-1], abs=1e-4) for each in expected]


def test_no_speech_and_language_are_read_after_the_first_token(whisper, engine, kv):
    first = plain_log_probs(whisper, 1, STARTS[1])[0]
    assert no_speech(engine, kv)[1] == pytest.approx(first[TOKENS.no_speech].exp().item(), rel=1e-3)
    odds = (first[TOKENS.languages["zh"]] - first[TOKENS.languages["en"]]).sigmoid().item()
    assert detect_language(engine, kv)[1] == pytest.approx({"zh": odds, "en": 1 - odds}, rel=1e-3)
    prompted = plain_log_probs(whisper, 0, STARTS[0])[-4, TOKENS.no_speech].exp().item()
    assert search(engine, kv.select([0]), STARTS[:1], 1)[0][0].no_speech == pytest.approx(prompted, rel=1e-3)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_low_precision_stays_close_on_long_masked_clips(precision, whisper, engine):
    clips, text = noise(11, 0.5), [TOKENS.encode(" hello there")]
    exact, rounded = (
        [forced.score(each, kv, row, STARTS[1], text)[0] for row in (0, 1)]
        for each in (engine, Engine(whisper, TOKENS, precision))
        for kv in [each.encode_kv(clips, False)]
    )
    assert 0 < np.abs(np.subtract(exact, rounded)).max() < 0.15


def test_mistakes_are_explained(whisper, engine):
    with pytest.raises(UserError, match="one of: auto, float32"):
        Engine(whisper, TOKENS, "half")
    with pytest.raises(UserError, match="float16 is for GPUs"):
        Engine(whisper, TOKENS, "float16")
    with pytest.raises(ValueError, match="floating-point"):
        engine.encode_kv([np.ones(800, np.int16)])
    with pytest.raises(ClipError, match="not a number"):
        search(engine, engine.encode_kv([np.full(800, np.nan)], False), STARTS[:1])


@pytest.mark.parametrize("row", [0, 1])
def test_a_model_without_alignment_heads_gives_ordered_times_within_the_clip(row, engine, kv):
    words = word_times(engine, kv, row, STARTS[row], TOKENS.encode(" more words than fit, 你好。"))
    assert [word.text for word in words] == [" more", " words", " than", " fit,", " 你", "好。"]
    edges = [0, *(time for word in words for time in (word.start, word.end)), kv.seconds[row]]
    assert edges == sorted(edges)


@pytest.mark.parametrize("shape", [(4, 6), (5, 3), (1, 4), (3, 1)])
def test_the_warping_path_is_the_best_of_all(shape):
    tokens, positions = shape
    for seed in range(10):
        evidence = np.random.default_rng(seed).normal(size=shape)

        def worth(firsts, evidence=evidence):
            """A token runs up to the next one's first position, which it shares if it must or if that pays."""
            total = evidence[-1, firsts[-1] :].sum()
            for token, (first, following) in enumerate(itertools.pairwise(firsts)):
                shared = evidence[token, following]
                total += evidence[token, first:following].sum() + (shared if first == following else max(shared, 0))
            return total

        every = ([0, *rest] for rest in itertools.combinations_with_replacement(range(positions), tokens - 1))
        assert worth(best_path(evidence)) == pytest.approx(max(map(worth, every)))
