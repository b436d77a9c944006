"""avsr transcribe, without and with slides, against faster-whisper's batched pipeline on the sound.

Each side is a fresh process, timed from before its imports to its last word, with the same model, beam and language.
All are in int8, find the speech and time the words. A talk is cut, or played over and over, to each length.
"""

import json
import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from side_by_side import hardware, make_parser, measure, run
from talk_footage import add_talk_arguments, choose_clips, lay_out, write_repeated, write_talk

from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError
from espnet_ext.files import read_json, read_text, replacing
from espnet_ext.media.audio import count_sound_frames
from espnet_ext.media.clock import FPS, SAMPLE_RATE
from espnet_ext.media.codecs import encode_sound
from espnet_ext.media.long_sound import stream_sound
from espnet_ext.nets.whisper.folders import whisper_folder


class Job(NamedTuple):
    files: Sequence[Path]
    model: Path
    language: str
    beam_size: int
    threads: int


class Said(NamedTuple):
    end_s: float
    text: str


def ours(job: Job, *more: str) -> str:
    from espnet_ext.cli.main import main

    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["XDG_STATE_HOME"] = scratch  # so that nothing is resumed
        options = ["--model", job.model, "--language", job.language, "--beam_size", job.beam_size, "--device", "cpu"]
        if main(["transcribe", *map(str, [*job.files, *options, *more]), "--format", "srt,json", "-o", "./"]):
            raise UserError("avsr transcribe failed, with the message above.")
        return " ".join(read_json(Path(f"{file.stem}.json"))[0]["text"] for file in job.files)


def without_slides(job: Job) -> str:
    return ours(job, "--slides", "none")


def fast(job: Job) -> str:
    return ours(job, "--slides", "none", "--fast")


def exact(job: Job) -> str:
    return ours(job, "--slides", "none", "--exact")


def faster_whisper(job: Job) -> str:
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    pipeline = BatchedInferencePipeline(
        WhisperModel(str(job.model), "cpu", compute_type="int8", cpu_threads=job.threads)
    )
    # Its own reader does not run with our release of PyAV.
    sounds = (np.concatenate(list(stream_sound(file))) for file in job.files)
    settings = {"beam_size": job.beam_size, "word_timestamps": True}
    return " ".join(part.text for sound in sounds for part in pipeline.transcribe(sound, job.language, **settings)[0])


SIDES: dict[str, Callable[[Job], str]] = {
    "peer": faster_whisper,
    "ours": without_slides,
    "slides": ours,
    "fast": fast,
    "exact": exact,
}


def convert(model: Path, converted: Path) -> tuple[float, None]:
    from ctranslate2.converters import TransformersConverter

    with replacing(converted) as scratch:
        TransformersConverter(str(model), copy_files=["tokenizer.json"]).convert(str(scratch), quantization="int8")
        # We fetch only the files that we read, and the feature extractor's is not among them.
        mels = read_json(model / "config.json")["num_mel_bins"]
        (scratch / "preprocessor_config.json").write_text(json.dumps({"feature_size": mels}))
    return 0, None


def timed(side: Callable[[Job], str], job: Job) -> tuple[float, tuple[str, float]]:
    """The seconds; then the text, and the processor's seconds in this process and those that it started."""

    def processor_s() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    started, used_s = time.perf_counter(), processor_s()
    text = side(job)
    return time.perf_counter() - started, (text, processor_s() - used_s)


def compare(job: Job, converted: Path, sides: Sequence[str], reference: str) -> dict[str, Any]:
    """Errors are counted too, since a side that skips speech is quick."""
    from espnet_ext.scoring.errors import score

    row: dict[str, Any] = {}
    for side in filter(sides.__contains__, SIDES):
        own = job._replace(model=converted) if side == "peer" else job
        seconds, peak_mb, (text, cpu_s) = measure(timed, SIDES[side], own, threads=job.threads)
        errors = score({"talk": reference}, {"talk": text}, "char" if job.language == "zh" else "word", fold=True)
        figures = {"s": seconds, "cpu_s": cpu_s, "peak_mb": peak_mb, "error_rate": errors.error_rate}
        figures |= {"speedup": row["peer"]["s"] / seconds} if "peer" in row else {}
        row[side] = {name: round(value, 2) for name, value in figures.items()}
    return row


def said_within(once: Sequence[Said], period_s: float, seconds: float) -> list[Said]:
    """The rows of a repeated talk that end by then, and at least one."""
    repeated = (Said(turn * period_s + end_s, text) for turn in count() for end_s, text in once)
    return list(takewhile(lambda row: row.end_s <= seconds, repeated)) or [once[0]]


def cuts_of(talk: Path, said: Sequence[Said], minutes: Sequence[float], work: Path) -> Iterator[tuple[Path, str]]:
    """Each length's video and words."""
    for length in minutes:
        rows = said_within(said, count_sound_frames(talk) / FPS, 60 * length)
        name = f"{talk.parent.name}_{talk.stem}_{rows[-1].end_s:.0f}s.mp4"
        yield write_repeated(work / name, talk, rows[-1].end_s), " ".join(row.text for row in rows)


def short_files(talk: Path, said: Sequence[Said], work: Path) -> Iterator[Path]:
    """The sound of each row."""
    work.mkdir(parents=True, exist_ok=True)
    pieces = np.split(np.concatenate(list(stream_sound(talk))), [round(row.end_s * SAMPLE_RATE) for row in said])
    for number, samples in enumerate(pieces[:-1]):
        (file := work / f"{talk.parent.name}_{talk.stem}_row{number}.flac").write_bytes(encode_sound(samples))
        yield file


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("talk", type=Path, nargs="?", help="in place of clips, an English talk (see talk_sets.py)")
    add_talk_arguments(parser)
    parser.add_argument("--minutes", type=float, nargs="*", default=[1, 10, 60], help="default: 1 10 60")
    parser.add_argument("--files", type=int, default=0, help="also time this many clips or rows, as files of their own")
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=["peer", "ours", "slides"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work, cases = (args.work or Path(scratch)).absolute(), list[tuple[str, list[Path], str, list[str]]]()
        if args.talk:
            rows = [row.split("\t") for row in read_text(args.talk / "reference.tsv").splitlines() if row.strip()]
            talk, said = args.talk.absolute() / "talk.mp4", [Said(float(end_s), text) for _, end_s, text in rows]
            language = args.language or "en"
        else:
            folder, language = choose_clips(args, work)
            clips, texts = lay_out(folder), read_table(folder / "text")
            talk = write_talk(work / f"{folder.parent.name}_{folder.name}.mp4", folder, clips, args.inset)
            said = [Said(clip.end_s, texts[clip.id]) for clip in clips]
        if short := said[: args.files]:
            files, sides = list(short_files(talk, short, work)), [side for side in args.sides if side != "slides"]
            cases.append((f"{len(short)} files", files, " ".join(row.text for row in short), sides))
        cases += [(video.name, [video], text, args.sides) for video, text in cuts_of(talk, said, args.minutes, work)]
        model, converted = whisper_folder(args.model).absolute(), work / f"{Path(args.model).name}.ctranslate2"
        if "peer" in args.sides and not converted.is_dir():
            measure(convert, model, converted, threads=args.threads)
        for name, files, reference, sides in cases:
            row = compare(Job(files, model, language, args.beam_size, args.threads), converted, sides, reference)
            row = {"input": name, **row, "hardware": hardware(args.threads)}
            print(json.dumps(row, indent=None if args.json else 1), flush=True)


if __name__ == "__main__":
    run(main)
