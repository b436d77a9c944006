import random
from pathlib import Path

import pytest

from espnet_ext.corpora.generated.drawn_speech import VOCABULARY
from espnet_ext.corpora.grid.sentences import WORD_CHOICES
from espnet_ext.errors import UserError
from espnet_ext.hmm import limits
from espnet_ext.hmm.lexicon import SILENCE, Lexicon, plain_words
from tests.hmm.word_paths import lexicon_of

EGS = Path(__file__).parents[2] / "egs2"
CLEAN = {"at": (("ae", "t"), ("ah", "t")), "bin": (("b", "ih", "n"),), "no": (("n", "ow"),)}
KALDI = "at ae t\nat ah t\nbin b ih n\nno n ow\n"


def read(tmp_path, text):
    (tmp_path / "lexicon.txt").write_bytes(text.encode())
    return Lexicon.read(tmp_path / "lexicon.txt").pronunciations


@pytest.mark.parametrize(
    "text",
    [
        KALDI,
        "\ufeff\r\n" + KALDI.replace("\n", " \r\n\r\n"),
        KALDI.replace(" ", "\t"),
        KALDI.replace(" ", ",").replace("\n", ",,\n") + ",,,\n",
        KALDI + KALDI,
        "!SIL SIL\n<UNK> spn\n<s>\n" + KALDI,
        "word phones\n" + KALDI,
        "My lexicon\n\n" + KALDI,
        "# my words\n#from the book\n#todo\n" + KALDI,
        "at 1.0 ae t\nat 5e-1 ah t\nbin 1 b ih n\nno .5 n ow\n",
        "at\t0.99\t0.1\t1.0\t1.0\tae t\nat\tah t\nbin\tb ih n\nno\tn ow\n",
        ";;; CMUdict\nat  ae1 t\nat(2)  ah0 t\nat(3) ah1 t\nbin  b ih1 n # a box\nno  n ow2\n",
        "at ae t\nat ah t\nbin B IH1 N\nno n ow\n",
        "at [at] ae t sp\nat [at] ah t sil\nbin b ih n sp\nno n ow sp\n",
        "at /ae t/\nat /ah t/\nbin /b ih n/\nno /n ow/\n",
        'Lexicon,\n"Word","Pronunciation"\n"at","ae t"\n"at","ah t"\nbin, b ih n\nno,n ow\n',
        "id,phones,word,note\n1,ae t,at,\n2,ah t,at,weak form\n3,b ih n,bin,\n4,n ow,no,checked\n",
        "Pronunciations of chosen words\n" + KALDI.replace("\n", "\n\n"),
        "word;probability;phones\nat;1;ae t\nat;0,5;ah t\nbin;1;b ih n\nno;1;n ow\n",
        '"at"\t"ae t"\n"at"\t"ah t"\nbin\tb ih n\nno n ow\n',
    ],
)
def test_a_lexicon_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


def test_cmudict_words_that_look_like_syntax_are_words(tmp_path):
    words = ['"QUOTE', "#HASH", ",COMMA", ";SEMI", "(PAREN", "WORD", "PHONE"]
    assert read(tmp_path, "".join(f"{word}  K AA1\n" for word in words)) == dict.fromkeys(words, (("K", "AA"),))


@pytest.mark.parametrize("text", ["eleven eleven\none one\n", "装 zhuang\n大 da\n"])
def test_a_first_row_with_a_long_phone_is_no_title(tmp_path, text):
    assert len(read(tmp_path, text)) == 2


def test_other_alphabets_keep_their_case_and_digits(tmp_path):
    assert read(tmp_path, "sash s { S\neux 2\nun 1 n\n") == {
        "sash": (("s", "{", "S"),),
        "eux": (("2",),),
        "un": (("1", "n"),),
    }


@pytest.mark.parametrize(
    "text",
    ["你好 n i3 h ao3\n高 g ao1\n月 ve4\n", "你好 ni3 hao3\n高 gao1\n月 yue4\n", "你好 nǐ hǎo\n高 gāo\n月 yuè\n"],
)
def test_pinyin_becomes_initials_and_finals_with_tones(tmp_path, text):
    assert read(tmp_path, text) == {"你好": (("n", "i3", "h", "ao3"),), "高": (("g", "ao1"),), "月": (("ve4",),)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n# nothing\n", "has no words"),
        ("!SIL sil\n", "has no words"),
        (KALDI + "\nsoon\n", "line 6: 'soon' has no phones"),
        ("at,ae t\nbin,b ih n\nnew york,n uw\n", "line 3: expected one word"),
        ("at,ae t\nbin,b ih n\n,n uw\n", "line 3: expected one word"),
        ("".join(f"w{number} p{number}\n" for number in range(501)), "501 phones"),
    ],
    ids=range(6),
)
def test_a_bad_lexicon_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


def test_unreadable_and_huge_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="Cannot read"):
        Lexicon.read(tmp_path / "none")
    (tmp_path / "wide").write_text(KALDI, encoding="utf-16")
    assert Lexicon.read(tmp_path / "wide").pronunciations == read(tmp_path, KALDI)
    monkeypatch.setattr(limits, "MOST_CHARACTERS", 10)
    with pytest.raises(UserError, match="over the limit"):
        read(tmp_path, KALDI)


def test_write_and_read_are_exact(tmp_path):
    awkward = {
        "word": (("phones",),),
        "#": (("#",),),
        "10": (("1", "0"),),
        "a(2)": (("AH0",), ("sp",)),
        ";;;": (("x",),),
    }
    Lexicon(awkward).write(tmp_path / "out")
    assert list(Lexicon.read(tmp_path / "out").pronunciations.items()) == list(awkward.items())


def test_phones_start_with_silence():
    assert Lexicon(CLEAN).phones == (SILENCE, "ae", "ah", "b", "ih", "n", "ow", "t")


def test_only_keeps_the_words_that_it_has():
    assert Lexicon(CLEAN).only(["NO", "at", "absent"]).pronunciations == {"at": CLEAN["at"], "no": CLEAN["no"]}


def test_spelling():
    assert Lexicon.spelled(["Don't", "don't", "don't", "Cafe\u0301", "中国", "绿", "&", "한"]).pronunciations == {
        "don't": (("d", "o", "n", "t"),),
        "Cafe\u0301": (("c", "a", "f", "é"),),
        "中国": (("zh", "ong", "g", "uo"),),
        "绿": (("l", "v"),),
        "&": (("&",),),
        "한": (("\u1112", "\u1161", "\u11ab"),),
    }


def test_plain_words():
    assert plain_words('<s> "Don\'t," - 用GPU吧。 [noise] 5%') == ["Don't", "用", "GPU", "吧", "[noise]", "5%"]


@pytest.mark.parametrize(
    ("words", "text", "expected"),
    [
        ("BIN blue", "bin  BLUE Soon!", "BIN blue Soon"),
        ("US us", "US us Us", "US us us"),
        ("mr. don't 'em", "Mr., <sil> don\u2019t - 'em.", "mr. don't 'em"),
        ("中 中国 中国人 人民 民 gpu", "中国人民用GPU。", "中国人 民 用 gpu"),
        ("研究 研究生 生命", "研究生命", "研究 生命"),
        ("t恤 买", "买T恤", "买 t恤"),
        ("a", "", ""),
    ],
)
def test_split(words, text, expected):
    assert lexicon_of(words).split(text) == expected.split()


def test_a_spelled_lexicon_has_every_word_of_its_transcripts():
    draw = random.Random(0)
    for _ in range(300):
        texts = ["".join(draw.choices("aAßİé1 .,'-<>[]#中国。\u200b\u00ad´ ", k=12)) for _ in range(3)]
        lexicon = Lexicon.spelled(word for text in texts for word in plain_words(text)).spelt_as(texts)
        assert {word for text in texts for word in lexicon.split(text)} <= lexicon.pronunciations.keys(), texts


@pytest.mark.parametrize(
    ("words", "texts", "expected"),
    [
        ("BIN BLUE", ["bin"], "bin blue"),
        ("bin blue", ["BIN <sil>"], "BIN BLUE"),
        ("THE PARIS SOON", ["The Paris, the", "the"], "the Paris SOON"),
        ("US us", ["US us us"], "US us"),
        ("Bin", [], "Bin"),
    ],
)
def test_words_take_the_case_of_the_transcripts(words, texts, expected):
    assert list(lexicon_of(words).spelt_as(texts).pronunciations) == expected.split()


def test_words_that_become_one_keep_all_their_pronunciations():
    lexicon = Lexicon({"US": (("y", "uw"),), "us": (("ah", "s"),)})
    assert lexicon.spelt_as(["us"]).pronunciations == {"us": (("y", "uw"), ("ah", "s"))}


def test_the_recipes_lexicons_match_their_corpora():
    grid = Lexicon.read(EGS / "grid/hmm1/conf/lexicon.txt")
    assert grid.pronunciations.keys() == {word for choices in WORD_CHOICES for word in choices.values()}
    mini = Lexicon.read(EGS / "mini/hmm1/conf/lexicon.txt")
    assert mini.pronunciations == {word: (phones,) for word, phones in VOCABULARY.items()}


def test_phones_without_spaces_get_a_warning(tmp_path, caplog):
    (path := tmp_path / "ipa.txt").write_text("hello\th ə l oʊ\nplease\tp l i z\n", encoding="utf-8")
    assert len(Lexicon.read(path).phones) == 8 and not caplog.text
    path.write_text("hello\t/həˈloʊ/\nplease\t/ˈpliz/\n", encoding="utf-8")
    assert len(Lexicon.read(path).phones) == 3 and "Put spaces between phones" in caplog.text
