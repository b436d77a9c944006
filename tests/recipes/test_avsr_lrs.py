"""The paper's audio-visual configs, and every stage on drawn faces in the layout of LRS2."""

import pytest
import torch
import yaml
from espnet2.tasks.abs_task import scheduler_classes

from espnet_ext.cli.main import main
from espnet_ext.config import merged, read_yaml
from espnet_ext.convert.av_hubert_layout import AVHubertLayout
from espnet_ext.files import read_json
from espnet_ext.inference import packed
from espnet_ext.systems.avsr.recipe import Recipe
from espnet_ext.systems.avsr.training_jobs import check_job
from espnet_ext.tasks.arguments import parse_arguments
from espnet_ext.tasks.avsr import AVSRTask
from espnet_ext.tasks.weights import Weights
from tests.convert import av_hubert_files as files
from tests.corpora.licensed_trees import lrs_transcript, write, write_lrs_clip
from tests.recipes.licensed import say
from tests.recipes.running import EGS, run

TRAINING = {size: EGS / f"TEMPLATE/avsr1/conf/train_{size}.yaml" for size in ("base", "large")}
UPDATES = {"lrs2/recipe": 60_000, "lrs2/29h": 30_000, "lrs3/recipe": 60_000, "lrs3/30h": 30_000}
UNUSED = ("mask_emb", "label_embs_concat", "_float_tensor")
SENTENCES = {"train": ["boy five", "map show"], "val": ["five map", "boy"], "test": ["show boy", "map"]}


def read_recipe(name):
    return Recipe.read(EGS / f"{name.replace('/', '/avsr1/conf/')}.yaml")


def arguments(config):
    return parse_arguments(AVSRTask, config | {"token_list": ["<blank>", *map(str, range(999))]}, [], "the config")


@pytest.mark.parametrize("name", UPDATES)
def test_every_phase_warms_up_for_half_its_updates(name):
    recipe = read_recipe(name)
    assert recipe.phases() == ["adapt", "pcd", "control"]
    assert [name for name in recipe.conditions if not recipe.condition(name)] == ["clean"]
    for config in map(recipe.phase_config, recipe.phases()):
        assert config["max_epoch"] * config["num_iters_per_epoch"] == UPDATES[name]
        optimiser = torch.optim.Adam([torch.zeros(1)], **config["optim_conf"])
        schedule = scheduler_classes[config["scheduler"]](optimiser, **config["scheduler_conf"])
        rates = []
        for share in (0, 0.25, 0.5, 0.75, 1):
            schedule.last_epoch = share * UPDATES[name]
            rates += schedule.get_lr()
        assert rates == pytest.approx([5e-6, 2.525e-4, 5e-4, 5e-4 * 0.05**0.5, 2.5e-5], rel=0.01)


@pytest.mark.parametrize(("size", "released"), [("base", files.BASE), ("large", files.LARGE)])
def test_every_phase_builds_the_releases_network(size, released):
    recipe = read_recipe("lrs2/recipe").model_copy(update={"asr_config": TRAINING[size]})
    configs = {phase: recipe.phase_config(phase) for phase in recipe.phases()}
    with torch.device("meta"):
        check_job([{"config": config, "words": [], "origin": size} for config in configs.values()], None, ngpu=0)
        model = AVSRTask.build_model(arguments(configs["pcd"]))
    name_in_release, shapes = AVHubertLayout(None, finetuned=True).released_name, files.shapes(released, tokens=1000)
    found = {name_in_release(name): tuple(weight.shape) for name, weight in model.backbone_state().items()}
    assert found == {name: shape for name, shape in shapes.items() if not name.endswith(UNUSED)}
    assert (model.encoder.shape.attention_heads, model.decoder.decoders[0].self_attn.h) == released.heads
    backbone, added = model.parameter_counts()
    assert 0 < added < 0.02 * backbone


def test_large_trains_as_base_does():
    base, large = map(read_yaml, TRAINING.values())
    assert {key for key in base | large if base[key] != large[key]} == {"frontend_conf", "encoder_conf", "decoder_conf"}


def test_lrs2_from_a_converted_model_keeps_its_tokens_and_decoder(tmp_path):
    for number, (name, sentences) in enumerate(SENTENCES.items()):
        clips = {f"553541569906879404{number}/0000{place}": text for place, text in enumerate(sentences, 1)}
        for clip, text in clips.items():
            stem = tmp_path / "corpus/mvlrs_v1/main" / clip
            say(stem.with_suffix(".mp4"), text)
            write(stem.with_suffix(".txt"), lrs_transcript(text))
        write(tmp_path / f"corpus/{name}.txt", "".join(f"{clip}\n" for clip in clips))
    released = files.save(files.finetuned(texts=["boy five map show", "other words"]), tmp_path / "released.pt")
    start = tmp_path / "start"
    assert main(["convert", str(released), "-o", str(start)]) == 0
    converted = Weights.read(start / packed.WEIGHTS)

    folder = EGS / "lrs2/avsr1/conf"
    recipe = read_yaml(folder / "29h.yaml")
    recipe |= {key: str(folder / recipe[key]) for key in ("asr_config", "inference_config")}
    small = {key: converted.architecture[key] for key in ("frontend_conf", "encoder_conf", "decoder_conf")}
    small |= {"max_epoch": 1, "num_iters_per_epoch": 2, "num_workers": 0, "use_tensorboard": False}
    write(tmp_path / "recipe.yaml", yaml.safe_dump(merged(recipe, {"overrides": small})))
    options = ["--corpus", "corpus", "--subset", "29h", "--config", "recipe.yaml", "--init_from", start]
    options += ["--conditions", "clean", "babble_0db", "eta70_mu80", "--dev_conditions", "clean", "--draws", 1]
    run("lrs2/avsr1", *options, "--expdir", "exp", cwd=tmp_path)

    exp = tmp_path / "exp"
    rows = [row for row in read_json(exp / "results.json") if row["set"] == "test"]
    assert {(row["system"], row["condition"], row["ref_len"]) for row in rows} == {
        (system, condition, 3)
        for system in ("audio", "video", "av", "control", "pcd", "pcd_oracle")
        for condition in ("clean", "babble_0db", "eta70_mu80")
    }
    for name in ("tokens.txt", "bpe.model"):
        assert (exp / "best" / name).read_bytes() == (start / name).read_bytes()
    # Two updates at the start of the warm-up move no parameter far, so all are still the release's.
    adapted, prompted = (Weights.read(exp / phase / "packed" / packed.WEIGHTS).tensors for phase in ("adapt", "pcd"))
    assert adapted.keys() == converted.tensors.keys()
    for name, before in converted.tensors.items():
        assert torch.equal(prompted[name], adapted[name])
        if not name.endswith(("running_mean", "running_var", "num_batches_tracked")):
            torch.testing.assert_close(adapted[name], before, atol=1e-4, rtol=0)
    assert not torch.equal(adapted["decoder.embed.0.weight"], converted.tensors["decoder.embed.0.weight"])
    assert torch.equal(adapted["decoder.embed.0.weight"], adapted["decoder.output_layer.weight"])


def test_lrs3_prepares_its_data(tmp_path):
    for clip in ("trainval/Zy9-talk_02/50001", "trainval/-aB3_talk01/50001", "test/0Fi83BHQsMA/00001"):
        write_lrs_clip(tmp_path / "corpus" / clip, "five map")
    options = ["--corpus", "corpus", "--subset", "30h", "--config", "conf/30h.yaml", "--dev_clips", 1]
    run("lrs3/avsr1", *options, "--expdir", "exp", "--stop_stage", "data", cwd=tmp_path)
    assert sorted(folder.name for folder in (tmp_path / "exp/data").glob("*/")) == ["dev", "test", "train"]
