# shellcheck shell=bash
# Where jobs run. Edit this file for every recipe, or put a cmd.sh beside one run.sh with the lines that differ.
# See docs/cluster.md.

export AVSR_BACKEND=${AVSR_BACKEND:-"local"} # local, slurm, or cmd for a Kaldi-style launcher

# sbatch's options for every job, as "--account=myproject --partition=main".
export AVSR_SLURM=${AVSR_SLURM:-""}
# More for each kind of job. GPUs are requested from --ngpu; a --gres here replaces that request.
export AVSR_SLURM_CROP=${AVSR_SLURM_CROP:-"--time=4:00:00 --mem=4G"}
export AVSR_SLURM_LM=${AVSR_SLURM_LM:-"--time=12:00:00 --mem=16G --cpus-per-task=2"}
export AVSR_SLURM_TRAIN=${AVSR_SLURM_TRAIN:-"--time=24:00:00"} # with 6 CPUs and 32G for each GPU, unless you give your own
export AVSR_SLURM_DECODE=${AVSR_SLURM_DECODE:-"--time=4:00:00 --mem=16G"}

# The most GPUs that a run uses or queues for at once. Empty means 16, or one training's if that has more.
export AVSR_MAX_GPUS=${AVSR_MAX_GPUS:-""}

# The launcher, as "queue.pl --mem 4G". AVSR_CMD_CROP, _LM, _TRAIN and _DECODE replace it for one kind of job.
export AVSR_CMD=${AVSR_CMD:-""}
