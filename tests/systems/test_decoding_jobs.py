import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from espnet_ext.files import read_json
from espnet_ext.inference.networks import LipReaderModel
from espnet_ext.systems.shared.shards import Input, Order, shard_job
from espnet_ext.systems.vsr.evaluation import Evaluation
from tests import tiny

GOLDEN = Path(__file__).parents[1] / "inference/golden/version_1"
IDS = [f"u{number}" for number in range(len(tiny.SENTENCES))]
SWEEP = [{"lm_weight": 0.4}, {"lm_weight": 0.0, "ctc_weight": 0.3}, {"greedy_ctc": True}, {"fast": True}]


def order_of(corpus, folder, ids, searches, batch_size=3, digest=""):
    """Of a job that decodes a ``tiny.Corpus`` with the weights in ``folder``. A trial's key is its place."""
    model = {
        "trainings": {"only": [folder / "model.safetensors", digest]},
        "tokens": [folder if (folder / "tokens.txt").exists() else corpus / "tokens", "word"],
        "lm": next(folder.glob("lm.safetensors"), None),
        "crop": tiny.CROP,
        "device": "cpu",
    }
    trials = {str(place): search for place, search in enumerate(searches)}
    return Order(
        decoder=Evaluation.DECODER,
        setup={"model": model, "batch_size": batch_size},
        crops=corpus / "crops",
        trials=trials,
        inputs={key: Input(key) for key in ids},
        wanted=dict.fromkeys(trials, ids),
    ).model_dump(mode="json")


@pytest.fixture
def decode(tmp_path):
    model = shutil.copytree(GOLDEN, tmp_path / "model")
    tiny.Corpus.write(tmp_path)

    def run(ids, **more):
        shard_job(order_of(tmp_path, model, ids, SWEEP, **more), str(tmp_path / "shard.json"))
        return [[found[key][0] for key in ids] for found in read_json(tmp_path / "shard.json")["results"].values()]

    return run


def counting(method):
    return patch.object(LipReaderModel, method, autospec=True, side_effect=getattr(LipReaderModel, method))


@pytest.mark.parametrize("batch_size", [1, 3])
def test_a_sweep_encodes_each_clip_once(decode, batch_size):
    with counting("_encode") as encode:
        assert decode(IDS, batch_size=batch_size) == [tiny.SENTENCES] * len(SWEEP)
    assert encode.call_count == len(IDS)


def test_networks_are_loaded_once_for_all_shards_and_again_when_they_change(decode, tmp_path):
    with counting("__init__") as load:
        decode(IDS[:2])
        decode(IDS[2:4])
        assert load.call_count == 1
        decode(IDS[4:], digest="of other weights")
        assert load.call_count == 2


def test_a_shard_is_asked_only_for_what_it_lacks(decode):
    decode(IDS[:5])
    with counting("_encode") as encode:
        assert decode(IDS) == [tiny.SENTENCES] * len(SWEEP)
    assert encode.call_count == len(IDS) - 5
