import pytest

SRT = """1
00:00:01,000 --> 00:00:02,500
{\\an8}<i>Good</i>
morning [coughs]

2
00:00:03,000 --> 00:00:04,000
♪ [music] ♪

3
01:00:05,040 --> 01:00:06,000
1984
"""
VTT = """WEBVTT - a title

STYLE
::cue { color: red }

first
00:01.000 --> 00:02.500 align:start
<v Anna Li>salt &amp; <c.loud>pepper</c> &lt;3

NOTE this is not spoken

second
00:03.000 --> 00:04.000
<v Bo>thanks
"""
ONE_SET = ("--subtitles", "--set", "train")


@pytest.fixture(autouse=True)
def a_talk(user):
    user.videos("my talk.mp4")


@pytest.mark.parametrize("saved", [SRT, "\ufeff\n" + SRT.replace("\n", " \r\n")])
def test_srt_cues_become_segments(user, saved):
    user.write("videos/my talk.SRT", saved)
    assert [(each.id, each.segment, each.text) for each in user.imports(*ONE_SET)["train"]] == [
        ("my_talk_00001000_00002500", ("my_talk", 1, 2.5), "Good morning"),
        ("my_talk_03605040_03606000", ("my_talk", 3605.04, 3606), "1984"),
    ]
    assert "cue at 00:00:03.000: '♪ [music] ♪' is not speech" in user.messages


def test_vtt_from_another_folder_with_voices(user):
    user.write("subs/my talk.en-GB.vtt", VTT)
    found = user.imports("--subtitles", "subs", "--set", "train")["train"]
    assert [(each.speaker, each.text) for each in found] == [("Anna_Li", "salt & pepper <3"), ("Bo", "thanks")]


def test_unmatched_files_and_broken_cues_are_named(user):
    user.videos("silent.mp4")
    user.write("videos/my talk.srt", SRT.replace("01:00:06,000", "soon"))
    user.write("videos/lost.vtt", VTT)
    assert len(user.imports(*ONE_SET)["train"]) == 1
    for message in ("silent.mp4: it has no .srt", "lost.vtt: no video", "only 2 of its 3 cues"):
        assert message in user.messages


def test_two_languages_are_refused(user):
    user.write("videos/my talk.en.srt", SRT)
    user.write("videos/my talk.fr.vtt", VTT)
    assert "are both subtitles of my talk.mp4" in user.is_refused(*ONE_SET)


def test_rolling_captions_are_refused(user):
    cues = (f"00:0{n}.000 --> 00:0{n + 1}.000\nline {n}\nline {n + 1}\n\n" for n in range(5))
    user.write("videos/my talk.vtt", "WEBVTT\n\n" + "".join(cues))
    assert "rolling captions" in user.is_refused(*ONE_SET)


def test_another_format_is_refused(user):
    user.write("videos/my talk.vtt", "[Script Info]\nTitle: a talk\n")
    assert "must start with the line WEBVTT" in user.is_refused(*ONE_SET)


@pytest.mark.parametrize(
    ("suffix", "saved"),
    [
        ("vtt", SRT),
        ("srt", SRT.replace("\n", "\r\r\n")),
        ("srt", "WEBVTT\n\n" + SRT.replace(",", ".")),
        ("vtt", "WEBVTT\n\n" + SRT.replace(",", ".").replace("\n\n", "\n \n")),
        ("vtt", "WEBVTT\n\n" + SRT.replace(",", ".").replace("0\n", "0\n \n")),
    ],
    ids=["srt_as_vtt", "doubled_returns", "vtt_as_srt", "spaces_between_cues", "spaces_under_times"],
)
def test_renamed_and_untidy_files(user, suffix, saved):
    user.write(f"videos/my talk.{suffix}", saved)
    assert [each.text for each in user.imports(*ONE_SET)["train"]] == ["Good morning", "1984"]


def imported(user, *cues):
    """Each cue is its text, or its start, end and text."""
    timed = (cue if isinstance(cue, tuple) else (number, number + 1, cue) for number, cue in enumerate(cues))
    blocks = (f"1\n00:00:{start:06.3f} --> 00:00:{end:06.3f}\n{text}\n\n" for start, end, text in timed)
    user.write("videos/my talk.srt", "".join(blocks))
    return user.imports(*ONE_SET)["train"]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("TEACHER: Rivers move rock. (chuckles)", "Rivers move rock."),
        (">> DR. LEE (off screen): Good point.", "Good point."),
        ("- Is it on?\n- It is.", "Is it on? It is."),
        ("(door slams) Come in.", "Come in."),
        ("so we (coughs) start *laughs* here", "so we start here"),
        ("[Mia] Hello.", "Hello."),
        ("主持人：欢迎大家（掌声）", "欢迎大家"),
        ('<font color="#ffff00"><B>bold</B></font> a&amp;b\u200e', "bold a&b"),
        ("if a<b and c>d, use Map<K, V> or Set<U>", None),
        ("take f(x) and a[0] (the first one) at 3:30", None),
        ("Remember: Water is heavy.", None),
        ("The rule is: Never divide.", None),
        ("DNA: a long molecule", None),
        ("-5 is R&notation", None),
    ],
)
def test_only_what_was_said_is_kept(user, written, said):
    assert [each.text for each in imported(user, written, "and so on")] == [said or written, "and so on"]


@pytest.mark.parametrize("names", [("Mia Wu", "jo's phone"), ("王芳", "李明")])
def test_a_meetings_labels_are_its_speakers(user, names):
    cues = [(names[0], "first: look"), (names[1], "yes"), (names[0], "good")]
    found = imported(user, *(f"{name}: {text}" for name, text in cues))
    assert [(each.speaker.replace("_", " "), each.text) for each in found] == cues


@pytest.mark.parametrize(
    ("cues", "kept"),
    [
        ([(0, 4, "a"), (2, 6, "b"), (4, 8, "c")], [(0, 2, "a"), (2, 4, "b"), (4, 8, "c")]),
        ([(2, 4, "b"), (0, 2.1, "a"), (2, 4, "b"), (0, 9, "[music]")], [(0, 2, "a"), (2, 4, "b")]),
        ([(0, 6, "a"), (1, 2, "b"), (3, 4, "c"), (6, 7, "d")], [(6, 7, "d")]),
        ([(0, 3, "a"), (1, 4, "b"), (5, 6, "c"), (5, 6, "d"), (7, 8, "e")], [(7, 8, "e")]),
    ],
)
def test_no_segment_holds_another_cues_speech(user, cues, kept):
    assert [(*each.segment[1:], each.text) for each in imported(user, *cues)] == kept
