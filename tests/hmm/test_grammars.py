import gzip
import itertools
import math
import random
import re
from pathlib import Path

import pytest

from espnet_ext.corpora.grid.sentences import WORD_CHOICES
from espnet_ext.errors import UserError
from espnet_ext.hmm.grammars import is_builtin, load_grammar
from espnet_ext.hmm.lexicon import Lexicon
from espnet_ext.hmm.limits import MOST_WORDS
from tests.hmm.word_paths import assert_connected, backing_off, lexicon_of, sentence_log_prob, sentences_of

GRID = Path(__file__).parents[2] / "egs2/grid/hmm1/conf"
ABC = lexicon_of("a b c")
ARPA = """\\data\\
ngram 1=5
ngram 2=2

\\1-grams:
-99 <s> -0.3
-0.5 </s>
-0.6 A -0.2
-0.7 zebra
-2 <unk>

\\2-grams:
-0.1 <s> A
-0.4 A zebra

\\end\\
"""


def load(tmp_path, text, lexicon=ABC):
    (tmp_path / "grammar").write_bytes(text.encode())
    return load_grammar(tmp_path / "grammar", lexicon, [])


def all_sentences(words, most):
    return [sentence for length in range(most + 1) for sentence in itertools.product(words, repeat=length)]


def test_the_loop_has_every_word():
    assert is_builtin("loop") and is_builtin("Bigram") and not is_builtin("conf/loop")
    assert sentences_of(load_grammar("loop", ABC, []), 1) == pytest.approx({"": 1, "a": 1 / 3, "b": 1 / 3, "c": 1 / 3})


@pytest.mark.parametrize("source", ["unigram", "bigram", "trigram"])
def test_an_estimated_model_sums_to_one_after_every_history(source):
    draw = random.Random(1)
    sentences = [draw.choices(["a", "B", "c", "unknown"], [6, 3, 1, 1], k=draw.randrange(6)) for _ in range(30)]
    graph = load_grammar(source, lexicon_of("a b c unseen"), sentences)
    assert graph.words == ("a", "b", "c", "unseen")
    assert_connected(graph)
    for node in range(graph.node_count):
        assert sum(math.exp(backing_off(graph, node, word)[1]) for word in [*graph.words, None]) == pytest.approx(1)


def test_a_bigram_is_witten_bell():
    graph = load_grammar("bigram", ABC, [["a", "b"], ["a"]])
    a = end = (2 + 3 / 4) / 8  # five tokens of three kinds, and four outcomes
    b = (1 + 3 / 4) / 8
    assert math.exp(sentence_log_prob(graph, "ab")) == pytest.approx((2 + a) / 3 * (1 + 2 * b) / 4 * (1 + end) / 2)
    assert len({(arc.word, arc.target) for arc in graph.arcs if arc.word}) == 3


def test_only_a_trigram_sees_two_words_back():
    def gain(source):
        graph = load_grammar(source, ABC, ["aba", "cbc"] * 20)
        return sentence_log_prob(graph, "aba") - sentence_log_prob(graph, "abc")

    assert gain("bigram") == pytest.approx(0)
    assert gain("trigram") > 3


def direct_log10(table, ngram):
    if ngram in table:
        return table[ngram][0]
    return table.get(ngram[:-1], (0, 0))[1] + direct_log10(table, ngram[1:])


@pytest.mark.parametrize("seed", range(16))
def test_an_arpa_graph_equals_backing_off_in_the_table(tmp_path, seed):
    draw, order = random.Random(seed), 1 + seed % 4
    table = {}  # pruned at random, so that some n-grams lack their prefix or suffix
    for ngram in all_sentences(["<s>", "a", "b", "c", "zebra", "</s>"], order)[1:]:
        if "<s>" not in ngram[1:] and "</s>" not in ngram[:-1] and (len(ngram) == 1 or draw.random() < 0.25):
            table[ngram] = (-draw.random(), draw.uniform(-1, 0.3) if len(ngram) < order else 0)
    lines = ["\\data\\", *(f"ngram {n}={sum(len(ngram) == n for ngram in table)}" for n in range(1, order + 1))]
    for n in range(1, order + 1):
        lines.append(f"\\{n}-grams:")
        lines += [f"{p}\t{' '.join(ngram)}\t{b or ''}" for ngram, (p, b) in table.items() if len(ngram) == n]
    graph = load(tmp_path, "\n".join([*lines, "\\end\\"]))
    assert_connected(graph)
    for sentence in all_sentences("abc", 4):
        padded = ("<s>", *sentence, "</s>")
        log10 = sum(direct_log10(table, padded[:end][-order:]) for end in range(2, len(padded) + 1))
        assert sentence_log_prob(graph, sentence) == pytest.approx(log10 * math.log(10))


def test_a_back_off_weight_counts_when_the_lexicon_removes_every_bigram(tmp_path):
    graph = load(tmp_path, ARPA.replace("-0.1 <s> A", "-0.1 <s> zebra"))
    assert sentence_log_prob(graph, "a") == pytest.approx((-0.3 - 0.6 - 0.2 - 0.5) * math.log(10))


def test_arpa_files_as_users_have_them(tmp_path, caplog):
    clean = load(tmp_path, ARPA)
    assert clean.words == ("a",)
    assert "left out 1 words that the lexicon lacks: zebra" in caplog.text
    assert load(tmp_path, "\ufeffMade by a tool\n" + ARPA.upper().replace("\n", " \r\n")) == clean
    packed = gzip.compress(ARPA.encode())
    (tmp_path / "lm.gz").write_bytes(packed)
    assert load_grammar(str(tmp_path / "lm.gz"), ABC, []) == clean
    (tmp_path / "lm.gz").write_bytes(packed[:-20])
    with pytest.raises(UserError, match="not a whole gzip file"):
        load_grammar(tmp_path / "lm.gz", ABC, [])


def test_an_acceptor_takes_the_lexicons_case_and_loses_unk(tmp_path):
    assert sentences_of(load(tmp_path, "0 1 A\n0 2 <UNK>\n2 1 b\n1\n"), 3) == {"a": 1}


def test_jsgf_drops_punctuation_as_transcripts_do_and_refuses_full_width_signs(tmp_path):
    assert sentences_of(load(tmp_path, "public <s> = A, b c?;"), 3) == {"a b c": 1}
    with pytest.raises(UserError, match="line 2: '（' is a full-width sign. Write '\\('"):
        load(tmp_path, "#JSGF V1.0;\npublic <s> = 开（灯｜门）;", lexicon_of("开 灯 门"))


def test_grids_grammar_is_its_six_slots():
    graph = load_grammar(GRID / "sentences.jsgf", Lexicon.read(GRID / "lexicon.txt"), [])
    expected = map(" ".join, itertools.product(*(choices.values() for choices in WORD_CHOICES)))
    found = sentences_of(graph, 7)
    assert found.keys() == set(expected)
    assert [min(found.values()), max(found.values())] == pytest.approx([1 / 64_000] * 2)
    assert (graph.node_count, len(graph.arcs)) == (7, 51)


def draw_rule(draw, depth):
    """The same language in JSGF and as a regular expression."""
    if not depth:
        return draw.choice([("a", "a"), ("B", "b"), ("c", "c"), ("<ab>", "ab?"), ("<NULL>", ""), ("<VOID>", "x")])
    (one, first), (other, second) = draw_rule(draw, depth - 1), draw_rule(draw, draw.randrange(depth))
    return draw.choice(
        [
            (f"{one} {other}", f"{first}{second}"),
            (f"{other} {one}", f"{second}{first}"),
            (f"({one} | {other})", f"(?:{first}|{second})"),
            (f"[{one}]", f"(?:{first})?"),
            (f"({one})*", f"(?:{first})*"),
            (f"({one})+", f"(?:{first})+"),
        ]
    )


def test_jsgf_accepts_what_a_regular_expression_does(tmp_path):
    draw = random.Random(2)
    for _ in range(200):
        rule, pattern = draw_rule(draw, 3)
        graph = load(tmp_path, f"public <s> = {rule}; public <t> = c c c; <ab> = a [b];")
        expected = {" ".join(s) for s in all_sentences("abc", 4) if re.fullmatch(f"{pattern}|ccc", "".join(s))}
        assert sentences_of(graph, 4).keys() == expected, rule
        assert_connected(graph)


def test_jsgf_weights_comments_tags_and_quotes(tmp_path):
    text = """\ufeff#JSGF V1.0 UTF-8 en;\r
    grammar com.acme.orders; /** a | b;
    */ public <s> = /3/ <orders.x> {tag; \\} } | / 1.0f / "b c" [a] | /0/ c; // c;
    <x> = a+;"""
    expected = {"a": 3 / 8, "a a": 3 / 16, "a a a": 3 / 32, "b c": 1 / 8, "b c a": 1 / 8}
    assert sentences_of(load(tmp_path, text), 3) == pytest.approx(expected)


def test_jsgf_splits_chinese_into_the_lexicons_words(tmp_path):
    assert sentences_of(load(tmp_path, "public <s> = 打开灯;", lexicon_of("打开 灯")), 3) == {"打开 灯": 1}


def test_sentences_that_end_alike_share_their_words(tmp_path):
    graph = load(tmp_path, "public <s> = a c c c | b c c c;")
    assert (graph.node_count, len(graph.arcs)) == (5, 5)


def test_fifty_levels_of_nesting_are_read(tmp_path):
    rules = "".join(f"<r{level}> = a | b <r{level + 1}>*;" for level in range(50))
    assert load(tmp_path, f"public {rules} <r50> = c;").words == ("a", "b", "c")


REFUSED = {
    "the lexicon lacks: Zebra": "public <s> = a Zebra;",
    "--isymbols": "0 1 17 17\n1\n",
    "is not a grammar": "a b c\n",
    r"line 2: recursion is not supported \(<s> > <t> > <s>\)": "public <s> = a <t>;\n<t> = b [<s>];",
    "line 1: <T> is not defined": "public <s> = <T>;\n<t> = a;",
    "line 2: <s> is already defined": "public <s> = a;\n<s> = b;",
    "line 1: <s> does not end with ';'": "public <s> = a\n<t> = b;",
    r"line 3: expected '\)', but found ';'": "/*\n*/\npublic <s> = (a | b;",
    "expected a word, a <rule> or a bracket": "public <s> = a | | b;",
    "'/' has no partner": "public <s> = a; /* b",
    "only some alternatives": "public <s> = a | /2/ b;",
    "/-1/ is not a weight": "public <s> = /-1/ a | /2/ b;",
    "no public rule": "<s> = a;",
    "'import' is not supported": "#JSGF V1.0;\nimport <other.*>;",
    "allows no sentence. Remove": "public <s> = a <VOID>;",
    "no sentence with a word": "public <s> = <NULL>;",
    "too deeply": f"public <s> = {'(' * 2000}a{')' * 2000};",
    "with its rules written out": "public " + "".join(f"<{n}> = <{n + 1}> <{n + 1}>;" for n in range(40)) + "<40> = a;",
    "limit of 1,000,000 n-grams": ARPA.replace("2=2", "2=90000000"),
    "limit of 1,000,000 lines": "0 0 a\n" * 1_000_001,
    "has 1 2-grams, but .* states 2": ARPA[: ARPA.index("-0.4")],
    "line 14: there are more 2-grams": ARPA.replace("2=2", "2=1"),
    "line 8: expected a log probability": ARPA.replace("-0.6", "-0,6"),
    "none of the words": ARPA.replace("A", "yak"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_grammar_is_refused_with_its_cause(tmp_path, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, REFUSED[message])


@pytest.mark.parametrize("source", ["loop", "bigram"])
def test_a_whole_dictionary_gives_the_words_of_the_text(source):
    large = lexicon_of(" ".join(f"w{number}" for number in range(MOST_WORDS + 1)))
    assert load_grammar(source, large, [["w7", "zebra"], ["W12"]]).words == ("w12", "w7")


def test_sources_that_cannot_be_built_are_refused(tmp_path):
    with pytest.raises(UserError, match="one of loop, unigram, bigram, trigram"):
        load_grammar("bigrams", ABC, [])
    with pytest.raises(UserError, match="none of the lexicon's words"):
        load_grammar("bigram", ABC, [["zebra"]])
    words = [f"w{number}" for number in range(MOST_WORDS + 1)]
    large = lexicon_of(" ".join(words))
    with pytest.raises(UserError, match="25,001 words"):
        load_grammar("loop", large, [])
    with pytest.raises(UserError, match="25,001 words"):
        load(tmp_path, "".join(f"0 0 {word}\n" for word in words) + "0\n", large)
