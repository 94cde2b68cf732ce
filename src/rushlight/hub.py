"""Published weights and models, as in `torch.hub`."""

from urllib.parse import urlparse

from tqdm import tqdm

from ._files.hub import (
    HASH_REGEX,
    _get_torch_home,
    download_url_to_file,
    get_dir,
    load_state_dict_from_url,
    set_dir,
)
from ._files.repositories import load
from ._stand_in.on_demand import publish as _publish

__all__ = [
    "HASH_REGEX",
    "_get_torch_home",
    "download_url_to_file",
    "get_dir",
    "load",
    "load_state_dict_from_url",
    "set_dir",
    "tqdm",
    "urlparse",
]

_publish(__name__)
