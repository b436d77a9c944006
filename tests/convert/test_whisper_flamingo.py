"""No released weights are used: the checkpoints are random, in the format that Whisper-Flamingo's sources give."""

import math
import types

import pytest
import torch
from torch.nn import functional as F

from espnet_ext import Clip, load
from espnet_ext.cli.main import main
from espnet_ext.convert.whisper_flamingo import _original_name
from espnet_ext.inference.packed import read_whisper
from espnet_ext.inference.whisper.forced import score
from espnet_ext.lips.clip import Lips
from espnet_ext.nets.whisper.log_mel import LogMel
from espnet_ext.nets.whisper.sizes import WhisperSizes
from tests.convert import av_hubert_files
from tests.convert.releases import random_crops, random_weights
from tests.tiny_whisper import noise, whisper_tokens, write_tiny_whisper

WIDTH, HEADS, LAYERS, FRAMES = 128, 2, 2, 9
VIDEO = av_hubert_files.TINY._replace(width=128, layers=(1, 0), heads=(2, 0))
FINETUNED, PRETRAINED = "encoder.video_model.w2v_model.", "encoder.video_model."
CROPS = random_crops(FRAMES, grey_weights=[0.299, 0.587, 0.114])
[SAMPLES] = noise(FRAMES / 25)


def released_weights(video_start=FINETUNED):
    keys = {"encoder.positional_embedding": (1500, WIDTH), "decoder.positional_embedding": (448, WIDTH)}
    keys["decoder.token_embedding.weight"] = (len(whisper_tokens()), WIDTH)

    def layer(name, *shape):
        keys.update({f"{name}.weight": shape} | ({} if name.endswith(".key") else {f"{name}.bias": shape[:1]}))

    def block(name, attentions, feed_forwards):
        for attention in attentions:
            for part in ("query", "key", "value", "out"):
                layer(f"{name}.{attention}.{part}", WIDTH, WIDTH)
        for each in feed_forwards:
            layer(f"{name}.{each}.0", 4 * WIDTH, WIDTH)
            layer(f"{name}.{each}.2", WIDTH, 4 * WIDTH)
        for each in (*attentions, *feed_forwards):
            layer(f"{name}.{each}_ln", WIDTH)

    layer("encoder.conv1", WIDTH, 80, 3)
    layer("encoder.conv2", WIDTH, WIDTH, 3)
    layer("encoder.ln_post", WIDTH)
    layer("decoder.ln", WIDTH)
    numbers = {}
    for index in range(LAYERS):
        block(f"encoder.blocks.{index}", ["attn"], ["mlp"])
        block(name := f"decoder.blocks.{index}", ["attn", "cross_attn"], ["mlp"])
        if video_start:
            block(name, ["gated_x_attn"], ["ff"])
            numbers |= {f"{name}.attn_gate": torch.tensor([0.9 - index]), f"{name}.ff_gate": torch.tensor([0.4])}
    if video_start:
        layer("encoder.video_projection", WIDTH, VIDEO.width)
        numbers["encoder.video_projection_scalar"] = torch.tensor(1.7)
        keys |= {video_start + name: shape for name, shape in av_hubert_files.shapes(VIDEO).items()}
    return random_weights(keys) | numbers


def released_log_probs(weights, video_start, tokens):
    """The release's forward pass, on audio that is not padded: the log-probability of each token after the first."""

    def linear(name, x):
        return F.linear(x, weights[f"{name}.weight"], weights.get(f"{name}.bias"))

    def norm(name, x):
        return F.layer_norm(x, [WIDTH], weights[f"{name}.weight"], weights[f"{name}.bias"])

    def attend(name, x, memory=None, causal=False):
        x = norm(f"{name}_ln", x)
        query, key, value = (
            linear(f"{name}.{part}", x if memory is None or part == "query" else memory).view(-1, HEADS, 64)
            for part in ("query", "key", "value")
        )
        scores = torch.einsum("qhd,khd->hqk", query, key) / 8
        scores += torch.full_like(scores, -math.inf).triu(1) if causal else 0
        return linear(f"{name}.out", torch.einsum("hqk,khd->qhd", scores.softmax(dim=2), value).flatten(1))

    def feed_forward(name, x):
        return linear(f"{name}.2", F.gelu(linear(f"{name}.0", norm(f"{name}_ln", x))))

    x = LogMel(80)(torch.from_numpy(SAMPLES)[None], torch.tensor([len(SAMPLES)]), False)[0][0].T
    for stride in (1, 2):
        x = F.gelu(F.conv1d(x, *(weights[f"encoder.conv{stride}.{part}"] for part in ("weight", "bias")), stride, 1))
    x = x.T + weights["encoder.positional_embedding"][: x.size(1)]
    for block in (f"encoder.blocks.{index}" for index in range(LAYERS)):
        x = x + attend(f"{block}.attn", x)
        x = x + feed_forward(f"{block}.mlp", x)
    audio = norm("encoder.ln_post", x)
    if video_start:
        inside = {name.removeprefix(video_start): value for name, value in weights.items()}
        video = av_hubert_files.Network(inside, VIDEO).encode(FRAMES, crops=CROPS[:, 8:104, 8:104])
        video = weights.get("encoder.video_projection_scalar", 1) * linear("encoder.video_projection", video)

    embedding = weights["decoder.token_embedding.weight"]
    x = embedding[tokens[:-1]] + weights["decoder.positional_embedding"][: len(tokens) - 1]
    for block in (f"decoder.blocks.{index}" for index in range(LAYERS)):
        if video_start:
            x = x + weights[f"{block}.attn_gate"].tanh() * attend(f"{block}.gated_x_attn", x, video)
            x = x + weights[f"{block}.ff_gate"].tanh() * feed_forward(f"{block}.ff", x)
        x = x + attend(f"{block}.attn", x, causal=True)
        x = x + attend(f"{block}.cross_attn", x, audio)
        x = x + feed_forward(f"{block}.mlp", x)
    return (norm("decoder.ln", x) @ embedding.T).log_softmax(dim=1)[range(len(x)), tokens[1:]].tolist()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    write_tiny_whisper(folder := tmp_path_factory.mktemp("original"), width=WIDTH)
    (folder / "model.safetensors").unlink()  # only its tokens are needed
    return folder


@pytest.fixture
def convert(tmp_path, monkeypatch, original):
    monkeypatch.chdir(tmp_path)

    def run(weights, words=("--whisper", str(original)), **entries):
        state = {"epoch": 3, "hyper_parameters": {"cfg": types.SimpleNamespace(lang="en")}} | entries
        torch.save({"state_dict": {f"model.{name}": value for name, value in weights.items()}} | state, "released.pt")
        return main(["convert", "released.pt", "-o", "model", *words])

    return run


@pytest.mark.parametrize(
    ("video_start", "has_scale"),
    [(FINETUNED, True), (PRETRAINED, False), (None, False)],
    ids=["fine-tuned AV-HuBERT", "pre-trained AV-HuBERT and no scale", "audio alone"],
)
def test_a_converted_model_computes_what_the_release_does(video_start, has_scale, convert, tmp_path, capsys):
    weights = released_weights(video_start)
    if not has_scale:
        weights.pop("encoder.video_projection_scalar", None)
    assert convert(weights) == 0
    said = capsys.readouterr().out
    unused = 4 if video_start else 0  # the mask's and the labels' embeddings, and the projection to labels
    assert f"Mapped {len(weights) - unused} weights." in said
    assert "Dropped Lightning's training state: epoch, hyper_parameters." in said
    assert (f"Dropped what only pre-training uses: {video_start}mask_emb" in said) == bool(video_start)
    description = read_whisper(tmp_path / "model")
    assert (description.crop is not None, description.search.beam_size) == (bool(video_start), 15)

    model = load(tmp_path / "model", "cpu", precision="float32").model
    tokens, lips = model.tokens, Lips(CROPS, torch.ones(FRAMES, dtype=bool).numpy()) if video_start else None
    start, text = tokens.start("en"), tokens.encode(" bin blue")
    [ours] = score(model.engine, model.encode([Clip(SAMPLES, lips)])[0], 0, start, [text])
    theirs = released_log_probs(weights, video_start, [*start, *text, tokens.end])
    assert ours == pytest.approx(theirs[len(start) - 1 :], abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"encoder.video_projection_blocks.0.attn_ln.bias": torch.ones(3)},
            "unknown weights encoder.video_projection_b",
        ),
        ({"decoder.blocks.1.ff_gate": None}, "lacks the weights decoder.blocks.1.ff_gate"),
        ({f"{FINETUNED}layer_norm.bias": None}, f"lacks the weights {FINETUNED}layer_norm.bias"),
        ({"decoder.ln.bias": torch.ones(3)}, "another shape for decoder.ln.bias"),
        ({"decoder.blocks.0.attn_gate": torch.tensor([math.nan])}, "NaN or infinite values in decoder.blocks.0.attn_g"),
        ({"decoder.token_embedding.weight": torch.ones(300, WIDTH)}, "has 300 tokens and width 128, but"),
    ],
)
def test_a_weight_that_does_not_fit_is_refused_by_name(changes, message, convert, tmp_path, capsys):
    assert convert({name: value for name, value in (released_weights() | changes).items() if value is not None}) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["released.pt"]


def test_an_unknown_size_asks_for_its_whisper(convert, capsys):
    assert convert(released_weights(None), words=()) == 1
    assert "--whisper" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("width", "layers", "vocabulary", "name"),
    [
        (768, (12, 12), 51865, "small"),
        (1024, (24, 24), 51864, "medium.en"),
        (1280, (32, 32), 51865, "large-v2"),
        (1280, (32, 4), 51866, "large-v3-turbo"),
    ],
)
def test_the_tokens_come_from_the_whisper_of_that_size(width, layers, vocabulary, name):
    sizes = WhisperSizes(80, width, width // 64, 4 * width, *layers, vocabulary)
    assert _original_name(sizes, "released.pt") == f"openai/whisper-{name}"
