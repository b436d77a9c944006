"""What runs inside the jobs of stages 5 and 6."""

from functools import partial

from espnet_ext.systems.shared.training_jobs import check_networks, lm_job, train_network
from espnet_ext.tasks.vsr import VSRTask

__all__ = ["check_job", "lm_job", "system_job"]

check_job = partial(check_networks, VSRTask)
system_job = partial(train_network, VSRTask)
