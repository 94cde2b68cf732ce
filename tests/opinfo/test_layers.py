"""Each layer takes PyTorch's weights and gives its results, on PyTorch's own samples for it."""

import copy
import functools

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import rushlight
from opinfo import driver
from support import convert, same

# PyTorch has no samples for these, so the tests of modules in tests/ops cover them.
UNSAMPLED = """
Buffer CosineSimilarity Dropout Dropout1d Dropout2d Dropout3d Flatten Fold Hardsigmoid Identity
Module ModuleDict ModuleList PairwiseDistance Parameter ParameterDict ParameterList PixelShuffle
PixelUnshuffle Sequential TransformerDecoder Unflatten Unfold Upsample UpsamplingBilinear2d
UpsamplingNearest2d DataParallel AdaptiveLogSoftmaxWithLoss AlphaDropout ChannelShuffle Container
CrossMapLRN2d EmbeddingBag FeatureAlphaDropout LazyBatchNorm1d LazyBatchNorm2d LazyBatchNorm3d
LazyInstanceNorm1d LazyInstanceNorm2d LazyInstanceNorm3d LazyLinear LinearCrossEntropyOptions
MaxUnpool1d MaxUnpool2d MaxUnpool3d NLLLoss2d RNNBase RNNCellBase RReLU SyncBatchNorm
TripletMarginLoss TripletMarginWithDistanceLoss UninitializedBuffer UninitializedParameter
"""
LAYERS = [name for name in dir(rushlight.nn) if name[0].isupper() and name not in UNSAMPLED.split()]
MOST_SAMPLES = 12


@functools.cache
def database():
    driver.database()
    from torch.testing._internal.common_modules import module_db

    return {info.module_cls.__name__: info for info in module_db}


def translated(thing):
    if isinstance(thing, torch.nn.utils.rnn.PackedSequence):
        return rushlight.nn.utils.rnn.PackedSequence(*convert(tuple(thing), {}))
    if isinstance(thing, torch.nn.Module):  # A layer that another is built from.
        attention = thing.self_attn
        return getattr(rushlight.nn, type(thing).__name__)(
            attention.embed_dim,
            attention.num_heads,
            thing.linear1.out_features,
            thing.dropout.p,
            activation=thing.activation.__name__,
            batch_first=attention.batch_first,
            norm_first=thing.norm_first,
            bias=thing.linear1.bias is not None,
        )
    if getattr(thing, "__name__", None) in ("relu", "gelu"):
        return getattr(rushlight.nn.functional, thing.__name__)
    if isinstance(thing, dict):
        return {key: translated(value) for key, value in thing.items()}
    if isinstance(thing, tuple | list):
        return tuple(map(translated, thing))
    return convert(thing, {})


def cloned(thing):
    """Copy a tensor anew each time that it is given, as `translated` does."""
    return tree_map_only(torch.Tensor, torch.clone, thing)


def call(function, given, prepare=copy.deepcopy):
    return function(*prepare(given.args), **prepare(given.kwargs))


def all_samples(name, dtype=torch.float32, training=False):
    info = database()[name]
    driver.seed_the_cpu(0)
    dtype = torch.float64 if name.startswith("Fractional") else dtype  # Its draws are always so.
    return info.module_inputs_func(info, "cpu", dtype, False, training=training)


def _samples(name):
    samples = all_samples(name)
    for sample in samples[:: -(-len(samples) // MOST_SAMPLES)]:
        theirs = call(getattr(torch.nn, name), sample.constructor_input).eval()
        if name.startswith("Lazy"):
            call(theirs, sample.forward_input)
        yield theirs, sample


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", LAYERS)
def test_agrees_with_pytorch(name):
    compared = 0
    for theirs, sample in _samples(name):
        ours = call(getattr(rushlight.nn, name), sample.constructor_input, translated).eval()
        if name.startswith("Lazy"):
            call(ours, sample.forward_input, translated)
        assert repr(ours) == repr(theirs).replace("NonDynamicallyQuantizable", "")
        assert list(ours.state_dict()) == list(theirs.state_dict())
        for parameter in theirs.parameters():
            parameter.data += torch.rand_like(parameter) / 4  # Many start as zeros or ones.
        ours.load_state_dict(convert(theirs.state_dict(), {}))
        actual = tree_leaves(call(ours, sample.forward_input, translated))
        expected = tree_leaves(call(theirs, sample.forward_input))
        same(actual, expected, rtol=2e-5, atol=2e-5)
        compared += sum(each.numel() for each in driver.tensors_in(expected))
    assert compared


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", LAYERS)
def test_gradients_and_statistics_in_training_agree_with_pytorch(name):
    def trained(layer, given, prepare):
        for part in layer.train().modules():  # The random streams differ.
            if type(part).__name__ == "Dropout":
                part.p = 0.0
            elif isinstance(vars(part).get("dropout"), float):
                part.dropout = 0.0
        args, kwargs = prepare(given.args), prepare(given.kwargs)
        first, sources = tree_leaves([args, kwargs])[0], list(layer.parameters())
        if first.is_floating_point():
            sources.append(first.requires_grad_())
        results = tree_leaves(layer(*args, **kwargs))
        results = [each for each in results if getattr(each, "requires_grad", False)]
        sum(each.sin().sum() for each in results).backward()
        return [each.grad for each in sources if each.requires_grad], list(layer.buffers())

    samples = all_samples(name, torch.float64, training=True)
    for sample in samples[:: -(-len(samples) // 4)]:
        theirs = call(getattr(torch.nn, name), sample.constructor_input).double()
        if name.startswith("Lazy"):
            call(theirs, sample.forward_input)
        ours = call(getattr(rushlight.nn, name), sample.constructor_input, translated).double()
        ours.load_state_dict(convert(theirs.state_dict(), {}))
        expected = trained(theirs, sample.forward_input, cloned)
        same(trained(ours, sample.forward_input, translated), expected)


def test_no_layer_with_samples_is_left_out():
    assert not database().keys() & set(UNSAMPLED.split())


def _outline(results):
    return [(str(each.dtype), *each.shape) for each in driver.tensors_in(results)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", LAYERS)
def test_autocast_gives_pytorchs_types(name):
    for theirs, sample in _samples(name):
        ours = call(getattr(rushlight.nn, name), sample.constructor_input, translated).eval()
        ours.load_state_dict(convert(theirs.state_dict(), {}))
        with torch.autocast("cpu"), rushlight.autocast("cpu"), torch.backends.mkldnn.flags(False):
            actual = tree_leaves(call(ours, sample.forward_input, translated))
            expected = tree_leaves(call(theirs, sample.forward_input))
        if name == "LSTM":  # As oneDNN's kernel gives them, where the processor lets it run.
            expected = [
                each.bfloat16() if each.is_floating_point() else each
                for each in driver.tensors_in(expected)
            ]
        assert _outline(actual) == _outline(expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_built_and_runs_on_meta_and_then_takes_weights(name):
    def on_meta(thing):
        if isinstance(thing, dict) and "device" in thing:
            thing = thing | {"device": None}
        return tree_map_only(rushlight.Tensor, lambda each: each.to("meta"), translated(thing))

    for theirs, sample in _samples(name):
        with rushlight.device("meta"):
            ours = call(getattr(rushlight.nn, name), sample.constructor_input, on_meta).eval()
        assert all(each.is_meta for each in ours.state_dict().values())
        expected = tree_leaves(call(theirs, sample.forward_input))
        if not any(hasattr(each, "batch_sizes") for each in sample.forward_input.args):
            assert _outline(call(ours, sample.forward_input, on_meta)) == _outline(expected)
        ours.load_state_dict(convert(theirs.state_dict(), {}), assign=True)
        actual = tree_leaves(call(ours, sample.forward_input, translated))
        same(actual, expected, rtol=2e-5, atol=2e-5)
