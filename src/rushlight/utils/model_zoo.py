"""The older name for loading published weights."""

from tqdm import tqdm

from .._files.hub import load_state_dict_from_url as load_url

__all__ = ["load_url", "tqdm"]
