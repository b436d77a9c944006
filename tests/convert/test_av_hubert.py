"""No released weights are used: the checkpoints are random, in AV-HuBERT's format."""

import argparse
import os
import sys

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf

from espnet_ext.cli.main import main
from espnet_ext.config import parse_settings
from espnet_ext.convert.av_hubert_layout import AVHubertLayout
from espnet_ext.convert.checkpoint import Unpickled
from espnet_ext.convert.fairseq_file import FairseqFile
from espnet_ext.convert.mapping import expected_weights
from espnet_ext.inference import packed
from espnet_ext.inference.search.joint import Search
from espnet_ext.lips.view import View
from espnet_ext.media.mux import write_mp4_with_sound
from espnet_ext.models.streams import Streams
from espnet_ext.tasks.arguments import parse_arguments
from espnet_ext.tasks.avsr import AVSRTask
from espnet_ext.tasks.weights import Weights
from espnet_ext.text.tokens import Tokens
from tests.convert import av_hubert_files as files
from tests.convert.av_hubert_files import BASE, BOS, EOS, INSIDE, LARGE, PAD, TINY, UNK, Network
from tests.convert.releases import ENGLISH, Calls, random_crops

FRAMES = 9
CROPS = random_crops(FRAMES, grey_weights=[0.299, 0.587, 0.114])
SAMPLES = np.random.default_rng(0).integers(-3000, 3000, 640 * FRAMES).astype(np.int16)


@pytest.fixture
def content():
    return files.finetuned()


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda content, *words, output="model": main(
        ["convert", files.save(content, "released.pt"), "-o", output, *words]
    )


@pytest.fixture
def refusal(convert, tmp_path, capsys):
    def run(content, *words):
        assert convert(content, *words) == 1
        assert [path.name for path in tmp_path.iterdir()] == ["released.pt"]
        return capsys.readouterr().err

    return run


def load(folder):
    tokens = Tokens.load(folder, "bpe")
    return Weights.read(folder / packed.WEIGHTS).build(AVSRTask, tokens), tokens


def encode(model, folder, audio=True, video=True):
    view = parse_settings(View, Weights.read(folder / packed.WEIGHTS).architecture["view_conf"], folder)
    clip = Streams(view.apply(CROPS) if video else None, SAMPLES / np.float32(32768) if audio else None)
    return model.encode_clips([clip])[0].frames


def their_numbers(tokens, content):
    """Matched by spelling. Of the two blanks, the first is padding."""
    indices = content["task_state"]["target_dictionary"].indices
    return [PAD, UNK, *(indices[symbol] for symbol in tokens.symbols[2:-2]), BOS, EOS]


def changed(content, path, value):
    """With the entry at a path such as cfg/model/_name replaced, or for None removed."""
    *parents, key = path.split("/")
    holder = content
    for parent in parents:
        holder = holder[parent]
    holder = holder if isinstance(holder, dict) else vars(holder)
    holder.pop(key) if value is None else holder.update({key: value})
    return content


@pytest.mark.parametrize("size", [TINY, TINY._replace(heads=(12, 4))], ids=["heads given", "heads left out"])
@torch.inference_mode()
def test_a_finetuned_model_computes_what_the_release_does(size, convert, tmp_path, capsys):
    content, folder = files.finetuned(size), tmp_path / "model"
    assert convert(content) == 0
    (model, tokens), theirs = load(folder), Network(content["model"], size)
    assert capsys.readouterr().out.splitlines() == [
        f"Mapped {len(content['model']) - 3} weights, with {len(tokens.symbols)} tokens.",
        f"Dropped what only pre-training uses: {INSIDE}mask_emb, {INSIDE}label_embs_concat.",
        "Dropped a buffer that only records the device: decoder.embed_positions._float_tensor.",
        "Dropped fairseq's training state: args, criterion, optimizer_history and 2 more.",
        "Wrote model, which reads audio and video, as it did in fine-tuning.",
    ]
    for audio, video in [(True, False), (False, True), (True, True)]:
        expected = theirs.encode(FRAMES, SAMPLES if audio else None, CROPS[:, 8:104, 8:104] if video else None)
        encoded = encode(model, folder, audio, video)
        torch.testing.assert_close(encoded, expected, atol=1e-4, rtol=0)

    numbers, prefix = their_numbers(tokens, content), [model.sos, 5, 2, 2, 7]
    assert sorted(numbers) == list(range(len(content["model"]["decoder.embed_tokens.weight"])))
    logits = model.decoder(encoded[None], torch.tensor([FRAMES]), torch.tensor([prefix]), torch.tensor([5]))[0][0]
    wanted = theirs.decode(expected, [EOS, *(numbers[token] for token in prefix[1:])])
    torch.testing.assert_close(logits.log_softmax(dim=-1), wanted[:, numbers], atol=1e-4, rtol=0)

    search = packed.read_description(folder).search
    assert (search.beam_size, search.normalize_length, search.lm_weight, search.penalty) == (50, True, 0, 0)
    # The best pairs of tokens, among all that can follow the end token. The end mark and padding are not written.
    first, words = theirs.decode(expected, [EOS])[0], numbers[1:-1]
    totals = {
        (one, two): float(first[one] + second[two])
        for one in words
        for second in [theirs.decode(expected, [EOS, one])[1]]
        for two in words
    }
    nbest = Search(model)([encoded], search.model_copy(update={"maxlenratio": -2}))[0]
    pairs = {tuple(numbers[token] for token in said): score for said, score, *_ in nbest if len(said) == 2}
    assert list(pairs)[:5] == sorted(totals, key=totals.get, reverse=True)[:5]
    assert pairs == pytest.approx({pair: totals[pair] for pair in pairs}, abs=1e-3)


def test_text_gets_the_releases_pieces(content, convert, tmp_path):
    assert convert(content) == 0
    tokens, splitter = Tokens.load(tmp_path / "model", "bpe"), content["task_state"]["s2s_tokenizer"].sp
    numbers = their_numbers(tokens, content)
    for text in ENGLISH:
        assert [numbers[token] for token in tokens.encode(text)] == splitter.encode(text.lower())
        assert tokens.decode([numbers.index(BOS), *tokens.encode(text), numbers.index(PAD)]) == text.lower()


@pytest.mark.parametrize(("modalities", "streams"), [(["video"], "video"), (["video", "audio"], "both")])
def test_transcribe_reads_a_converted_model(modalities, streams, convert, tmp_path, capsys):
    content = files.finetuned(modalities=modalities)
    weights, symbols = content["model"], content["task_state"]["target_dictionary"].symbols
    word = next(index for index, symbol in enumerate(symbols) if symbol.startswith("▁") and len(symbol) > 2)
    # The last norm's output is then this word's embedding, whatever the input.
    weights["decoder.layer_norm.weight"][:] = 0
    weights["decoder.layer_norm.bias"] = 100 * weights["decoder.embed_tokens.weight"][word]
    assert convert(content) == 0
    assert packed.read_description(tmp_path / "model").streams == streams
    write_mp4_with_sound(tmp_path / "clip.mp4", CROPS, SAMPLES / np.float32(32768))
    capsys.readouterr()
    assert main(["transcribe", "clip.mp4", "--mouth", "--model", "model"]) == 0
    assert capsys.readouterr().out.split() == ["clip", *[symbols[word][1:]] * FRAMES]


def test_a_pretrained_file_gives_an_encoder_that_only_training_takes(convert, tmp_path, capsys):
    content, folder = files.pretrained(), tmp_path / "model"
    assert convert(content) == 0
    assert "pre-training uses: mask_emb, label_embs_concat, final_proj.weight and 1 more." in capsys.readouterr().out
    assert main(["transcribe", "clip.mp4", "--model", "model"]) == 1
    assert "pre-trained encoder with no decoder" in capsys.readouterr().err

    start = folder / packed.WEIGHTS
    config = Weights.read(start).architecture | {"decoder_conf": {"linear_units": 8, "num_blocks": 1}}
    config |= {"init_from": str(start), "token_type": "word", "token_list": ["<blank>", "<unk>", "a", "<sos/eos>"]}
    model = AVSRTask.build_model(parse_arguments(AVSRTask, config, [], "the config")).eval()
    expected = Network(content["model"]).encode(FRAMES, SAMPLES, CROPS[:, 8:104, 8:104])
    torch.testing.assert_close(encode(model, folder), expected, atol=1e-4, rtol=0)


def as_namespaces(value):
    return argparse.Namespace(**{k: as_namespaces(v) for k, v in value.items()}) if isinstance(value, dict) else value


@pytest.mark.parametrize("wrap", [OmegaConf.create, as_namespaces])
def test_settings_saved_as_objects_give_the_same_model(wrap, convert, tmp_path):
    content = files.finetuned(modalities=["video"])
    assert convert(content, output="plain") == convert(content | {"cfg": wrap(content["cfg"])}) == 0
    for name in ("model.json", "model.safetensors", "tokens.txt", "bpe.model"):
        assert (tmp_path / "model" / name).read_bytes() == (tmp_path / "plain" / name).read_bytes()


def test_no_code_from_the_file_is_run(content, convert, refusal, tmp_path):
    assert "without running code" in refusal(content | {"extra_state": Calls(os.mkdir, "ran")})
    assert "the classes or functions _io.open," in refusal(content | {"extra_state": Calls(open, "ran", "w")})
    assert convert(content | {"extra_state": Calls(np.save, "ran", 1)}) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "released.pt"]
    assert "fairseq" not in sys.modules


FC1, ENCODER = f"{INSIDE}encoder.layers.1.fc1.bias", "cfg/model/w2v_args/model"


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("model/decoder.embed_out", torch.ones(4, 4), "has the unknown weights decoder.embed_out."),
        (f"model/{FC1}", None, f"lacks the weights {FC1}."),
        (f"model/{FC1}", torch.ones(7), f"has another shape for {FC1} ((7,), not (20,))."),
        (f"model/{FC1}", torch.full((20,), torch.inf), f"NaN or infinite values in {FC1}."),
        ("model/decoder.embed_tokens.weight", torch.ones(9, 24), "another shape for decoder.embed_tokens.weight"),
        ("model", {}, "holds no state dict"),
        ("ema", {}, "has the entries ema, which AV-HuBERT does not save"),
        ("cfg/model/_name", "av_hubert_ctc", "of the kind av_hubert_ctc."),
        ("cfg", None, "of the kind that it does not name"),
        ("cfg/model/no_scale_embedding", False, "model.no_scale_embedding False, not True."),
        ("cfg/model/decoder_attention_heads", 5, "sizes that make no network"),
        ("cfg/model/decoder_attention_heads", "${heads}", "decoder_attention_heads ${heads}, not a count"),
        (f"{ENCODER}/layer_norm_first", None, "layer_norm_first False, not True."),
        (f"{ENCODER}/activation_fn", "relu", "activation_fn relu, not gelu."),
        ("cfg/model/w2v_args", None, "lacks the encoder's settings (cfg.model.w2v_args) and is neither"),
        ("cfg/task/image_mean", 0.5, "task.image_mean 0.5, not 0.421."),
        ("cfg/task/modalities", ["text"], "task.modalities ['text']"),
        ("task_state", None, "lacks its dictionary"),
        ("task_state/target_dictionary/symbols", ["a", "b"], "a dictionary that starts ['a', 'b']"),
        ("task_state/s2s_tokenizer", None, "lacks its SentencePiece model"),
        ("task_state/s2s_tokenizer/sp", b"not a model", "damaged SentencePiece model"),
        ("task_state/s2s_tokenizer", files.SentencepieceBPE(["xyz"], 9), "tokens that its SentencePiece model lacks"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(path, value, message, content, refusal):
    assert message in refusal(changed(content, path, value))


def test_each_kind_of_release_says_whether_it_needs_units(content, units, refusal):
    assert "Remove --units" in refusal(content, "--units", str(units["english"]))
    assert "not a whole AV-HuBERT file" in refusal(content["model"])


# The AV-HuBERT paper (Shi et al., 2022) gives 103 and 325 million for the pre-trained models.
@pytest.mark.parametrize(("size", "millions"), [(BASE, 103), (LARGE, 325)], ids=["base", "large"])
@pytest.mark.parametrize("has_settings", [True, False])
def test_the_full_sizes_have_the_releases_keys(size, millions, has_settings, content):
    shapes = files.shapes(size, tokens=1000)
    content["model"] = {name: torch.zeros(()).expand(shape) for name, shape in shapes.items()}
    content["cfg"]["model"] |= {"decoder_attention_heads": size.heads[1]}
    content["cfg"]["model"]["w2v_args"] = files.pretraining_config(size) if has_settings else None
    layout = AVHubertLayout.of(FairseqFile.of(Unpickled("released.pt", content, [])))
    architecture = layout.architecture()
    assert tuple(architecture[f"{part}_conf"]["attention_heads"] for part in ("encoder", "decoder")) == size.heads

    ours = expected_weights(AVSRTask, architecture, ["<blank>", *map(str, range(999))], "released.pt")
    dropped = {name: shapes[name] for names in layout.dropped_weights().values() for name in names}
    assert {layout.released_name(name): tuple(weight.shape) for name, weight in ours.items()} | dropped == shapes
    learnt = [name for name in ours if not name.startswith("decoder.") and "running" not in name]
    pretraining_head = 256 * (size.width + 1 + 2004)
    assert round((sum(ours[name].numel() for name in learnt) + pretraining_head) / 1e6) == millions
