import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from espnet_ext.files import read_json, replacing
from espnet_ext.inference.recogniser import Networks
from espnet_ext.systems.vsr.decoding_jobs import shard_job
from tests import tiny

GOLDEN = Path(__file__).parents[1] / "inference/golden/version_1"
IDS = [f"u{number}" for number in range(len(tiny.SENTENCES))]
SWEEP = [{"lm_weight": 0.4}, {"lm_weight": 0.0, "ctc_weight": 0.3}, {"greedy_ctc": True}, {"fast": True}]


@pytest.fixture
def decode(tmp_path):
    model = shutil.copytree(GOLDEN, tmp_path / "model")
    tiny.Corpus.write(tmp_path)
    files = {"weights": str(model / "model.safetensors"), "lm_weights": str(model / "lm.safetensors")}
    networks = {"token_dir": str(model), "token_type": "word", "device": "cpu", **files}

    def run(ids, batch_size=3):
        shard_job(networks, str(tmp_path / "crops"), batch_size, ids, SWEEP, str(tmp_path / "shard.json"))
        searches = read_json(tmp_path / "shard.json")["searches"]
        return [[text for text, _ in search["transcripts"].values()] for search in searches]

    return run


def counting(method):
    return patch.object(Networks, method, autospec=True, side_effect=getattr(Networks, method))


@pytest.mark.parametrize("batch_size", [1, 3])
def test_a_sweep_encodes_each_clip_once(decode, batch_size):
    with counting("encode") as encode:
        assert decode(IDS, batch_size) == [tiny.SENTENCES] * len(SWEEP)
    assert encode.call_count == len(IDS)


def test_networks_are_loaded_once_for_all_shards_and_again_when_they_change(decode, tmp_path):
    with counting("__init__") as load:
        decode(IDS[:2])
        decode(IDS[2:4])
        assert load.call_count == 1
        with replacing(tmp_path / "model/lm.safetensors") as scratch:
            shutil.copyfile(GOLDEN / "lm.safetensors", scratch)
        decode(IDS[:2])
        assert load.call_count == 2
