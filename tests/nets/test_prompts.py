import pytest
import torch

from espnet_ext.nets.avhubert.encoder import SIZES, Attachment, AVHubertEncoder, EncoderLayer, EncoderShape
from espnet_ext.nets.avhubert.prompts import Prompts, PromptSettings, condition_weights
from espnet_ext.nets.avhubert.reliability import Estimate, picture_changes

SHAPE = EncoderShape(output_size=16, num_blocks=2, linear_units=16, attention_heads=2, position_groups=2)
ATTACHMENTS = ["added", "prepended", "keys_values"]
INSIDE = torch.tensor([[True] * 5, [True] * 3 + [False] * 2])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def count(module):
    return sum(each.numel() for each in module.parameters())


def test_conditions_follow_the_streams_and_damage_to_both_is_half_of_each():
    reliability = torch.tensor([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [0.0, 0.0]])
    assert condition_weights(reliability).tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.5, 0.5, 0]]
    torch.testing.assert_close(condition_weights(torch.rand(50, 2)).sum(dim=1), torch.ones(50))


def test_prepending_equals_running_the_layer_on_the_longer_sequence():
    layer, frames, prefix = EncoderLayer(SHAPE).eval(), torch.randn(2, 5, 16), torch.randn(2, 3, 16)
    longer_mask = torch.cat([torch.ones(2, 3, dtype=torch.bool), INSIDE], dim=1)
    longer = layer(torch.cat([prefix, frames], dim=1), longer_mask, Attachment())
    torch.testing.assert_close(layer(frames, INSIDE, Attachment(prepended=prefix)), longer[:, 3:])


def test_keys_and_values_equal_torchs_attention_over_the_longer_sequences():
    attention = EncoderLayer(SHAPE).eval().self_attn
    reference = torch.nn.MultiheadAttention(16, 2, batch_first=True)
    projections = attention.q_proj, attention.k_proj, attention.v_proj
    reference.in_proj_weight.data = torch.cat([each.weight for each in projections])
    reference.in_proj_bias.data = torch.cat([each.bias for each in projections])
    reference.out_proj.load_state_dict(attention.out_proj.state_dict())
    frames, keys, values = torch.randn(2, 5, 16), torch.randn(2, 3, 16), torch.randn(2, 3, 16)
    padding = torch.cat([torch.zeros(2, 3, dtype=torch.bool), ~INSIDE], dim=1)
    expected, _ = reference(frames, torch.cat([keys, frames], 1), torch.cat([values, frames], 1), padding)
    torch.testing.assert_close(attention(frames, INSIDE, (keys, values)), expected)


def test_an_added_prompt_is_the_soft_choice_from_its_frames_own_condition():
    prompts = Prompts(PromptSettings(clusters=4, rank=2), SHAPE, 8)
    frames, bank = torch.randn(1, 3, 16), prompts.banks[1]
    one_of_each = torch.tensor([[[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]]])
    added = prompts(one_of_each, INSIDE[:1, :3])(1, frames).added[0]
    for condition, frame in enumerate(frames[0]):
        scores = bank.assignment((frame - frame.mean()) / frame.std(correction=0)).view(3, 4)[condition]
        vectors = [bank.specific[condition, cluster, 0] @ bank.shared[cluster, 0] for cluster in range(4)]
        torch.testing.assert_close(added[condition], scores.softmax(dim=0) @ torch.stack(vectors))


def test_the_papers_single_condition_covers_the_whole_utterance():
    prompts, frames = Prompts(PromptSettings(per_frame=False), SHAPE, 8), torch.randn(2, 5, 16)
    one_frame, all_frames = torch.ones(2, 5, 2), torch.ones(2, 5, 2)
    one_frame[:, 1, 0] = all_frames[..., 0] = 0
    assert torch.equal(prompts(one_frame, INSIDE)(0, frames).added, prompts(all_frames, INSIDE)(0, frames).added)


def test_a_prepended_prompt_does_not_grow_with_the_clip():
    prompts, frames = Prompts(PromptSettings(attachment="prepended"), SHAPE, 8), torch.randn(1, 4, 16)
    short, long = (
        prompts(torch.ones(1, 4 * times, 2), torch.ones(1, 4 * times, dtype=torch.bool))(0, frames.repeat(1, times, 1))
        for times in (1, 5)
    )
    torch.testing.assert_close(short.prepended, long.prepended)


def test_the_contrast_parts_the_damaged_conditions_and_ignores_scale():
    prompts = Prompts(PromptSettings(clusters=1, rank=2), SHAPE, 8)

    def contrast(video_damaged, audio_damaged, clean):
        for bank in prompts.banks:
            bank.specific.data = torch.tensor([video_damaged, audio_damaged, clean]).float().view(3, 1, 1, 2)
        return prompts.contrast().item()

    # Two layers. Alike, two of nine cosines are off by 2; opposed, with clean across them, four are off by 1.
    assert contrast((1, 0), (7, 0), (2, 0)) == pytest.approx(2 * 4 / 9)
    assert contrast((1, 0), (-3, 0), (0, 5)) == pytest.approx(2 * 4 / 9)
    assert contrast((1, 0), (1, 0), (-1, 0)) == pytest.approx(2 * 12 / 9)
    assert Prompts(PromptSettings(rank=None, contrast_weight=0), SHAPE, 8).contrast() is None


@pytest.mark.parametrize("attachment", ATTACHMENTS)
def test_the_control_has_as_many_parameters_as_prompts_and_estimator_together(attachment):
    shape = EncoderShape(**SIZES["small"])
    ours, control = (Prompts(PromptSettings(attachment=attachment, control=each), shape, 128) for each in (False, True))
    assert control.estimator is None
    assert count(ours) <= count(control) < 1.03 * count(ours)


@pytest.mark.parametrize("size", ["base", "large"])
def test_the_default_prompts_add_under_two_percent_even_to_the_encoder_alone(size):
    with torch.device("meta"):
        encoder = AVHubertEncoder(512, size)
        assert count(Prompts(PromptSettings(), encoder.shape, 512)) < 0.02 * count(encoder)


def test_the_gate_keeps_the_more_reliable_stream_whole():
    reliability = torch.tensor([[[1.0, 1.0], [0.0, 1.0], [0.8, 0.4], [0.0, 0.0]]])
    present = torch.ones(1, 4, 2, dtype=torch.bool)
    gains = Prompts(PromptSettings(), SHAPE, 8).gains(reliability, present, None)
    torch.testing.assert_close(gains, torch.tensor([[[1, 1], [0, 1], [1, 0.5], [1, 1]]]), atol=0.01, rtol=0)
    for settings in (PromptSettings(gate=False, gate_cost=1), PromptSettings(control=True, gate_cost=1)):
        assert (Prompts(settings, SHAPE, 8).gains(reliability, present, None) == 1).all()


def test_a_learnt_gate_never_turns_down_the_only_stream():
    prompts = Prompts(PromptSettings(gate_cost=0, estimator_width=4), SHAPE, 8)
    torch.nn.init.normal_(prompts.worth.offset.weight, std=5)
    present = torch.tensor([[True, True], [True, False], [False, True]])[:, None].expand(3, 50, 2)
    gains = prompts.gains(torch.rand(3, 50, 2) * present, present, Estimate(None, torch.randn(3, 50, 8)))
    assert (gains.amax(dim=2) == 1).all() and gains[0].min() < 0.1
    assert torch.equal(gains[1:], present[1:].float())


def test_a_cut_is_sudden_and_steady_movement_is_not():
    clip = torch.arange(20.0).view(1, 20, 1, 1, 1) * torch.randn(8, 8, 1)
    clip[:, 12:] += 40 * torch.randn(8, 8, 1)
    changes = picture_changes(clip, torch.ones(1, 20, dtype=torch.bool))[0]
    assert (changes[1:, 0] > 0).all()
    assert changes[:, 1].nonzero().tolist() == changes[:, 2].nonzero().tolist() == [[12]]


def test_a_slight_cut_shows_in_the_pixels_that_keep_still():
    torch.manual_seed(0)
    clip = torch.zeros(1, 40, 16, 16, 1)
    clip[:, :, 6:] = 30 * torch.randn(40, 10, 16, 1)
    clip[:, 12:] += 0.4 * torch.randn(16, 16, 1)
    changes = picture_changes(clip, torch.ones(1, 40, dtype=torch.bool))[0]
    assert not changes[:, 1].any()
    assert changes[:, 2].nonzero().tolist() == [[12]]
