"""Whisper's error rate and speed at each precision, and faster-whisper's in int8.

The clips are joined into windows of up to 30 s, as a talk is decoded. On a CPU the times are CPU time on one thread.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from espnet_ext.datadir.tables import read_table
from espnet_ext.inference.whisper.engine import Engine
from espnet_ext.inference.whisper.search import search
from espnet_ext.media.audio import count_sound_frames, read_sound
from espnet_ext.nets.whisper.sizes import LONGEST_SAMPLES
from espnet_ext.scoring.errors import score

PEER = "faster-whisper"
Transcribe = Callable[[np.ndarray], str]


def windows(folder: Path) -> Iterator[tuple[np.ndarray, str]]:
    samples, texts = np.empty(0, np.float32), []
    for key, text in read_table(folder / "text").items():
        path = folder / "audio" / f"{key}.flac"
        clip = read_sound(path, count_sound_frames(path)).samples
        if texts and len(samples) + len(clip) > LONGEST_SAMPLES:
            yield samples, " ".join(texts)
            samples, texts = samples[:0], []
        samples, texts = np.concatenate([samples, clip]), [*texts, text]
    yield samples, " ".join(texts)


def ours(args: argparse.Namespace, precision: str) -> Transcribe:
    engine = Engine.load(args.model, args.device, precision)
    starts = [engine.tokens.start(args.language)]
    return lambda wave: engine.tokens.decode(
        search(engine, engine.encode_kv([wave]), starts, args.beam_size)[0][0].tokens
    )


def peer(args: argparse.Namespace) -> Transcribe:
    from faster_whisper import WhisperModel

    model = WhisperModel(str(args.peer), args.device, compute_type="int8", cpu_threads=1)
    options = {"language": args.language, "beam_size": args.beam_size, "temperature": 0, "without_timestamps": True}
    return lambda wave: "".join(segment.text for segment in model.transcribe(wave, **options)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with a Kaldi text file and audio/ID.flac")
    parser.add_argument("--model", default="openai/whisper-small")
    parser.add_argument("--precisions", nargs="+", default=["float32", "bfloat16", "int8"])
    parser.add_argument("--peer", type=Path, help="the same model, from ct2-transformers-converter")
    parser.add_argument("--language", default="zh")
    parser.add_argument("--unit", choices=["char", "word"], default="char")
    parser.add_argument("--beam_size", type=int, default=5)
    parser.add_argument("--windows", type=int, help="only the first so many")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    torch.set_num_threads(1)
    clock = time.process_time if args.device == "cpu" else time.perf_counter
    waves, texts = zip(*list(windows(args.folder))[: args.windows], strict=True)
    references = {str(number): text for number, text in enumerate(texts)}
    print(f"{len(waves)} windows\n\n| precision | errors % | s to load | s a window |\n|---|---|---|---|")
    for name in [*args.precisions, *([PEER] if args.peer else [])]:
        began = clock()
        transcribe = peer(args) if name == PEER else ours(args, name)
        loaded = clock()
        found = {key: transcribe(wave) for key, wave in zip(references, waves, strict=True)}
        each = (clock() - loaded) / len(waves)
        rate = score(references, found, args.unit, fold=True).error_rate
        print(f"| {name} | {rate:.2f} | {loaded - began:.1f} | {each:.1f} |", flush=True)


if __name__ == "__main__":
    main()
