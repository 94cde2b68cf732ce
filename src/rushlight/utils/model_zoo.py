"""The older name for loading published weights."""

from .._files.hub import load_state_dict_from_url as load_url
from .._files.hub import tqdm

__all__ = ["load_url", "tqdm"]
