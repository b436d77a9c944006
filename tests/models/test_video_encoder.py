import numpy as np
import pytest
import torch

from espnet_ext import load
from espnet_ext.lips.clip import Lips
from espnet_ext.models.streams import Streams, pad_batch, prepare
from espnet_ext.models.whisper_parts import LipsBranch
from espnet_ext.tasks.video_encoder import build_video_encoder, load_video_encoder
from espnet_ext.tasks.weights import Weights
from tests import tiny
from tests.tiny_whisper_training import AV_HUBERT, LIP_READER


@pytest.mark.parametrize("folder", [AV_HUBERT, LIP_READER])
def test_the_features_are_those_of_the_whole_model_even_in_training(folder):
    model, lips = load(folder, "cpu").model, tiny.draw("red green")
    if folder == AV_HUBERT:
        model.network.prompts = None
    assert torch.allclose(load_video_encoder(folder).train().read(lips), tiny.encode(model, lips), atol=1e-5)


@pytest.mark.parametrize("folder", [AV_HUBERT, LIP_READER])
def test_a_batch_changes_no_clip_and_frames_without_a_face_are_left_out(folder):
    encoder = load_video_encoder(folder)
    gap = Lips(tiny.draw("blue red").frames, np.arange(10) < 6)
    clips = [tiny.draw("red"), gap, Lips(gap.frames, np.zeros(10, bool)), tiny.draw("green red blue")]
    clips.append(tiny.draw("red blue"))  # as long as another
    batch = pad_batch([prepare(Streams(encoder.view.apply(each.frames), None, each.face_found)) for each in clips])
    together = encoder(batch["video"], batch["mean_picture"], batch["present"], batch["speech_lengths"])
    memory, _ = LipsBranch(encoder, 8)(together, [torch.from_numpy(each.face_found) for each in clips])
    assert memory.mask.sum(dim=1).tolist() == [5, 6, 0, 15, 10]
    torch.testing.assert_close(together, [encoder.read(each) for each in clips], atol=1e-4, rtol=0)


def test_an_encoder_that_subsamples_and_reads_its_own_ctc_output(tmp_path):
    config = {key: tiny.CONFIG[key] for key in ("view_conf", "encoder")}
    config["frontend_conf"] = tiny.CONFIG["frontend_conf"] | {"time_strides": [2]}
    conditioning = {"num_blocks": 2, "interctc_layer_idx": [1], "interctc_use_conditioning": True}
    config["encoder_conf"] = tiny.CONFIG["encoder_conf"] | conditioning
    model = tiny.build(**config)
    Weights(model.state_dict(), config, "", tmp_path).write(tmp_path / "model.safetensors")
    encoder = load_video_encoder(tmp_path)
    rebuilt = build_video_encoder(encoder.architecture, "a packed Whisper")
    rebuilt.load_state_dict(encoder.state_dict())
    assert torch.equal(rebuilt.reader.ctc.ctc_lo.weight, model.ctc.ctc_lo.weight)
    features = rebuilt.read(Lips(tiny.draw("blue red").frames, np.arange(10) < 6))
    assert LipsBranch(rebuilt, 8)([features], [torch.arange(10) < 6]).memory.values.size(1) == 3
