"""From a folder of videos and a table to a checked submission, with the commands of docs/own_data.md."""

import subprocess
from pathlib import Path

from espnet_ext.cli.main import main
from espnet_ext.datadir.tables import read_table
from espnet_ext.files import read_json
from espnet_ext.media.mux import write_mp4, write_mp4_with_sound
from tests import tiny, tiny_av
from tests.media.recordings import ffmpeg


def test_import_new_run_submit_and_transcribe(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = {f"{speaker}_{n}": text for speaker in (1, 13) for n, text in enumerate(tiny.SENTENCES)}
    unseen = {"7_1": "green red", "70_1": "red blue red"}
    for folder, clips in (("videos", rows), ("unseen", unseen)):
        Path(folder).mkdir()
        for name, text in clips.items():
            write_mp4(tiny.draw(text).frames, Path("drawn.mp4"))
            ffmpeg("-i", Path("drawn.mp4"), f"-c copy -metadata title={name}", Path(folder, f"{name}.mp4"))  # no copies
    Path("table.csv").write_text("id,text\n" + "".join(f"{name},{text}\n" for name, text in rows.items()))

    labelled = ["videos", "--table", "table.csv", "--speaker_from", "prefix", "--test", "0"]
    for words in (labelled, ["unseen", "--unlabelled"]):
        assert main(["import", *words, "--mouth", "-o", "data"]) == 0
    assert main(["new", "recipe", "--data", "data"]) == 0
    config = Path("recipe/conf/recipe.yaml")
    config.write_text(config.read_text().replace("lm_config: lm.yaml\n", ""))
    brief = "--max_epoch 1 --num_iters_per_epoch 100 --effective_batch_bins 60"
    done = subprocess.run(["recipe/run.sh", "--nj", "1", "--asr_args", brief], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    submission = "recipe/exp/submission/eval.txt"
    assert read_table(Path(submission)) == unseen
    assert main(["submit", submission, "--ids", "data/eval/utt2spk", "-o", "upload.txt"]) == 0
    assert main(["submit", submission, "--ids", "data/dev/utt2spk", "-o", "wrong.txt"]) == 1
    capsys.readouterr()
    assert main(["transcribe", "unseen/7_1.mp4", "--model", "recipe/exp/best"]) == 0
    assert capsys.readouterr().out == "7_1 green red\n"


def test_an_audio_visual_recipe_hears_the_imported_videos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = {f"{speaker}_{n}": text for speaker in (1, 13) for n, text in enumerate(tiny.SENTENCES)}
    Path("videos").mkdir()
    for name, text in rows.items():
        write_mp4_with_sound(Path("drawn.mp4"), tiny.draw(text).frames, tiny_av.sound(text))
        ffmpeg("-i", Path("drawn.mp4"), f"-c copy -metadata title={name}", Path("videos", f"{name}.mp4"))  # no copies
    Path("table.csv").write_text("id,text\n" + "".join(f"{name},{text}\n" for name, text in rows.items()))
    labelled = ["videos", "--table", "table.csv", "--speaker_from", "prefix", "--test", "0"]
    assert main(["import", *labelled, "--mouth", "-o", "data"]) == 0
    assert main(["new", "recipe", "--data", "data", "--task", "avsr1"]) == 0
    brief = "--max_epoch 1 --num_iters_per_epoch 100 --effective_batch_bins 60"
    options = ["--nj", "1", "--asr_args", brief, "--systems", "audio", "av", "--draws", "1"]
    done = subprocess.run(["recipe/run.sh", *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    results = read_json(Path("recipe/exp/results.json"))
    clean = {row["system"]: row["error_rate"] for row in results if row["condition"] == "clean"}
    assert max(clean["audio"], clean["av"]) < 20
