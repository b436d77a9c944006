"""A model as one safetensors file: arrays and the names of its phones, and nothing that runs when it is read."""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from espnet_ext.errors import UserError
from espnet_ext.files import replacing
from espnet_ext.hmm.corpus import Arrays
from espnet_ext.hmm.features import STREAMS
from espnet_ext.hmm.fmpe import CONTEXTS, Fmpe
from espnet_ext.hmm.lexicon import SILENCE
from espnet_ext.hmm.mixtures import Mixtures
from espnet_ext.hmm.model import Hmm, StreamModel
from espnet_ext.hmm.reliability import CUES, WeightEstimator
from espnet_ext.hmm.tree import POSITIONS, SILENT, Tree
from espnet_ext.versions import check_version

FORMAT_VERSION = 1
_HEADER = "hmm"
_TREE = ("phone_of", "position_of", "lefts", "rights")
_SMALLEST, _LARGEST = 1e-12, 1e12  # far beyond any trained value, and scores still fit in float32
_REAL, _WHOLE, _MASK = (np.float32, np.float64), (np.int32, np.int64), (np.bool,)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], header: Any = None) -> None:
    whole = {name: np.asarray(value, order="C") for name, value in arrays.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(whole, {_HEADER: json.dumps(header)}))


def read_arrays(path: Path) -> tuple[Arrays, Any]:
    try:
        with safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in file.offset_keys()}, json.loads(file.metadata()[_HEADER])
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise _damaged(path, error) from None


def _damaged(path: Path, reason: object) -> UserError:
    return UserError(f"{path} is missing, damaged or not of an hmm1 recipe ({reason}). Copy or make it again.")


def _parts(prefix: str, value: Any) -> Arrays:
    return {f"{prefix}.{field.name}": getattr(value, field.name) for field in fields(value)}


def _whole[Kind](kind: type[Kind], prefix: str, arrays: Arrays) -> Kind:
    return kind(*(arrays.pop(f"{prefix}.{field.name}") for field in fields(kind)))  # type: ignore[arg-type]


def _write(path: Path, arrays: Arrays, **header: Any) -> None:
    write_arrays(path, arrays, {"format_version": FORMAT_VERSION, **header})


def _read(path: Path) -> tuple[Arrays, dict[str, Any]]:
    arrays, header = read_arrays(path)
    check_version(path, header.get("format_version") if isinstance(header, dict) else None, FORMAT_VERSION)
    if not all(float(np.abs(each).max(initial=0)) < _LARGEST for each in arrays.values() if each.dtype.kind == "f"):
        raise _damaged(path, "a value is too large, or not a number")
    return arrays, header


def write_model(path: Path, model: Hmm) -> None:
    arrays = {"stays": model.stays} | {f"tree.{name}": getattr(model.tree, name) for name in _TREE}
    for stream, own in model.streams.items():
        arrays |= {f"{stream}.offsets": own.offsets, f"{stream}.projection": own.projection}
        arrays |= _parts(stream, own.mixtures)
        if own.fmpe:
            arrays |= {f"{stream}.fmpe": own.fmpe.matrix} | _parts(f"{stream}.regions", own.fmpe.regions)
    _write(path, arrays, phones=model.tree.phones)


def _is(array: np.ndarray, types: tuple[type, ...], *shape: int) -> bool:
    return array.dtype in types and array.shape == shape and array.size > 0


def _mixtures_fit(mixtures: Mixtures, states: int, dimensions: int) -> bool:
    count, first = len(mixtures.weights), mixtures.first
    return bool(
        _is(first, _WHOLE, states + 1)
        and (first[0], first[-1]) == (0, count)
        and (first[1:] > first[:-1]).all()
        and _is(mixtures.weights, _REAL, count)
        and all(_is(each, _REAL, count, dimensions) for each in (mixtures.means, mixtures.variances))
        and min(mixtures.variances.min(), mixtures.weights.min()) > _SMALLEST
    )


def _stream_fits(own: StreamModel, states: int) -> bool:
    (inputs, size), fmpe = own.projection.shape, own.fmpe
    if fmpe and not (
        _is(fmpe.matrix, _REAL, len(fmpe.matrix), size + 1, len(CONTEXTS) * size)
        and _mixtures_fit(fmpe.regions, len(fmpe.matrix), size)
    ):
        return False
    return (
        _is(own.offsets, _WHOLE, len(own.offsets))
        and _is(own.projection, _REAL, inputs, size)
        and inputs % len(own.offsets) == 0
        and _mixtures_fit(own.mixtures, states, size)
    )


def _tree_fits(tree: Tree) -> bool:
    """Every context must reach one state for each position, in their order."""
    states, phones = tree.state_count, len(tree.phones)
    if not (
        all(isinstance(phone, str) for phone in tree.phones)
        and len(set(tree.phones)) == phones
        and tree.phones[SILENT] == SILENCE
        and all(_is(each, _WHOLE, states) for each in (tree.phone_of, tree.position_of))
        and all(_is(each, _MASK, states, phones) for each in (tree.lefts, tree.rights))
        and np.isin(tree.phone_of, range(phones)).all()
        and np.isin(tree.position_of, range(POSITIONS)).all()
    ):
        return False
    roots = POSITIONS * tree.phone_of + tree.position_of
    members = (roots == root for root in range(POSITIONS * phones))
    reached = (tree.lefts[each].T.astype(np.float32) @ tree.rights[each] for each in members)  # (phones, phones)
    return bool((np.diff(roots) >= 0).all()) and all((each == 1).all() for each in reached)


def _is_consistent(model: Hmm) -> bool:
    """The compiled loops do not check their indices."""
    states = model.tree.state_count
    return bool(
        _tree_fits(model.tree)
        and _is(model.stays, _REAL, states)
        and ((model.stays > 0) & (model.stays < 1)).all()
        and model.streams
        and all(_stream_fits(own, states) for own in model.streams.values())
    )


def read_model(path: Path) -> Hmm:
    arrays, header = _read(path)
    try:
        streams = {}
        for stream in STREAMS:
            if f"{stream}.offsets" in arrays:
                fmpe = None
                if f"{stream}.fmpe" in arrays:
                    fmpe = Fmpe(_whole(Mixtures, f"{stream}.regions", arrays), arrays.pop(f"{stream}.fmpe"))
                offsets, projection = arrays.pop(f"{stream}.offsets"), arrays.pop(f"{stream}.projection")
                streams[stream] = StreamModel(offsets, projection, _whole(Mixtures, stream, arrays), fmpe)
        tree = Tree(tuple(header["phones"]), *(arrays.pop(f"tree.{name}") for name in _TREE))
        model = Hmm(tree, arrays.pop("stays"), streams)
        if arrays or not _is_consistent(model):
            raise _damaged(path, "its parts do not fit together")
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise _damaged(path, f"at {error}") from None
    return model


def write_estimator(path: Path, estimator: WeightEstimator) -> None:
    _write(path, _parts("weigher", estimator))


def read_estimator(path: Path) -> WeightEstimator:
    arrays, _ = _read(path)
    shapes = {"centres": (CUES,), "deviations": (CUES,), "coefficients": (CUES + 1, len(STREAMS)), "scale": ()}
    if {name: each.shape for name, each in arrays.items()} != {f"weigher.{key}": each for key, each in shapes.items()}:
        raise _damaged(path, "its parts do not fit together")
    estimator = _whole(WeightEstimator, "weigher", arrays)
    if min(estimator.deviations.min(), estimator.scale) < _SMALLEST:
        raise _damaged(path, "a value is not positive")
    return estimator
