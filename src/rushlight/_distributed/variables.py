"""The environment variables that launchers set: MPI's, which are read, and `torchrun`'s."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping

ACROSS_MACHINES = (
    "Ranks on several machines must be started by MPI, with one process for each: "
    "`mpiexec -n RANKS -hosts A,B rushlight run SCRIPT`, or `srun rushlight run SCRIPT`."
)
LOOPBACK, USUAL_PORT = "127.0.0.1", "29500"

OWNER = "RUSHLIGHT_RANK_PID"  # A launcher's variables reach a rank's children too.
_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_PREFIXES = ("PMI_", "PMIX_", "OMPI_COMM_", "MPI_LOCAL", "HYDI_", "SLURM_")


def launched_size() -> int:
    """Return how many processes `mpiexec` or `srun` started, if this is one of them, or else 0."""
    processes = sys.modules.get("multiprocessing")
    if processes and processes.parent_process():
        return 0
    if os.environ.get(OWNER, str(os.getpid())) != str(os.getpid()):
        return 0
    size = next((int(os.environ[name]) for name in _SIZES if name in os.environ), 0)
    is_shell = size == 1 and "SLURM_STEP_NUM_TASKS" in os.environ  # As from `srun --pty bash`.
    return 0 if is_shell else size


def without_launchers(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in environment.items() if not name.startswith(_PREFIXES)}


def torchrun_variables(rank: int, machines: list[list[int]], run: str) -> dict[str, str]:
    """Return a rank's variables, given the ranks of each machine."""
    (machine,) = [number for number, ranks in enumerate(machines) if rank in ranks]
    size = sum(map(len, machines))
    variables = {
        "RANK": rank,
        "WORLD_SIZE": size,
        "LOCAL_RANK": machines[machine].index(rank),
        "LOCAL_WORLD_SIZE": len(machines[machine]),
        "GROUP_RANK": machine,
        "GROUP_WORLD_SIZE": len(machines),
        "ROLE_NAME": "default",
        "ROLE_RANK": rank,
        "ROLE_WORLD_SIZE": size,
        "TORCHELASTIC_RUN_ID": run,
        "TORCHELASTIC_RESTART_COUNT": 0,
        "TORCHELASTIC_MAX_RESTARTS": 0,
    }
    return {name: str(value) for name, value in variables.items()}
