"""ESPnet recipes that recognise speech from faces, sound and slides.

``espnet_ext.load("exp/best").transcribe("clip.mp4").text`` reads a recording with any model.
"""

import importlib

TYPE_CHECKING = False  # typing itself takes longer to import than this module
if TYPE_CHECKING:
    from espnet_ext.datadir.utterance import Word
    from espnet_ext.errors import ClipError, UserError
    from espnet_ext.inference.model import Capabilities, Clip, Context, Hypothesis, Model
    from espnet_ext.lips.clip import Lips
    from espnet_ext.talk.transcriber import Transcriber, load
    from espnet_ext.talk.transcription import Transcription

_NAMES = {
    "talk.transcriber": ("load", "Transcriber"),
    "talk.transcription": ("Transcription",),
    "datadir.utterance": ("Word",),
    "lips.clip": ("Lips",),
    "inference.model": ("Capabilities", "Clip", "Context", "Hypothesis", "Model"),
    "errors": ("ClipError", "UserError"),
}
__all__ = [
    "Capabilities",
    "Clip",
    "ClipError",
    "Context",
    "Hypothesis",
    "Lips",
    "Model",
    "Transcriber",
    "Transcription",
    "UserError",
    "Word",
    "load",
]


def __getattr__(name: str) -> object:
    for module, names in _NAMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
