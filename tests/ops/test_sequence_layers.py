"""The options of the attention, transformer and recurrent layers, and their subclasses."""

import contextlib
import copy
import pickle

import pytest
import torch

import rushlight
from rushlight import nn
from support import both, convert, same, working_on

pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor is True")


def agree(build, call, *inputs):
    """Assert that `call(library, layer, *inputs)` agrees, given PyTorch's weights."""
    torch.manual_seed(0)
    ours, theirs = build(rushlight).eval(), build(torch).eval()
    for parameter in theirs.parameters():
        parameter.data += torch.rand_like(parameter) / 4
    ours.load_state_dict(convert(theirs.state_dict(), {}))
    same(call(rushlight, ours, *convert(inputs, {})), call(torch, theirs, *inputs))


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("padding", [None, torch.tensor([[0.0, 0, -9], [0, 0, 0]])])
@pytest.mark.parametrize("add_bias_kv", [False, True])
def test_is_causal_overrules_the_mask_when_pytorchs_does(add_bias_kv, padding, need_weights):
    def call(lib, layer, x, padding):
        return layer(x, x, x, padding, need_weights, lib.zeros(3, 3), is_causal=True)

    def build(lib):
        return lib.nn.MultiheadAttention(8, 2, add_bias_kv=add_bias_kv)

    agree(build, call, noise(3, 2, 8), padding)


@pytest.mark.parametrize("need_weights", [False, True])
def test_a_float32_mask_need_not_fit_a_half(need_weights):
    layer, x = nn.MultiheadAttention(8, 2).half(), rushlight.randn(3, 8).half()
    expected = layer(x, x, x, attn_mask=rushlight.eye(3) == 0, need_weights=need_weights)
    mask = rushlight.eye(3) * 1e5 - 2e5
    assert layer(x, x, x, attn_mask=mask, need_weights=need_weights)[0].equal(expected[0])


def test_attention_initialises_only_its_own_parameters():
    class Relative(nn.MultiheadAttention):
        def __init__(self):
            super().__init__(4, 2)
            self.position_bias = nn.Parameter(rushlight.ones(2))
            self._reset_parameters()

    assert Relative().position_bias.tolist() == [1, 1]


@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize("kind", ["TransformerEncoderLayer", "TransformerDecoderLayer"])
def test_a_subclass_may_override_each_block(kind, norm_first):
    def build(lib):
        class Scaled(getattr(lib.nn, kind)):
            def _sa_block(self, x, attn_mask, key_padding_mask, is_causal=False):
                return super()._sa_block(x, attn_mask, key_padding_mask) * 2

            def _mha_block(self, x, mem, attn_mask, key_padding_mask, is_causal=False):
                return super()._mha_block(x, mem, attn_mask, key_padding_mask) * 3

            def _ff_block(self, x):
                return super()._ff_block(x) * 4

        return Scaled(8, 2, 8, norm_first=norm_first)

    inputs = [noise(3, 2, 8)] * (2 if "Decoder" in kind else 1)
    agree(build, lambda lib, layer, *inputs: layer(*inputs), *inputs)


def test_a_subclass_may_initialise_a_transformer():
    class Blank(nn.Transformer):
        def _reset_parameters(self):
            nn.init.zeros_(self.encoder.norm.weight)

    assert not Blank(4, 2, 1, 1, 4).encoder.norm.weight.any()


def test_the_parts_of_an_encoder_get_masks_that_they_can_add():
    def run(lib, x, mask):
        layer, seen = lib.nn.TransformerEncoderLayer(8, 2, 8), []

        def note(module, args, kwargs):
            seen.extend(kwargs[name] for name in sorted(kwargs) if name.endswith("mask"))

        for part in layer, layer.self_attn:
            part.register_forward_pre_hook(note, with_kwargs=True)
        layer(x, mask, mask[:2])
        lib.nn.TransformerEncoder(layer, 1)(x, mask, mask[:2])
        return seen

    both(run, noise(3, 2, 8), torch.ones(3, 3).triu(1).bool())


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"activation": "gelu"},
        {"frozen": True, "no_grad": False},
        {"no_grad": False},
        {"training": True},
        {"nested": False},
        {"mask": torch.zeros(3, 3).bool()},
        {"padding": [[0, 1, 0], [0, 1, 1]]},
        {"nhead": 1},
        {"norm_first": True},
        {"batch_first": False, "padding": [[0, 1], [0, 0], [0, 1]]},
        {"bias": False},
    ],
    ids=lambda change: "-".join(change),
)
def test_an_encoder_zeroes_padding_when_pytorchs_does(change):
    options = {"nhead": 2, "dim_feedforward": 8, "dropout": 0.0, "batch_first": True} | change
    padding = torch.tensor(options.pop("padding", [[0, 0, 1], [0, 1, 1]])).bool()
    mask, nested = options.pop("mask", None), options.pop("nested", True)
    frozen, training = options.pop("frozen", False), options.pop("training", False)
    no_grad = options.pop("no_grad", True)

    def build(lib):
        layer = lib.nn.TransformerEncoderLayer(8, **options)
        return lib.nn.TransformerEncoder(layer, 2, lib.nn.LayerNorm(8), nested)

    def call(lib, encoder, *inputs):
        with lib.no_grad() if no_grad else contextlib.nullcontext():
            return encoder.train(training).requires_grad_(not frozen)(*inputs)

    agree(build, call, noise(2, 3, 8), mask, padding)


def test_a_decoder_runs_the_activation_that_pytorch_trained_it_with():
    def build(lib):
        return lib.nn.Transformer(8, 2, 1, 1, 8, activation=lib.nn.GELU())

    with pytest.warns(UserWarning, match="applies ReLU in place of"):
        agree(build, lambda lib, model, x: model(x, x), noise(3, 2, 8))
    copy.deepcopy(nn.TransformerDecoderLayer(8, 2, 8, activation=nn.ReLU()))


def test_a_pickled_decoder_layer_keeps_its_activation():
    layer, x = nn.TransformerDecoderLayer(8, 2, 8, 0.0, nn.GELU()), rushlight.randn(3, 2, 8)
    assert pickle.loads(pickle.dumps(layer))(x, x).equal(layer(x, x))


@pytest.mark.parametrize("hint", [None, False, True])
def test_a_stack_tells_its_layers_of_a_causal_mask(hint):
    def run(lib, x, causal):
        seen = []

        class Layer(lib.nn.Module):
            self_attn = lib.nn.MultiheadAttention(8, 2)

            def forward(self, x, *args, **kwargs):
                seen.append(kwargs.get("is_causal", kwargs.get("tgt_is_causal")))
                return x

        others = causal.T, causal.clamp(min=-1e9), causal.expand(4, 3, 3), causal[:2], None
        for mask in causal, causal != 0, causal.double(), *others:
            lib.nn.TransformerEncoder(Layer(), 1)(x, mask, is_causal=hint)
            lib.nn.TransformerDecoder(Layer(), 1)(x, x, mask, tgt_is_causal=hint)
        return seen

    both(run, noise(3, 2, 8), torch.nn.Transformer.generate_square_subsequent_mask(3))


def test_a_masked_encoder_can_be_captured():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8), 1).eval()
    step, x = rushlight.capture(encoder), rushlight.randn(3, 2, 8)
    causal = nn.Transformer.generate_square_subsequent_mask(3)
    for mask in causal, causal, causal, causal.T.contiguous():
        rushlight.testing.assert_close(step(x, mask), encoder(x, mask))


def test_a_packed_sequence_works_out_how_to_unsort():
    def unpack(lib, *members):
        return lib.nn.utils.rnn.pad_packed_sequence(lib.nn.utils.rnn.PackedSequence(*members))

    both(unpack, noise(4), torch.tensor([3, 1]), torch.tensor([1, 2, 0]))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("nn.LSTM(3, 4, 1, True, False, True)", ValueError, "dropout is True"),
        ("nn.GRU(3, 4, 1, 0.5)", TypeError, "bias is 0.5"),
        ("nn.RNN(3, 4)(ones(2, 3).double())", ValueError, "RNN: the input has type torch.float64"),
        ("nn.MultiheadAttention(4, 2)(*ones(3, 2, 5))", AssertionError, "4, 4 and 4 features"),
        ("nn.MultiheadAttention(4, 2)(*ones(3, 2, 4), ones(3))", AssertionError, "padding_mask"),
        ("nn.utils.rnn.pad_sequence([[1], [2]])", TypeError, "expected tensors"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error):
        eval(call, {"nn": torch.nn, "ones": torch.ones})
    with pytest.raises(error, match=words):
        eval(call, {"nn": nn, "ones": rushlight.ones})


@pytest.mark.parametrize("name", ["RNN", "GRU", "RNNCell", "GRUCell", "LSTMCell"])
def test_autocast_lowers_the_recurrent_product_too(name):
    with working_on("cpu"):
        outputs = []
        for lib in (rushlight, torch):
            with lib.no_grad(), lib.autocast("cpu"):
                found = getattr(lib.nn, name)(4, 3)(lib.ones(2, 4))
            outputs.append(found[0] if isinstance(found, tuple) else found)
    assert str(outputs[0].dtype) == str(outputs[1].dtype)
