#!/bin/sh
# Trains on all nodes but the last, which stands by to take the ranks of a node that is lost.
#
#   sbatch deploy/train.sbatch train.py --lr 3e-4
#
# Flags of `standfast run` may come before the program. Each node gets a rank for each GPU (add
# --gpus-per-node), or else for each CPU of its task. `standfast` must be on the PATH, and the nodes
# must share this folder, and the home folder or STANDFAST_KEY.
#
#SBATCH --job-name=standfast
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --no-kill
set -u

# srun reports its worst task, and so would call a job failed that has outlived a node. The last
# node to finish has the job's status: 75 if it was saved in --checkpoint-dir and can be resumed.
STATUSES=$(mktemp "$PWD/.statuses-XXXXXX")
export STATUSES

# Neither the loss of a node nor the end of a task may end the others. The shells outlive the signals
# on which the job drains.
trap : TERM USR1
srun --no-kill --kill-on-bad-exit=0 --wait=0 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  sh -c 'trap : TERM USR1; standfast run "$@"; echo $? >>"$STATUSES"' \
  task --nnodes $((SLURM_JOB_NUM_NODES - 1)) "$@"
status=$(tail -n 1 "$STATUSES")
rm "$STATUSES"
exit "${status:-1}"
