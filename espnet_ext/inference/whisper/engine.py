"""A Whisper prepared for decoding, and what it keeps of the clips that it has heard."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from espnet_ext.errors import UserError
from espnet_ext.inference.whisper import merging
from espnet_ext.inference.whisper.layers import DecoderLayer, EncoderLayer, KeysValues
from espnet_ext.inference.whisper.precision import Arithmetic
from espnet_ext.media.clock import SAMPLE_RATE
from espnet_ext.nets.whisper.attention import Memory
from espnet_ext.nets.whisper.decoder import check_names
from espnet_ext.nets.whisper.loading import load_whisper, whisper_folder
from espnet_ext.nets.whisper.network import Whisper
from espnet_ext.nets.whisper.sizes import SECONDS_PER_POSITION
from espnet_ext.text.whisper_tokens import WhisperTokens

type Wave = np.ndarray | torch.Tensor  # float samples at 16 kHz, within [-1, 1]

_SEARCH_PLACES = 1024  # the KV cache of a beam of 5 over fast speech


@dataclass(frozen=True)
class CrossKV:
    """The keys and values of a batch of clips, for any number of searches and scorings."""

    audio: Sequence[KeysValues]  # by decoder layer
    memories: Mapping[str, Sequence[KeysValues]]
    clips: Sequence[int]  # by row: its place in those tensors
    seconds: Sequence[float]  # by row
    place_of: torch.Tensor | None = None  # long (positions,), if they were merged

    def __len__(self) -> int:
        return len(self.clips)

    def select(self, rows: Sequence[int]) -> Self:
        """Copies nothing. A row given twice is searched twice, and both searches share each read of its keys."""
        return replace(self, clips=[self.clips[row] for row in rows], seconds=[self.seconds[row] for row in rows])

    def during(self, start_s: float, end_s: float) -> Self:
        """For a decoder that attends only to this part of each clip. The encoder has still heard all of it."""
        place_of = range(self.audio[0].keys.size(2)) if self.place_of is None else self.place_of.tolist()
        first = min(int(start_s / SECONDS_PER_POSITION), len(place_of) - 1)
        within = place_of[first : max(first + 1, round(end_s / SECONDS_PER_POSITION))]
        places = slice(within[0], within[-1] + 1)
        return replace(self, audio=[cached.at(places) for cached in self.audio], place_of=None)


def in_batches(kvs: Iterable[CrossKV]) -> list[CrossKV]:
    """The same rows in order, with neighbours that were encoded together joined again."""
    return [
        replace(
            own[0],
            clips=[clip for each in own for clip in each.clips],
            seconds=[length_s for each in own for length_s in each.seconds],
        )
        for own in (list(group) for _, group in groupby(kvs, key=lambda kv: id(kv.audio)))
    ]


def _through(layers: Sequence[EncoderLayer], rows: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
    """In place."""
    for layer in layers:
        rows += layer.own(rows, mask)
        rows += layer.feed_forward(rows)
    return rows


class Engine:
    """Runs on the device that ``whisper`` is on. Make a new one after changing the weights."""

    @torch.no_grad()
    def __init__(self, whisper: Whisper, tokens: WhisperTokens, precision: str = "auto") -> None:
        encoder, decoder = whisper.encoder, whisper.decoder
        if tokens.start_of_transcript >= whisper.sizes.vocabulary:
            raise UserError("This Whisper has fewer tokens than its tokenizer. Take both from the same model.")
        self.tokens, self.sizes, self.gated = tokens, whisper.sizes, whisper.gated
        self.device = decoder.ln.weight.device
        self.arithmetic = Arithmetic.choose(precision, self.device)
        self.precision = self.arithmetic.precision
        # Copies, so that the float32 weights, and the file that they are mapped from, can be let go.
        self._log_mel = copy.deepcopy(whisper.log_mel)
        self._ends = copy.deepcopy(encoder, {id(encoder.blocks): torch.nn.ModuleList()})
        self.embedding, self.positions = decoder.token_embedding.weight.clone(), decoder.positional_embedding.clone()
        self.last_norm = copy.deepcopy(decoder.ln)
        self.logits = self.arithmetic.output_layer(self.embedding)  # (rows, width) -> (rows, vocabulary)
        self._encoder = [EncoderLayer(block, self.arithmetic) for block in encoder.blocks]
        self.layers = [DecoderLayer(block, self.arithmetic) for block in decoder.blocks]

    @property
    def clip_bytes(self) -> int:
        """Of the keys and values of 30 s, and of its search."""
        sizes, arithmetic = self.sizes, self.arithmetic
        audio = sizes.audio_positions * arithmetic.memory_type(sizes.audio_positions).itemsize
        return 2 * sizes.decoder_layers * sizes.width * (audio + _SEARCH_PLACES * arithmetic.key_type().itemsize)

    @classmethod
    def load(cls, name: str | Path, device: str | torch.device = "cpu", precision: str = "auto") -> Self:
        """From a hub name or a folder of transformers."""
        Arithmetic.choose(precision, torch.device(device))  # a mistake here is told before the download
        folder = whisper_folder(name)
        tokens = WhisperTokens.read(folder)
        return cls(load_whisper(folder, to_decode=True).to(device), tokens, precision)

    def encode_kv(
        self,
        waves: Sequence[Wave],
        pad_to_30s: bool = True,
        memories: Mapping[str, Memory] | None = None,
        added: torch.Tensor | None = None,
    ) -> CrossKV:
        return self.attend(self.encode(waves, pad_to_30s, added), [len(wave) / SAMPLE_RATE for wave in waves], memories)

    @torch.no_grad()
    def encode(self, waves: Sequence[Wave], pad_to_30s: bool = True, added: torch.Tensor | None = None) -> Memory:
        """The encoder's output. Only a Whisper fine-tuned on unpadded clips can do without the padding.

        ``added`` is as ``AudioEncoder.embed`` takes it.
        """
        if self.device.type == "cpu" and pad_to_30s and len(waves) > 1:
            # One such clip already fills a CPU's cache, and a batch would only take more memory.
            alone = zip(waves, [None] * len(waves) if added is None else added.split(1), strict=True)
            return Memory(torch.cat([self.encode([wave], added=own).values for wave, own in alone]))
        embedded = self._embed(waves, pad_to_30s, added)
        return Memory(
            self._ends.ln_post(_through(self._encoder, embedded.values, embedded.attention_mask())), embedded.mask
        )

    @torch.no_grad()
    def encode_merged(self, wave: Wave, sound_too: bool) -> CrossKV:
        """One padded clip, nearly as ``encode_kv`` gives it, from fewer places: see ``merging``."""
        (rows,), seconds = self._embed([wave], pad_to_30s=True).values, len(wave) / SAMPLE_RATE
        heard = merging.heard_positions(seconds, len(rows))
        rows, counts = merging.sample_padding(rows, heard)
        # Before the first layer, a place shows more of its position than of its sound.
        (rows,) = _through(self._encoder[:1], rows[None], merging.attention_bias(counts))
        if sound_too:
            rows, counts = merging.merge_sound(merging.Places(rows, counts), heard)
        bias = merging.attention_bias(counts)
        kv = self.attend(Memory(self._ends.ln_post(_through(self._encoder[1:], rows[None], bias))), [seconds])
        audio = [cached._replace(mask=bias) for cached in kv.audio]
        return replace(kv, audio=audio, place_of=torch.repeat_interleave(counts))

    def _embed(self, waves: Sequence[Wave], pad_to_30s: bool, added: torch.Tensor | None = None) -> Memory:
        clips = [torch.tensor(wave) if isinstance(wave, np.ndarray) else wave for wave in waves]
        if not all(clip.is_floating_point() and clip.dim() == 1 for clip in clips):
            raise ValueError("A clip must be one channel of floating-point samples.")
        lengths = torch.tensor([len(clip) for clip in clips], device="cpu")
        mels, frames = self._log_mel(pad_sequence(clips, batch_first=True).to(self.device), lengths, pad_to_30s)
        return self._ends.embed(mels, frames, added)

    @torch.no_grad()
    def attend(self, audio: Memory, seconds: Sequence[float], memories: Mapping[str, Memory] | None = None) -> CrossKV:
        """``seconds`` are the clips' own durations, without padding."""
        memories = memories or {}
        check_names(memories, self.gated)
        if any(len(memory.values) != len(seconds) for memory in (audio, *memories.values())):
            raise ValueError("The audio, its durations and each memory must have one row for each clip.")
        audio = self._on_device(audio)
        memories = {name: self._on_device(memory) for name, memory in memories.items() if memory.values.size(1)}
        return CrossKV(
            [layer.audio.keys_values(audio) for layer in self.layers],
            {
                name: [layer.gated[name].attention.keys_values(each) for layer in self.layers]
                for name, each in memories.items()
            },
            range(len(seconds)),
            list(seconds),
        )

    def _on_device(self, memory: Memory) -> Memory:
        mask = None if memory.mask is None else memory.mask.to(self.device)
        return Memory(Memory(memory.values.to(self.device, torch.float32), mask).without_padding(), mask)
