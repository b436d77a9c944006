"""``python -m tests.tasks.on_ranks FILE`` runs the trainings pickled there, each on its number of CPU ranks."""

import pickle
import sys
from pathlib import Path

import torch
import torch._dynamo  # noqa: F401  (or every rank imports it, which takes longer than the training)


def rank_main(rank, ranks, task, args):
    meeting = f"file://{args.output_dir}.meet"
    vars(args).update(dist_rank=rank, dist_world_size=ranks, dist_backend="gloo", dist_init_method=meeting)
    args.distributed, args.multiprocessing_distributed = True, False
    task.main_worker(args)


if __name__ == "__main__":
    for ranks, task, args in pickle.loads(Path(sys.argv[1]).read_bytes()):
        Path(args.output_dir).mkdir(parents=True)
        torch.multiprocessing.start_processes(rank_main, (ranks, task, args), ranks, start_method="fork")
