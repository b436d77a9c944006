import copy

import pytest
import torch

from espnet_ext.inference.whisper.engine import Engine
from espnet_ext.inference.whisper.forced import score
from espnet_ext.inference.whisper.search import detect_language, no_speech, search
from espnet_ext.inference.whisper.word_times import word_times
from espnet_ext.nets.whisper.attention import Memory
from tests.cuda.closeness import ROUNDING, assert_close
from tests.tiny_whisper import noise, open_gates, tiny_whisper, whisper_tokens

pytestmark = pytest.mark.cuda

TOKENS = whisper_tokens()
CLIPS = noise(1.3, 0.2, 0.7)
STARTS = [
    TOKENS.start("en"),
    TOKENS.start("zh", TOKENS.encode("a prompt of more than sixteen tokens")),
    TOKENS.start("en"),
]
TOLERANCES = {"float32": ROUNDING, "float16": 0.02, "bfloat16": 0.1}  # of a log-probability

precisions = pytest.mark.parametrize("precision", TOLERANCES)
paddings = pytest.mark.parametrize("pad_to_30s", [False, True])


def encode_kv(device, precision="float32", pad_to_30s=False):
    """The heads are as wide as a real Whisper's, for the same kernels. The second clip shows no lips."""
    whisper = open_gates(tiny_whisper(["lips"], width=128))
    lips = Memory.of(torch.randn(3, 11, 128), torch.tensor([11, 0, 6]))
    engine = Engine(copy.deepcopy(whisper).to(device), TOKENS, precision)
    return engine, engine.encode_kv(CLIPS, pad_to_30s, {"lips": lips})


class ForOneToken:
    def __init__(self, token):
        self.token = token

    def start(self):
        return 0

    def bonuses(self, said):
        return 0.0, {} if said else {self.token: 20.0}

    def advance(self, said, token):
        return said + 1


def test_a_gpu_takes_half_precision_by_default():
    assert encode_kv("cuda", "auto")[0].precision == "float16"


@precisions
@paddings
def test_the_encoder(precision, pad_to_30s):
    found, expected = (encode_kv(*where)[0].encode(CLIPS[:1], pad_to_30s) for where in (("cuda", precision), ("cpu",)))
    assert_close(found.values, expected.values, max(ROUNDING, TOLERANCES[precision] / 4))


@pytest.mark.parametrize("beam_size", [1, 4])
def test_the_search_finds_what_the_cpu_finds(beam_size):
    (favoured,) = TOKENS.encode("q")
    found, expected = (
        search(*encode_kv(device), STARTS, beam_size, [None, None, ForOneToken(favoured)]) for device in ("cuda", "cpu")
    )
    assert found[2][0].tokens[0] == favoured
    for (ours, *_), (theirs, *_) in zip(found, expected, strict=True):
        assert (ours.tokens, ours.score) == (theirs.tokens, pytest.approx(theirs.score, abs=ROUNDING))


@precisions
@paddings
def test_the_search_and_forced_scoring_give_the_cpus_scores(precision, pad_to_30s):
    on_gpu, on_cpu = encode_kv("cuda", precision, pad_to_30s), encode_kv("cpu", "float32", pad_to_30s)
    for row, nbest in enumerate(search(*on_gpu, STARTS, 4)):
        said = [each.tokens for each in nbest]
        expected = [pytest.approx(each, abs=TOLERANCES[precision]) for each in score(*on_cpu, row, STARTS[row], said)]
        assert [each.log_probs for each in nbest] == expected
        assert score(*on_gpu, row, STARTS[row], said) == expected


@precisions
def test_the_language_and_the_chance_of_silence(precision):
    on_gpu, on_cpu = encode_kv("cuda", precision), encode_kv("cpu")
    assert no_speech(*on_gpu) == pytest.approx(no_speech(*on_cpu), rel=TOLERANCES[precision])
    assert detect_language(*on_gpu) == [
        pytest.approx(row, rel=TOLERANCES[precision]) for row in detect_language(*on_cpu)
    ]


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_word_times(precision):
    said = TOKENS.encode(" one two 三四")
    found, expected = (word_times(*encode_kv(*where), 0, STARTS[0], said) for where in (("cuda", precision), ("cpu",)))
    assert found == [pytest.approx(word, abs=0.05) for word in expected]
