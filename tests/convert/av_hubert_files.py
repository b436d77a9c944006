"""Files in the format of AV-HuBERT's releases, with random weights, and the network that its sources describe.

Nothing here comes from the package or from ESPnet, so that it can judge them.
"""

import io
import math
import sys
import types
from collections import OrderedDict
from typing import NamedTuple
from unittest import mock

import numpy as np
import python_speech_features
import sentencepiece
import torch
from torch.nn import functional as F

from tests.convert.releases import ENGLISH, random_weights


class Size(NamedTuple):
    channels: tuple
    width: int
    units: int
    position: tuple  # the convolution's kernel and groups
    layers: tuple  # of the encoder and the decoder
    heads: tuple  # the same


TINY = Size((4, 6, 8, 10), 24, 20, (8, 4), (2, 2), (3, 2))
BASE = Size((64, 128, 256, 512), 768, 3072, (128, 16), (12, 6), (12, 4))
LARGE = Size((64, 128, 256, 512), 1024, 4096, (128, 16), (24, 9), (16, 8))
BOS, PAD, EOS, UNK = range(4)
INSIDE, RESNET = "encoder.w2v_model.", "feature_extractor_video.resnet"


def shapes(size, tokens=None):
    """Every key of a fine-tuned checkpoint, or without ``tokens`` of a pre-trained one."""
    width, keys = size.width, {}

    def layer(name, *shape, bias=True):
        keys.update({f"{name}.weight": shape} | ({f"{name}.bias": shape[:1]} if bias else {}))

    def batch_norm(name, channels):
        keys.update({f"{name}.{part}": (channels,) for part in ("weight", "bias", "running_mean", "running_var")})
        keys[f"{name}.num_batches_tracked"] = ()

    def transformer(start, count, attentions):
        for block in (f"{start}.layers.{index}" for index in range(count)):
            for attention in attentions:
                for part in ("k", "v", "q", "out"):
                    layer(f"{block}.{attention}.{part}_proj", width, width)
                layer(f"{block}.{attention}_layer_norm", width)
            layer(f"{block}.fc1", size.units, width)
            layer(f"{block}.fc2", width, size.units)
            layer(f"{block}.final_layer_norm", width)
        layer(f"{start}.layer_norm", width)

    keys |= {"mask_emb": (104,), "label_embs_concat": (2004, 256)}
    layer("feature_extractor_audio.proj", width, 104)
    inputs = size.channels[0]
    layer(f"{RESNET}.frontend3D.0", inputs, 1, 5, 7, 7, bias=False)
    batch_norm(f"{RESNET}.frontend3D.1", inputs)
    layer(f"{RESNET}.frontend3D.2", inputs, bias=False)
    for stage, outputs in enumerate(size.channels, 1):
        for block in (f"{RESNET}.trunk.layer{stage}.{index}" for index in (0, 1)):
            for number, seen in ((1, inputs), (2, outputs)):
                layer(f"{block}.conv{number}", outputs, seen, 3, 3, bias=False)
                batch_norm(f"{block}.bn{number}", outputs)
                layer(f"{block}.relu{number}", outputs, bias=False)
            if inputs != outputs:
                layer(f"{block}.downsample.0", outputs, inputs, 1, 1, bias=False)
                batch_norm(f"{block}.downsample.1", outputs)
            inputs = outputs
    layer("feature_extractor_video.proj", width, inputs)
    layer("layer_norm", 2 * width)
    layer("post_extract_proj", width, 2 * width)
    kernel, groups = size.position
    convolution = {"bias": (width,), "weight_g": (1, 1, kernel), "weight_v": (width, width // groups, kernel)}
    keys |= {f"encoder.pos_conv.0.{part}": shape for part, shape in convolution.items()}
    transformer("encoder", size.layers[0], ["self_attn"])
    if tokens is None:
        layer("final_proj", 256, width)
        return keys
    keys = {INSIDE + name: shape for name, shape in keys.items()}
    keys |= {"decoder.embed_tokens.weight": (tokens, width), "decoder.embed_positions._float_tensor": (1,)}
    transformer("decoder", size.layers[1], ["self_attn", "encoder_attn"])
    return keys


class Dictionary:
    __module__ = "fairseq.data.dictionary"

    def __init__(self, symbols):
        self.symbols, self.count, self.nspecial = symbols, [1] * len(symbols), 4
        self.indices = {symbol: index for index, symbol in enumerate(symbols)}
        self.bos_index, self.pad_index, self.eos_index, self.unk_index = BOS, PAD, EOS, UNK


class SentencepieceBPE:
    __module__ = "fairseq.data.encoders.sentencepiece_bpe"

    def __init__(self, texts, size):
        model = io.BytesIO()
        numbers = {"bos_id": BOS, "pad_id": PAD, "eos_id": EOS, "unk_id": UNK}
        options = {"vocab_size": size, "hard_vocab_limit": False, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts), model_writer=model, **numbers, **options
        )
        self.sp = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def pretraining_config(size):
    """As fairseq saves it: only what the training's own YAML file says, so not the defaults."""
    model = {"_name": "av_hubert", "layer_norm_first": True, "audio_feat_dim": 104, "modality_fuse": "concat"}
    if size.heads[0] != 12:
        model["encoder_attention_heads"] = size.heads[0]
    task = {"_name": "av_hubert_pretraining", "normalize": True, "stack_order_audio": 4}
    return {"_name": None, "model": model, "task": task | {"modalities": ["audio", "video"]}}


def pretrained(size=TINY):
    return {
        "args": None,
        "cfg": pretraining_config(size),
        "model": OrderedDict(random_weights(shapes(size))),
        "criterion": None,
        "optimizer_history": [{"criterion_name": "AVHubertCriterion", "num_updates": 400_000}],
        "task_state": {"dictionaries": [Dictionary(["<s>", "<pad>", "</s>", "<unk>", *map(str, range(2000))])]},
        "extra_state": {"metrics": {"default": [(10, "loss", "AverageMeter", {"val": np.float64(2.5)})]}},
        "last_optimizer_state": {"state": {0: {"exp_avg": torch.ones(3)}}},
    }


def finetuned(size=TINY, texts=ENGLISH, pieces=30, modalities=("video", "audio")):
    file, tokenizer = pretrained(size._replace(layers=(0, 0))), SentencepieceBPE(map(str.lower, texts), pieces)
    symbols = [tokenizer.sp.id_to_piece(index) for index in range(len(tokenizer.sp))]
    model = {"_name": "av_hubert_seq2seq", "w2v_args": pretraining_config(size)}
    model |= {"share_decoder_input_output_embed": True, "decoder_normalize_before": True}
    if size.heads[1] != 4:
        model["decoder_attention_heads"] = size.heads[1]
    file["cfg"] |= {"model": model, "task": file["cfg"]["task"] | {"modalities": list(modalities), "is_s2s": True}}
    file["task_state"] |= {"target_dictionary": Dictionary(symbols), "s2s_tokenizer": tokenizer}
    return file | {"model": OrderedDict(random_weights(shapes(size, len(symbols))))}


def save(content, path):
    """Pickle looks a class up by its name, so fairseq's modules exist while the file is written, and only then."""
    modules = {name: types.ModuleType(name) for name in ("fairseq", Dictionary.__module__, SentencepieceBPE.__module__)}
    for kind in (Dictionary, SentencepieceBPE):
        setattr(modules[kind.__module__], kind.__name__, kind)
    with mock.patch.dict(sys.modules, modules):
        torch.save(content, path)
    return path


def stacked_filterbanks(samples, frames):
    """``samples`` are int16. Returns (frames, 104)."""
    banks = python_speech_features.logfbank(samples, samplerate=16000).astype(np.float32)
    stacked = np.pad(banks, [(0, -len(banks) % 4), (0, 0)]).reshape(-1, 104)
    return F.layer_norm(torch.from_numpy(np.pad(stacked, [(0, max(0, frames - len(stacked))), (0, 0)])[:frames]), [104])


class Network:
    """One clip at a time, in evaluation mode."""

    def __init__(self, weights, size=TINY):
        self.weights, self.size = {name.removeprefix(INSIDE): weight for name, weight in weights.items()}, size

    def apply(self, function, name, x, **options):
        return function(x, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"), **options)

    def batch_norm(self, name, x):
        parts = (self.weights[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return F.batch_norm(x, *parts, eps=1e-5)

    def prelu(self, name, x):
        return F.prelu(x, self.weights[f"{name}.weight"])

    def norm(self, name, x):
        return F.layer_norm(x, x.shape[-1:], self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], eps=1e-5)

    def attend(self, name, x, heads, memory=None, causal=False):
        normed = self.norm(f"{name}_layer_norm", x)
        query, key, value = (
            self.apply(F.linear, f"{name}.{part}_proj", normed if memory is None or part == "q" else memory)
            .unflatten(1, (heads, -1))
            .transpose(0, 1)
            for part in "qkv"
        )
        scores = query @ key.mT / math.sqrt(query.size(-1))
        if causal:
            scores += torch.full_like(scores, -math.inf).triu(1)
        return x + self.apply(F.linear, f"{name}.out_proj", (scores.softmax(dim=-1) @ value).transpose(0, 1).flatten(1))

    def feed_forward(self, block, x, activation):
        hidden = activation(self.apply(F.linear, f"{block}.fc1", self.norm(f"{block}.final_layer_norm", x)))
        return x + self.apply(F.linear, f"{block}.fc2", hidden)

    def resnet(self, crops):
        """``crops`` are the release's own input: uint8 RGB (frames, 96, 96, 3)."""
        grey = (torch.from_numpy(crops)[:, 4:92, 4:92] / 255) @ torch.tensor([0.299, 0.587, 0.114])
        x = ((grey - 0.421) / 0.165)[None, None]
        x = self.apply(F.conv3d, f"{RESNET}.frontend3D.0", x, stride=(1, 2, 2), padding=(2, 3, 3))
        x = self.prelu(f"{RESNET}.frontend3D.2", self.batch_norm(f"{RESNET}.frontend3D.1", x))
        x = F.max_pool3d(x, (1, 3, 3), (1, 2, 2), (0, 1, 1))[0].transpose(0, 1)
        for stage, index in ((stage, index) for stage in (1, 2, 3, 4) for index in (0, 1)):
            block, stride = f"{RESNET}.trunk.layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
            y = self.batch_norm(f"{block}.bn1", self.apply(F.conv2d, f"{block}.conv1", x, stride=stride, padding=1))
            y = self.apply(F.conv2d, f"{block}.conv2", self.prelu(f"{block}.relu1", y), padding=1)
            if stride == 2:
                x = self.batch_norm(f"{block}.downsample.1", self.apply(F.conv2d, f"{block}.downsample.0", x, stride=2))
            x = self.prelu(f"{block}.relu2", x + self.batch_norm(f"{block}.bn2", y))
        return x.mean(dim=(2, 3))

    def encode(self, frames, samples=None, crops=None):
        heard = seen = torch.zeros(frames, self.size.width)
        if samples is not None:
            heard = self.apply(F.linear, "feature_extractor_audio.proj", stacked_filterbanks(samples, frames))
        if crops is not None:
            seen = self.apply(F.linear, "feature_extractor_video.proj", self.resnet(crops))
        x = self.apply(F.linear, "post_extract_proj", self.norm("layer_norm", torch.cat([heard, seen], dim=1)))
        gain, direction, bias = (
            self.weights[f"encoder.pos_conv.0.{part}"] for part in ("weight_g", "weight_v", "bias")
        )
        weight, (kernel, groups) = gain * direction / direction.square().sum(dim=(0, 1)).sqrt(), self.size.position
        x = x + F.gelu(F.conv1d(x.T, weight, bias, padding=kernel // 2, groups=groups)[:, :-1].T)
        for block in (f"encoder.layers.{index}" for index in range(self.size.layers[0])):
            x = self.feed_forward(block, self.attend(f"{block}.self_attn", x, self.size.heads[0]), F.gelu)
        return self.norm("encoder.layer_norm", x)

    def decode(self, encoded, prefix):
        """The log probabilities of the token after each of ``prefix``, in fairseq's numbering."""
        embedding, half, heads = self.weights["decoder.embed_tokens.weight"], self.size.width // 2, self.size.heads[1]
        angles = torch.tensor(
            [[(2 + at) / 10000 ** (i / (half - 1)) for i in range(half)] for at in range(len(prefix))]
        )
        x = embedding[prefix] + torch.cat([angles.sin(), angles.cos()], dim=1)
        for block in (f"decoder.layers.{index}" for index in range(self.size.layers[1])):
            x = self.attend(f"{block}.self_attn", x, heads, causal=True)
            x = self.feed_forward(block, self.attend(f"{block}.encoder_attn", x, heads, encoded), F.relu)
        return (self.norm("decoder.layer_norm", x) @ embedding.T).log_softmax(dim=-1)
