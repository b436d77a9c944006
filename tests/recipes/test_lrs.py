"""Every stage on drawn faces in the layouts of LRS2 and LRS3. Too little is trained for accuracy."""

from random import Random

import pytest

from espnet_ext.augment.manifest import read_manifest
from espnet_ext.corpora.generated.drawn_speech import PHONES, Script, time_sentence
from espnet_ext.datadir.tables import read_table
from espnet_ext.inference import packed
from espnet_ext.lips.store import CropStore
from espnet_ext.media.clock import FPS
from tests.corpora.licensed_trees import lrs_transcript, write
from tests.recipes.licensed import film, say, write_small_config
from tests.recipes.running import results, run

SENTENCES = {"train": "boy five map", "dev": "five map", "test": "map show boy"}
LONG_CLIP_FRAMES = 380


def write_clip(stem, sentence, timed=False):
    words = say(stem.with_suffix(".mp4"), sentence)
    write(stem.with_suffix(".txt"), lrs_transcript(sentence, words if timed else ()))


def write_long_clip(stem):
    """Two words at either end of a clip of over 15 s."""
    early, late = (time_sentence(words, Random(0)) for words in (["show", "team"], ["loud", "wheel"]))
    start = LONG_CLIP_FRAMES - len(late.phones)
    phones = (*early.phones, *[PHONES["pause"]] * (start - len(early.phones)), *late.phones)
    words = [*early.words, *((text, first + start / FPS, last + start / FPS) for text, first, last in late.words)]
    film(stem.with_suffix(".mp4"), Script((), phones))
    write(stem.with_suffix(".txt"), lrs_transcript("show team loud wheel", words))


def check_results(expdir, system):
    for name in ("dev", "test"):
        row = results(expdir, name)[system]
        assert (row["unit"], row["ref_len"]) == ("word", len(SENTENCES[name].split()))
    assert all(not CropStore(folder).rejected for folder in (expdir / "crops").glob("*/"))
    assert (expdir / "best" / packed.WEIGHTS).exists()


def test_lrs2_with_pretraining_clips_cut_at_pauses(tmp_path):
    for number, (name, sentence) in enumerate(SENTENCES.items()):
        clip = f"553541569906879404{number}/00001"
        write_clip(tmp_path / "corpus/mvlrs_v1/main" / clip, sentence)
        write(tmp_path / f"corpus/{name.replace('dev', 'val')}.txt", f"{clip} NF\n" if name == "test" else f"{clip}\n")
    write_long_clip(tmp_path / "corpus/mvlrs_v1/pretrain/5535415699068794040/00001")
    write(tmp_path / "corpus/pretrain.txt", "5535415699068794040/00001\n")
    spans = {"phases": [{"until_epoch": 1, "words": [1, 3], "max_frames": 100}]}
    small = write_small_config(tmp_path, "lrs2", ["M3"], curriculum_conf=spans)
    run("lrs2", "--corpus", "corpus", "--expdir", "exp", *small, cwd=tmp_path)

    check_results(tmp_path / "exp", "M3")
    pieces = read_manifest(tmp_path / "exp/speed/pretrain.jsonl")
    assert [piece.text for piece in pieces] == ["show team", "loud wheel"]
    assert all(piece.words[-1].end_s * FPS <= piece.frames < 35 for piece in pieces)


def test_lrs3_with_a_dev_talk_held_out_of_pretraining(tmp_path):
    # Of these two, the second comes first by its hash.
    for talk, name in (("Zy9-talk_02", "train"), ("-aB3_talk01", "dev")):
        write_clip(tmp_path / f"corpus/trainval/{talk}/50001", SENTENCES[name])
        write_clip(tmp_path / f"corpus/pretrain/{talk}/00001", "show team", timed=True)
    write_clip(tmp_path / "corpus/test/0Fi83BHQsMA/00001", SENTENCES["test"])
    options = ["--corpus", "corpus", "--dev_clips", 1, *write_small_config(tmp_path, "lrs3", ["M2"])]
    run("lrs3", *options, "--expdir", "exp", cwd=tmp_path)

    check_results(tmp_path / "exp", "M2")
    assert read_table(tmp_path / "exp/data/pretrain/text") == {"pretrain_Zy9-talk_02_00001_00": "show team"}
    run("lrs3", *options, "--expdir", "exp_30h", "--subset", "30h", "--stop_stage", "data", cwd=tmp_path)
    assert sorted(folder.name for folder in (tmp_path / "exp_30h/data").glob("*/")) == ["dev", "test", "train"]


@pytest.mark.parametrize(("recipe", "layout"), [("lrs2", "mvlrs_v1/main/"), ("lrs3", "trainval/<talk>/")])
def test_without_a_corpus_the_layout_is_named(tmp_path, recipe, layout):
    assert layout in run(recipe, "--expdir", "exp", cwd=tmp_path, status=1).stderr
