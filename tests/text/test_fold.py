import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_ext.scoring.errors import score
from espnet_ext.scoring.terms import score_terms
from espnet_ext.text.fold import fold, fold_sides, origins
from espnet_ext.text.language import language_of
from espnet_ext.text.normalise import split_units
from espnet_ext.text.script import script_of, to_script

TEXTS = (
    st.lists(
        st.sampled_from([*"0129.,:%$/ '’，。年两機器著aÉßİ£ﬁ½℃①-\u0301\u200b\u200d", "2015", "st", "km", "may "])
    ).map("".join)
    | st.text()
)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("機器學習，看著著名的", "机器学习 看着著名的"),
        ("2015年有2015人", "二零一五年有二千零一十五人"),
        ("二〇一五到2016年", "二零一五到二零一六年"),
        ("2015-2016年", "二零一五 二零一六年"),
        ("涨了12.5％", "涨了百分之十二点五"),
        ("共1,200个，100，200", "共一千二百个 一百 二百"),
        ("90后和00后", "九零后和零零后"),
        ("电话13800138000", "电话一三八零零一三八零零零"),
        ("3:30来了1/3", "三点三十来了三分之一"),
        ("气温-5℃到-3度，差-2", "气温零下五摄氏度到零下三度 差负二"),
        ("3-5度，5%-8%，3万元-5万元，歼-20", "三 五度 百分之五 百分之八 三万元 五万元 歼 二十"),
        ("from -5 °C to 3-4, type B-2", "from minus five degrees celsius to three four type b two"),
        ("Es sind 21 Grad, nachts -3,5.", "es sind 21 grad nachts -3,5"),
        ("機械學習を2024年に、両方で〇", "機械學習を2024年に 両方で〇"),
        ("我们用 ＧＰＵ 训练！", "我们用 gpu 训练"),
        ("Don’t say 'no', it's Bayes' rule.", "don't say no it's bayes rule"),
        (
            "In 1984, 21% paid $1,500.",
            "in nineteen eighty four twenty one percent paid one thousand five hundred dollars",
        ),
        ("the 21st of the 1990s at 9:05", "the twenty first of the nineteen nineties at nine oh five"),
        ("bin blue at F2, 3.14", "bin blue at f two three point one four"),
        ("x^{2} f(x) @ [noise] C++ <unk>", "x^ two f x @ noise c++ <unk>"),
    ],
)
def test_text_is_folded_to_what_was_said(written, said):
    assert fold(written) == said


def test_either_reading_of_a_digit_matches_it():
    assert fold("2个200元") == fold("两个两百元") == fold("两个二百元")


def errors(reference, hypothesis):
    return score({"u": reference}, {"u": hypothesis}, "word" if " " in reference else "char", fold=True).errors


@pytest.mark.parametrize(
    ("words", "digits"),
    [
        ("两千年的历史", "2000年的历史"),
        ("一千五百年前", "1500年前"),
        ("二零二四款", "2024款"),
        ("九八年", "98年"),
        ("一百一十个人打幺幺零", "110个人打110"),
        ("三十摄氏度", "30℃"),
        ("三十度一直不变", "30°C一直不变"),
        ("零下五度", "-5度"),
        ("负五度", "−5度"),
        ("room one hundred and five", "room 105"),
        ("in two thousand fifteen", "in 2015"),
        ("it is negative five degrees", "it is -5℃"),
        ("it is three dollars and twenty five cents", "It is $3.25."),
        ("only nine ninety nine today", "Only $9.99 today"),
        ("just fifty pence", "just £0.50"),
        ("about seven billion euros", "about €7 billion"),
        ("a one and a half million dollar house", "a $1.5M house"),
        ("it took a thousand dollars", "it took $1,000"),
        ("on march twenty first we left", "On March 21, we left."),
        ("on the fourth of july", "on 4 July"),
        ("some twenty five hundred people", "some 2,500 people"),
        ("a hundred and twenty people", "120 people"),
        ("three to five days", "3-5 days"),
        ("below point oh five", "below 0.05"),
        ("about two thirds of them", "about 2/3 of them"),
        ("it takes one and a half hours", "it takes 1½ hours"),
        ("add two and three quarters cups", "add 2 3/4 cups"),
        ("it costs five euros today", "it costs 5 € today"),
        ("at half past three", "at 3:30"),
        ("on that day we ran ten kilometres", "on that day we ran 10 km"),
        ("票价二十块", "票价¥20"),
        ("融资三百万美元", "融资$300万"),
        ("三到五天", "3-5天"),
        ("三点半开会", "3:30开会"),
        ("花了一千五", "花了1500"),
        ("跑了五公里", "跑了5km"),
    ],
)
def test_digits_match_any_of_their_readings_on_either_side(words, digits):
    assert errors(words, digits) == errors(digits, words) == 0


@pytest.mark.parametrize(
    ("one", "another"),
    [
        ("-5度", "5度"),
        ("气温是-5度", "气温是5度"),
        ("it is -5", "it is 5"),
        ("es sind -5 Grad", "es sind 5 Grad"),
        ("三四个", "34个"),
        ("it cost twenty dollars", "it cost £20"),
        ("it is four dollars and fifteen cents", "it is $4.50"),
        ("it is two dollars", "it is $2 million"),
        ("we need third samples", "we need 3 samples"),
        ("we need a sample", "we need 1 sample"),
        ("花了一千五百五十", "花了1500"),
        ("花了一千五百", "花了1005"),
        ("bu çok sık", "bu çok sik"),
        ("两千五百年", "2000年"),
        ("三十华氏度", "30℃"),
        ("機械を使う", "机械を使う"),
    ],
)
def test_what_differs_still_counts(one, another):
    assert errors(one, another) > 0 < errors(another, one)


@pytest.mark.parametrize(
    ("one", "another"),
    [
        ("DIE GROSSE STRASSE", "die große Straße"),
        ("İstanbul Irmak IŞIK", "istanbul ırmak ışık"),
        ("ΤΗΣ ΓΗΣ", "τησ γης"),
        ("\u202bשלום\u200f עולם\u202c", "שלום עולם"),
        ("\u200ewater car\u200dries sand\ufe0f", "water carries sand"),
    ],
)
def test_letter_case_and_invisible_marks_are_no_errors(one, another):
    assert errors(one, another) == errors(another, one) == 0


def test_the_folded_reference_is_the_same_for_every_hypothesis():
    assert len({fold_sides({"u": "2000年前"}, {"u": text})[0]["u"] for text in ("两千年前", "二零零零年前", "")}) == 1


def test_a_term_with_digits_is_found_as_it_was_said():
    result = score_terms({"u": "这是二零二四款"}, {"u": "这是2024款"}, {"u": ["2024款"]}, "char")
    assert (result.spoken, result.missed) == (1, [])


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("我们用 GPU 训练", "zh"),
        ("We don't train Kubernetes on 21 machines.", "en"),
        ("bin blue at f 2 now", "en"),
        ("Ich bin 21 Jahre alt.", "other"),
        ("Il y a 21 personnes dans la salle.", "other"),
        ("Tengo 21 años y vivo en Madrid.", "other"),
        ("東京大学の研究結果", "other"),
        ("저는 21살입니다", "other"),
    ],
)
def test_only_chinese_and_english_are_taken_for_them(text, language):
    assert language_of([text]) == language


def test_a_hypothesis_of_only_digits_is_read_in_the_references_language():
    assert fold_sides({"u": "三十五"}, {"u": "35"})[1] == {"u": "三十五"}
    assert fold_sides({"u": "thirty five"}, {"u": "35"})[1] == {"u": "thirty five"}
    assert fold_sides({"u": "35"}, {"u": "三十五"})[0] == {"u": "三十五"}


def test_a_stray_chinese_hypothesis_does_not_change_english_references():
    assert fold_sides({"u": "room 5"}, {"u": "谢谢观看"})[0] == {"u": "room five"}


def test_a_very_long_number_is_read_digit_by_digit():
    assert fold("7" * 5000, "zh") == "七" * 5000


@given(TEXTS, st.sampled_from(["zh", "en", "other"]))
def test_every_folded_character_has_its_origin_in_order(text, language):
    sources = origins(text, language)
    assert len(sources) == len(split_units(fold(text, language), "char"))
    assert [source.start for source in sources] == sorted(source.start for source in sources)
    assert all(source.stop <= len(split_units(text, "char")) for source in sources)


def test_only_the_script_changes():
    simplified, traditional = "头发在发展，看着 2 个 GPU。", "頭髮在發展，看著 2 個 GPU。"
    for text in (simplified, traditional, "头发在發展，看著 2 个 GPU。"):
        assert (to_script(text, "simplified"), to_script(text, "traditional")) == (simplified, traditional)
    assert (script_of([simplified]), script_of([traditional])) == ("simplified", "traditional")


def test_every_common_character_keeps_its_place():
    characters = "".join(map(chr, range(0x4E00, 0xA000)))
    assert len(to_script(characters, "simplified")) == len(to_script(characters, "traditional")) == len(characters)
