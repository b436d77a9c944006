"""The package of docs/plugins.md, installed from the page's own text, and a model beside it."""

import importlib
import logging
import re
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import yaml

from espnet_ext.config import merged
from espnet_ext.datadir.tables import write_table
from espnet_ext.errors import UserError
from espnet_ext.inference.search.joint import Search
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.pipeline.jobs import Needs
from espnet_ext.pipeline.local import LocalJobs
from espnet_ext.systems.shared.networks import digest_networks
from espnet_ext.systems.shared.plugin_code import plugin_edits
from espnet_ext.systems.shared.training import outdated_lm, train_lm
from espnet_ext.systems.shared.training_jobs import lm_job
from espnet_ext.tasks import plugins
from espnet_ext.tasks.avsr import AVSRTask
from espnet_ext.tasks.lm import TokenLMTask
from espnet_ext.tasks.video_encoder import load_video_encoder
from espnet_ext.tasks.vsr import VSRTask
from espnet_ext.tasks.weights import Weights
from tests import tiny, tiny_av
from tests.recipes.running import run_jobs_here

PAGE = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
PROJECT, CODE, *_CONFIGS = re.findall(r"```\w+\n(.*?)```", PAGE, re.S)
TRAINING, LM = map(yaml.safe_load, _CONFIGS)
WITH_LOSS = merged(tiny.CONFIG, TRAINING)
MODELS = """
from espnet_ext.models.av_recogniser import AVRecogniser
from espnet_ext.models.lip_reader import LipReader


class Scaled(LipReader):
    def __init__(self, gain, **arguments):
        super().__init__(**arguments)
        self.gain = gain

    def encode(self, features, lengths):
        encoded, lengths = super().encode(features, lengths)
        return self.gain * encoded, lengths


class Own(AVRecogniser):
    pass
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    groups = tomllib.loads(PROJECT)["project"]["entry-points"]
    groups["espnet_ext.model"] = {"scaled": "my_models:Scaled", "own": "my_models:Own"}
    (record := tmp_path / "site/my_parts-1.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: my-parts\nVersion: 1\n")
    with (record / "entry_points.txt").open("w") as file:
        for group, entries in groups.items():
            print(f"[{group}]", *(f"{name} = {place}" for name, place in entries.items()), sep="\n", file=file)
    (record.parent / "my_parts.py").write_text(CODE)
    (record.parent / "my_models.py").write_text(MODELS)
    with monkeypatch.context() as installed:
        installed.syspath_prepend(record.parent)
        for table in plugins.TABLES.values():
            installed.setattr(table, "classes", dict(table.classes))
        importlib.reload(plugins)
        yield SimpleNamespace(folder=record.parent, uninstall=installed.undo)
    for module in ("my_parts", "my_models"):
        sys.modules.pop(module, None)


def batch():
    torch.manual_seed(0)
    clips, text = torch.rand(2, 10, 12, 12, 1) * 255, torch.tensor([[2, 3], [4, -1]])
    return clips, torch.tensor([10, 7]), clips.mean(dim=1), text, torch.tensor([2, 1])


def test_a_loss_is_added_by_its_weight_and_reaches_the_encoder(site):
    model = tiny.build(**WITH_LOSS)
    torch.nn.init.zeros_(model.losses.aux_length.linear.weight)
    torch.nn.init.zeros_(model.losses.aux_length.linear.bias)
    loss, stats, _ = model(*batch())
    # Each frame counts a half: 5 for 2 tokens and 3.5 for 1, less half of beta.
    assert stats["loss_aux_length"].item() == pytest.approx(2.5)
    assert loss.item() == stats["loss"].item() == pytest.approx(tiny.build()(*batch())[0].item() + 0.25)

    def gradient(model):
        return torch.autograd.grad(model(*batch())[0], model.encoder.after_norm.bias)[0]

    assert not torch.allclose(gradient(tiny.build(**WITH_LOSS)), gradient(tiny.build()))


def test_a_model_and_its_loss_train_are_logged_and_need_their_plugin(site, corpus, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    config = merged(WITH_LOSS, {"model": "scaled", "model_conf": {"gain": 3}})
    stored = Weights.read(corpus.train(tmp_path / "system", **config))
    assert re.search(r"\[train\].*loss_aux_length=\d.*\[valid\].*loss_aux_length=\d", caplog.text)
    first, second = (torch.load(tmp_path / f"system/train/{epoch}epoch.pth") for epoch in (1, 2))
    assert not torch.equal(first["losses.aux_length.linear.weight"], second["losses.aux_length.linear.weight"])
    assert stored.build(VSRTask, tiny.TOKENS).gain == load_video_encoder(tmp_path / "system").reader.gain == 3

    site.uninstall()
    with pytest.raises(UserError, match="model.safetensors: model must be .* not scaled. If that is a plugin, install"):
        stored.build(VSRTask, tiny.TOKENS)
    stored.architecture["model"] = "lip_reader"
    del stored.architecture["model_conf"]["gain"]
    with pytest.raises(UserError, match="No installed plugin has the loss length"):
        stored.build(VSRTask, tiny.TOKENS)


def test_a_loss_may_join_the_prompts_and_trains_while_the_backbone_stays(site, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    corpus = tiny_av.write_corpus(tmp_path / "corpus")
    backbone = tiny_av.train(corpus, tmp_path / "adapt", model="own", max_epoch=1)
    config = merged(TRAINING, {"model_conf": {"prompts": tiny_av.PROMPTS}})
    prompted = tiny_av.train(corpus, tmp_path / "pcd", model="own", init_from=str(backbone.origin), **config)
    assert re.search(r"loss_aux_length=\d", caplog.text)
    first, second = (torch.load(tmp_path / f"pcd/{epoch}epoch.pth") for epoch in (1, 2))
    assert not torch.equal(first["losses.aux_length.linear.weight"], second["losses.aux_length.linear.weight"])
    model = prompted.build(AVSRTask, tiny.TOKENS)
    torch.testing.assert_close(model.backbone_state(), backbone.tensors, rtol=0, atol=0)
    assert model.parameter_counts() == tiny_av.build(prompts={}).parameter_counts()
    assert type(load_video_encoder(tmp_path / "pcd").reader).__name__ == "Own"


def test_the_lm_trains_and_steers_the_search(site, corpus, tmp_path):
    write_table(text := tmp_path / "text", {f"u{number}": "blue green" for number in range(8)})
    setup = {"config": tiny.LM_CONFIG | LM | {"max_epoch": 5, "optim": "adam", "optim_conf": {"lr": 0.05}}}
    weights, tokens = tmp_path / "lm/model.safetensors", str(corpus.folder / "tokens")
    lm_job(setup | {"words": [], "origin": "page"}, "", str(weights), tokens, "word", 0, [str(text)], str(text), None)
    search = Search(tiny.build(), Weights.read(weights).build(TokenLMTask, tiny.TOKENS).lm)
    with torch.inference_mode():
        (nbest,) = search([torch.zeros(10, 16)], SearchSettings(beam_size=3, lm_weight=50))
    assert list(nbest[0][0]) == tiny.TOKENS.encode("blue green")
    site.uninstall()
    with pytest.raises(UserError, match="lm must be .* not bigram. If that is a plugin, install"):
        Weights.read(weights).build(TokenLMTask, tiny.TOKENS)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_conf": {"losses": {"length": {"beta": 1}}}}, "model_conf.losses: length.weight: Field required"),
        ({"model_conf": {"losses": ["length"]}}, "model_conf.losses: Input should be a valid dict"),
        ({"model_conf": {"losses": {"lenght": {"weight": 1}}}}, r"the loss lenght \(they have length\)"),
        ({"model": "scaled"}, "The model scaled must be a subclass of AVRecogniser"),
        ({"model": "espnet"}, "model must be one of av_recogniser, lip_reader, own, scaled, not espnet"),
    ],
)
def test_a_mistake_in_the_config(site, changes, message):
    with pytest.raises(UserError, match=message):
        tiny_av.build(**changes)


def test_an_edited_lm_trains_and_decodes_again(site, corpus, tmp_path, monkeypatch):
    run_jobs_here(monkeypatch)
    (config := tmp_path / "lm.yaml").write_text(yaml.safe_dump(tiny.LM_CONFIG | LM | {"max_epoch": 1}))
    write_table(tmp_path / "text", {"u0": "blue green"})
    with LocalJobs(tmp_path, at_once=1) as jobs:
        experiment = SimpleNamespace(
            folder=tmp_path,
            jobs=jobs,
            recipe=SimpleNamespace(lm_config=config, lm_text=None, tokens=SimpleNamespace(type="word")),
            lm_args=[],
            training_sets=["train"],
            tokens=corpus.folder / "tokens",
            data=lambda name: tmp_path,
            weights=lambda name: tmp_path / name / "model.safetensors",
            needs=Needs,
        )
        train_lm(experiment)
        files = config, experiment.weights("lm"), experiment.tokens
        before = digest_networks(*files)
        assert outdated_lm(experiment) == []
        (site.folder / "my_parts.py").write_text(CODE.replace("log_softmax(-1)", "log_softmax(-1) / 2"))
        assert outdated_lm(experiment) == ["train/lm"]
        train_lm(experiment)
        assert outdated_lm(experiment) == [] and digest_networks(*files) != before


def test_a_loss_set_to_null_is_dropped():
    assert (
        tiny_av.build(model_conf={"losses": {"length": None}}).state_dict().keys()
        == tiny_av.build().state_dict().keys()
    )


@pytest.mark.parametrize(
    ("config", "words", "edited"),
    [
        (TRAINING, [], ["loss length"]),
        ({}, ["--model_conf", "losses.length.weight=1"], ["loss length"]),
        ({}, ["--model_conf=losses={length: {weight: 1}}"], ["loss length"]),
        (LM, [], ["lm bigram"]),
        ({"model": "scaled"}, [], ["model scaled"]),
        ({"model_conf": {"losses": {"length": None}}}, ["--model_conf", "length_normalized_loss=true"], []),
        (tiny.CONFIG, [], []),
    ],
)
def test_only_an_edit_to_a_part_in_use_changes_the_fingerprint(site, tmp_path, config, words, edited):
    experiment = SimpleNamespace(folder=tmp_path)
    assert plugin_edits(experiment, config, words) == {}
    for source in site.folder.glob("*.py"):
        source.write_text(f"{source.read_text()}\nEDITED = True\n")
    assert list(plugin_edits(experiment, config, words)) == edited
