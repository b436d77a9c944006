import pytest
from rapidfuzz.distance import Levenshtein

from espnet_ext.slides.glossary import OWN_TERMS, Glossary
from espnet_ext.slides.proposals import propose
from espnet_ext.slides.sounds import key_of, units_of


def edits(first, second):
    return Levenshtein.distance(key_of(units_of(first)), key_of(units_of(second)))


def proposed(transcript, *terms, language=None, own_terms=()):
    language = language or ("en" if transcript.startswith(" ") else "zh")
    changes = propose(transcript, Glossary({"slide": terms}, own_terms), language)
    return [transcript[: each.start] + each.written + transcript[each.end :] for each in changes]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("开园", "開源", 0),
        ("东三环", "东3环", 0),
        ("银行", "银航", 0),  # 行 is xing elsewhere
        ("GPT-4", "gpt four", 0),
        ("ＧＰＵ", "GPU", 0),
        ("房价", "放假", 1),
        ("资源", "支援", 1),
        ("近照", "镜照", 1),
        ("花博", "花婆", 2),
    ],
)
def test_edits_tell_homophones_from_slips_and_from_other_sounds(first, second, expected):
    assert edits(first, second) == expected


@pytest.mark.parametrize(
    ("transcript", "term", "expected"),
    [
        ("公园开源占地", "开园", "公园开园占地"),
        ("記者趙吉祥社", "赵吉翔", "記者趙吉翔社"),
        ("记者赵吉祥社", "趙吉翔", "记者赵吉翔社"),
        ("北京东3还堵车", "东三环", "北京东三环堵车"),
        (" We run it on Cooper Netties now.", "Kubernetes", " We run it on Kubernetes now."),
        (" It is written in Pytorch.", "PyTorch", " It is written in PyTorch."),
        ("我们用pie torch训练", "PyTorch", "我们用PyTorch训练"),
        (" Those with a lopetia areata.", "Alopecia Areata Registry", " Those with alopecia areata."),
        (" Two tokenisurs are used.", "tokenizer", " Two tokenizers are used."),
        (" Yes. Ruxalitinib works.", "ruxolitinib", " Yes. Ruxolitinib works."),
        (" We use GPT four here.", "GPT-4", " We use GPT-4 here."),
        (" Thanks to Dr. Nuyen here.", "Nguyen", " Thanks to Dr. Nguyen here."),
        (" The CADSR registry.", "caDSR", " The caDSR registry."),
    ],
)
def test_a_misheard_term_is_proposed_in_the_script_of_the_transcript(transcript, term, expected):
    assert expected in proposed(transcript, term, "毫不相干", "irrelevant")


@pytest.mark.parametrize(
    ("transcript", "terms"),
    [
        ("機器學習很難", ["机器学习"]),
        (" We use gradient descent.", ["Gradient Descent", "GRADIENT"]),
        (" One embedding, two tokenizers.", ["embeddings", "tokenizer"]),
        ("这个项目开源了", ["开园", "开源"]),
        ("今天天气很好", ["卷积", "Kubernetes"]),
        ("", ["卷积"]),
        ("卷积", ["", "…", "卷" * 10_000]),
    ],
)
def test_what_is_right_already_or_sounds_different_is_left_alone(transcript, terms):
    assert proposed(transcript, *terms) == []


@pytest.mark.parametrize(
    ("transcript", "line"),
    [
        (" These plans are not viable.", "plans are nonviable"),
        (" It is not convex.", "notconvexx"),
        (" It is a nonergodicish process.", "ergodicish"),
        (" They had severe hypotension.", "severe hypertension"),
        (" We saw a decreased growth rate.", "increased growth rate"),
        (" Between intraspecific groups.", "interspecific groups"),
        (" We tried GPT-3 first.", "GPT-4"),
        (" Under ISO 11178 it holds.", "ISO11179"),
        (" It has fifteen layers.", "Fifty layers"),
        (" It has two-layer walls.", "2-Layer walls"),
        (" The concepts are mapped.", "concepts are mapped to"),
        (" Give the date of birth.", "DateOfBirth"),
        (" Enabling touch and speech.", "Enabling Touchand"),
        (" Both data dictionaries agree.", "Data Dictionary"),
        (" It is prognostically useful.", "prognostic"),
        (" The identification is hard.", "indentification"),
        (" The identifikation is hard.", "identifcation"),
        (" The sex of a patient.", "SEX"),
        ("乘坐四号线", "十号线"),
        ("乘坐14号线", "40号线"),
        ("这不分类", "部分类"),
        ("先做下采样", "上采样"),
        ("这是交感神经", "副交感神经"),
        ("这是损失函数", "损失涵数"),
        (" You see hyperphosphatemia.", "Hypophosphatemia"),
        (" It lies ten megaparsecs away.", "Kiloparsecs"),
        (" We also saw NRAS mutations.", "KRAS mutations"),
        (" The gene CDKN2A is lost.", "CDKN2B"),
        (" Pick a hyperparameter now.", "Hyperparamter tuning"),
        (" Then a softmax follows.", "torch.nn.Softmax"),
        (" It is machine learning.", "MachineLearning"),
        (" The Schrödinger equation.", "Schrodinger"),
        (" We are tokenizing text.", "Tokenizers"),
        (" We discretize it first.", "Discretization"),
        (" The osteoclasts eat bone.", "OSTEOBLASTS"),
        (" The algorithm is slow.", "Algorithrn"),
    ],
)
def test_a_slide_never_rewords_negates_recounts_or_brings_its_typos(transcript, line):
    assert proposed(transcript, line) == []


def test_only_the_span_that_sounds_like_the_term_is_replaced():
    found = proposed(" We do not use the Kubernetties at all.", "kubernetes")
    assert found == [" We do not use the kubernetes at all."]


def test_each_language_has_its_own_ordinary_words_and_one_without_a_list_is_left_alone():
    assert proposed(" Die Messung war nicht genau.", "Messing", "Nichte", language="de") == []
    assert " Wir nutzen Kubernetes." in proposed(" Wir nutzen Kubernetis.", "Kubernetes", language="de")
    assert proposed(" Tunatumia kompyuta.", "Kompyuter", language="sw") == []
    assert proposed("公園の開源", "開園", language="ja") == []


def test_other_languages_keep_their_articles_and_endings():
    assert proposed(" C'est l'usufruit.", "d'usufruit", language="fr") == []
    assert " C'est l'aurignacien." in proposed(" C'est l'orignacien.", "Aurignacien", language="fr")
    assert proposed(" Eine Keilschrifttafel.", "Keilschrifttafeln", language="de") == []


def test_the_users_own_term_is_no_typo():
    assert proposed(" We ask Ansibble for it.", "Ansibel") == [" We ask Ansibel for it.", " We ask ansibel for it."]
    assert proposed(" It runs on Flower now.", "Flowerr") == []
    assert " It runs on Flowerr now." in proposed(" It runs on Flower now.", own_terms=["Flowerr"])


def test_a_terms_share_falls_with_more_terms_and_a_farther_slide_and_grows_with_each_slide_that_has_it():
    filler = [f"term{number}" for number in range(100)]
    deck = Glossary({"a": ["基站"], "b": ["卷积"], "c": filler, "d": ["卷积"], "e": ["开园"]}, ["残差"])

    def share(text, glossary):
        return next(term.share for term in glossary.terms if term.text == text)

    views = deck.showing(["a"]), deck.showing(["b"], ["a"]), deck.showing(["b"])
    on_screen, nearby, elsewhere = (share("基站", view) for view in views)
    assert on_screen > nearby > elsewhere and on_screen > share("基站", deck)
    assert share("卷积", views[0]) == pytest.approx(2 * share("开园", views[0]))
    assert {(term.slide, term.share) for view in views for term in view.terms if term.text == "残差"} == {
        (OWN_TERMS, 1 / 12)
    }
