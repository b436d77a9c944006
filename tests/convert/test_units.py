import shutil

import pytest
import sentencepiece

from espnet_ext.convert.units import read_tokens
from espnet_ext.errors import UserError
from espnet_ext.text.tokens import Tokens
from tests.convert.releases import CHINESE, ENGLISH


@pytest.mark.parametrize(("kind", "texts"), [("english", ENGLISH), ("chinese", CHINESE), ("characters", CHINESE)])
def test_text_gets_the_numbers_that_the_release_gives_it(kind, texts, units, tmp_path):
    numbers = {unit: int(number) for unit, number in map(str.split, units[kind].read_text("utf-8").splitlines())}
    converted = read_tokens(units[kind])
    converted.save(tmp_path)
    tokens = Tokens.load(tmp_path, converted.type)
    assert (tokens, len(tokens.symbols)) == (converted, len(numbers) + 2)
    for text in texts:
        pieces = text
        if kind != "characters":
            splitter = sentencepiece.SentencePieceProcessor(str(units[kind].with_name("unigram5000.model")))
            pieces = splitter.encode(text, out_type=str)
        assert tokens.encode(text) == [numbers[piece] for piece in pieces]
        assert tokens.decode(tokens.encode(text)) == text.lower()


def test_a_list_saved_on_windows_reads_the_same(units, tmp_path):
    text = units["characters"].read_text("utf-8").replace(" ", "\t").replace("\n", "\r\n\r\n")
    (tmp_path / "units.txt").write_bytes(text.encode("utf-8-sig"))
    assert read_tokens(tmp_path / "units.txt") == read_tokens(units["characters"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no units"),
        ("<unk>\t0\n<s>\t0\n", "line 1: expected '<unk> 1', not '<unk> 0'"),  # SentencePiece's .vocab file
        ("a 1\nb 2\n", "line 1: expected '<unk> 1'"),
        ("<unk> 1\nb 3\na 2\n", "line 2: expected a unit, a space and the number 2, not 'b 3'"),
        ("<unk> 1\na 2\na 3\n", "line 3: the unit a is also on line 2"),
    ],
)
def test_another_kind_of_list_is_refused(text, message, tmp_path):
    (tmp_path / "units.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        read_tokens(tmp_path / "units.txt")


def test_the_sentencepiece_model_must_be_the_lists_own(units, tmp_path):
    alone = tmp_path / "unigram5000_units.txt"
    shutil.copy(units["english"], alone)
    assert read_tokens(alone, units["english"].with_name("unigram5000.model")) == read_tokens(units["english"])
    for pieces, message in [
        (None, "there is no file .*unigram5000.model"),
        (units["english"].with_name("unigram5000.vocab"), "is not a SentencePiece model"),
        (units["chinese"].with_name("unigram5000.model"), r"knows only \d of the"),
    ]:
        with pytest.raises(UserError, match=message):
            read_tokens(alone, pieces)
