from dataclasses import replace

import numpy as np
import pytest
import torch

from espnet_ext.augment.manifest import read_manifest
from espnet_ext.errors import UserError
from espnet_ext.lips.store import writing_shard
from espnet_ext.models.lip_reader import greedy_path
from espnet_ext.nets.avhubert.encoder import AUDIO, VIDEO
from espnet_ext.tasks.avsr import AVSRTask
from espnet_ext.tasks.distorted_clips import Draw
from tests import tiny, tiny_av

DROPPED = {"eta": 70, "mu": 40, "audio_kinds": ["drop"], "video_kinds": ["noise"], "pixel_noise": 1}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return tiny_av.write_corpus(tmp_path_factory.mktemp("tiny_av"))


@pytest.fixture(scope="module")
def backbone(corpus, tmp_path_factory):
    return tiny_av.train(corpus, tmp_path_factory.mktemp("backbone"), num_iters_per_epoch=120, max_epoch=1)


@pytest.fixture(scope="module")
def prompted(corpus, backbone, tmp_path_factory):
    return tiny_av.train(
        corpus,
        tmp_path_factory.mktemp("prompts"),
        init_from=str(backbone.origin),
        model_conf={"prompts": tiny_av.PROMPTS | {"estimator_width": 32}},
        distortion_conf=DROPPED | {"eta": 100, "streams": "both"},
        optim="adamw",
        num_iters_per_epoch=30,
        max_epoch=3,
        keep_nbest_models=3,  # a mean of three equal numbers is not always that number
    )


@pytest.mark.parametrize("missing", [{}, {"frames": None}, {"samples": None}], ids=["both", "audio", "video"])
def test_one_model_reads_audio_video_or_both(backbone, missing):
    model = backbone.build(AVSRTask, tiny.TOKENS)
    encoded = model.encode_clips([tiny_av.streams(each)._replace(**missing) for each in tiny.SENTENCES])
    with torch.inference_mode():
        paths = [greedy_path(model.ctc.log_softmax(each.frames[None])[0]) for each in encoded]
    assert [tiny.TOKENS.decode(path) for path in paths] == tiny.SENTENCES


def test_prompt_training_leaves_the_backbone_as_it_was_bit_for_bit(backbone, prompted):
    assert any("running_mean" in name for name in backbone.tensors)
    last_epoch = torch.load(prompted.origin.with_name("3epoch.pth"))
    for name, tensor in backbone.tensors.items():
        assert torch.equal(prompted.tensors[name], tensor) and torch.equal(last_epoch[name], tensor), name


def test_the_estimator_finds_the_damaged_frames_of_both_streams_at_once(prompted):
    clip = tiny_av.streams("blue red green")
    clip.samples[: 6 * 640] = 0
    clip.frames[9:] = np.random.default_rng(0).choice([0, 255], clip.frames[9:].shape)
    reliability = prompted.build(AVSRTask, tiny.TOKENS).encode_clips([clip])[0].reliability
    assert reliability[:6, AUDIO].mean() < 0.3 and reliability[6:, AUDIO].mean() > 0.7
    assert reliability[9:, VIDEO].mean() < 0.3 and reliability[:9, VIDEO].mean() > 0.7


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"encoder_conf": {"num_blocks": 1}}, "another size"),
        ({"encoder_conf": {"output_size": 16}}, "another size"),
        ({"encoder_conf": {"attention_heads": 2}}, "its encoder has 4 attention_heads, not 2"),
        ({"decoder_conf": {"attention_heads": 4}}, "its decoder has 2 attention_heads, not 4"),
        ({"decoder_conf": {"num_blocks": 2}, "prompts": {}}, "prompts need a whole backbone"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(backbone, changes, message):
    with pytest.raises(UserError, match=message):
        tiny_av.build(init_from=str(backbone.origin), **changes)


def test_prompts_without_a_backbone_are_refused(corpus, tmp_path):
    with pytest.raises(UserError, match="init_from"):
        tiny_av.train(corpus, tmp_path, model_conf={"prompts": {}})


def sound_of_epochs(corpus, folder, mode, epochs, **changes):
    args = tiny_av.arguments(corpus, output_dir=str(folder), distortion_conf={"eta": 70, "mu": 60}, **changes)
    options = AVSRTask.build_iter_options(args, type("Alone", (), {"distributed": False}), mode)
    factory = AVSRTask.build_task_iter_factory(args, options, mode)
    return [[batch["speech"].sum().item() for _, batch in factory.build_iter(epoch).loader] for epoch in epochs]


def test_training_draws_anew_by_seed_and_epoch_and_validation_never(corpus, tmp_path):
    first, again, second = sound_of_epochs(corpus, tmp_path, "train", [1, 1, 2])
    assert first == again != second
    assert sound_of_epochs(corpus, tmp_path, "train", [1], num_workers=1) == [first]
    first, second = sound_of_epochs(corpus, tmp_path, "valid", [1, 2], valid_draws=2, batch_bins=1000)
    assert first == second and len(set(first)) == 2


def draw_items(corpus, count, mode="train", span=None, **changes):
    clips = read_manifest(corpus / "examples.jsonl")
    dataset = AVSRTask.build_dataset(tiny_av.arguments(corpus, **changes), mode, clips, tiny.TOKENS, 1e9)
    example = replace(clips[2], **span or {})
    return [dataset[Draw(example, (seed,))].streams for seed in range(count)]


def test_the_labels_mark_the_frames_that_changed(corpus):
    quiet = {"noise_conf": {"share": 0}, "mode": "valid"}
    (clean,) = draw_items(corpus, 1, **quiet)
    damaged = 0
    for item in draw_items(corpus, 100, distortion_conf=DROPPED, **quiet):
        changed = [(item.samples != clean.samples).view(15, -1), (item.frames != clean.frames).flatten(1)]
        assert torch.equal(torch.stack([each.any(dim=1) for each in changed], dim=1), item.reliability == 0)
        damaged += int((item.reliability == 0).sum())
    assert damaged / 1500 == pytest.approx(0.7 * 0.4, abs=0.05)


def test_a_quarter_get_noise_and_spans_get_no_distortion(corpus):
    items = draw_items(corpus, 300, span={"start": 5, "end": 10}, distortion_conf=DROPPED)
    assert all(item.reliability.min() > 0.9 and len(item.frames) == 5 for item in items)
    clean = tiny_av.sound(tiny.SENTENCES[2])[5 * 640 : 10 * 640]
    noisy = [not np.allclose(item.samples, clean, atol=1e-3) for item in items]
    assert np.mean(noisy) == pytest.approx(0.25, abs=0.06)


def test_the_window_moves_in_training_alone(corpus):
    for mode, places in (("train", 2), ("valid", 1)):  # the bars run across, so only the height shows
        items = draw_items(corpus, 20, mode)
        assert {item.frames.shape[1:] for item in items} == {(11, 11, 1)}
        assert len({int(item.frames[1, :, 5].argmax()) for item in items}) == places


def test_a_clip_without_sound_trains_as_video(tmp_path):
    corpus = tiny_av.write_corpus(tmp_path)
    with writing_shard(corpus / "crops/1.zip") as shard:
        for number, sentence in enumerate(tiny.SENTENCES):
            shard.add(f"u{number}", tiny.draw(sentence), None if number == 2 else tiny_av.sound(sentence))
    for item in draw_items(corpus, 10, distortion_conf=DROPPED):
        assert item.present.tolist() == [[False, True]] * 15 and not item.reliability[:, AUDIO].any()
