import logging

import pytest
import torch
from espnet2.train.distributed_utils import DistributedOption

from espnet_ext.tasks.whisper import WhisperTask
from tests import tiny
from tests.cuda.closeness import assert_same_step
from tests.tiny_whisper import open_gates
from tests.tiny_whisper_training import (
    DUAL_LIPS,
    LIP_READER,
    LIPS,
    arguments,
    clip,
    corpus_fixture,  # noqa: F401
    load,
    start_fixture,  # noqa: F401
    texts,
    train,
    trained_weights,
)

pytestmark = pytest.mark.cuda

ON_GPU = {"ngpu": 1, "use_amp": True}
PHASES = {
    "audio": {},
    "lips": LIPS | {"gate_lr_factor": 10},
    "lips of a lip reader": LIPS | {"video_encoder": str(LIP_READER)},
    "dual_lips": DUAL_LIPS | {"video_encoder": str(LIP_READER), "model_conf": {"video_augmentation": {"shift": 0.1}}},
    "blank_video": LIPS | {"blank_video": True},
    "slides": {"trained": ["slides"], "terms_conf": {"rare_share": 1.0, "distractors": 1}},
}


@pytest.mark.parametrize("precision", [None, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("phase", PHASES)
def test_a_step(corpus, start, tmp_path, phase, precision):
    args = arguments(corpus, start, tmp_path, **PHASES[phase], feature_cache_size=0)
    _, batch = next(iter(WhisperTask.build_iter_factory(args, DistributedOption(), "valid").build_iter(1).loader))
    assert_same_step(open_gates(WhisperTask.build_model(args).eval()), batch, precision)


def test_what_a_gpu_learns_is_read_on_a_cpu(corpus, start, tmp_path):
    packed = train(corpus, start, tmp_path, **ON_GPU, num_iters_per_epoch=150, optim_conf={"lr": 0.004})
    assert texts(load(packed), [clip(sentence) for sentence in tiny.SENTENCES]) == tiny.SENTENCES


@pytest.mark.parametrize("phase", PHASES)
def test_each_phase_resumes(corpus, start, tmp_path, caplog, phase):
    caplog.set_level(logging.INFO)
    first, second = (
        trained_weights(train(corpus, start, tmp_path, **PHASES[phase], **ON_GPU, max_epoch=epochs))
        for epochs in (1, 2)
    )
    assert "The training was resumed" in caplog.text
    assert all(tensor.is_cuda and tensor.isfinite().all() for tensor in second.values())
    assert not all(torch.equal(first[name], second[name]) for name in first)
