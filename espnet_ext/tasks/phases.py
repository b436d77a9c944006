"""The phases of audio-visual training. One config holds them all; its ``phases`` say what each changes."""

from typing import Any

from espnet_ext.config import merged
from espnet_ext.errors import UserError, name_some

STARTS_FROM = {"adapt": "pretrain", "pcd": "adapt", "control": "adapt"}
# The control has no settings of its own, so that it cannot get fewer updates or less tuning than the prompts.
_CONFIGURED = ("pretrain", "adapt", "pcd")


def phase_names(config: dict[str, Any]) -> tuple[str, ...]:
    """``pretrain`` stands in for a released checkpoint, and is run only if the config has it."""
    phases = config.get("phases")
    return ("pretrain", *STARTS_FROM) if isinstance(phases, dict) and "pretrain" in phases else tuple(STARTS_FROM)


def phase_config(config: dict[str, Any], name: str, origin: object) -> dict[str, Any]:
    """The ESPnet config of one phase."""
    common = dict(config)
    phases = common.pop("phases", None) or {}
    if not (isinstance(phases, dict) and all(isinstance(each, dict | None) for each in phases.values())):
        raise UserError(f"{origin}: phases must hold, under each phase's name, the keys that it changes.")
    if unknown := phases.keys() - set(_CONFIGURED):
        raise UserError(
            f"{origin}: phases may be {', '.join(_CONFIGURED)}, not {name_some(sorted(map(str, unknown)))}. "
            "The control trains as pcd does."
        )
    if name in ("pcd", "control"):
        common = merged(merged({"model_conf": {"prompts": {}}}, common), phases.get("pcd") or {})
        return merged(common, {"model_conf": {"prompts": {"control": name == "control"}}})
    own = merged(common, phases.get(name) or {})
    if isinstance(own.get("model_conf"), dict) and own["model_conf"].get("prompts") is not None:
        raise UserError(f"{origin}: prompts would freeze the backbone in {name}. Move them to phases.pcd.model_conf.")
    return own
