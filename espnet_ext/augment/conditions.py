"""Test conditions by name, such as ``eta70_mu80``, ``babble_-5db`` or ``video_blur_mu40``."""

import re
from pathlib import Path
from typing import Any, get_args

from espnet_ext.augment.corruption import ADDED_SOUNDS, AudioKind, VideoKind
from espnet_ext.augment.distortion import Distortion
from espnet_ext.config import parse_settings, read_yaml
from espnet_ext.errors import UserError

CLEAN = "clean"
_KINDS = {"audio": get_args(AudioKind), "video": get_args(VideoKind)}
_ALL_KINDS = dict.fromkeys(_KINDS["audio"] + _KINDS["video"])
_NUMBER = r"\d+(?:\.\d+)?"
_WORD = re.compile(
    rf"(?P<streams>audio|video|either|both)|(?P<kind>{'|'.join(_ALL_KINDS)})"
    rf"|eta(?P<eta>{_NUMBER})|mu(?P<mu>{_NUMBER})|(?P<snr_db>-?{_NUMBER})db",
    re.IGNORECASE,
)


def read_condition(given: str) -> tuple[Distortion, ...]:
    """From a name, or from a YAML file with the keys of one distortion."""
    if given.lower().endswith((".yaml", ".yml")):
        return (parse_settings(Distortion, read_yaml(Path(given)), given),)
    return parse_condition(given)


def parse_condition(name: str) -> tuple[Distortion, ...]:
    """Empty for ``clean``."""
    if name.lower() == CLEAN:
        return ()
    found: dict[str, Any] = {}
    for word in name.split("_"):
        match = _WORD.fullmatch(word)
        if not match or not match.lastgroup or match.lastgroup in found:
            raise UserError(
                f"The condition {name} is not understood at '{word}'. Write clean, or join with _ at most one each "
                f"of a stream (audio, video, both), a kind ({', '.join(_ALL_KINDS)}), etaN, muN and Ndb: "
                "eta70_mu80, babble_-5db, video_blur_mu40."
            )
        found[match.lastgroup] = match[match.lastgroup].lower()
    kind = found.pop("kind", "replace")
    streams = found.setdefault("streams", _streams_for(kind, "snr_db" in found))
    for stream, kinds in _KINDS.items():
        if streams in (stream, "either", "both"):
            if kind not in kinds:
                raise UserError(f"The condition {name} asks for {kind} in the {stream}, which has {', '.join(kinds)}.")
            found[f"{stream}_kinds"] = [kind]
    adds_sound = kind in ADDED_SOUNDS and streams != "video"
    if adds_sound != ("snr_db" in found):
        raise UserError(
            f"The condition {name} must have an SNR if it adds sound, and only then: "
            "babble_0db, music_5db, noise_-5db, but video_noise."
        )
    if adds_sound:
        found["snr_db"] = [found["snr_db"]]
    return (parse_settings(Distortion, found, f"The condition {name}"),)


def _streams_for(kind: str, has_snr: bool) -> str:
    fitting = [stream for stream, kinds in _KINDS.items() if kind in kinds]
    return "audio" if has_snr else fitting[0] if len(fitting) == 1 else "either"
