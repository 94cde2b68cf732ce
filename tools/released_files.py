"""Has the latest release write the files and pickles that every later one must open.

    python tools/released_files.py

They go in one archive under tests/files/released/, with the release's own `describe` of each. The
tests take `describe`, `LAYERS` and the classes from here, so archives name this module for good.
"""

from __future__ import annotations

import collections
import functools
import importlib
import io
import json
import math
import pickle
import pkgutil
import tarfile
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import release
import rushlight
from rushlight import nn
from rushlight.nn import functional

FOLDER = release.ROOT / "tests" / "files" / "released"
PROTOCOLS = (0, 2, 4, 5)
_BLOCK_BYTES = {"q4_1": 20, "q5_0": 22, "q5_1": 24, "q4_k": 144, "q5_k": 176, "q6_k": 210}
_METADATA = {"name": "é", "layers": 2, "rate": 0.5, "seed": np.uint64(7), "tokens": ["a", "b"]}


class Point(NamedTuple):
    x: Any
    y: Any


class Image(rushlight.Tensor):
    pass


class Net(nn.Module):
    """A program's own model, with tied weights, buffers, hooks and their handles."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second, self.act = nn.Linear(4, 4), nn.Linear(4, 4), rushlight.tanh
        self.second.weight, self.absent = self.first.weight, None
        self.register_parameter("unset", None)
        self.register_buffer("shift", ramp(4), persistent=False)
        self.scale = nn.Buffer(ramp(4))
        self.frozen = nn.Parameter(ramp(4), requires_grad=False)
        self.listed = nn.ParameterList([ramp(4), ramp(4)])
        self.named = nn.ParameterDict({"b": ramp(4), "a": ramp(4)})
        self.blocks = nn.ModuleList([nn.ModuleDict({"norm": nn.LayerNorm(4)})])
        self.first.register_forward_pre_hook(_doubled, with_kwargs=True)
        self.handle = self.second.register_forward_hook(_negated, always_call=True)

    def forward(self, x: Any) -> Any:
        x = self.second(self.act(self.first(x))) * self.scale + self.shift + self.frozen
        return self.blocks[0]["norm"](x * sum(self.listed) + sum(self.named.values()))


def _doubled(module: Any, args: Any, kwargs: Any) -> Any:
    return (args[0] * 2,), kwargs


def _negated(module: Any, args: Any, result: Any) -> Any:
    return -result


def ramp(*shape: int) -> Any:
    """Return uneven values between -1 and 1, which every release computes exactly."""
    values = (np.arange(math.prod(shape), dtype=np.float32) * 37 % 61 - 30) / 32
    return rushlight.tensor(values.reshape(shape))


def describe(thing: Any) -> Any:
    """Return what a program can see of a thing, as JSON has it."""
    kind = type(thing).__name__
    if isinstance(thing, rushlight.Tensor):
        values = thing.dequantize() if thing.is_quantized else thing
        added = {name: each for name, each in vars(thing).items() if name[0] != "_"}
        layout = f"{thing.dtype} {thing.scheme} {list(thing.shape)} {thing.stride()}"
        return [kind, layout, thing.requires_grad, repr(values.tolist()), describe(added)]
    if isinstance(thing, rushlight.TypedStorage | rushlight.UntypedStorage):
        return [kind, str(getattr(thing, "dtype", "")), thing.tolist()]
    if isinstance(thing, rushlight.Generator):
        twin = rushlight.Generator()
        twin.set_state(thing.get_state())
        return [thing.initial_seed(), str(thing.device), rushlight.rand(4, generator=twin).tolist()]
    if isinstance(thing, dict):
        items = [[repr(key), describe(each)] for key, each in thing.items()]
        return [kind, items, repr(getattr(thing, "metadata", None))]
    if isinstance(thing, list | tuple):
        return [[*getattr(thing, "_fields", [kind])], [describe(each) for each in thing]]
    return repr(thing)


def _in_each_type() -> dict[str, Any]:
    types = {each for each in vars(rushlight).values() if isinstance(each, rushlight.dtype)}
    found = {str(dtype): (ramp(2, 3) * 9 + 9).to(dtype) for dtype in sorted(types, key=str)}
    extremes = rushlight.tensor([math.nan, math.inf, -0.0, 1e-45])
    return found | {"extremes": extremes, "imaginary": rushlight.complex(ramp(2), -ramp(2))}


def _views() -> dict[str, Any]:
    x = ramp(4, 6)
    return {
        "whole": x,
        "transposed": x.T,
        "stepped": x[1:, ::2],
        "reversed": x[::-1],
        "expanded": x[0, :2].expand(3, 2),
        "scalar": x[1, 1],
        "empty": x[:0],
        "retyped": x.view(rushlight.int16)[1],
        "channels last": ramp(1, 2, 2, 2).contiguous(memory_format=rushlight.channels_last),
    }


def _quantized() -> dict[str, Any]:
    from rushlight._files.quantized import put_together  # Else only `load` gives these schemes.

    x, scales, points = ramp(2, 32), rushlight.tensor([0.5, 0.25]), rushlight.tensor([3, 5])
    found = {scheme: rushlight.quantize(x, scheme) for scheme in ("int8", "q8_0", "q4_0")}
    for dtype in (rushlight.qint8, rushlight.quint8):
        found[f"{dtype}"] = rushlight.quantize_per_tensor(x, 0.125, 9, dtype)
        found[f"{dtype} by row"] = rushlight.quantize_per_channel(x, scales, points, 0, dtype)
    for scheme, size in _BLOCK_BYTES.items():
        blocks, width = (ramp(size) * 32 + 30).byte(), 256 if scheme[-1] == "k" else 32
        found[scheme] = put_together({"scheme": scheme, "shape": [1, width]}, {"blocks": blocks})
    return found | {f"{name} view": each[:, 3:7].T for name, each in found.items()}


def _results() -> dict[str, Any]:
    x, array_api = ramp(2, 2), importlib.import_module("rushlight.array_api")
    kinds = {name: kind for name, kind in vars(rushlight.return_types).items() if name[0] != "_"}
    found = {name: kind._make([x] * len(kind._fields)) for name, kind in kinds.items()}
    for name in ("unique_all", "unique_counts", "unique_inverse"):
        found[name] = getattr(array_api, name)(x)
    found |= {name: getattr(rushlight, name)(x, x) for name in ("gels", "gesv")}
    return found | {"pstrf": rushlight.pstrf(rushlight.eye(2)), "own": Point(x, 1)}


def _with_label(thing: Any) -> Any:
    thing.label = "first"
    return thing


def tensors() -> dict[str, dict[str, Any]]:
    """Return the groups that every format is asked to hold."""
    return {"types": _in_each_type(), "views": _views(), "quantized": _quantized()}


def objects() -> dict[str, Any]:
    """Return what only `pickle` and PyTorch's format may hold."""
    x, generator = ramp(4), rushlight.Generator().manual_seed(7)
    rushlight.rand(5, generator=generator)
    rushlight.save({"x": x}, file := io.BytesIO(), format="gguf", metadata=_METADATA)
    formats = [rushlight.contiguous_format, rushlight.preserve_format, rushlight.channels_last]
    return {
        **{f"result {name}": result for name, result in _results().items()},
        "small view": rushlight.arange(20_000)[5:8],
        "labelled": _with_label(ramp(2)),
        "subclass": _with_label(x.as_subclass(Image)),
        "parameter": _with_label(nn.Parameter(x)),
        "parameter view": nn.Parameter(x[1::2]),
        "parameter by class": x.as_subclass(nn.Parameter),
        "frozen parameter": [nn.Parameter(each, False) for each in (x, x.long())],
        "quantized parameter": nn.Parameter(rushlight.quantize(ramp(32), "q8_0")),
        "buffer": nn.Buffer(x, persistent=False),
        "storages": [x, x.storage(), x.bfloat16().storage()],
        "bytes": x.untyped_storage(),
        "size": x.shape,
        "dtypes": [each.dtype for each in _in_each_type().values()],
        "devices": [rushlight.device(name) for name in ("cpu", "cuda", "cuda:1")],
        "constants": [rushlight.strided, rushlight.qint8, rushlight.per_channel_affine, *formats],
        "limits": [rushlight.finfo(rushlight.float16), rushlight.iinfo(rushlight.int8)],
        "generator": generator,
        "random state": [generator.get_state(), rushlight.rand(4, generator=_twin(generator))],
        "loaded": rushlight.load(io.BytesIO(file.getvalue())),
        "packed": nn.utils.rnn.pack_sequence([ramp(1, 2), ramp(2, 2)], enforce_sorted=False),
        "keys": nn.Linear(1, 1).load_state_dict({}, strict=False),
        "errors": [rushlight.linalg.LinAlgError("a"), rushlight.cuda.OutOfMemoryError("b")],
        "containers": [
            collections.OrderedDict(a=collections.Counter("a"), b=collections.defaultdict(list)),
            [collections.deque([1], 2), {1}, frozenset([2]), range(3), slice(2), b"\xff", 1j],
            [np.arange(6).reshape(2, 3).T, np.float32(2), np.array(["ab"]), bytearray(b"a"), 2**70],
        ],
    }


def _twin(generator: Any) -> Any:
    return pickle.loads(pickle.dumps(generator))


def _layers() -> dict[str, tuple[Any, list[Any]]]:
    """Return what makes each layer, and its arguments. A tuple stands for a ramp of that shape."""
    found: dict[str, Any] = {}

    def add(names: str, inputs: list[Any], *args: Any, **kwargs: Any) -> None:
        for name in names.split():
            found[name] = functools.partial(getattr(nn, name), *args, **kwargs), inputs

    row, steps, classes = (2, 4), (3, 2, 4), np.array([1, 3])
    add("CELU ELU GELU GLU SELU Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid Mish", [row])
    add("PReLU ReLU ReLU6 Sigmoid SiLU Softplus Softsign Tanh Dropout Flatten Identity", [row])
    add("Softmax LogSoftmax", [row], 1)
    add("Threshold", [row], 0.1, 2.0)
    add("Linear RNNCell GRUCell LSTMCell", [row], 4, 2)
    add("LayerNorm RMSNorm", [row], 4)
    add("Unflatten", [row], 1, (2, 2))
    add("Embedding", [classes], 4, 2, padding_idx=1)
    add("RNN GRU LSTM", [steps], 4, 2, num_layers=2, bidirectional=True)
    add("MultiheadAttention", [steps] * 3, 4, 2, add_bias_kv=True)
    add("TransformerEncoderLayer", [steps], 4, 2, 4, activation="gelu")
    add("TransformerDecoderLayer", [steps] * 2, 4, 2, 4, activation=functional.silu)
    add("Transformer", [steps] * 2, 4, 2, 1, 1, 4)
    pair = [row, np.full(row, 0.25, np.float32)]
    add("CosineSimilarity PairwiseDistance BCEWithLogitsLoss HuberLoss L1Loss MSELoss", pair)
    add("SmoothL1Loss KLDivLoss", pair, reduction="sum")
    add("BCELoss", [pair[1], pair[1] * 2])
    add("CrossEntropyLoss NLLLoss", [row, classes])
    for rank in (1, 2, 3):
        image = [(2, 4, *[2] * rank)]
        add(f"Conv{rank}d ConvTranspose{rank}d", image, 4, 2, 2)
        add(f"BatchNorm{rank}d InstanceNorm{rank}d", image, 4, affine=True)
        add(f"AvgPool{rank}d MaxPool{rank}d", image, 2)
        add(f"AdaptiveAvgPool{rank}d AdaptiveMaxPool{rank}d", image, 1)
        add(f"ReflectionPad{rank}d ReplicationPad{rank}d ZeroPad{rank}d", image, 1)
        add(f"ConstantPad{rank}d", image, 1, 0.5)
        add(f"Dropout{rank}d", image)
    image = [(1, 4, 2, 2)]
    add("GroupNorm", image, 2, 4)
    add("LocalResponseNorm PixelShuffle PixelUnshuffle Unfold", image, 2)
    add("Fold", [(1, 4, 4)], 3, 2)
    add("Upsample UpsamplingBilinear2d UpsamplingNearest2d", image, scale_factor=2)

    def linear() -> Any:
        return nn.Linear(4, 2)

    def quantized() -> Any:
        layer = nn.Linear(32, 2)
        layer.weight = nn.Parameter(rushlight.quantize(ramp(2, 32), "q8_0"), requires_grad=False)
        return layer

    encoder, decoder = (found[f"Transformer{side}Layer"][0] for side in ("Encoder", "Decoder"))
    return found | {
        "TransformerEncoder": (lambda: nn.TransformerEncoder(encoder(), 2), [steps]),
        "TransformerDecoder": (lambda: nn.TransformerDecoder(decoder(), 2), [steps] * 2),
        "Sequential": (lambda: nn.Sequential(linear(), nn.ReLU(inplace=True)), [row]),
        "DataParallel": (lambda: nn.DataParallel(linear()), [row]),
        "own": (Net, [row]),
        "compiled": (lambda: rushlight.compile(linear()), [row]),
        "quantized": (quantized, [(2, 32)]),
        "weight_norm": (lambda: nn.utils.weight_norm(linear()), [row]),
        "whole weight_norm": (lambda: nn.utils.weight_norm(linear(), dim=None), [row]),
        "parametrized": (lambda: nn.utils.parametrizations.weight_norm(linear()), [row]),
        "projected": (lambda: nn.LSTM(4, 4, proj_size=2, batch_first=True), [steps]),
        "tracking": (lambda: nn.InstanceNorm1d(2, track_running_stats=True), [steps]),
        "untracked": (lambda: nn.BatchNorm1d(4, track_running_stats=False), [row]),
        "circular": (lambda: nn.Conv1d(2, 2, 3, padding="same", padding_mode="circular"), [steps]),
        "two widths": (lambda: nn.MultiheadAttention(4, 2, vdim=2), [steps, steps, (3, 2, 2)]),
        "weighted loss": (lambda: nn.CrossEntropyLoss(ramp(4).abs()), [row, classes]),
    }


LAYERS = _layers()


def inputs_of(name: str) -> list[Any]:
    return [ramp(*x) if type(x) is tuple else rushlight.tensor(x) for x in LAYERS[name][1]]


def first_of(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) else result


def label(thing: Any) -> str:
    return getattr(thing, "__name__", None) or repr(thing)


def _references() -> dict[str, str]:
    """Return the pickle of each public class, function, method and constant, with its `label`."""
    found = [module.name for module in pkgutil.walk_packages(rushlight.__path__, "rushlight.")]
    homes = ["rushlight", *[name for name in found if "._" not in name]]
    pickles = {}
    for holder in [*map(importlib.import_module, homes), rushlight.Tensor, nn.Module]:
        for name in [name for name in dir(holder) if name[0] != "_"]:
            try:
                if pickle.loads(data := pickle.dumps(thing := getattr(holder, name), 4)) is thing:
                    pickles[data.decode("latin-1")] = label(thing)
            except (pickle.PicklingError, AttributeError, TypeError):
                continue
    return pickles


def _save_in(folder: Path, name: str, thing: Any, suffix: str, **options: Any) -> None:
    """Save as much as the format holds."""

    def is_held(part: Any) -> bool:
        try:
            rushlight.save(part, io.BytesIO(), format=suffix.partition(".")[0])
        except (TypeError, ValueError):
            return False
        return True

    if suffix not in ("pt", "npy"):
        thing = {key: each for key, each in thing.items() if is_held({key: each})}
    if is_held(thing):
        rushlight.save(thing, folder / f"{name}.{suffix}", **options)


def opened(path: Path) -> Any:
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else rushlight.load(path)


def write(where: str) -> None:
    folder = Path(where)
    rushlight.manual_seed(0)
    for part in ("data", "layers"):
        (folder / part).mkdir()
    data, groups = folder / "data", tensors()
    for name, thing in (groups | objects()).items():
        _save_in(data, name, thing, "pt")
        for protocol in PROTOCOLS:
            (data / f"{name}.{protocol}.pickle").write_bytes(pickle.dumps(thing, protocol))
    for name, group in groups.items():
        for suffix in ("safetensors", "gguf", "npz"):
            _save_in(data, name, group, suffix, metadata=_METADATA)
        _save_in(data, name, group, "safetensors.index.json", max_shard_size=200)
    for name, tensor in (groups["types"] | groups["views"]).items():
        _save_in(data, name, tensor, "npy")
    seen = {path.name: describe(opened(path)) for path in sorted(data.iterdir())}
    layers = {}
    for name, (make, _) in LAYERS.items():
        layer, inputs = make(), inputs_of(name)
        layer(*inputs)  # It moves the running statistics.
        result = first_of(layer.eval()(*inputs))
        layers[name] = {"result": result.tolist(), "keys": list(layer.state_dict())}
        (folder / "layers" / f"{name}.pickle").write_bytes(pickle.dumps(layer))
        rushlight.save(layer.state_dict(), folder / "layers" / f"{name}.pt")
    expected = {"data": seen, "layers": layers, "references": _references()}
    (folder / "expected.json").write_text(json.dumps(expected))


def _written_by(old: Path, prelude: str) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        source = f"import rushlight; {prelude}; import released_files as r; r.write({folder!r})"
        release.run_on(old, "-c", source)
        paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def main() -> None:
    with release.unpacked() as old:
        contents, others = (_written_by(old, x) for x in ("pass", "rushlight.install_as_torch()"))
    different = [name for name in contents if contents[name] != others[name]]
    assert not different, f"keep the stand-in's forms of these too: {different}"
    FOLDER.mkdir(exist_ok=True)
    with tarfile.open(FOLDER / f"{release.VERSION}.tar.xz", "x:xz") as archive:
        for name, data in contents.items():
            (member := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(member, io.BytesIO(data))


if __name__ == "__main__":
    main()
