"""Every op gives on quantized operands what it gives on their values, in PyTorch's own samples."""

import itertools

import pytest
import torch

import rushlight
from opinfo import driver
from rushlight._ops.quantized.packed import from_codes
from rushlight._prims import bytes_of, over
from support import convert, same, to_torch

SAMPLES_PER_OP = 3
# These give uninitialised values, or take no float32 operand.
LEFT_OUT = """
empty empty_like empty_strided new_empty new_empty_strided __rand__ __ror__ __rxor__ bincount
bitwise_and bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor gcd imag istft
lcm nn.functional.one_hot tril_indices triu_indices unravel_index view_as_real
"""
ONLY_IN_PLACE = ("cauchy", "exponential", "geometric", "log_normal", "normal.in_place", "uniform")


def quantized_storage(storage):
    """Keep the values to 8 bits of their largest, and small whole numbers exactly."""
    values = bytes_of(storage).view(rushlight.float32).nan_to_num(0, 0, 0)
    peak = values.abs().max().item() or 1.0
    scale = 2.0 ** torch.tensor(peak / 127).log2().ceil().item()
    codes = (values / scale).to(rushlight.int8)  # Toward zero, so as to stay in an op's domain.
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


def outcome(case, *, is_quantized):
    args, kwargs = convert(([case.sample.input, *case.sample.args], case.sample.kwargs), {})
    kwargs.pop("max_norm", None)  # It writes to the weight, which rounds. Its test is below.
    made = {}

    def change(storage):
        if storage not in made:
            q = quantized_storage(storage)
            made[storage] = q if is_quantized else q.dequantize()
        return made[storage]._storage

    args, kwargs = transformed((args, kwargs), change)
    rushlight.manual_seed(0)
    return case.function(rushlight)(*args, **kwargs)


@pytest.mark.sampled(4)
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [n for n in driver.NAMES if n not in LEFT_OUT.split()])
def test_op_takes_quantized_operands(name):
    infos = [i for i in driver.database()[name] if torch.float32 in i.supported_dtypes("cpu")]
    assert infos
    for info in infos:
        samples = list(info.sample_inputs("cpu", torch.float32))
        spread = samples[:: -(-len(samples) // SAMPLES_PER_OP)]
        checks = {"function": compare_in_place if info.full_name in ONLY_IN_PLACE else compare}
        if info.inplace_variant and name != "float_power":  # Its result is float64.
            checks["in place"] = compare_in_place
        for form, check in checks.items():
            results = (
                check(driver.Case(info, torch.float32, each, form)) for each in spread + samples
            )
            compared = list(itertools.islice(filter(None, results), SAMPLES_PER_OP))
            assert compared, f"{info.full_name} [{form}] compared no values"


def test_max_norm_rounds_the_rows_that_it_shortens():
    weight, indices = rushlight.quantize(rushlight.randn(4, 32), "int8"), rushlight.tensor([[0, 2]])
    rows = rushlight.nn.functional.embedding(indices, weight, max_norm=1.0)
    assert weight.is_quantized and rows.equal(weight[indices])
    assert (rows.norm(dim=2) - 1).abs().max() < 0.02 and weight[1].norm() > 2
    bags = rushlight.nn.functional.embedding_bag(indices + 1, weight, max_norm=1.0, mode="sum")
    assert bags.equal(weight[indices + 1].sum(1)) and weight[1].norm() < 1.02


def compare_in_place(case):
    """Say whether values were compared, and not just a refusal."""
    try:
        expected = outcome(case, is_quantized=False)
    except RuntimeError:  # The sample broadcasts its first operand.
        with pytest.raises(RuntimeError, match="shape"):
            outcome(case, is_quantized=True)
        return False
    if not expected.isfinite().all():
        with pytest.raises(ValueError, match="NaN or infinity"):
            outcome(case, is_quantized=True)
        return False
    actual = outcome(case, is_quantized=True)
    assert actual.shape == expected.shape
    if not expected.numel():
        return False
    half_step = actual.as_strided((actual._storage.value.nbytes // 4,), (1,), 0).abs().max() / 254
    assert actual.is_quantized and (actual - expected).abs().max() <= half_step * 1.001
    return True


def compare(case):
    """Say whether values were compared, and not just a refusal."""
    try:
        expected = outcome(case, is_quantized=False)
    except rushlight.linalg.LinAlgError:  # Rounding may make a matrix singular.
        with pytest.raises(rushlight.linalg.LinAlgError):
            outcome(case, is_quantized=True)
        return False
    actual = outcome(case, is_quantized=True)
    references = [to_torch(each) for each in driver.tensors_in(expected)]
    if not references:
        same(actual, expected)
    for ours, reference in zip(driver.tensors_in(actual), references, strict=True):
        same(ours, reference, **driver.tolerance(case.info, torch.float32, reference.dtype))
    return not references or any(each.numel() for each in references)
