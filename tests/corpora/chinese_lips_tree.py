"""A few generated clips, laid out as each release of Chinese-LiPS is."""

import csv
import json
from random import Random

import numpy as np
import soundfile
import soxr
from PIL import Image

from espnet_ext.corpora.generated.drawn_speech import SPEAKERS, draw_frames, synthesise_voice, time_sentence
from espnet_ext.corpora.generated.mini_talks import draw_slide
from espnet_ext.media.mux import write_mp4

# The lists say valid, and the archives val.
SETS = {
    ("train", "train"): {"101_24_M_KJ_001": "今天，我们讲机器学习。", "101_24_M_KJ_002": "先看GPU,再看数据。"},
    ("valid", "val"): {"102_31_F_LY_001": "这里是九寨沟。", "102_31_F_LY_002": "水很清。"},
    ("test", "test"): {
        "103_28_F_TY_001": "先说Marathon的历史。",
        "103_28_F_TY_002": "全程四十二公里。",
        "104_22_M_QC_001": "这是涡轮增压。",
    },
}
TEST = SETS["test", "test"]
SLIDES = {"102": ["Valley"], "103": ["Marathon", "Athens"], "104": ["Turbo"]}  # by speaker
RELEASED_TEXT = {  # as lists and as strings
    "103": {"ocr_text": ["Marathon", "四十二公里"], "vl2_text": ["跑者", "终点"], "ocr_vl2_text": "马拉松，公里"},
    "104": {"ocr_text": "涡轮增压", "vl2_text": "发动机, 汽车、叶片", "ocr_vl2_text": ["涡轮"]},
}


def files_of(root, release, archive, clip):
    """Its video and its sound."""
    if release == "processed":
        return root / f"processed_{archive}/{clip}.mp4", root / f"processed_{archive}/{clip}.wav"
    speaker = root / archive / clip.rpartition("_")[0]
    return speaker / f"FACE/{clip}_FACE.mp4", speaker / f"WAV/{clip}.wav"


def write_lists(root):
    root.mkdir(parents=True, exist_ok=True)
    for (name, _), texts in SETS.items():
        with (root / f"meta_{name}.csv").open("w", encoding="utf-8-sig", newline="") as file:
            rows = [[clip, clip.split("_")[3], "x.wav", "x.mp4", "x.mp4", text] for clip, text in texts.items()]
            csv.writer(file).writerows([["ID", "TOPIC", "WAV", "PPT", "FACE", "TEXT"], *rows])
    entries = [
        {"wav_path": f"/elsewhere/WAV/{clip}.wav", "ppt_path": "x.jpg", "gt_text": text, **RELEASED_TEXT[clip[:3]]}
        for clip, text in TEST.items()
    ]
    (root / "meta_test.json").write_text(json.dumps(entries, ensure_ascii=False))


def _film(video, sound, release):
    random, speaker = Random(video.name), SPEAKERS["ada"]
    script = time_sentence(random.sample(["boy", "five", "map", "show"], 2), random)
    frames, samples = draw_frames(script, speaker.look, random), synthesise_voice(script, speaker.pitch_hz, random)
    if release == "processed":
        top, left = frames.shape[1] * 2 // 3 - 48, frames.shape[2] // 2 - 48
        write_mp4(np.ascontiguousarray(frames[:, top : top + 96, left : left + 96]), video)
        soundfile.write(sound, samples, 16000)
    else:
        write_mp4(frames, video)
        soundfile.write(sound, np.stack([soxr.resample(samples, 16000, 48000)] * 2, axis=1), 48000)


def _film_slide(video, lines):
    draw_slide(picture := video.with_suffix(".png"), lines)
    first = np.asarray(Image.open(picture))
    write_mp4(np.stack([first, *[np.zeros_like(first)] * 3]), video)  # only the first frame has the slide
    picture.unlink()


def write_tree(root, release, empty_files=False):
    write_lists(root)
    for (_, archive), texts in SETS.items():
        for clip in texts:
            video, sound = files_of(root, release, archive, clip)
            slide = [video.parents[1] / f"PPT/{clip}_PPT.mp4"] if release == "raw" else []
            for path in (video, sound, *slide):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
            if not empty_files:
                _film(video, sound, release)
                if slide and clip[:3] in SLIDES:
                    _film_slide(*slide, SLIDES[clip[:3]])
    return root
