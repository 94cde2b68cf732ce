"""Every op gives on quantized operands what it gives on their values, in PyTorch's own samples."""

import itertools
import warnings

import pytest
import torch

import rushlight
from opinfo import driver
from rushlight._graph import bytes_of, over
from rushlight._ops.quantized.packed import from_codes
from support import convert, same, to_torch

SAMPLES_PER_OP = 3
ONLY_IN_PLACE = ("cauchy", "exponential", "geometric", "log_normal", "uniform")


def quantized_storage(storage):
    """Keep the values to 8 bits of their largest, and small whole numbers exactly."""
    values = bytes_of(storage).view(rushlight.float32).nan_to_num(0, 0, 0)
    peak = values.abs().max().item() or 1.0
    scale = 2.0 ** torch.tensor(peak / 127).log2().ceil().item()
    codes = (values / scale).round().to(rushlight.int8)
    return from_codes("int8", codes, rushlight.tensor([scale]))


def transformed(thing, change):
    if isinstance(thing, rushlight.Tensor):
        is_float = thing.dtype is rushlight.float32 and thing.numel()
        return over(change(thing._storage), thing._spec, thing._offset) if is_float else thing
    if isinstance(thing, dict):
        return {key: transformed(value, change) for key, value in thing.items()}
    if isinstance(thing, list | tuple):
        return type(thing)(transformed(each, change) for each in thing)
    return thing


def outcome(function, call, *, is_quantized):
    args, kwargs = convert(call, {})
    made = {}

    def change(storage):
        if storage not in made:
            q = quantized_storage(storage)
            made[storage] = q if is_quantized else q.dequantize()
        return made[storage]._storage

    args, kwargs = transformed((args, kwargs), change)
    rushlight.manual_seed(0)
    return function(*args, **kwargs)


@pytest.mark.parametrize("name", [n for n in driver.NAMES if "empty" not in n])
def test_op_takes_quantized_operands(name):
    infos = [i for i in driver.database()[name] if torch.float32 in i.supported_dtypes("cpu")]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for info in infos:
            samples = list(itertools.islice(info.sample_inputs("cpu", torch.float32), 30))
            for sample in samples[:: -(-len(samples) // SAMPLES_PER_OP) or 1]:
                args = [sample.input, *sample.args][:: -1 if name == "einsum" else 1]
                if any(each.layout is not torch.strided for each in driver.tensors_in(args)):
                    continue
                if name not in ONLY_IN_PLACE:
                    compare(name, driver.find(rushlight, name), (args, sample.kwargs))
                if info.inplace_variant and hasattr(rushlight.Tensor, f"{name}_"):
                    compare_in_place(driver.method(rushlight, f"{name}_"), (args, sample.kwargs))


def compare_in_place(method, call):
    try:
        expected = outcome(method, call, is_quantized=False)
    except RuntimeError:  # The sample broadcasts its first operand.
        return
    if not (expected.dtype is rushlight.float32 and expected.numel()):
        return
    if not expected.isfinite().all():
        with pytest.raises(ValueError, match="NaN or infinity"):
            outcome(method, call, is_quantized=True)
        return
    actual = outcome(method, call, is_quantized=True)
    half_step = actual.as_strided((actual._storage.value.nbytes // 4,), (1,), 0).abs().max() / 254
    assert actual.is_quantized and (actual - expected).abs().max() <= half_step * 1.001


def compare(name, function, call):
    try:
        expected = outcome(function, call, is_quantized=False)
    except Exception as error:  # Rounding may make a matrix singular, for instance.
        with pytest.raises(type(error)):
            outcome(function, call, is_quantized=True)
        return
    actual = outcome(function, call, is_quantized=True)
    tensors = driver.tensors_in(expected)
    if not tensors:
        same(actual, expected)
    for ours, reference in zip(driver.tensors_in(actual), tensors, strict=True):
        same(
            ours,
            to_torch(reference),
            **driver.tolerance(
                driver.database()[name][0], torch.float32, to_torch(reference).dtype
            ),
        )
