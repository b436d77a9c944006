"""Experiments with conditions, and several on one page."""

from pathlib import Path

import pytest

from espnet_ext.cli.main import main
from espnet_ext.datadir.tables import write_table
from espnet_ext.files import write_text
from tests.report.runs import add_result, add_set, add_training, finish, new_run, parse, report

SAID = {f"d_{n:02}": "bin blue now" for n in range(20)}


def wrong_in(count, text="bin blue soon"):
    return {key: text if place < count else said for place, (key, said) in enumerate(SAID.items())}


def decoded(folder, system, condition, *draws, name="dev", **how):
    files = {f"decode/{name}/{condition}/{system}.{draw}.txt": texts for draw, texts in enumerate(draws, 1)}
    add_result(folder, system, name, files, condition, draws=len(draws), **how)


def experiment(tmp_path, task, name="exp", said=SAID, held_out="dev"):
    folder = new_run(tmp_path, task, name)
    add_set(folder, held_out, said, greys={})
    return folder


def compared(*folders):
    output = folders[0].parent / "both.html"
    assert main(["report", *map(str, folders), "-o", str(output)]) == 0
    return parse(output.read_text(encoding="utf-8"))


def test_draws_add_up_and_the_hardest_condition_shows_its_errors(tmp_path):
    folder = experiment(tmp_path, "avsr")
    for system, clean, noisy in (("audio", 0, 20), ("av", 1, 2), ("pcd_oracle", 0, 0)):
        decoded(folder, system, "clean", wrong_in(clean))
        decoded(folder, system, "babble_10db", wrong_in(clean))
        decoded(folder, system, "babble_0db", wrong_in(noisy), wrong_in(noisy, "blue soon"))
    write_table(folder / "decode/dev/babble_0db/av.3.txt", wrong_in(20))  # of an earlier run
    for phase in ("adapt", "pretrain"):
        add_training(folder / phase, [1.0])
    page = report(folder)
    assert page.rows(".overview")[:2] == [["audio", "0.00", "0.00", "50.00▲"], ["av", "1.67", "1.67", "5.00"]]
    _, mild, hardest = page.select("#set-1 details")
    assert hardest.rows(".systems")[1][-4:] == ["best on dev", "4", "2", "0"]
    assert hardest.rows(".speakers") == [["d", "5.0", "20", "120", "4", "2", "0"]]
    assert hardest.rows(".substitutions") == [["now → soon", "4 / 40"]]
    assert [each.texts("bdi") for each in hardest.select(".alignment")] == [
        ["bin", "", "blue", "blue", "now", "soon"]
    ] * 2
    assert not mild.select(".speakers") and not page.select(".warning")
    assert page.texts("figcaption b") == ["pretrain", "adapt"]


def test_many_conditions_run_down_the_page(tmp_path):
    folder = experiment(tmp_path, "avsr")
    for count in range(7):
        decoded(folder, "av", f"babble_{count}db", wrong_in(count))
    assert report(folder).rows(".overview")[3] == ["dev babble_3db", "5.00"]


def test_a_clip_that_lacks_a_stream_is_unread_only_without_a_transcript(tmp_path):
    folder = experiment(tmp_path, "avsr")
    decoded(folder, "av", "clean", wrong_in(1) | {"d_01": ""})
    write_table(folder / "decode/dev/failures.txt", {"d_00": "No sound.", "d_01": "No face."})
    page = report(folder)
    assert page.texts(".utterance b") == ["d_00"]
    assert page.rows(".reasons") == [["d_01", "No face."]]


def test_whisper_is_folded_and_needs_no_dev_set(tmp_path):
    folder = experiment(tmp_path, "whisper", said={"a": "We have 2 Cats."}, held_out="test")
    decoded(folder, "whisper", "clean", {"a": "we have two hats!"}, name="test", fold=True, term_error_rate=100)
    decoded(folder, "whisper+ocr", "clean", {"a": "We have two cats"}, name="test", fold=True, term_error_rate=0)
    page = report(folder)
    assert page.rows(".systems")[0][3:] == ["first system", "1", "0", "0", "100.00"]
    assert page.rows(".substitutions") == [["cats → hats", "1 / 1"]]


def test_an_hmm_keeps_only_the_marks_of_its_lexicon(tmp_path):
    folder = experiment(tmp_path, "hmm", said={"a": "Hello, <sil> Mr. Li."})
    write_text(folder / "best/lexicon.txt", "mr. m r\n")
    decoded(folder, "ml_av", "clean", {"a": "hello mr. lee"}, references={"a": "hello mr. li"})
    assert report(folder).rows(".substitutions") == [["li → lee", "1 / 1"]]


def test_experiments_are_paired_on_what_they_share(tmp_path):
    lips, old, new = experiment(tmp_path, "vsr", "<i>lips"), *(experiment(tmp_path, "avsr", each) for each in "ab")
    finish(lips, {"m1": {"dev": wrong_in(2)}})
    for folder, av, video in ((old, 20, 20), (new, 2, 20)):
        decoded(folder, "av", "clean", wrong_in(av))
        decoded(folder, "av", "babble_0db", wrong_in(av))
        decoded(folder, "video", "clean", wrong_in(video))
    for folder, key in ((old, "t_1"), (new, "t_2")):
        add_set(folder, "test", {key: "a"}, greys={})
        decoded(folder, "av", "clean", {key: "a"}, name="test")
    decoded(apart := experiment(tmp_path, "hmm", "c"), "ml_a", "babble_7db", SAID)
    page = compared(lips, old, new, apart)
    assert "Of c, not compared: dev." in page.text
    same = "+0.00 (+0.00 to +0.00) not significant"
    assert page.rows(".bests") == [
        ["clean", "WER 3.33", "WER 33.33", "+30.00 (+25.00 to +33.33) worse", "WER 3.33", same],
        ["babble_0db", "–", "WER 33.33", "WER 3.33", "-30.00 (-33.33 to -25.00) better"],
    ]
    assert page.rows(".namesakes")[-1] == ["video", "clean", "–", "WER 33.33", "WER 33.33", same]
    assert page.texts("#comparison h2") == ["dev"] and "Of b, not compared: test." in page.text
    assert page.texts("nav a") == ["Comparison", "<i>lips", "a", "b", "c"]
    ids = [each.attributes["id"] for each in page.descendants() if "id" in each.attributes]
    assert len(ids) == len(set(ids)) and {each.attributes["href"][1:] for each in page.select("a")} <= set(ids)


@pytest.mark.parametrize(
    ("said", "how", "remark"),
    [
        (SAID, {"unit": "char"}, "another unit"),
        (SAID, {"noise_hash": "abc"}, "other noise or draws"),
        (wrong_in(1), {}, "other references"),
    ],
)
def test_rates_of_different_things_are_not_paired(tmp_path, said, how, remark):
    first, second = experiment(tmp_path, "avsr", "a"), experiment(tmp_path, "avsr", "b", said)
    decoded(first, "av", "babble_0db", SAID)
    decoded(second, "av", "babble_0db", SAID, **how)
    assert compared(first, second).rows(".bests")[0][-1] == f"not paired: {remark}"


def test_several_go_to_the_current_folder_and_each_is_given_once(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        new_run(tmp_path, name=name)
    assert main(["report", "a", "b", "./a"]) == 1
    assert "is given twice" in capsys.readouterr().err
    assert main(["report", "a", "b"]) == 0
    assert "share no scored set" in Path("report.html").read_text(encoding="utf-8")


def test_the_names_of_systems_and_conditions_stay_text(tmp_path):
    folders = [experiment(tmp_path, "avsr", name) for name in ("<u>a", "<u>b")]
    for folder in folders:
        (folder / "best").symlink_to("<u>link")
        for system in ("<u>best", "<u>other"):
            decoded(folder, system, "clean", SAID)
            decoded(folder, system, "<u>noise", wrong_in(1, "<u>word"))
    page = compared(*folders)
    assert not page.select("u")
    assert page.rows(".namesakes")[-1][:2] == ["<u>other", "<u>noise"]
    assert "<u>noise · the hardest for <u>best" in page.texts("summary")
