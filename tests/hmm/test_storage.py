import json
from dataclasses import replace

import numpy as np
import pytest

from espnet_ext.errors import UserError
from espnet_ext.hmm.decoder import Decoder, SearchSettings, stream_scores
from espnet_ext.hmm.features import STREAMS, FeatureSettings, observe
from espnet_ext.hmm.fmpe import Fmpe
from espnet_ext.hmm.graph import compile_graph
from espnet_ext.hmm.packed import Description, PackedHmm
from espnet_ext.hmm.reliability import CUES, WeightEstimator
from espnet_ext.hmm.storage import read_arrays, read_estimator, read_model, write_arrays, write_estimator, write_model
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.view import View
from tests.tiny_hmm import LEXICON, LOOP, SIZE, examples_of, random_mixtures, random_model

FEATURES = FeatureSettings(cepstra=4, view=View(crop=64, scale=0.25, colour=False), dct_side=4)
ESTIMATOR = WeightEstimator(
    np.zeros(CUES), np.ones(CUES), np.linspace(0, 0.1, 2 * CUES + 2).reshape(-1, 2), np.array(0.9)
)


def decoder(packed):
    graph = compile_graph(packed.grammar, packed.lexicon, packed.model.tree)
    return Decoder(packed.model, graph, packed.description.search, packed.estimator)


@pytest.fixture(scope="module")
def model():
    """It reads the first coefficients of FEATURES."""
    seen = observe(np.sin(np.arange(640.0)), np.zeros((1, 16, 16, 1), np.uint8), np.ones(1, bool), FEATURES)
    model, random = random_model(spread=3, contexts=True), np.random.default_rng(0)
    empty = Fmpe.at_zero(random_mixtures(random, 4, 1))
    for stream, (values, _) in seen.items():
        model = model.changing(stream, projection=np.eye(values.shape[1], SIZE))
    return model.changing("video", fmpe=replace(empty, matrix=random.normal(0, 0.005, empty.matrix.shape)))


def pack(model, folder):
    search = SearchSettings(audio_weight="dynamic", lm_weight=1, penalty=0, beam=100, most_tokens=5000)
    description = Description(crop=CropSettings(), features=FEATURES, search=search)
    packed = PackedHmm(description, model, LEXICON, LOOP, ESTIMATOR)
    packed.write(folder)
    return packed


def test_a_packed_model_decodes_as_before(model, tmp_path):
    before, after = pack(model, tmp_path / "packed"), PackedHmm.read(tmp_path / "packed")
    assert after.description == before.description
    for _, narrow, words, _ in examples_of(model, 3, vocabulary=["cab", "a"], dtype=np.float32):
        observations = {
            stream: own._replace(values=own.values @ model.streams[stream].projection.T.astype(np.float32))
            for stream, own in narrow.items()
        }
        scores = [
            decoder(each).joint(observations, stream_scores(each.model, observations)) for each in (before, after)
        ]
        np.testing.assert_array_equal(*scores)
        assert decoder(after).best(scores[1]).words() == decoder(before).best(scores[0]).words()
        assert decoder(after).best(scores[1]).texts() == list(words)


def put(place, value):
    def change(array):
        array = array.copy()
        array[place] = value
        return array

    return change


def rewrite(path, name, change):
    arrays, header = read_arrays(path)
    write_arrays(path, arrays | {name: change(arrays[name])}, header)


def test_every_array_is_checked_for_its_shape_and_type(model, tmp_path):
    path = tmp_path / "model.safetensors"
    write_model(path, model)
    arrays, header = read_arrays(path)
    accepted = []
    for name, array in arrays.items():
        wrong = {"empty": array[:0], "scalar": array.flat[0], "deeper": array[..., None], "half": array.astype("f2")}
        wrong |= {"bytes": array.astype(np.uint8)} | ({} if "projection" in name else {"short": array[:-1]})
        rest = {key: value for key, value in arrays.items() if key != name}
        for fault, damaged in {"absent": rest, **{key: rest | {name: each} for key, each in wrong.items()}}.items():
            write_arrays(path, damaged, header)
            try:
                read_model(path)
                accepted.append((name, fault))
            except UserError as error:
                assert str(path) in str(error)
    assert not accepted


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("stays", put(0, 1.0)),
        ("audio.means", put(0, np.nan)),
        ("audio.means", put(0, 1e200)),
        ("audio.variances", put(0, 0.0)),
        ("audio.variances", put(0, 1e-300)),
        ("video.regions.weights", put(0, -0.1)),
        ("audio.first", put(1, 10_000)),
        ("audio.first", put(1, 0)),
        ("audio.first", put([1, 2], [2**63 - 1, -2])),  # whose differences overflow to positive ones
        ("audio.offsets", lambda _: np.arange(3)),
        ("tree.phone_of", put(-1, 2**50)),
        ("tree.phone_of", put(0, -1)),
        ("tree.position_of", put([0, 1], [1, 0])),
        ("tree.lefts", put((0, 1), False)),
        ("tree.rights", lambda old: put(3, np.roll(old[3], 1))(old)),  # as many contexts, but some of them twice
    ],
)
def test_impossible_values_are_refused(model, tmp_path, name, change):
    write_model(tmp_path / "model", model)
    rewrite(tmp_path / "model", name, change)
    with pytest.raises(UserError, match="damaged"):
        read_model(tmp_path / "model")


@pytest.mark.parametrize("phones", [None, [], ["sil", "a", "b"], ["sil", "a", "a", "c"], ["sil", "a", "b", ["c"]]])
def test_wrong_phones_are_refused(model, tmp_path, phones):
    write_model(tmp_path / "model", model)
    arrays, header = read_arrays(tmp_path / "model")
    write_arrays(tmp_path / "model", arrays, header | {"phones": phones})
    with pytest.raises(UserError, match="damaged"):
        read_model(tmp_path / "model")


def test_other_files_are_refused(model, tmp_path):
    path = tmp_path / "model"
    write_model(path, model)
    whole, (arrays, header) = path.read_bytes(), read_arrays(path)
    for content in (b"", b"not a model", whole[:100], whole[:-1], whole + b"\0"):
        path.write_bytes(content)
        with pytest.raises(UserError, match="damaged"):
            read_model(path)
    write_arrays(path, arrays, header | {"format_version": 99})
    with pytest.raises(UserError, match="format_version 99"):
        read_model(path)
    write_estimator(path, ESTIMATOR)
    for other in (path, tmp_path, tmp_path / "absent"):
        with pytest.raises(UserError, match="damaged"):
            read_model(other)


@pytest.mark.parametrize(
    ("name", "change"), [("deviations", put(0, 0)), ("scale", np.negative), ("coefficients", np.transpose)]
)
def test_a_damaged_estimator_is_refused(tmp_path, name, change):
    write_estimator(tmp_path / "weigher", ESTIMATOR)
    rewrite(tmp_path / "weigher", f"weigher.{name}", change)
    with pytest.raises(UserError, match="damaged"):
        read_estimator(tmp_path / "weigher")


@pytest.mark.parametrize(
    "name", ["model.json", "model.safetensors", "weigher.safetensors", "lexicon.txt", "grammar.txt"]
)
def test_a_missing_part_is_named(model, tmp_path, name):
    pack(model, tmp_path / "packed")
    (tmp_path / "packed" / name).unlink()
    with pytest.raises(UserError, match=name):
        PackedHmm.read(tmp_path / "packed")


def test_parts_that_do_not_belong_together_are_refused(model, tmp_path):
    folder = tmp_path / "packed"
    description = pack(model, folder).description.model_dump(mode="json")
    for key, value in (("cepstra", 5), ("dct_side", 5)):
        changed = description | {"features": description["features"] | {key: value}}
        (folder / "model.json").write_text(json.dumps(changed))
        with pytest.raises(UserError, match="features"):
            PackedHmm.read(folder)
    pack(replace(model, streams={STREAMS[0]: model.streams[STREAMS[0]]}), folder)
    with pytest.raises(UserError, match="both streams"):
        PackedHmm.read(folder)
    pack(model, folder)
    (folder / "lexicon.txt").write_text("a a\nbe b\nka c a\n")
    with pytest.raises(UserError, match="lacks cab"):
        PackedHmm.read(folder)
