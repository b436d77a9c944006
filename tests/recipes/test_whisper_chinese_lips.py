"""The paper's config, and every stage on generated clips in each layout of Chinese-LiPS."""

import pytest
import yaml

from espnet_ext.cli.main import main
from espnet_ext.config import merged, read_yaml
from espnet_ext.datadir.tables import read_table
from espnet_ext.files import read_json
from espnet_ext.lips.store import CropStore
from espnet_ext.slides.folder import read_slide_folder
from espnet_ext.systems.whisper import __main__ as stages
from espnet_ext.systems.whisper.evaluation import DecodeSettings
from espnet_ext.systems.whisper.recipe import Recipe
from espnet_ext.systems.whisper.training_jobs import check_job
from tests.convert import av_hubert_files as files
from tests.corpora.chinese_lips_tree import SLIDES, TEST, write_tree
from tests.recipes.running import EGS, run_jobs_here
from tests.tiny_whisper import write_tiny_whisper

RECIPES = {path.parents[2].name: Recipe.read(path) for path in sorted(EGS.glob("*/whisper1/conf/recipe.yaml"))}
PAPER = RECIPES["chinese_lips"]
HAN_CHARACTERS = 5 + 7 + 6  # of the three test clips, without their punctuation and the word Marathon


@pytest.mark.parametrize("name", RECIPES)
def test_every_config_builds(name):
    recipe = RECIPES[name]
    DecodeSettings(**read_yaml(recipe.inference_config))
    phases = recipe.phases() or ["audio", "lips", "dual_lips", "slides"]
    check_job([{"config": recipe.phase_config(each), "words": [], "origin": name} for each in phases], None, ngpu=0)


def test_the_papers_config():
    assert (PAPER.whisper, PAPER.slides.keyword_model) == ("openai/whisper-large-v2", "OpenGVLab/InternVL2-8B")
    assert PAPER.phases() == ["audio", "lips", "dual_lips", "blank_video"] and PAPER.starts_from("lips") is None
    for config in map(PAPER.phase_config, PAPER.phases()):
        updates = config["max_epoch"] * config["num_iters_per_epoch"]
        assert updates == config["scheduler_conf"]["warmup_steps_list"][-1]
    assert PAPER.published.systems.keys() <= set(PAPER.systems)
    for figures in PAPER.published.systems.values():  # its Table IV must add up to its Table III
        if figures.errors:
            assert 100 * sum(figures.errors) / PAPER.published.ref_len == pytest.approx(figures.error_rate, abs=0.006)


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    """A copy of the recipe, with a tiny Whisper, a tiny AV-HuBERT where its README puts one, and two updates."""
    run_jobs_here(monkeypatch)
    folder = tmp_path / "whisper1"
    assert main(["new", str(folder), "--from", "chinese_lips"]) == 0
    released = files.save(files.pretrained(), tmp_path / "released.pt")
    assert main(["convert", str(released), "-o", str(folder / "av_hubert_large")]) == 0
    write_tiny_whisper(folder / "tiny", layers=1)
    small = {"max_epoch": 1, "num_iters_per_epoch": 2, "num_workers": 0, "use_tensorboard": False}
    changes = {"whisper": "../tiny", "overrides": small | {"use_matplotlib": False, "pad_to_30s": False}}
    (folder / "conf/recipe.yaml").write_text(yaml.safe_dump(merged(read_yaml(folder / "conf/recipe.yaml"), changes)))
    (folder / "conf/decode.yaml").write_text(yaml.safe_dump(read_yaml(PAPER.inference_config) | {"beam_size": 1}))
    return folder


def run(recipe, *words):
    stages.run([str(recipe / "run.sh"), "chinese_lips", *map(str, words)])


def rows(recipe, name):
    return {row["system"]: row for row in read_json(recipe / "exp/results.json") if row["set"] == name}


def test_the_processed_release_with_its_slide_text_gives_the_papers_tables(recipe, tmp_path):
    run(recipe, "--corpus", write_tree(tmp_path / "corpus", "processed"))
    assert list(rows(recipe, "test")) == list(PAPER.systems)
    assert list(rows(recipe, "dev")) == ["whisper", "lips", "audio", "blank_video", "dual_lips"]
    assert {(row["unit"], row["ref_len"]) for row in rows(recipe, "test").values()} == {("han", HAN_CHARACTERS)}
    assert CropStore(recipe / "exp/crops/test").lips(min(TEST)).frames.shape[1:] == (96, 96, 3)

    report, last = (recipe / "exp/RESULTS.md").read_text(), rows(recipe, "test")["lips+ocr+keywords"]
    mixed = last["mixed_error_rate"]
    assert f"| 8 | lips+ocr+keywords | ✓ | ✓ | ✓ | ✓ | {last['error_rate']:.2f} | 2.58 | {mixed:.2f} |" in report
    assert f"| {last['sub']} | {last['del']} | {last['ins']} | 3047 / 335 / 484 |" in report
    for text in ("| 8, summary | lips+summary |", "| fine-tuned | audio |", "| control | blank_video |"):
        assert text in report
    assert "| 8, dual use | dual_lips+ocr+keywords | ✓ | ✓ | ✓ | ✓ |" in report
    assert "| the paper's Han CER | MER |" in report and "This run did not measure them" in report
    assert "The set dev has no slides" in report
    order = read_json(recipe / "exp/.jobs/decode/test.lips.1.json")["arguments"]["order"]
    shown = [order["trials"][trial] for trial, inputs in order["wanted"].items() if list(order["inputs"])[-1] in inputs]
    given = {" ".join(each["slide"]["lines"] + each["keywords"]) for each in shown}
    assert given == {"", "涡轮增压", "发动机 汽车 叶片", "涡轮增压 发动机 汽车 叶片", "涡轮"}


def test_the_raw_release_with_its_slides_read_here(recipe, tmp_path, ocr_models):
    corpus = ["--corpus", write_tree(tmp_path / "corpus", "raw"), "--release", "raw", "--slides", "pictures"]
    models = ["--ocr_models", ocr_models, "--keyword_model", "HuggingFaceTB/SmolVLM-256M-Instruct"]
    systems = ["audio", "lips+ocr+keywords", "blank_video", "lips+summary"]
    run(recipe, *corpus, *models, "--systems", *systems)
    assert list(rows(recipe, "test")) == list(rows(recipe, "dev")) == systems[:3]
    assert rows(recipe, "test")["audio"]["terms_spoken"] == 0  # Marathon is spoken, but has no Han character
    assert read_json(recipe / "exp/crops/test/settings.json")["source"] == "face"
    assert not read_table(recipe / "exp/crops/test/notes.txt")
    slides = read_slide_folder(recipe / "exp/slides/test")
    assert {key: list(each.slide.lines) for key, each in slides.items()} == {key: SLIDES[key[:3]] for key in TEST}
    assert all(each.keywords for each in slides.values())
    assert len({each.slide_id for each in slides.values()}) == 2
