"""Downloads weights, and keeps them where PyTorch does, so the two share one copy."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import urllib.parse
import urllib.request
import zipfile
from typing import Any

from tqdm import tqdm

from .api import load
from .atomic import replacing

HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")  # As in resnet18-f37072fd.pth.
_CHUNK = 1 << 17
_PATIENCE = 60  # Seconds of silence from the server.

_chosen_folder: list[str] = []


def _get_torch_home() -> str:
    cache = os.getenv("XDG_CACHE_HOME", os.path.join("~", ".cache"))
    return os.path.expanduser(os.getenv("TORCH_HOME", os.path.join(cache, "torch")))


def get_dir() -> str:
    """Return the folder for downloads: what `set_dir` chose, or else `hub` in `$TORCH_HOME`.

    >>> rushlight.hub.get_dir().endswith("hub")
    True
    """
    return _chosen_folder[0] if _chosen_folder else os.path.join(_get_torch_home(), "hub")


def set_dir(d: str | os.PathLike[str]) -> None:
    """Choose the folder for downloads.

    >>> rushlight.hub.set_dir(rushlight.hub.get_dir())
    """
    _chosen_folder[:] = [os.path.expanduser(d)]


def download_url_to_file(
    url: str, dst: str | os.PathLike[str], hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Download a file. It gets its name only if it is whole, and its SHA-256 has this prefix.

    >>> import os, pathlib
    >>> url = pathlib.Path(rushlight.__file__).as_uri()
    >>> rushlight.hub.download_url_to_file(url, os.devnull, progress=False)
    """
    request = urllib.request.Request(url, headers={"User-Agent": "torch.hub"})
    digest, count = hashlib.sha256(), 0
    with (
        urllib.request.urlopen(request, timeout=_PATIENCE) as response,
        replacing(os.path.expanduser(dst)) as file,
    ):
        size = int(response.headers.get("Content-Length", 0))
        with tqdm(total=size or None, disable=not progress, unit="B", unit_scale=True) as bar:
            while chunk := response.read(_CHUNK):
                count += file.write(chunk)
                digest.update(chunk)
                bar.update(len(chunk))
        if count < size:
            raise RuntimeError(f"the download of {url} ended after {count:,} of {size:,} bytes")
        if not digest.hexdigest().startswith(hash_prefix or ""):
            raise RuntimeError(
                f'invalid hash value (expected "{hash_prefix}", got "{digest.hexdigest()}")'
            )


def load_state_dict_from_url(
    url: str,
    model_dir: str | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = False,
) -> Any:
    """Do `load` on a download, which is kept in `model_dir` for the next time.

    With `check_hash`, a name such as `resnet18-f37072fd.pth` gives the start of the file's SHA-256.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rushlight.save({"w": rushlight.ones(1)}, path := pathlib.Path(folder, "model.pth"))
    ...     rushlight.hub.load_state_dict_from_url(path.as_uri(), folder)
    {'w': tensor([1.])}
    """
    folder = model_dir or os.path.join(get_dir(), "checkpoints")
    name = file_name or os.path.basename(urllib.parse.urlparse(url).path)
    if not os.path.exists(path := os.path.join(folder, name)):
        os.makedirs(folder, exist_ok=True)
        print(f'Downloading: "{url}" to {path}', file=sys.stdout)
        named_hash = HASH_REGEX.search(name) if check_hash else None
        download_url_to_file(url, path, named_hash[1] if named_hash else None, progress)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if len(names := archive.namelist()) == 1 and not names[0].endswith(".npy"):
                with archive.open(names[0]) as file:  # Old weights were published zipped.
                    return load(file, map_location, weights_only=weights_only)
    return load(path, map_location, weights_only=weights_only)
