"""The default generator's seed and state, as in `torch.random`."""

from ._ops.random import get_rng_state, initial_seed, manual_seed, seed, set_rng_state
from ._ops.random.generator import fork_rng

__all__ = ["fork_rng", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]
