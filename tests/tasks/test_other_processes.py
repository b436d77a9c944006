"""Training in spawned processes, which know only what importing the task tells them."""

import os
import subprocess
import sys

import torch

from espnet_ext.files import read_json, write_json
from tests.systems.test_decoding_jobs import order_of

PLUGIN = """
import torch
from espnet_ext.nets.frontend import VideoFrontend


class Flat(VideoFrontend):
    def __init__(self, picture_size, picture_channels, width):
        super().__init__()
        self.linear = torch.nn.Linear(picture_channels * picture_size**2, width)

    def output_size(self):
        return self.linear.out_features

    def forward(self, clips, lengths):
        return self.linear(clips.flatten(2)), lengths
"""

# ESPnet spawns one process for each GPU. This does the same for two CPU ranks.
TWO_RANKS = """
import sys
from pathlib import Path

import torch

from espnet_ext.files import read_json
from espnet_ext.systems.vsr import training_jobs
from espnet_ext.tasks.vsr import VSRTask


def rank_main(rank, args, rendezvous):
    vars(args).update(dist_rank=rank, dist_world_size=2, dist_backend="gloo", dist_init_method=rendezvous)
    args.distributed, args.multiprocessing_distributed = True, False
    VSRTask.main_worker(args)


def spawn(args):
    torch.multiprocessing.spawn(rank_main, (args, Path(sys.argv[1]).with_suffix(".meet").as_uri()), nprocs=2)


if __name__ == "__main__":
    VSRTask.main = spawn
    training_jobs.system_job(**read_json(Path(sys.argv[1])))
"""


def install_plugin(site):
    (site / "flat-1.dist-info").mkdir(parents=True)
    (site / "flat-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: flat\nVersion: 1\n")
    (site / "flat-1.dist-info/entry_points.txt").write_text("[espnet_ext.frontend]\nflat = flat_frontend:Flat\n")
    (site / "flat_frontend.py").write_text(PLUGIN)
    return site / "flat_frontend.py"


def test_a_users_frontend_trains_on_two_ranks_resumes_and_decodes(corpus, tmp_path):
    site = tmp_path / "site"
    install_plugin(site)
    (tmp_path / "two_ranks.py").write_text(TWO_RANKS)

    def python(*words):
        environment = os.environ | {"PYTHONPATH": str(site), "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
        done = subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stderr

    system = tmp_path / "system"
    config = {"frontend": "flat", "frontend_conf": {"width": 16}, "num_iters_per_epoch": 2}
    for epochs in (1, 2):
        order = tmp_path / f"{epochs}.json"
        write_json(order, corpus.job_arguments(system, max_epoch=epochs, keep_nbest_models=1, **config))
        log = python(tmp_path / "two_ranks.py", order)
    assert "2epoch results" in log
    assert "1epoch results" not in log
    assert "frontend.linear.weight" in torch.load(system / "train/2epoch.pth")

    arguments = {"order": order_of(corpus.folder, system, ["u0", "u1"], [{}]), "shard": str(tmp_path / "decoded.json")}
    job = {"function": "espnet_ext.systems.shared.shards:shard_job", "arguments": arguments, "stamp": ""}
    write_json(tmp_path / ".jobs/decode.json", job)
    python("-m", "espnet_ext.pipeline.worker", tmp_path, "decode")
    decoded = read_json(tmp_path / "decoded.json")
    assert (list(decoded["results"]["0"]), decoded["failures"]) == (["u0", "u1"], {})
