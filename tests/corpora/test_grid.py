from collections import Counter
from itertools import product
from pathlib import Path
from random import Random

import pytest

from espnet_ext.corpora.grid import SPEAKERS, Options, prepare
from espnet_ext.corpora.grid.sentences import WORD_CHOICES, spell_out
from espnet_ext.datadir.tables import read_table
from espnet_ext.datadir.utterance import Word
from espnet_ext.errors import UserError

CODES = Random(0).sample(["".join(keys) for keys in product(*WORD_CHOICES)], 35 * 300)


def codes_of(speaker, count):
    return CODES[300 * speaker : 300 * speaker + count]


def write(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())


def add_clips(root, speakers, count=10, suffix=".mpg"):
    for speaker in speakers:
        for code in codes_of(speaker, count):
            write(root / f"s{speaker}/{code}{suffix}")


def alignment(code, start_s=1):
    """Each word lasts a tenth of a second."""
    start = start_s * 25_000
    rows = [f"{start + 2500 * n} {start + 2500 * (n + 1)} {word}" for n, word in enumerate(spell_out(code).split())]
    return "\r\n".join([f"0 {start} sil", *rows, f"{start + 15_000} {start + 15_250} sp", ""])


def add_splits(root, **lines):
    for name, text in ({"train": "s1_bbaf2n", "dev": "s1_lgas4a", "test": "s1_swwzzs"} | lines).items():
        write(root / f"splits/{name}.txt", text)


def read(root, **options):
    return prepare(root, root / "unused", Options(**options))


def rows(sets):
    return {row.id: row for utterances in sets.values() for row in utterances}


def sizes(sets):
    return [len(sets[name]) for name in ("train", "dev", "test")]


def speakers_in(utterances):
    return {row.speaker for row in utterances}


def test_file_names_spell_sentences_of_51_words():
    assert spell_out("bbaf2n") == "bin blue at f two now"
    assert spell_out("swwzzs") == "set white with z zero soon"
    assert len({word for choices in WORD_CHOICES for word in choices.values()}) == 51
    assert [spell_out(name) for name in ("bbaw2n", "bbaf0n", "bbaf2", "bbaf2nn", "")] == [None] * 5


def test_zenodo_layout_with_the_litter_of_unpacking(tmp_path, monkeypatch, caplog):
    add_clips(tmp_path, [1])
    for name in ["s1/bbaf2n.mpg", "s1/bbaf2n.mp4", "s1/._bbaf2n.mpg", "s1/Thumbs.db", "s1/copy.mpg", "s2.zip"]:
        write(tmp_path / name)
    for folder in ["__MACOSX", "original", "audio_25k"]:
        add_clips(tmp_path / folder, [2])
    monkeypatch.chdir(tmp_path)
    found = rows(read(Path()))
    assert set(found) == {f"s1_{code}" for code in [*codes_of(1, 10), "bbaf2n"]}
    row, video = found["s1_bbaf2n"], tmp_path / "s1/bbaf2n.mpg"
    assert (row.speaker, row.text, row.video, row.audio) == ("s1", "bin blue at f two now", video, str(video))
    assert "copy.mpg" in caplog.text and "._" not in caplog.text


def test_the_dependent_split_is_seeded_and_ignores_other_speakers(tmp_path):
    add_clips(tmp_path, [1, 2], 50)
    both = read(tmp_path)
    assert sizes(both) == [80, 10, 10] and len(rows(both)) == 100
    assert both == read(tmp_path, split="dependent") != read(tmp_path, split_seed=1)
    assert read(tmp_path, speakers="2") == {name: [row for row in both[name] if row.speaker == "s2"] for name in both}


def test_the_overlapped_split(tmp_path):
    add_clips(tmp_path, [1, 2], 275)
    sets = read(tmp_path, split="overlapped")
    assert Counter(row.speaker for row in sets["test"]) == {"s1": 255, "s2": 255}
    assert sizes(sets) == [36, 4, 510] and len(rows(sets)) == 550


def test_the_unseen_split_shares_no_speaker(tmp_path):
    add_clips(tmp_path, SPEAKERS, 2)
    sets = read(tmp_path, split="unseen")
    assert speakers_in(sets["test"]) == {"s1", "s2", "s20", "s22"}
    assert [len(speakers_in(sets[name])) for name in ("train", "dev")] == [26, 3]
    assert sizes(sets) == [52, 6, 8] and len(rows(sets)) == 66


@pytest.mark.parametrize(
    ("choice", "expected"),
    [("19,22", [19, 22]), ("s19 S20", [19, 20]), ("20-22", [20, 22]), ("all", [19, 20, 22]), (20, [20])],
)
def test_choosing_speakers(tmp_path, choice, expected):
    add_clips(tmp_path, [19, 20, 22], 3)
    assert speakers_in(read(tmp_path, speakers=choice)["test"]) == {f"s{speaker}" for speaker in expected}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"speakers": "1,21"}, "no video of speaker 21"),
        ({"speakers": "35"}, "cannot use '35'"),
        ({"speakers": "5-2"}, "cannot use '5-2'"),
        ({"speakers": "1,two"}, "cannot use 'two'"),
        ({"speakers": "1,4"}, "no clips of s4, only of s1, s3"),
        ({"speakers": "3"}, "at least 3 clips"),
        ({"split": "overlapped"}, "at least 257, but s1 has 10, s3 has 2"),
        ({"split": "unseen"}, "two other speakers.*only s1, s3"),
    ],
)
def test_choices_that_the_corpus_cannot_meet(tmp_path, options, message):
    add_clips(tmp_path, [1])
    add_clips(tmp_path, [3], 2)
    with pytest.raises(UserError, match=message):
        read(tmp_path, **options)


@pytest.mark.parametrize(
    ("file", "corpus", "message"),
    [
        ("s1/bbaf2n.mpg", "absent", r"does not exist.*s1/bbaf2n\.mpg"),
        ("s1.zip", "s1.zip", r"is not a folder.*s1/bbaf2n\.mpg"),
        ("s1.zip", ".", r"Unzip s1\.zip"),
        ("s1/bbaf2n.mpg", "s1", "one speaker's folder.*--speakers 1"),
        ("grid/s1/bbaf2n.mpg", ".", r"has no GRID clips.*s1/bbaf2n\.mpg"),
        ("s1/0001.mpg", ".", r"do not spell a GRID sentence.*0001\.mpg"),
    ],
)
def test_a_wrong_corpus_folder(tmp_path, file, corpus, message):
    write(tmp_path / file)
    with pytest.raises(UserError, match=message):
        read(tmp_path / corpus)


def test_alignments_filed_under_other_speakers(tmp_path, caplog):
    add_clips(tmp_path, [5, 6, 7, 20])
    write(tmp_path / "s5/bbaf2n.mpg")
    write(tmp_path / "s7/bbaf2n.mpg")  # s7 shares this sentence with s5, but has no alignments
    write(tmp_path / "alignments/s6/bbaf2n.align", alignment("bbaf2n", start_s=5))
    for speaker, folder in {5: 6, 6: 5, 20: 21}.items():
        for code in codes_of(speaker, 10):
            write(tmp_path / f"alignments/s{folder}/{code}.align", alignment(code, start_s=speaker))
    found = rows(read(tmp_path))
    starts = {(row.speaker, row.words[0].start_s if row.words else None) for row in found.values()}
    assert starts == {("s5", 5), ("s6", 6), ("s7", None), ("s20", 20)}
    assert found["s5_bbaf2n"].words[-1] == Word("now", 5.5, 5.6)
    assert "matches the clips of s7" in caplog.text


@pytest.mark.parametrize(
    "content", [alignment("bbaf3n"), "", "0 sil", "a b bin", alignment("bbaf2n").replace("27500 30000", "0 30000")]
)
def test_a_wrong_alignment_costs_only_its_times(tmp_path, caplog, content):
    add_clips(tmp_path, [1])
    write(tmp_path / "s1/bbaf2n.mpg")
    write(tmp_path / "alignments/s1/bbaf2n.align", content)
    row = rows(read(tmp_path))["s1_bbaf2n"]
    assert (row.text, row.words) == ("bin blue at f two now", ())
    assert "bbaf2n.align" in caplog.text


def test_split_files_as_users_save_them_and_a_missing_video(tmp_path, caplog):
    add_clips(tmp_path, [1], suffix=".mp4")
    add_splits(tmp_path, train="\ufeffs1_bbaf2n\r\n\r\ns1/bbaf3n.mp4\r\n", dev="s1_lgas4a\tLAY GREEN AT S  FOUR AGAIN ")
    sets = read(tmp_path)
    assert {name: [row.text for row in sets[name]] for name in sets} == {
        "train": ["bin blue at f two now", "bin blue at f three now"],
        "dev": ["lay green at s four again"],
        "test": ["set white with z zero soon"],
    }
    assert sets["test"][0].video == tmp_path / "s1/swwzzs.mp4"
    assert caplog.text == ""
    assert sizes(read(tmp_path, split="dependent")) == [8, 1, 1]


def test_a_corrected_transcript_is_used_and_announced(tmp_path, caplog):
    add_clips(tmp_path, [1])
    add_splits(tmp_path, train="s1_bbaf2n bin blue at s two now")
    assert read(tmp_path)["train"][0].text == "bin blue at s two now"
    assert "s1_bbaf2n" in caplog.text


def test_speakers_narrow_the_split_files(tmp_path):
    add_clips(tmp_path, [1, 2, 3])
    add_splits(tmp_path, train="s1_bbaf2n\ns2_bbaf2n")
    assert sizes(read(tmp_path)) == [2, 1, 1]
    assert sizes(read(tmp_path, speakers="1")) == [1, 1, 1]
    with pytest.raises(UserError, match=r"dev\.txt has no clip of s2"):
        read(tmp_path, speakers="2")
    with pytest.raises(UserError, match="have no clip of s3"):
        read(tmp_path, speakers="1,3")


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (None, r"test\.txt is missing"),
        ("\n", r"test\.txt is empty"),
        ("s1_bbaf2n", r"s1_bbaf2n is listed in .*train\.txt and again in .*test\.txt"),
        ("bbaf3n", "bbaf3n is not a clip's id"),
        ("s1_hello", "s1_hello does not spell"),
    ],
)
def test_mistakes_in_split_files(tmp_path, test, message):
    add_clips(tmp_path, [1])
    add_splits(tmp_path, test=test or "")
    if test is None:
        (tmp_path / "splits/test.txt").unlink()
    with pytest.raises(UserError, match=message):
        read(tmp_path)


def test_each_chosen_speaker_is_downloaded_once(server, tmp_path, snapshot):
    alignments = {f"alignments/s{n}/{code}.align": alignment(code) for n in (1, 2) for code in codes_of(n, 10)}
    server.offer_zip("alignments.zip", alignments)
    for speaker in (1, 2):
        server.offer_zip(f"s{speaker}.zip", {f"s{speaker}/{code}.mpg": "" for code in codes_of(speaker, 10)})

    first = prepare(None, tmp_path, Options(download_url=server.url))
    assert sizes(first) == [8, 1, 1] and speakers_in(first["train"]) == {"s1"}
    assert all(len(row.words) == 6 and row.video.is_file() for row in rows(first).values())
    assert sizes(prepare(None, tmp_path, Options(download_url=server.url, speakers="1,2"))) == [16, 2, 2]
    before = snapshot(tmp_path)
    assert prepare(None, tmp_path, Options(download_url=server.url)) == first
    assert snapshot(tmp_path) == before
    assert [name for name, _ in server.requests] == ["alignments.zip", "s1.zip", "s2.zip"]


def test_an_impossible_split_is_refused_before_any_download(server, tmp_path):
    with pytest.raises(UserError, match="--split unseen needs"):
        prepare(None, tmp_path, Options(download_url=server.url, split="unseen"))
    assert server.requests == []


@pytest.mark.grid
def test_real_clips_follow_their_split_files(grid, caplog):
    sets = read(grid)
    for name, utterances in sets.items():
        assert {row.id: row.text for row in utterances} == read_table(grid / f"splits/{name}.txt")
    assert all(row.video.is_file() for row in rows(sets).values())
    assert all(len(row.words) == 6 for row in sets["train"] + sets["dev"])
    assert rows(sets)["s1_bbaf2n"].words[0] == Word("bin", 0.95, 1.18)
    assert caplog.text == ""


@pytest.mark.grid
@pytest.mark.parametrize("split", ["auto", "unseen"])
def test_real_clips_as_downloaded(grid, split):
    sets = read(grid / "original", split=split)
    assert all(sizes(sets))
    assert sorted(row.video for row in rows(sets).values()) == sorted(grid.glob("original/s*/*.mpg"))
