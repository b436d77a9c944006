"""What runs inside the jobs of stages 7 to 9."""

from functools import partial

from espnet_ext.systems.shared.training_jobs import check_networks, train_network
from espnet_ext.tasks.avsr import AVSRTask

check_job = partial(check_networks, AVSRTask)
phase_job = partial(train_network, AVSRTask)
