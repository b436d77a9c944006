"""Joining clips and their slides into the video of one talk.

A set of clips is a folder with audio/<id>.flac, slides/<slide>.png and the tables text, utt2slide and slide_terms.
"""

import argparse
import subprocess
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import imageio_ffmpeg
import numpy as np
import soundfile
import yaml
from PIL import Image, ImageDraw, ImageFont

from espnet_ext.datadir.tables import read_table
from espnet_ext.files import read_text, replacing, write_text
from espnet_ext.media.clock import FPS, SAMPLE_RATE

ENGLISH_TALK = Path(__file__).with_name("english_talk.yaml")
BREATH_S = 0.4  # after each generated sentence; recorded clips have pauses of their own
INSET = "scale=240:192[face];[slides][face]overlay=W-w-30+20*sin(t):H-h-30+10*cos(t/2):shortest=1"


class Clip(NamedTuple):
    id: str
    slide: str
    start_s: float
    end_s: float


def add_talk_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clips", type=Path, help="a set of clips with slides (default: a generated English talk)")
    parser.add_argument("--language", help="of the clips (default: zh, or en for the generated talk)")
    parser.add_argument("--inset", type=Path, help="a video of a face, to move about in a corner")
    parser.add_argument("--work", type=Path, help="where the videos are kept for the next run (default: nowhere)")
    parser.add_argument("--model", default="openai/whisper-small", help="default: %(default)s")
    parser.add_argument("--beam_size", type=int, default=5, help="default: %(default)s")


def choose_clips(args: argparse.Namespace, work: Path) -> tuple[Path, str]:
    """The set's folder and its language."""
    if args.clips:
        return args.clips.absolute(), args.language or "zh"
    return generated_clips(work), "en"


def generated_clips(work: Path) -> Path:
    folder = work / "generated/english"
    if not folder.is_dir():
        with replacing(folder) as scratch:
            _generate_english(scratch)
    return folder


def _generate_english(folder: Path) -> None:
    from espnet_ext.corpora.generated.piper_voice import PiperVoice

    voice, tables = PiperVoice(), dict.fromkeys(("text", "utt2slide", "slide_terms"), "")
    for part in ("audio", "slides"):
        (folder / part).mkdir(parents=True)
    for number, section in enumerate(yaml.safe_load(read_text(ENGLISH_TALK)), 1):
        slide = f"slide{number:02}"
        draw_slide(section["slide"]).save(folder / f"slides/{slide}.png")
        tables["slide_terms"] += f"{slide} {' '.join(section['terms'])}\n"
        for index, sentence in enumerate(section["speech"]):
            samples = np.pad(voice.speak(sentence), (0, round(BREATH_S * SAMPLE_RATE)))
            soundfile.write(folder / f"audio/{slide}_{index}.flac", samples, SAMPLE_RATE)
            tables["text"] += f"{slide}_{index} {sentence}\n"
            tables["utt2slide"] += f"{slide}_{index} {slide}\n"
    for name, rows in tables.items():
        write_text(folder / name, rows)


def draw_slide(lines: Sequence[str]) -> Image.Image:
    picture = Image.new("RGB", (1280, 720), "white")
    draw = ImageDraw.Draw(picture)
    draw.text((70, 50), lines[0], "navy", ImageFont.load_default(60))
    for row, line in enumerate(lines[1:]):
        draw.text((90, 180 + 80 * row), line, "black", ImageFont.load_default(38))
    return picture


def lay_out(folder: Path) -> list[Clip]:
    """The clips end to end, those of one slide together."""
    clips, now_s = [], 0.0
    for name, slide in sorted(read_table(folder / "utt2slide").items(), key=lambda row: row[::-1]):
        clips.append(Clip(name, slide, now_s, now_s := now_s + soundfile.info(folder / f"audio/{name}.flac").duration))
    return clips


def with_wrong_slides(clips: Sequence[Clip]) -> list[Clip]:
    """Each has the slide half the deck away, so that its neighbours are wrong too."""
    deck = sorted({clip.slide for clip in clips})
    return [clip._replace(slide=deck[deck.index(clip.slide) - len(deck) // 2]) for clip in clips]


def _ffmpeg(output: Path, *words: object) -> Path:
    if not output.exists():
        with replacing(output) as scratch:
            subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *map(str, words), scratch], check=True)
    return output


def write_talk(output: Path, folder: Path, clips: Sequence[Clip], inset: Path | None = None, fps: int = FPS) -> Path:
    """H.264 at 1280x720 with AAC, unless the file exists."""
    output.parent.mkdir(parents=True, exist_ok=True)
    sound = output.with_suffix(".flac")
    samples = np.concatenate([soundfile.read(folder / f"audio/{clip.id}.flac")[0] for clip in clips])
    soundfile.write(sound, samples, SAMPLE_RATE)
    words, graph, labels = ["-i", sound], "", ""
    for number, (slide, group) in enumerate(groupby(clips, lambda clip: clip.slide), 1):
        shown = list(group)
        frames = round(shown[-1].end_s * fps) - round(shown[0].start_s * fps)
        words += ["-framerate", fps, "-i", folder / f"slides/{slide}.png"]
        graph += f"[{number}]scale=1280:720,format=yuv420p,loop={frames - 1}:1[s{number}];"
        labels += f"[s{number}]"
    graph += f"{labels}concat={number},setpts=N/{fps}/TB"
    if inset:
        words += ["-stream_loop", -1, "-i", inset]
        graph += f"[slides];[{number + 1}:v]setpts=N/{FPS}/TB,{INSET}"
    encoding = f"-map 0:a -r {fps} -c:v libx264 -preset superfast -threads 1 -c:a aac -b:a 48k"
    return _ffmpeg(output, *words, "-filter_complex", graph, *encoding.split())


def write_repeated(output: Path, talk: Path, seconds: float) -> Path:
    """The talk cut, or played over and over, to that length."""
    return _ffmpeg(output, "-stream_loop", -1, "-i", talk, "-t", seconds, "-c", "copy")
