"""What a fairseq checkpoint holds beside its weights: settings, a dictionary and a SentencePiece model."""

from dataclasses import dataclass
from typing import Any, Self

import sentencepiece

from espnet_ext.convert.checkpoint import Checkpoint, Inert, Unpickled, as_weights
from espnet_ext.convert.units import in_small_letters
from espnet_ext.errors import UserError, name_some
from espnet_ext.text.tokens import BLANK, SENTENCE_MARK, UNKNOWN, Tokens

_READ = ("cfg", "model", "task_state")
_TRAINING_STATE = ("args", "criterion", "optimizer_history", "extra_state", "last_optimizer_state")
# None of these is imported: each gets an inert stand-in. The plain types are what omegaconf records of its nodes.
_KNOWN_PACKAGES = ("fairseq.", "omegaconf.", "sentencepiece.", "numpy.", "typing.")
_KNOWN_NAMES = {
    "argparse.Namespace",
    "collections.defaultdict",
    "_operator.getitem",
    *(f"builtins.{kind.__name__}" for kind in (bool, bytes, dict, float, int, list, object, str, tuple)),
}
_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
_BOS, _PAD, _EOS, _UNK = range(len(_SPECIAL))


def is_fairseq(file: Unpickled) -> bool:
    return isinstance(file.entries, dict) and "model" in file.entries and bool(file.entries.keys() & {"cfg", "args"})


def _content(value: object) -> Any:
    """One level of plain data from a stand-in: an omegaconf node's value or children, or another object's fields."""
    if not isinstance(value, Inert):
        return value
    fields = value.state
    return fields.get("_content", fields.get("_val", fields)) if isinstance(fields, dict) else fields


def _look_up(value: object, path: str) -> Any:
    for key in path.split("."):
        value = _content(value.get(key)) if isinstance(value, dict) else None
    return [_content(each) for each in value] if isinstance(value, list) else value


@dataclass(frozen=True)
class FairseqFile:
    checkpoint: Checkpoint
    entries: dict[str, Any]

    @classmethod
    def of(cls, file: Unpickled) -> Self:
        assert isinstance(file.entries, dict)
        strange = {
            "the classes or functions": [
                name for name in file.stood_in_for if not (name in _KNOWN_NAMES or name.startswith(_KNOWN_PACKAGES))
            ],
            "the entries": [str(key) for key in file.entries if key not in (*_READ, *_TRAINING_STATE)],
        }
        for what, names in strange.items():
            if names:
                raise UserError(
                    f"{file.path} has {what} {name_some(names)}, which AV-HuBERT does not save. Nothing was run. "
                    "Give a file as its own code writes it."
                )
        training_state = [key for key in file.entries if key in _TRAINING_STATE]
        return cls(Checkpoint(file.path, as_weights(file.entries["model"], file.path), training_state), file.entries)

    def setting(self, path: str, default: Any = None) -> Any:
        """A value under ``cfg``. fairseq leaves out those that a training left at their ``default``."""
        value = _look_up(self.entries, f"cfg.{path}")
        return default if value is None else value

    def tokens(self) -> tuple[Tokens, list[int]]:
        """In ESPnet's order, and each one's number in the file.

        No token is removed, since that would change the others' probabilities. Padding becomes the blank, which is
        never written; so does the start token, which has no use: decoding starts from the end token.
        """
        path, advice = self.checkpoint.path, "Give a whole fine-tuned file, as released."
        symbols = _look_up(self.entries, "task_state.target_dictionary.symbols")
        if not isinstance(symbols, list) or not all(isinstance(each, str) for each in symbols):
            raise UserError(f"{path} lacks its dictionary, task_state.target_dictionary. {advice}")
        special, pieces = symbols[: len(_SPECIAL)], symbols[len(_SPECIAL) :]
        if special != _SPECIAL:
            raise UserError(f"{path} has a dictionary that starts {special}, not {_SPECIAL}. {advice}")
        piece_model = _look_up(self.entries, "task_state.s2s_tokenizer.sp")
        if not isinstance(piece_model, bytes) or not piece_model:
            raise UserError(f"{path} lacks its SentencePiece model, task_state.s2s_tokenizer. {advice}")
        try:
            splitter = sentencepiece.SentencePieceProcessor(model_proto=piece_model)
        except RuntimeError:
            raise UserError(f"{path} has a damaged SentencePiece model. Download it again.") from None
        if foreign := [piece for piece in pieces if splitter.is_unknown(splitter.piece_to_id(piece))]:
            raise UserError(f"{path} has tokens that its SentencePiece model lacks: {name_some(foreign)}. {advice}")
        tokens = Tokens("bpe", (BLANK, UNKNOWN, *in_small_letters(pieces), BLANK, SENTENCE_MARK), piece_model)
        return tokens, [_PAD, _UNK, *range(len(_SPECIAL), len(symbols)), _BOS, _EOS]
