"""Stage 12: the packed models."""

import logging

from espnet_ext.datadir.set_names import DEV
from espnet_ext.files import read_json
from espnet_ext.inference.packed import AVDescription, pack
from espnet_ext.systems.avsr.decoding import read_records
from espnet_ext.systems.avsr.experiment import Experiment
from espnet_ext.systems.avsr.systems import PACKED, SYSTEMS
from espnet_ext.systems.shared.experiment import made_by
from espnet_ext.systems.shared.packing import link_best
from espnet_ext.text.tokens import Tokens

log = logging.getLogger(__name__)


def pack_systems(experiment: Experiment) -> None:
    decoded = read_records(experiment, [])[DEV].systems
    tokens = Tokens.load(made_by("tokens", experiment.tokens), experiment.recipe.tokens.type)
    error_rates: dict[str, float] = {}
    for name in PACKED:
        system = SYSTEMS[name]
        if name not in experiment.recipe.systems or system.phase in error_rates:
            continue
        weights = experiment.weights(system.phase)
        description = AVDescription(
            crop=read_json(weights.with_name("crop.json")),
            token_type=tokens.type,
            search=decoded[name].search,
            streams=system.only or "both",
        )
        pack(weights.with_name("packed"), description, tokens, weights, experiment.weights("lm"))
        error_rates[system.phase] = decoded[name].error_rate or 0.0
    if error_rates:
        link_best(experiment, min(error_rates, key=error_rates.__getitem__))
    else:
        log.info("  nothing to pack: the oracle needs more than a recording")
