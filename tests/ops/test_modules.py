"""Modules behave as PyTorch's do, and take its weights."""

import copy
import pickle

import pytest
import torch

import rushlight
from rushlight import nn
from support import both, convert, counting, from_torch, same, to_torch


def vision(nn):
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, bias=False, padding_mode="reflect"),
        nn.BatchNorm2d(8, momentum=None),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Sequential(nn.Conv2d(8, 8, 3, padding="same", dilation=2, groups=2), nn.GroupNorm(2, 8)),
        nn.LeakyReLU(0.2),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Linear(32, 5),
        nn.Softmax(1),
    )


def text(nn):
    return nn.Sequential(
        nn.Embedding(10, 6, padding_idx=-1),
        nn.LayerNorm(6),
        nn.Conv1d(4, 3, 2, stride=2),
        nn.BatchNorm1d(3),
        nn.GELU("tanh"),
        nn.RMSNorm(3),
        nn.Dropout(0.0),
        *(nn.SiLU(), nn.Tanh(), nn.Sigmoid(), nn.Identity()),
    )


def decoder(nn):
    return nn.Sequential(
        nn.ConvTranspose2d(3, 12, 3, stride=2, padding=1, groups=3),
        *(nn.ELU(0.5), nn.PixelShuffle(2), nn.Upsample(scale_factor=2, mode="bilinear")),
        *(nn.ZeroPad2d(1), nn.ReflectionPad2d((2, 0, 1, 3)), nn.ReplicationPad2d(2)),
        *(
            nn.AvgPool2d(3, 2, 1, count_include_pad=False),
            nn.Flatten(2),
            nn.AvgPool1d((4,), (4,), (1,)),
        ),
        *(nn.ConvTranspose1d(3, 2, 2, dilation=2), nn.ReLU6(), nn.Softplus()),
    )


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 2, bias=False)
        self.second.weight = self.first.weight
        self.gain = nn.Parameter(rushlight.ones(2))
        self.register_buffer("steps", rushlight.arange(2))
        self.register_buffer("table", rushlight.ones(2), persistent=False)

    def forward(self, x):
        return self.second(self.first(x)) * self.gain + self.steps + self.table


@pytest.mark.parametrize("build", [vision, text, decoder])
def test_a_model_matches_pytorch(build):
    torch.manual_seed(0)
    x = torch.randn(2, 3, 8, 8) if build is not text else torch.randint(10, (5, 4))
    ours, theirs = build(nn), build(torch.nn).requires_grad_(False)
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict(convert(theirs.state_dict(), {}))
    for mode in True, True, False:
        same(ours.train(mode)(from_torch(x)), theirs.train(mode)(x))
    same(list(ours.buffers()), list(theirs.buffers()))


@pytest.mark.parametrize(
    "build",
    [
        lambda nn: nn.Linear(50, 400).weight,
        lambda nn: nn.Linear(5, 20_000).bias,
        lambda nn: nn.Conv2d(20, 200, 3, groups=2).weight,
        lambda nn: nn.Embedding(200, 100).weight,
        lambda nn: nn.init.kaiming_normal_(nn.Linear(50, 400).weight, 0.5, "fan_out"),
        lambda nn: nn.init.xavier_uniform_(nn.Conv1d(50, 100, 4).weight, 2.0),
        lambda nn: nn.init.trunc_normal_(nn.Linear(50, 400).weight, 0.5, 1.0, -1.0, 1.0),
    ],
)
def test_initial_distribution(build):
    torch.manual_seed(0)
    rushlight.manual_seed(0)
    ours, theirs = to_torch(build(nn)), build(torch.nn).detach()
    levels = torch.tensor([0.1, 0.3, 0.5, 0.7, 0.9])
    assert (ours.quantile(levels) - theirs.quantile(levels)).abs().max() < 0.06 * theirs.std()


def test_registration():
    block = Block()
    assert [name for name, _ in block.named_parameters()] == ["gain", "first.weight", "first.bias"]
    keys = ["gain", "steps", "first.weight", "first.bias", "second.weight"]
    assert list(block.state_dict()) == keys
    block.steps, block.first = rushlight.zeros(2), None
    del block.gain
    assert list(block.state_dict()) == ["steps", "second.weight"]
    assert not hasattr(block, "gain")
    with pytest.raises(TypeError, match="'weight' must be a Parameter or None, not Tensor"):
        block.second.weight = rushlight.ones(2, 2)
    with pytest.raises(KeyError, match="already exists"):
        block.register_buffer("second", None)
    with pytest.raises(AttributeError, match=r"super\(\).__init__"):
        Block.__new__(Block).gain = nn.Parameter()


def test_conversion_keeps_parameters_and_integers():
    block = Block()
    gain = block.gain
    assert block.to(rushlight.float64) is block
    assert block.gain is gain and block.first.weight is block.second.weight
    assert gain.dtype is block.table.dtype is rushlight.float64
    assert block.half().steps.dtype is rushlight.int64
    with pytest.raises(TypeError, match="int32"):
        block.to(rushlight.int32)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_independent(duplicate):
    block, x = Block().eval(), rushlight.ones(2)
    block.gain.requires_grad = False
    twin, expected = duplicate(block), to_torch(block(x))
    block.gain.zero_()
    same(twin(x), expected, exact=True)
    assert twin.first.weight is twin.second.weight
    assert type(twin.gain) is nn.Parameter
    assert (twin.training, twin.gain.requires_grad) == (False, False)


def test_a_failed_load_lists_every_problem_and_changes_nothing():
    block = Block()
    state = block.state_dict() | {"gain": rushlight.zeros(2), "steps": rushlight.ones(3), "x": 1}
    del state["first.bias"]
    with pytest.raises(
        RuntimeError, match=r'(?s)size mismatch for steps.*\[3\].*"first.bias".*"x"'
    ):
        block.load_state_dict(state)
    assert block.gain.tolist() == [1, 1]
    del state["steps"]
    assert block.load_state_dict(state, strict=False) == (["steps", "first.bias"], ["x"])
    assert block.gain.tolist() == [0, 0]


def test_assigning_a_state_adopts_its_tensors():
    layer, weight = nn.Linear(2, 1, bias=False), rushlight.ones(1, 2, dtype=rushlight.float64)
    layer.load_state_dict({"weight": weight}, assign=True)
    weight *= 2
    same(layer.weight, torch.full((1, 2), 2.0, dtype=torch.float64))


def test_a_parameter_is_a_view_and_ops_give_plain_tensors():
    data = rushlight.zeros(2)
    parameter = nn.Parameter(data)
    parameter.data.add_(1)
    assert data.tolist() == [1, 1]
    assert type(parameter * 2) is type(parameter.detach()) is rushlight.Tensor


def test_containers():
    def edit(nn):
        layers = nn.ModuleList([nn.ReLU(), nn.ReLU(), nn.Tanh()])
        layers += [nn.Sigmoid()]
        layers.insert(2, nn.GELU())
        layers[-1] = nn.SiLU()
        chain = nn.Sequential(*layers)
        del chain[0]
        return nn.ModuleDict({"all": layers, "some": layers[2:], "chain": chain[1:]})

    assert repr(edit(nn)) == repr(edit(torch.nn))
    with pytest.raises(IndexError, match="index 1 is out of range for 1 modules"):
        nn.Sequential(nn.ReLU())[1]
    with pytest.raises(TypeError, match="must be a Module"):
        nn.Sequential([nn.ReLU()])


def test_losses_match_pytorch():
    torch.manual_seed(0)
    x, y, weight, classes = torch.randn(5, 3), torch.randn(5, 3), torch.rand(3), torch.arange(5) % 3
    both(lambda lib, x, y: lib.nn.L1Loss(reduction="none")(x, y), x, y)
    both(lambda lib, x, y: lib.nn.MSELoss(reduction="sum")(x, y), x, y)

    def weighted(lib, x, classes, weight):
        return lib.nn.CrossEntropyLoss(weight, ignore_index=1, label_smoothing=0.1)(x, classes)

    both(weighted, x, classes, weight)


def test_output_padding_of_a_transposed_convolution():
    ours, theirs = (each.ConvTranspose2d(2, 3, 3, 2, 1, 1) for each in (nn, torch.nn))
    ours.load_state_dict(convert(theirs.state_dict(), {}))
    x = torch.arange(24.0).view(1, 2, 3, 4)
    same(ours(from_torch(x)), theirs(x).detach())


def test_output_size_of_a_transposed_convolution():
    ours, theirs = (each.ConvTranspose2d(2, 3, 3, (2, 3), 1, 1) for each in (nn, torch.nn))
    ours.load_state_dict(convert(theirs.state_dict(), {}))
    assert repr(ours) == repr(theirs)
    x = torch.arange(24.0).view(1, 2, 3, 4)
    for size in (5, 12), (1, 3, 6, 10):
        same(ours(from_torch(x), output_size=size), theirs(x, output_size=size).detach())
    for size, problem in ((7, 10), "from 5 to 6"), ((5,), "2 or 4 sizes"):
        with pytest.raises(ValueError, match=problem):
            ours(from_torch(x), size)


def test_a_pretrained_embedding_takes_all_the_settings():
    ours, theirs = (
        lib.nn.Embedding.from_pretrained(lib.eye(3), scale_grad_by_freq=True, sparse=True)
        for lib in (rushlight, torch)
    )
    assert repr(ours) == repr(theirs)


def test_a_failed_assignment_of_state_changes_nothing():
    layer = nn.Linear(2, 1)
    weight, state = layer.weight, {"weight": rushlight.ones(1, 2), "bias": rushlight.tensor([1])}
    with pytest.raises(RuntimeError, match="'bias' has type"):
        layer.load_state_dict(state, assign=True)
    assert layer.weight is weight


def test_a_truncated_normal_refuses_a_far_tail():
    with pytest.raises(ValueError, match="too far into the tail"):
        rushlight.nn.init.trunc_normal_(rushlight.empty(3), a=9, b=10)


def twins(build):
    """Return our module and PyTorch's, with the same weights."""
    torch.manual_seed(0)
    ours, theirs = build(nn).eval(), build(torch.nn).eval()
    ours.load_state_dict(convert(theirs.state_dict(), {}))
    return ours, theirs


def test_layers_that_rearrange_pixels():
    ours, theirs = twins(
        lambda nn: nn.Sequential(
            *(nn.UpsamplingBilinear2d((4, 6)), nn.UpsamplingNearest2d(scale_factor=2)),
            *(nn.PixelUnshuffle(2), nn.Hardsigmoid(), nn.Dropout2d(), nn.Unfold(2, padding=1)),
            *(nn.Dropout1d(), nn.Fold((4, 6), 2, padding=1), nn.Unflatten(1, (2, 4))),
            nn.DataParallel(nn.Dropout3d()),
        )
    )
    assert repr(ours) == repr(theirs)
    x = torch.randn(3, 2, 3, 3)
    same(ours(from_torch(x)), theirs(x))
    both(lambda lib, x: lib.nn.CosineSimilarity(2)(x, x[:1]), x)
    both(lambda lib, x: lib.nn.PairwiseDistance(1, keepdim=True)(x, x[:1]), x)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_spatial_dropout_drops_whole_channels(count):
    channels = getattr(nn, f"Dropout{count}d")()(rushlight.ones(10, 10, *[3] * count)).flatten(2)
    assert channels.amin(2).equal(channels.amax(2))
    assert channels.unique().tolist() == [0, 2]


@pytest.mark.parametrize("norm_first", [False, True])
def test_a_masked_transformer(norm_first):
    ours, theirs = twins(
        lambda nn: nn.Transformer(64, 4, 2, 2, 96, batch_first=True, norm_first=norm_first)
    )
    source, target = torch.randn(3, 100, 64), torch.randn(3, 40, 64)
    padding = torch.arange(100) >= torch.tensor([[100], [7], [60]])
    masks = {
        "src_key_padding_mask": padding,
        "memory_key_padding_mask": padding,
        "tgt_mask": theirs.generate_square_subsequent_mask(40),
    }
    actual = ours(from_torch(source), from_torch(target), **convert(masks, {}))
    same(actual, theirs(source, target, **masks).detach(), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("sizes", [{}, {"kdim": 5, "vdim": 5}], ids=["joint", "apart"])
def test_attention_with_both_masks_and_added_keys(sizes, need_weights):
    ours, theirs = twins(lambda nn: nn.MultiheadAttention(8, 2, 0, True, True, True, **sizes))
    query, key = torch.randn(3, 2, 8), torch.randn(4, 2, sizes.get("kdim", 8))
    given = query, key, key, torch.rand(2, 4) > 0.5, need_weights, torch.rand(4, 3, 4) > 0.5, False
    same(ours(*convert(given, {})), theirs(*given))
    with pytest.raises(
        RuntimeError, match=r"attn_mask has shape \[4, 3\], but it must be \[3, 4\]"
    ):
        ours(*convert(given[:3], {}), attn_mask=rushlight.zeros(4, 3))


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_a_recurrent_network_on_packed_sequences(kind):
    ours, theirs = twins(
        lambda nn: getattr(nn, kind)(3, 4, 2, batch_first=True, bidirectional=True)
    )
    x, state = torch.randn(4, 6, 3), torch.randn(4, 4, 4)

    def run(lib, x, state):
        rnn, network = lib.nn.utils.rnn, ours if lib is rushlight else theirs
        packed = rnn.pack_padded_sequence(x, [2, 5, 1, 3], batch_first=True, enforce_sorted=False)
        output, last = network(packed, (state, -state) if kind == "LSTM" else state)
        return rnn.pad_packed_sequence(output, True, -1.0, 6), last, tuple(packed)

    both(run, x, state)
    with pytest.raises(RuntimeError, match="the state has shapes"):
        ours(from_torch(x), from_torch(state[:1]))


@pytest.mark.parametrize("options", [{}, {"batch_first": True, "padding_side": "left"}])
def test_padding_sequences(options):
    sequences = [torch.randint(9, (length, 2)) for length in (2, 0, 3)]
    both(
        lambda lib, *xs: lib.nn.utils.rnn.pad_sequence(xs, padding_value=-1, **options), *sequences
    )


def test_hooks_run_as_pytorchs_do():
    def run(lib):
        layer, seen = lib.nn.Flatten(0), []
        layer.register_forward_pre_hook(lambda module, args: args[0] + 1)
        layer.register_forward_pre_hook(
            lambda module, args, kwargs: ((args[0] * 3,), kwargs), prepend=True, with_kwargs=True
        )
        handle = layer.register_forward_hook(lambda module, args, output: output * args[0])
        layer.register_forward_hook(lambda *all: seen.append(all[-1]), always_call=True)
        layer(lib.ones(2))
        handle.remove()
        copy.deepcopy(layer)(lib.ones(2))
        with pytest.raises(AttributeError):
            layer(5)
        return seen

    both(run)


def test_hooks_may_change_during_a_call():
    def run(lib):
        layer = lib.nn.Identity()
        handle = layer.register_forward_hook(lambda module, args, output: output + 1)

        def swap(module, args):
            handle.remove()
            module.register_forward_hook(lambda module, args, output: output * 5)

        layer.register_forward_pre_hook(swap)
        return layer(2)

    both(run)


def test_hooks_that_go_wrong():
    layer, seen = nn.Identity(), []
    layer.register_forward_pre_hook(lambda module, args: 5)
    layer.register_forward_pre_hook(lambda module, args, kwargs: [args, kwargs], with_kwargs=True)
    layer.register_forward_hook(lambda module, args, output: output.sum(), always_call=True)
    layer.register_forward_hook(lambda module, args, output: seen.append(args), always_call=True)
    with pytest.warns(match="failed too"), pytest.raises(RuntimeError, match="returned a list"):
        layer(2)
    assert seen == [(5,)]


def test_a_parametrized_weight_can_be_assigned_and_stays_frozen():
    def run(lib, weight):
        layer = lib.nn.Linear(3, 2, False).requires_grad_(False)
        lib.nn.utils.parametrizations.weight_norm(layer).weight = weight
        return list(layer.state_dict().values()), [p.requires_grad for p in layer.parameters()]

    both(run, torch.arange(6.0).view(2, 3))


def test_a_module_is_told_the_version_of_its_own_state(tmp_path):
    def run(lib):
        seen = []

        class Revised(lib.nn.Linear):
            _version = 3

            def _load_from_state_dict(self, state, prefix, notes, *rest):
                seen.append(notes.get("version"))
                super()._load_from_state_dict(state, prefix, notes, *rest)

        model = lib.nn.Sequential(Revised(1, 1), lib.nn.BatchNorm1d(1))
        lib.save(model.state_dict(), tmp_path / "state.pt")
        model.load_state_dict(state := lib.load(tmp_path / "state.pt"))
        return seen, state._metadata

    both(run)


def test_layers_have_pytorchs_bases_and_no_names_of_their_own():
    names = [name for name in dir(nn) if isinstance(getattr(nn, name), type)]
    pairs = [(getattr(nn, name), getattr(torch.nn, name)) for name in names]
    for ours, theirs in pairs:
        if issubclass(ours, nn.Module):
            assert {name for name in dir(ours) if name[0] != "_"} <= set(dir(theirs)), ours
            for our_base, their_base in pairs:
                assert issubclass(ours, our_base) == issubclass(theirs, their_base)


def test_the_order_of_a_dict_of_parameters():
    def run(lib):
        parameters = lib.nn.ParameterDict({"z": lib.ones(1)})
        parameters.update({"b": lib.ones(1), "a": lib.ones(1)})
        return list(parameters.state_dict()), list(reversed(parameters))

    both(run)


def test_bad_input_to_a_norm_or_a_buffer():
    with pytest.raises(ValueError, match="has 5 channels, but must have 3"):
        nn.InstanceNorm1d(3, affine=True)(rushlight.ones(5, 4))
    with pytest.raises(TypeError, match="Buffer: data must be a tensor, not list"):
        nn.Buffer([1])


@pytest.mark.parametrize("dim", [0, 2, -1, None])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_weight_norm(dim):
    ours, theirs = twins(lambda nn: nn.utils.weight_norm(nn.Conv1d(2, 3, 4), dim=dim))
    x = torch.randn(2, 9)
    for layer in ours, theirs:
        layer.weight_v.data += 1
    same(ours(from_torch(x)), theirs(x).detach())
    same(nn.utils.remove_weight_norm(ours)(from_torch(x)), theirs(x).detach())
    assert list(ours.state_dict()) == ["bias", "weight"]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_parametrized_weight_norm_loads_either_state():
    ours, theirs = twins(
        lambda nn: nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 3, 4), dim=2)
    )
    older, x = torch.nn.utils.weight_norm(torch.nn.Conv1d(2, 3, 4), dim=2), torch.randn(2, 9)
    same(pickle.loads(pickle.dumps(ours))(from_torch(x)), theirs(x).detach())
    ours.load_state_dict(convert(older.state_dict(), {}))
    same(ours(from_torch(x)), older(x).detach())
    same(
        nn.utils.parametrize.remove_parametrizations(ours, "weight")(from_torch(x)),
        older(x).detach(),
    )
    assert list(ours.state_dict()) == ["bias", "weight"]


def test_a_module_may_load_in_its_own_way():
    class Renaming(nn.Linear):
        def _load_from_state_dict(self, state, prefix, *rest):
            state[prefix + "weight"] = state.pop(prefix + "kernel").T
            super()._load_from_state_dict(state, prefix, *rest)
            self.total = self.weight.sum()

    model, state = nn.Sequential(Renaming(2, 1, False)), {"0.kernel": rushlight.ones(2, 1)}
    assert model.load_state_dict(state) == ([], [])
    assert (model[0].total, list(state)) == (2, ["0.kernel"])


def test_containers_of_parameters_and_buffers():
    def build(lib):
        module = lib.nn.Module()
        module.listed = lib.nn.ParameterList([lib.ones(2), lib.nn.Parameter(lib.zeros(2, 3))])
        module.named = lib.nn.ParameterDict({"b": lib.ones(1), "a": lib.ones(2)})
        module.named["c"], module.listed[0] = module.listed[-1], lib.ones(4)
        del module.named["b"]
        module.kept = lib.nn.Buffer(lib.arange(2))
        module.transient = lib.nn.Buffer(lib.arange(3), persistent=False)
        state = module.double().state_dict()
        found = module.get_parameter("named.a"), module.get_buffer("transient")
        return list(state), list(state.values()), found, list(module.named.keys())

    both(build)


@pytest.mark.parametrize(
    ("shape", "groups"), [((4, 3, 2), 1), ((6, 2, 3, 4), 2), ((2, 5, 1, 1, 3), 2)]
)
def test_dirac(shape, groups):
    both(lambda lib: lib.nn.init.dirac_(lib.empty(shape), groups))


@pytest.mark.parametrize("shape", [(5, 3), (3, 2, 4)])
def test_orthogonal(shape):
    weight = nn.init.orthogonal_(rushlight.empty(shape), 2).flatten(1)
    same(rushlight.linalg.svdvals(weight), torch.full((3,), 2.0))


def test_a_step_of_an_lstm_is_few_kernels():
    network, x = nn.LSTM(8, 8), rushlight.ones(50, 1, 8)
    with counting() as grown:
        rushlight.evaluate(network(x)[0])
    assert grown["kernels_run"] <= 4 * len(x)


def test_super_of_module_passes_over_all_of_it():
    class Mixin:
        def __init__(self):
            self.is_mixed = True

    class Holder(rushlight.nn.Module, Mixin):
        def __init__(self):
            super().__init__()
            self.kept = rushlight.nn.ReLU()
            super(rushlight.nn.Module, self).__init__()
            super(rushlight.nn.Module, self).__setattr__("hidden", rushlight.nn.ReLU())

    holder = Holder()
    assert holder.is_mixed
    assert [*holder.children()] == [holder.kept]


def test_assigning_a_module_asks_nothing_of_a_wrappers_getattr():
    class Wrapper(rushlight.nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def __getattr__(self, name):
            return self._modules.get(name) or getattr(self.inner, name)

    assert Wrapper(rushlight.nn.Linear(2, 3)).out_features == 3


def test_the_private_helpers_that_layers_variants_use():
    def use(lib):
        nn, F, x = lib.nn, lib.nn.functional, lib.ones(1, 2)
        mask = F._canonical_mask(lib.tensor([True, False]), "mask", None, "", lib.float32)
        projected = F._in_projection_packed(x, x * 2, x * 3, lib.arange(12.0).view(6, 2))
        settings = [2], [0], [3], 1, [1]
        return (
            [each.tolist() for each in (mask, *projected)],
            [*nn.ConvTranspose1d(1, 1, 3, 2)._output_padding(x[None], [6], *settings)],
            nn.LSTM(2, 3, 2, bidirectional=True, proj_size=1)._flat_weights_names,
            nn.modules.module._addindent("a\n\nb", 2),
            nn.modules.utils._reverse_repeat_tuple((1, 2), 2),
            repr(2 * nn.Sequential(nn.ReLU(), nn.Tanh())),
            [*nn.ParameterDict({"b": x}) | nn.ParameterDict({"a": x})],
        )

    assert use(rushlight) == use(torch)
    (layer := rushlight.nn.GRU(2, 3))._flat_weights_names = ["weight_ih_l0"]
    assert layer._flat_weights_names == ["weight_ih_l0"]
