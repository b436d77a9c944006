"""The HMM on data of one stream, from `avsr new` to `avsr transcribe`."""

from dataclasses import replace
from itertools import product
from random import Random

import pytest
import soundfile

from espnet_ext.cli.main import main
from espnet_ext.corpora.generated.drawn_speech import SPEAKERS, VOCABULARY, draw_frames, synthesise_voice, time_sentence
from espnet_ext.corpora.stream_folders import Options, prepare
from espnet_ext.datadir.folder import read_folder, write_folder
from espnet_ext.datadir.picture_kind import read_picture_kind, write_picture_kind
from espnet_ext.datadir.tables import read_table, write_table
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError
from espnet_ext.hmm.lexicon import Lexicon
from espnet_ext.media.mux import write_mp4
from espnet_ext.scoring.errors import score
from tests.recipes.hmm_runs import rows, run_here
from tests.recipes.running import EGS

CHINESE = dict(zip(VOCABULARY, "波飞福楼马收体有", strict=True))


def write_corpus(folder, counts, record, spell=" ".join):
    for name, count in zip(("train", "dev", "test"), counts, strict=True):
        clips = []
        for number in range(count):
            random = Random(key := f"{name}{number:02d}")
            sentence = random.sample(list(VOCABULARY), 3)
            clips.append(replace(record(folder / key, time_sentence(sentence, random), random), text=spell(sentence)))
        write_folder(folder / name, clips)


def sound(path, script, random):
    soundfile.write(path.with_suffix(".wav"), synthesise_voice(script, 175, random), 16000)
    return Utterance(path.name, "cat", None, audio=str(path.with_suffix(".wav")))


def mouth(path, script, random):
    frames = draw_frames(script, SPEAKERS["cat"].look, random)
    top, left = round(0.68 * frames.shape[1]) - 48, frames.shape[2] // 2 - 48
    write_mp4(frames[:, top : top + 96, left : left + 96].copy(), path.with_suffix(".mp4"))
    return Utterance(path.name, "cat", path.with_suffix(".mp4"))


def run_new_recipe(folder, *words):
    assert main(["new", str(folder / "recipe"), "--data", str(folder), "--task", "hmm1"]) == 0
    assert f"stream_folders --corpus {folder}" in (folder / "recipe/run.sh").read_text()
    run_here(folder / "recipe", "stream_folders", "--corpus", folder, "--draws", 1, *words)
    return folder / "recipe/exp"


def test_chinese_sound_without_a_lexicon(tmp_path, capsys):
    write_corpus(tmp_path, (40, 6, 6), sound, lambda words: "".join(map(CHINESE.get, words)) + "。")
    dev = read_table(tmp_path / "dev/text")
    # Two new characters: one has the sounds of 波, and the other has sounds that training lacks.
    write_table(tmp_path / "dev/text", dev | {"dev00": f"玻{dev['dev00'][1:]}", "dev01": f"强{dev['dev01'][1:]}"})
    exp = run_new_recipe(tmp_path)
    assert list(read_table(exp / "aligned/failures.txt")) == ["dev01"]
    assert "玻" not in (exp / "best/grammar.txt").read_text()
    assert rows(exp).keys() == set(product(("ml_a", "fmllr_ml_a"), ("clean", "babble_7db")))
    references, found = read_table(tmp_path / "test/text"), read_table(exp / "decode/test/clean/ml_a.1.txt")
    assert sum(f"{found[key]}。" == text for key, text in references.items()) >= 5
    spoken = {key: text.removesuffix("。") for key, text in references.items()}
    assert rows(exp)["ml_a", "clean"].items() >= score(spoken, found, "char").as_row().items()
    # The template's own config says "unit: word".
    run_here("TEMPLATE/hmm1", "stream_folders", "--expdir", exp, "--draws", 1, "--stage", "score")
    assert rows(exp)["ml_a", "clean"]["ref_len"] == 18 and "CER in percent" in (exp / "RESULTS.md").read_text()
    for clip in read_folder(exp / "aligned/train", needs_video=False):
        assert len(clip.words) == 3 and "".join(word.text for word in clip.words) == clip.text
    capsys.readouterr()
    for words in ([], ["--split"]):
        assert main(["transcribe", str(tmp_path / "test00.wav"), "--model", str(exp / "best"), *words]) == 0
        assert capsys.readouterr().out == f"test00 {found['test00']}\n"


def test_silent_videos_of_mouths(tmp_path, capsys):
    write_corpus(tmp_path, (40, 3, 6), mouth)
    write_picture_kind(tmp_path / "train", mouth=True)
    conf = EGS / "mini/hmm1/conf"  # the drawn mouth's true phones, and sizes for a minute of speech
    exp = run_new_recipe(tmp_path, "--asr_config", conf / "train.yaml", "--lexicon", conf / "lexicon.txt")
    assert {system for system, _ in rows(exp)} == {"ml_v"} and rows(exp)["ml_v", "clean"]["error_rate"] < 50
    assert read_picture_kind(exp / "aligned/train") == "mouth"
    capsys.readouterr()
    assert main(["transcribe", str(tmp_path / "test00.mp4"), "--model", str(exp / "best")]) == 0
    assert capsys.readouterr().out == f"test00 {read_table(exp / 'decode/test/clean/ml_v.1.txt')['test00']}\n"


def test_without_a_wav_scp_the_sound_is_the_videos(tmp_path):
    for name in ("train", "dev"):
        write_folder(tmp_path / name, [Utterance(name, "s", tmp_path / f"{name}.mp4", "yes")])
    assert prepare(tmp_path, tmp_path, Options())["dev"][0].audio == str(tmp_path / "dev.mp4")


def test_a_word_that_the_lexicon_lacks_is_named(tmp_path, caplog):
    write_corpus(tmp_path, (10, 3, 3), sound)
    words = ["--corpus", tmp_path, "--expdir", tmp_path / "exp", "--stop_stage", "words"]
    text = tmp_path / "train/text"
    text.write_text(text.read_text().replace("train03 ", "train03 zebra "))
    (dev_text := tmp_path / "dev/text").write_text(dev_text.read_text().replace("dev01 ", "dev01 yak, "))
    run_here("mini/hmm1", "stream_folders", *words)
    assert "dev: the lexicon lacks 1 of 10 words, which will count as errors: yak" in caplog.text
    assert "zebra" in caplog.text and read_table(tmp_path / "exp/words/missing.txt") == {"zebra": "1"}
    assert len(kept := read_table(tmp_path / "exp/words/text")) == 9 and "train03" not in kept
    lexicon = tmp_path / "lexicon.txt"
    lexicon.write_text("".join((EGS / "mini/hmm1/conf/lexicon.txt").read_text().splitlines(keepends=True)[:4]))
    with pytest.raises(UserError, match="of 10 training clips have a word that the lexicon lacks: .*wheel"):
        run_here("mini/hmm1", "stream_folders", *words, "--lexicon", lexicon)


def test_a_grammars_words_are_spelled_and_an_edit_to_it_is_noticed(tmp_path):
    write_corpus(tmp_path, (3, 2, 2), sound)
    (grammar := tmp_path / "commands.jsgf").write_text("public <command> = show (map | zoo);")
    words = ["TEMPLATE/hmm1", "stream_folders", "--corpus", tmp_path, "--expdir", tmp_path / "exp"]
    run_here(*words, "--grammar", grammar, "--stop_stage", "words")
    assert Lexicon.read(lexicon := tmp_path / "exp/words/lexicon.txt").pronunciations["zoo"] == (("z", "o", "o"),)
    grammar.write_text("public <command> = show map;")
    with pytest.raises(UserError, match="another lexicon, grammar or training text"):
        run_here(*words, "--grammar", grammar, "--stage", "features")
    own = lexicon.rename(lexicon.with_name("my_lexicon.txt"))
    with pytest.raises(UserError, match="a folder that the words stage replaces"):
        run_here(*words, "--lexicon", own)
    assert own.exists()
