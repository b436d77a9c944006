import os
import subprocess
from pathlib import Path

import openpyxl
import pytest

from espnet_ext.importing.punctuation import drop_punctuation

ONE_SET = ("--table", "table.csv", "--set", "train")
TEXTS = {"13_1": "早上好", "1_2": "red, green", "1_4": 'say "blue"'}


@pytest.fixture(autouse=True)
def three_videos(user):
    user.videos("1_2.mp4", "1_4.MOV", "more/13_1.mp4", "._1_2.mp4", "notes.txt")


@pytest.mark.parametrize(
    "table",
    [
        'id,text\n1_2,"red, green"\n1_4,"say ""blue"""\n13_1,早上好\n',
        '\ufeffID,Text,\r\n1_2,"red, green",\r\n,,\r\n1_4,"say ""blue""",\r\n13_1,早上好,\r\n,,\r\n',
        "sep=;\nMy corpus;;\n;;\nNotes;Transcript;File name\n"
        'x;red, green;1_2.mp4\n;say "blue";1_4.mov\n;早上好;more\\13_1.mp4',
        'video\ttext\n1_2\t"red,\ngreen"\n1_4\t"say ""blue"""\nvideos/more/13_1.mp4\t早上好\n',
        '1_2,"red, green"\n1_4,"say ""blue"""\n13_1,早上好\n',
        '1_2\tred, green\n1_4\tsay "blue"\n13_1\t早上好\n',
        '1_2 red,  green\n\n1_4\tsay "blue"\n13_1 早上好',
        ' id , text \n1_2 , "red, green"\n 1_4,say "blue" \n13_1,早上好\n',
        '视频,文本\r\n1_2,"red, green"\r\n1_4,"say ""blue"""\r\n13_1,早上好\r\n'.encode("gb18030"),
        'id\ttext\r\n1_2\t"red, green"\r\n1_4\t"say ""blue"""\r\n13_1\t早上好\r\n'.encode("utf-16"),
        'id;text\n\u202a1_2;\x1b[32mred\x1b[0m, green\u200e\nid;text\n1_4;say "blue"\n13_1;早上\u200b好\n',
    ],
)
def test_every_way_of_saving_gives_the_same_folder(user, table):
    user.write("table.csv", table)
    utterances = user.imports(*ONE_SET)["train"]
    assert {each.id: each.text for each in utterances} == TEXTS
    assert all(each.video.stem == each.id for each in utterances)
    assert "Left out" not in user.messages


def test_a_workbook_with_chinese_headings(user):
    workbook = openpyxl.Workbook()
    workbook.active.append(["说明：请填写下一页"])
    sheet = workbook.create_sheet("数据")
    for row in (["语料"], [], ["序号", "视频", "说话人", "文本", "开始时间", "结束时间"]):
        sheet.append(row)
    for number, (key, text) in enumerate(TEXTS.items()):
        sheet.append([number, key, "王", text, 0.5, 2])
    workbook.save("table.xlsx")
    found = user.imports("--table", "table.xlsx", "--set", "train")["train"]
    assert [(each.segment, each.speaker, each.text) for each in found] == [
        ((key, 0.5, 2), "王", text) for key, text in TEXTS.items()
    ]
    workbook.copy_worksheet(sheet)
    workbook.save("table.xlsx")
    assert "could each be the table" in user.is_refused("--table", "table.xlsx", "--set", "train")


@pytest.mark.parametrize("cell", ["#N/A", "#REF!", "#NAME?", "#WERT!", "Err:502", "NaN", "N/A", "-"])
def test_a_cell_that_stands_for_no_value_is_no_transcript(user, cell):
    user.write("table.csv", f"id,text\n1_2,{cell}\n1_4,#1 fan\n13_1,none\n")
    assert [each.text for each in user.imports(*ONE_SET)["train"]] == ["none", "#1 fan"]
    assert f"line 2: the text of 1_2 is only '{cell}'" in user.messages


def test_the_tables_are_in_kaldis_order(user):
    user.write("table.csv", "id,text,speaker\n1_2,a,1\n1_4,b,1\n13_1,c,13\n")
    user.imports(*ONE_SET)
    assert Path("data/train/spk2utt").read_text() == "1 1_2 1_4\n13 13_1\n"
    for name in ("text", "utt2spk", "video.scp"):
        subprocess.run(["sort", "--check", f"data/train/{name}"], env=os.environ | {"LC_ALL": "C"}, check=True)


def test_quotes_in_a_plain_tsv_are_text(user):
    user.write("table.csv", 'id\ttext\n1_2\t"red" he said\n1_4\t"blue\n')
    assert [each.text for each in user.imports(*ONE_SET)["train"]] == ['"red" he said', '"blue']


def test_all_that_is_unmatched_is_named(user):
    user.write("table.csv", "id,text,mood\n1_2,red,\n1_4,,\n" + "".join(f"lost{n},blue,\n" for n in range(12)))
    assert [each.id for each in user.imports(*ONE_SET)["train"]] == ["1_2"]
    listed = Path("data/train/left_out.txt").read_text().splitlines()
    assert listed[:2] == ["table.csv, line 3: the text of 1_4 is empty", "table.csv, line 4: there is no video 'lost0'"]
    assert len(listed) == 14 and "13_1.mp4: it has no row" in listed[-1]
    assert "4 more, all in data/train/left_out.txt" in user.messages and "not used: mood" in user.messages


@pytest.mark.parametrize(
    ("start", "seconds"),
    [("1.5", 1.5), ("1,500", 1.5), ("1:01.5", 61.5), ("01:00:01,250", 3601.25), ("5E-01", 0.5), ("０：０２", 2)],
)
def test_times_make_segments(user, start, seconds):
    user.write("table.csv", f"id;video;Start (s);End (s);text\nfirst one;1_2;{start};4000;red\n;1_2;4000;4001;blue\n")
    assert {each.id: each.segment for each in user.imports(*ONE_SET)["train"]} == {
        "first_one": ("1_2", seconds, 4000),
        "1_2_04000000_04001000": ("1_2", 4000, 4001),
    }


def test_names_that_repeat_take_their_folder_and_match_across_unicode_forms(user):
    user.videos("anna/01.mp4", "Zoe\u0301 B/01.mp4")
    user.write("table.csv", "anna_01 red\nZo\u00e9_B_01 blue\n")
    found = user.imports(*ONE_SET, "--speaker_from", "folder")["train"]
    assert [(each.speaker, each.text) for each in found] == [("Zoe\u0301_B", "blue"), ("anna", "red")]
    user.write("table.csv", "01 red\n")
    assert "01 could be" in user.is_refused("--table", "table.csv", "--set", "test")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,text\n1_2,red, green\n", "line 2: there are more cells"),
        ("1_2\tanna\tred\n", "header such as"),
        ('id,text\n1_2,"red\n1_4,blue\n', "line 2: a quote is out of place"),
        ('id\ttext\n1_2\t"red\n1_4\tblue"\n', "line 2: a quote is out of place"),
        ("id,text\n1_2,red\n1_2.mp4,blue\n", "line 3: line 2 is also for"),
        ("id,video,text\nu,1_2,red\nu,1_4,blue\n", "The id u stands for two"),
        ("id,text,speaker\n1_2,red,anna\n1_4,blue,\n", "line 3: the speaker is empty"),
        ("id,text,start\n1_2,red,1\n", "two columns named start and end"),
        ("id,text,start_ms,end_ms\n1_2,red,1,900\n", "two columns named start and end"),
        ('id,text,start,end\n1_2,red,0,"1,500"\n', "could be 1.500 or 1500"),
        ("id,text,start,end\n1_2,red,2,1\n", "not after its start"),
        ("id,text,start,end\n1_2,red,nan,1\n", "'nan' is not a time"),
        ("id,text,sentence\n1_2,red,blue\n", "text and sentence could each be"),
        ("id,text,set\n1_2,red,holdout\n", "the set is 'holdout'"),
        ("id,text\n12,red\n", "there is no video '12'"),
        ("", "has no header"),
        ("id,text,speaker\n1_2,red,#N/A\n", "the speaker is #N/A"),
        ("视频,文本,开始时间（毫秒）\n1_2,red,1\n", "two columns named start and end"),
    ],
)
def test_what_is_unclear_is_refused(user, table, message):
    user.write("table.csv", table)
    assert message in user.is_refused(*ONE_SET)


@pytest.mark.parametrize(
    ("text", "bare"),
    [
        ("- Well,I don’t know... a well-known 3.5%!", "Well I don't know a well-known 3.5%"),
        ("你好，世界。“是”", "你好世界是"),
    ],
)
def test_dropping_punctuation(user, text, bare):
    assert drop_punctuation(text) == bare
    user.write("table.csv", f"1_2 {text}\n")
    assert user.imports(*ONE_SET, "--drop_punctuation")["train"][0].text == bare
