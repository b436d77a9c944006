"""The phases of Whisper's training. One config holds them all; its ``phases`` say what each changes."""

from functools import reduce
from typing import Any

from espnet_ext.config import merged
from espnet_ext.errors import UserError, name_some

# Whose settings each phase has; the later win. The control has none of its own, so that it cannot be trained less than
# the lips, and dual use is trained as they are in all that it does not change.
_SETTINGS_OF = {
    "audio": ("audio",),
    "lips": ("lips",),
    "dual_lips": ("lips", "dual_lips"),
    "blank_video": ("lips",),
    "slides": ("slides",),
    "lips_slides": ("slides",),
}
_TRAINED = {"audio": ["whisper"], "lips": ["lips"], "dual_lips": ["lips", "video_encoder"], "slides": ["slides"]}
PHASES = tuple(_SETTINGS_OF)


def _own_settings(config: dict[str, Any], name: str, origin: object) -> dict[str, Any]:
    phases = config.get("phases") or {}
    if not (isinstance(phases, dict) and all(isinstance(each, dict | None) for each in phases.values())):
        raise UserError(f"{origin}: phases must hold, under each phase's name, the keys that it changes.")
    if unknown := phases.keys() - _TRAINED.keys():
        raise UserError(
            f"{origin}: phases may be {', '.join(_TRAINED)}, not {name_some(sorted(map(str, unknown)))}. "
            "blank_video trains as lips does, and lips_slides as slides does."
        )
    return reduce(merged, (phases.get(each) or {} for each in _SETTINGS_OF[name]), {})


def starts_from(config: dict[str, Any], name: str, origin: object) -> str | None:
    """The phase whose model this one starts from; None for the untuned Whisper."""
    after = _own_settings(config, name, origin).get("after")
    if after not in (None, "audio") or after == name:
        raise UserError(f"{origin}: only lips, dual_lips and slides may have 'after', and its value must be audio.")
    return "lips" if name == "lips_slides" else after


def phase_config(config: dict[str, Any], name: str, origin: object) -> dict[str, Any]:
    """The ESPnet config of one phase."""
    own = _own_settings(config, name, origin)
    own.pop("after", None)
    whole = merged({key: value for key, value in config.items() if key != "phases"}, own)
    set_by_phase = {"trained": list(_TRAINED[_SETTINGS_OF[name][-1]]), "blank_video": name == "blank_video"}
    if given := whole.keys() & {*set_by_phase, "dual_use"}:
        raise UserError(f"{origin}: remove {name_some(sorted(given))}. The phase decides what is trained.")
    return whole | set_by_phase | ({"dual_use": True} if name == "dual_lips" else {})
