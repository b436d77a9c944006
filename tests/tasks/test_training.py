import logging
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from espnet2.train.trainer import Trainer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError
from espnet_ext.files import write_json
from espnet_ext.inference.model import Clip
from espnet_ext.inference.networks import LipReaderModel
from espnet_ext.inference.packed import Description
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.systems.vsr.training_jobs import lm_job
from espnet_ext.tasks.trainer import PREVIOUS
from espnet_ext.tasks.vsr import VSRTrainer
from espnet_ext.tasks.weights import Weights
from espnet_ext.text.tokens import Tokens
from tests import tiny

SPANS = {"phases": [{"until_epoch": 1, "words": [1, 2]}]}


class Killed(BaseException):
    pass


def tensors(weights):
    return Weights.read(weights).tensors


@pytest.fixture(scope="module")
def unbroken(corpus, tmp_path_factory):
    """Three epochs in one go."""
    return corpus.train(tmp_path_factory.mktemp("unbroken"), max_epoch=3, curriculum_conf=SPANS)


@pytest.fixture
def epochs_trained(monkeypatch):
    epochs, train_one_epoch = [], VSRTrainer.train_one_epoch

    def recording(**parts):
        epochs.append(parts["reporter"].get_epoch())
        return train_one_epoch(**parts)

    monkeypatch.setattr(VSRTrainer, "train_one_epoch", recording)
    return epochs


def loaded(weights):
    description = Description(crop=tiny.CROP, token_type="word", search=SearchSettings())
    return LipReaderModel(description, tiny.TOKENS, weights, None, "cpu")


def test_eight_clips_are_learnt_by_heart_and_validation_shows_it(corpus, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    weights = corpus.train(tmp_path, max_epoch=4, num_iters_per_epoch=40, curriculum_conf=SPANS, keep_nbest_models=1)
    model = loaded(weights)
    encoded = model.encode([Clip(lips=tiny.draw(sentence)) for sentence in tiny.SENTENCES])
    for settings in (SearchSettings(), SearchSettings(greedy_ctc=True)):
        assert [best.text for (best,) in model.search(encoded, settings)] == tiny.SENTENCES
    assert "u6 said: red | read: red" in caplog.messages


def test_the_model_is_the_average_of_its_best_epochs(unbroken):
    folder = unbroken.parent / "train"
    reports = torch.load(folder / "checkpoint.pth")["reporter"]["stats"]
    best = sorted(reports, key=lambda epoch: reports[epoch]["valid"]["loss"])[:2]
    first, second = (torch.load(folder / f"{epoch}epoch.pth")["ctc.ctc_lo.weight"] for epoch in best)
    torch.testing.assert_close(tensors(unbroken)["ctc.ctc_lo.weight"], (first + second) / 2)


def test_tensorboard_has_a_loss_for_each_epoch(unbroken):
    events = EventAccumulator(str(unbroken.parent / "train/tensorboard/valid")).Reload()
    assert len(events.Scalars("loss")) == 3


@pytest.mark.parametrize("written", [0, 0.5, 1])
@pytest.mark.parametrize("fatal_save", range(7))  # each epoch's checkpoint and weights, then the average
def test_a_kill_during_any_save_costs_one_epoch_at_most_and_changes_no_weight(
    corpus, unbroken, tmp_path, monkeypatch, epochs_trained, fatal_save, written
):
    save, saves = torch.save, []

    def dying_save(value, path):
        save(value, path)
        saves.append(path)
        if len(saves) > fatal_save:
            whole = Path(path).read_bytes()
            Path(path).write_bytes(whole[: int(written * len(whole))])
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(torch, "save", dying_save)
        corpus.train(tmp_path, max_epoch=3, curriculum_conf=SPANS)
    resumed = corpus.train(tmp_path, max_epoch=3, curriculum_conf=SPANS)
    assert len(epochs_trained) <= 4
    torch.testing.assert_close(tensors(resumed), tensors(unbroken), rtol=0, atol=0)


def test_raising_max_epoch_continues_in_place_and_lowering_it_is_refused(corpus, unbroken, tmp_path, epochs_trained):
    corpus.train(tmp_path, max_epoch=2, curriculum_conf=SPANS)
    longer = corpus.train(tmp_path, max_epoch=3, curriculum_conf=SPANS)
    assert epochs_trained == [1, 2, 3]
    torch.testing.assert_close(tensors(longer), tensors(unbroken), rtol=0, atol=0)
    with pytest.raises(UserError, match="trained for 3 epochs, and max_epoch is 2"):
        corpus.train(tmp_path, max_epoch=2, curriculum_conf=SPANS)
    assert longer.exists()


def test_other_settings_train_afresh_and_the_earlier_training_is_kept(corpus, tmp_path, epochs_trained):
    first = tensors(corpus.train(tmp_path))
    corpus.train(tmp_path, view_conf=tiny.CONFIG["view_conf"] | {"scale": 0.5})
    assert epochs_trained == [1, 2, 1, 2]
    torch.testing.assert_close(tensors(corpus.train(tmp_path)), first, rtol=0, atol=0)
    assert epochs_trained == [1, 2, 1, 2]


def test_a_smaller_batch_resumes_and_another_effective_batch_does_not(corpus, tmp_path, epochs_trained):
    corpus.train(tmp_path, max_epoch=1, effective_batch_bins=80)
    corpus.train(tmp_path, max_epoch=2, effective_batch_bins=80, batch_bins=20, valid_batch_bins=20)
    assert epochs_trained == [1, 2]
    assert torch.load(tmp_path / "train/checkpoint.pth")["optimizers"][0]["state"][0]["step"] == 2 * 4
    corpus.train(tmp_path, max_epoch=1, effective_batch_bins=40)
    assert epochs_trained == [1, 2, 1]


@pytest.mark.parametrize("place", ["train", "earlier/3695e6472e2a8285"])
def test_a_training_stored_with_accum_grad_goes_on(corpus, tmp_path, epochs_trained, place):
    """The fingerprint is the one that 4ea3cee gave this training."""
    corpus.train(tmp_path, max_epoch=1, batch_bins=40, accum_grad=2, num_iters_per_epoch=8)
    write_json(tmp_path / "train/lineage.json", {"format_version": 1, "fingerprint": "3695e6472e2a8285"})
    (tmp_path / "earlier").mkdir()
    (tmp_path / "train").rename(tmp_path / place)
    corpus.train(tmp_path, max_epoch=2, effective_batch_bins=80, batch_bins=40, num_iters_per_epoch=4)
    assert epochs_trained == [1, 2]
    assert torch.load(tmp_path / "train/checkpoint.pth")["optimizers"][0]["state"][0]["step"] == 2 * 4


@pytest.mark.parametrize("reordered", [False, True])
def test_a_warm_start_takes_the_token_layers_only_with_the_same_tokens(unbroken, tmp_path, reordered):
    blank, unknown, *words, mark = tiny.TOKENS.symbols
    tokens = Tokens("word", (blank, unknown, *(words[::-1] if reordered else words), mark))
    corpus = tiny.Corpus.write(tmp_path / "corpus", tokens)
    started = tensors(corpus.train(tmp_path / "system", start=unbroken, max_epoch=1, optim_conf={"lr": 0.0}))
    source = tensors(unbroken)
    assert torch.equal(started["frontend.stem.0.weight"], source["frontend.stem.0.weight"])
    for name in ("ctc.ctc_lo.weight", "decoder.embed.0.weight", "decoder.output_layer.weight"):
        assert torch.equal(started[name], source[name]) != reordered


def test_a_start_that_shares_no_frontend_is_refused(corpus, unbroken, tmp_path):
    with pytest.raises(UserError, match="none of its frontend fits"):
        corpus.train(tmp_path, start=unbroken, frontend_conf={"stem_channels": 3, "channels": [5]})


def test_training_that_diverges_fails(corpus, tmp_path):
    with pytest.raises(UserError, match="finite gradient"):
        corpus.train(tmp_path, optim_conf={"lr": 1e30})
    assert not (tmp_path / "model.safetensors").exists()


def test_intermediate_ctc_trains_and_decodes(corpus, tmp_path):
    weights = corpus.train(
        tmp_path,
        encoder_conf=tiny.CONFIG["encoder_conf"] | {"num_blocks": 2, "interctc_layer_idx": [1]},
        model_conf={"interctc_weight": 0.3, "frontend_ctc_weight": 0.2},
    )
    reports = torch.load(tmp_path / "train/checkpoint.pth")["reporter"]["stats"]
    for loss in ("loss_interctc_layer1", "loss_frontend_ctc"):
        assert reports[2]["train"][loss] < reports[1]["train"][loss]
    assert tiny.encode(loaded(weights), tiny.draw("red")).shape == (5, 16)


def test_loader_processes_and_the_cache_change_no_weight(corpus, unbroken, tmp_path):
    weights = corpus.train(tmp_path, max_epoch=3, curriculum_conf=SPANS, num_workers=2, max_cache_size=2000)
    torch.testing.assert_close(tensors(weights), tensors(unbroken), rtol=0, atol=0)


@pytest.mark.parametrize("rank", [0, 1])
def test_only_the_rank_that_saves_drops_the_spare_checkpoint(tmp_path, monkeypatch, rank):
    monkeypatch.setattr(Trainer, "run", lambda **_: (tmp_path / PREVIOUS).touch())
    monkeypatch.setattr(torch.distributed, "barrier", lambda: None)
    ranks = SimpleNamespace(distributed=True, dist_rank=rank)
    options = SimpleNamespace(output_dir=tmp_path, ngpu=0)
    VSRTrainer.run(model=torch.nn.Identity(), trainer_options=options, distributed_option=ranks)
    assert (tmp_path / PREVIOUS).exists() == bool(rank)


def test_the_lm_takes_more_text_and_a_very_long_sentence_in_pieces(corpus, tmp_path):
    text, more = tmp_path / "text", tmp_path / "more"
    text.write_text("u1 red green\nu2\n")
    more.write_text("blue " * 500 + "\n\n")
    setup = {"config": tiny.LM_CONFIG, "words": [], "origin": "the test's config"}
    weights, tokens = tmp_path / "lm/model.safetensors", corpus.folder / "tokens"
    lm_job(setup, "tiny", str(weights), str(tokens), "word", 0, [str(text)], str(text), str(more))
    assert [len(ids.split()) for ids in read_table(tmp_path / "lm/train/train.ids").values()] == [2, 200, 200, 100]


def test_a_step_in_bfloat16_is_close_to_one_in_float32():
    clips = torch.from_numpy(tiny.draw("red green").frames[None, :, ::4, ::4, :1])
    batch = clips, torch.tensor([10]), clips.float().mean(dim=1), torch.tensor([[2, 3]]), torch.tensor([2])
    augmentation = {"rotation_degrees": 10, "contrast": 0.2, "time_masks_per_second": 2}
    results = []
    for mixed in (False, True):
        model = tiny.build(model_conf={"ctc_weight": 0.5, "frontend_ctc_weight": 0.2, "augmentation": augmentation})
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            loss = model.train()(*batch)[0]
        loss.backward()
        results.append((loss.item(), model.frontend.stem[0].weight.grad.flatten()))
    (exact, exact_gradient), (rounded, rounded_gradient) = results
    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.05)
    assert torch.cosine_similarity(rounded_gradient, exact_gradient, dim=0) > 0.9
