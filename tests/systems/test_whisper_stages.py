"""Decoding a corpus of sound and slides, with no faces and no training set. The jobs run in this process."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import soundfile
import yaml

from espnet_ext.config import read_yaml
from espnet_ext.corpora.generated.mini_talks import draw_slide
from espnet_ext.datadir.folder import write_folder
from espnet_ext.datadir.tables import read_table
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError
from espnet_ext.files import read_json
from espnet_ext.inference.whisper import model as whisper_model
from espnet_ext.slides import extract
from espnet_ext.slides.folder import text_path
from espnet_ext.slides.slide import Slide
from espnet_ext.systems.shared.shards import Result, Shard
from espnet_ext.systems.whisper.__main__ import run
from espnet_ext.systems.whisper.slide_reading import AsRead
from espnet_ext.systems.whisper.systems import System
from tests.recipes.running import EGS, run_jobs_here
from tests.tiny_whisper import noise, write_tiny_whisper

GOLDEN = Path(__file__).parent / "golden/whisper_version_1"
SYSTEMS = ["whisper", "whisper+ocr", "whisper+ocr+wrong"]


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch, tmp_path):
    run_jobs_here(monkeypatch)
    monkeypatch.chdir(tmp_path)
    write_tiny_whisper(tmp_path / "tiny", layers=1)


def replace_search(monkeypatch, say):
    """``say`` gives the tokens of a clip, and whether they were cut, from the tokens, its start and its seconds."""

    def search(engine, kvs, starts, *_):
        seconds = [length_s for kv in kvs for length_s in kv.seconds]
        said = (say(engine.tokens, *each) for each in zip(starts, seconds, strict=True))
        rest = {"no_speech": 0.0, "score": 0.0, "log_prob": 0.0, "log_probs": [0.0]}
        return [[SimpleNamespace(tokens=tokens, cut=cut, **rest)] for tokens, cut in said]

    monkeypatch.setattr(whisper_model, "search", search)


@pytest.fixture
def decoded(monkeypatch):
    """The search is replaced by one that writes its prompt, so a transcript shows what its system was given."""
    prompts = []

    def echo(tokens, start, seconds):
        prompt = start[1 : start.index(tokens.start_of_transcript)]
        prompts.append(tokens.decode(prompt))
        return prompt, False

    replace_search(monkeypatch, echo)
    return prompts


@pytest.fixture
def ocr(monkeypatch):
    """Stands in for PaddleOCR, and numbers its readings."""
    calls = []

    def read(_, rgb):
        calls.append(rgb)
        return Slide((f"Reading{'abcdefgh'[len(calls) - 1]}",))

    monkeypatch.setattr(extract.Ocr, "read", read)
    return calls


def write_corpus(slides, seconds=None, name="test", text="kyoto is far"):
    """``slides`` has a file or None for each id. An id's letter is its speaker."""
    rows = []
    for key, slide in slides.items():
        soundfile.write(f"{key}.flac", noise((seconds or {}).get(key, 0.5))[0], 16000)
        rows.append(Utterance(key, key[0], None, text, f"{key}.flac", slide=slide and Path(slide)))
    write_folder(Path("corpus", name), rows)


def recipe(*words, systems=SYSTEMS):
    options = ["--corpus", "corpus", "--expdir", "exp", "--whisper", "tiny", "--systems", *systems]
    run([str(EGS / "TEMPLATE/whisper1/run.sh"), "talk_folders", *options, *words])


def texts(system):
    return {key: text.rstrip(".") for key, text in read_table(Path(f"exp/decode/test/clean/{system}.1.txt")).items()}


def rows():
    return {row["system"]: row for row in read_json(Path("exp/results.json"))}


@pytest.fixture
def talks():
    for name, text in {"kyoto": "Kyoto\n", "osaka": "Osaka\n", "nara": "Nara\n", "blank": ""}.items():
        Path(f"{name}.txt").write_text(text)
    write_corpus({"a1": "kyoto.txt", "a2": "osaka.txt", "a3": "blank.txt", "b1": "nara.txt", "b2": None})


def test_each_system_gets_its_slide_and_a_blank_one_is_none(talks, decoded, caplog):
    with caplog.at_level("DEBUG"):
        recipe()
    assert re.search(r"prompt of \d+ tokens: 'Osaka", caplog.text)
    assert texts("whisper+ocr") == {"a1": "Kyoto", "a2": "Osaka", "a3": "", "b1": "Nara", "b2": ""}
    assert set(texts("whisper").values()) == {""}
    wrong = texts("whisper+ocr+wrong")
    assert wrong["a1"] == wrong["a2"] == wrong["a3"] == "Nara" and wrong["b1"] in ("Kyoto", "Osaka", "")
    assert decoded.count("") == 5  # once for each clip, whichever systems show it nothing
    assert [(row["terms_spoken"], row["terms_missed"]) for row in rows().values()] == [(1, 1), (1, 0), (1, 1)]
    assert rows()["whisper+ocr"]["paired"]["whisper"]["difference"] == pytest.approx(-100 / 15)


def test_a_correction_is_noticed_and_redoes_only_its_clips(talks, decoded):
    recipe()
    decoded.clear()
    Path("nara.txt").write_bytes("\ufeffNagoya\r\n\r\n".encode())
    with pytest.raises(UserError, match=r"not up to date for whisper\+ocr, whisper\+ocr\+wrong.*--stage decode"):
        recipe("--stage", "score")
    recipe("--stage", "decode")
    assert decoded == [" Nagoya."] * 4  # its own clip, and the three that it is the wrong slide of
    assert texts("whisper+ocr")["b1"] == "Nagoya"
    recipe("--stage", "decode", systems=["whisper"])
    recipe("--stage", "decode")
    assert len(decoded) == 4


def test_pictures_are_read_once_and_a_corrected_file_is_never_replaced(decoded, ocr):
    for name, word in {"one": "Kyoto", "again": "Kyoto", "two": "Osaka"}.items():
        draw_slide(Path(f"{name}.png"), [word])
    write_corpus({"a1": "one.png", "a2": "again.png", "b1": "two.png"})
    recipe()
    assert texts("whisper+ocr") == {"a1": "Readinga", "a2": "Readinga", "b1": "Readingb"}

    folder = Path("exp/slides/test")
    files = {key: text_path(folder, slide) for key, slide in read_table(folder / "utt2slide").items()}
    files["a1"].write_text("Kyoto\n")
    recipe("--ocr_models", "other")
    assert texts("whisper+ocr") == {"a1": "Kyoto", "a2": "Kyoto", "b1": "Readingc"}

    files["b1"].unlink()
    with pytest.raises(UserError, match="--stage slides"):
        recipe("--ocr_models", "other", "--stage", "decode")
    recipe("--ocr_models", "other")
    assert texts("whisper+ocr") == {"a1": "Kyoto", "a2": "Kyoto", "b1": "Readingd"}


def test_print_that_could_not_be_read_is_reported_before_any_training(decoded, monkeypatch, caplog):
    monkeypatch.setattr(extract.Ocr, "read", lambda *_: Slide(("Kyoto",), unread=True))
    draw_slide(Path("Kyoto.png"), ["Kyoto"])
    write_corpus({"a1": "Kyoto.png"})
    recipe("--stop_stage", "slides")
    assert f"could not be read on {read_table(Path('exp/slides/test/utt2slide'))['a1']}" in caplog.text


def test_unreachable_pictures_keep_their_text(decoded, ocr):
    for word in ("Kyoto", "Osaka"):
        draw_slide(Path(f"{word}.png"), [word])
    write_corpus({"a1": "Kyoto.png", "b1": "Osaka.png"})
    recipe()
    Path("Kyoto.png").unlink()
    recipe()
    with pytest.raises(UserError, match="Kyoto.png cannot be found"):
        recipe("--ocr_models", "other")
    assert texts("whisper+ocr") == {"a1": "Readinga", "b1": "Readingb"} and len(ocr) == 2


def test_no_row_is_lost_to_a_bad_clip_or_slide(decoded, ocr):
    draw_slide(Path("good.png"), ["Kyoto"])
    Path("bad.png").write_text("not a picture")
    slides = dict.fromkeys(["a1", "a2", "broken", "long", "whole"], "good.png") | {"unshown": "bad.png"}
    write_corpus(slides, seconds={"long": 31, "whole": 30.01})
    Path("broken.flac").write_text("not sound")
    recipe()
    assert {key for key, text in texts("whisper+ocr").items() if not text} == {"broken", "long", "unshown"}
    assert read_table(Path("exp/decode/test/failures.txt")).keys() == {"broken", "long"}
    assert list(rows()) == SYSTEMS[:2] and rows()["whisper+ocr"]["ref_len"] == 18
    report = Path("exp/RESULTS.md").read_text()
    assert (
        "2 clips lack a stream, or could not be read" in report
        and "1 clips have no slide" in report
        and "only one slide" in report
    )


def test_a_footer_on_a_speakers_slides_is_no_term(decoded):
    cities = ["Kyoto", "Osaka", "Nagoya"]
    for city in cities:
        Path(f"{city}.txt").write_text(f"{city}\nShinkansen\n")
    write_corpus({f"a{city}": f"{city}.txt" for city in cities} | {"b1": "Kyoto.txt"})
    recipe()
    found = texts("whisper+ocr")
    assert "Shinkansen" in found.pop("b1") and found == {f"a{city}": city for city in cities}


@pytest.mark.parametrize(("said", "shown"), [("机器学习", "機器學習"), ("機器學習", "机器学习")])
def test_a_slide_in_the_other_script_leaves_the_transcript_in_the_references(decoded, said, shown):
    Path("slide.txt").write_text(shown)
    write_corpus({"a1": "slide.txt"}, text=said)
    recipe("--language", "zh")
    assert shown in decoded[-1] and texts("whisper+ocr")["a1"].rstrip("。") == said
    assert rows()["whisper+ocr"]["error_rate"] == 0


def test_han_counts_digits_as_numerals_and_leaves_other_words_to_the_mixed_rate(monkeypatch):
    replace_search(monkeypatch, lambda tokens, *_: (tokens.encode("用CPU跑了42公理。"), False))
    write_corpus({"a1": None}, text="用GPU跑了四十二公里")
    shutil.copytree(EGS / "TEMPLATE/whisper1/conf", "conf")
    config = Path("conf/recipe.yaml").absolute()
    config.write_text(yaml.safe_dump(read_yaml(config) | {"language": "zh", "unit": "han"}))
    recipe("--config", str(config), systems=["whisper"])
    row = rows()["whisper"]
    assert (row["unit"], row["sub"], row["del"], row["ins"], row["ref_len"]) == ("han", 1, 0, 0, 8)
    assert row["mixed_error_rate"] == pytest.approx(100 * 2 / 9)
    assert "| whisper | 12.50 | 1 | 0 | 0 | 22.22 |" in Path("exp/RESULTS.md").read_text()


def test_a_full_prompt_gives_way_to_long_speech_and_what_is_still_cut_is_counted(monkeypatch):
    def say(tokens, start, seconds):
        """The clip of 1 s has 300 tokens to say, and the other more than Whisper can hold."""
        length, room = 300 if seconds == 1 else 500, 448 - len(start)
        return tokens.encode("a" * min(length, room)), length > room

    replace_search(monkeypatch, say)
    Path("dense.txt").write_text("".join(f"Term{first}{second}\n" for first in "abcdefgh" for second in "abcdefgh"))
    write_corpus({"a1": "dense.txt", "a2": "dense.txt"}, seconds={"a1": 1})
    recipe()
    assert len(texts("whisper+ocr")["a1"]) == 300
    assert read_json(Path("exp/decode/test/record.json"))["cut"]["whisper+ocr clean"] == ["a2"]
    assert "cut short: 1 of whisper, 1 of whisper+ocr" in Path("exp/RESULTS.md").read_text()


def test_a_keyword_model_in_a_folder_can_be_trusted_by_the_same_words(monkeypatch, decoded):
    draw_slide(Path("one.png"), ["Kyoto"])
    write_corpus({"a1": "one.png"})
    Path("model").mkdir()

    def stop(name, trusted):
        raise UserError(f"trusted: {name == trusted}")

    monkeypatch.setattr(extract, "needs_remote_code", stop)
    with pytest.raises(UserError, match="trusted: True"):
        recipe("--keyword_model", "model", "--trust_remote_code", "model", systems=["whisper+keywords"])


def test_fusion_under_each_condition_and_a_submission_from_the_best_on_dev(decoded, caplog):
    for city in ("kyoto", "osaka"):
        Path(f"{city}.txt").write_text(city.title())
        Path(f"{city}.keywords.txt").write_text("far")
    slides = {"a1": "kyoto.txt", "b1": "osaka.txt"}
    for name, text in (("dev", "kyoto"), ("test", "kyoto"), ("eval", None)):
        write_corpus({f"{key}{name}": slide for key, slide in slides.items()}, name=name, text=text)
    systems = ["whisper", "whisper+ocr", "whisper+ocr+keywords"]
    template = EGS / "TEMPLATE/whisper1/conf"
    config = read_yaml(template / "recipe.yaml") | {"rover": {"systems": systems, "methods": ["votes"]}}
    shutil.copytree(template, "conf")
    Path("conf/recipe.yaml").write_text(yaml.safe_dump(config))
    words = [
        "--config",
        str(Path("conf/recipe.yaml").absolute()),
        "--conditions",
        "clean",
        "babble_0db",
        "--draws",
        "2",
    ]
    recipe(*words, systems=systems)

    found = [row for row in read_json(Path("exp/results.json")) if (row["set"], row["system"]) == ("test", "rover")]
    assert [(row["condition"], row["draws"], row["error_rate"]) for row in found] == [
        ("clean", 1, 50),
        ("babble_0db", 2, 50),
    ]
    assert found[0]["paired"]["whisper+ocr"]["difference"] == 0
    assert read_table(Path("exp/decode/test/babble_0db/rover.2.txt")) == {"a1test": "Kyoto.", "b1test": "Osaka."}
    assert Path("exp/submission/eval.txt").read_text() == "a1eval Kyoto.\nb1eval Osaka.\n"

    def submitted(*more):
        caplog.clear()
        with caplog.at_level("INFO"):
            recipe(*words, *more, systems=systems)
        return read_table(Path("exp/submission/eval.txt"))["b1eval"], re.search("lines from (.*)", caplog.text)[1]

    assert submitted("--stage", "decode", "--skip_stages", "score") == ("Osaka.", "rover")
    Path("osaka.txt").write_text("Nara")
    assert submitted("--stage", "decode", "--skip_stages", "score") == ("Nara.", "whisper+ocr")
    assert submitted("--stage", "score") == ("Nara.", "rover")


def test_a_clip_that_is_taken_out_of_the_table_of_slides_is_named(decoded, ocr):
    draw_slide(Path("one.png"), ["Kyoto"])
    write_corpus({"a1": "one.png", "a2": "one.png"})
    recipe()
    table = Path("exp/slides/test/utt2slide")
    table.write_text(table.read_text().splitlines()[0] + "\n")
    with pytest.raises(UserError, match="utt2slide lacks a2"):
        recipe("--stage", "decode")


def test_noise_and_the_real_searches_on_sound_alone(talks):
    Path("decode.yaml").write_text("beam_size: 1\n")
    systems = ["whisper", "whisper+ocr+bias"]
    recipe("--conditions", "babble_0db", "--draws", "2", "--inference_config", "decode.yaml", systems=systems)
    assert [(row["condition"], row["ref_len"]) for row in rows().values()] == [("babble_0db", 30)] * 2
    assert not Path("exp/best").exists()


@pytest.mark.parametrize(
    ("words", "systems", "message"),
    [
        ([], ["audio"], "no train or dev set, so audio cannot be trained"),
        ([], ["lips+ocr+keyword"], "there is no system lips\\+ocr\\+keyword"),
        ([], ["whisper+bias"], "must say which text"),
        (["--lm_config", "lm.yaml"], SYSTEMS, "no language model"),
        (["--language", "xx"], SYSTEMS, "no language 'xx'"),
    ],
)
def test_a_mistake_stops_the_run_before_any_crop(talks, words, systems, message):
    with pytest.raises(UserError, match=message):
        recipe(*words, systems=systems)
    assert not Path("exp/crops").exists()


def test_chinese_is_not_decoded_as_english():
    write_corpus({"a1": None}, text="京都很远")
    with pytest.raises(UserError, match="--language zh"):
        recipe()


def test_a_folder_without_a_wav_scp_has_the_sound_of_its_videos(tmp_path):
    write_folder(Path("corpus/test"), [Utterance("a", "s", tmp_path / "a.mp4", "kyoto is far")])
    recipe("--stop_stage", "data", systems=["whisper"])
    assert read_table(Path("exp/data/test/wav.scp")) == {"a": str(tmp_path / "a.mp4")}


def test_lips_need_video_and_an_encoder(talks):
    write_corpus({"c1": None}, name="train")
    write_corpus({"d1": None}, name="dev")
    with pytest.raises(UserError, match="train set has no video.scp"):
        recipe(systems=["lips"])
    shutil.copy("corpus/train/wav.scp", "corpus/train/video.scp")
    with pytest.raises(UserError, match="avsr1/exp/best is missing.*--video_encoder"):
        recipe("--video_encoder", "avsr1/exp/best", systems=["lips"])


def test_a_system_has_one_name_and_is_set_against_its_neighbours():
    system = System.named("Lips+bias+keywords+OCR")
    assert system.name == "lips+ocr+keywords+bias"
    assert [each.name for each in system.rivals()][:3] == ["lips", "lips+ocr+keywords", "blank_video+ocr+keywords+bias"]


def test_stored_files_of_version_1_still_read():
    assert AsRead.of(GOLDEN).files == {"text/one-1a2b3c4d.txt": ("e0f1", "2a3b")}
    assert Shard.read(GOLDEN / "shard.json").results == {"7e8f": {"5c6d": Result("京都很远")}}
