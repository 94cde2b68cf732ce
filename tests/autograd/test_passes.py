"""`backward` and `grad`, with all their arguments, and what becomes of `grad`."""

import copy
import io
import pickle

import pytest
import torch

import rushlight
from autograd.peers import SECOND_PASS, data, function, leaf, on_both, probe, refused


@on_both
def test_gradients_add_up_in_place(lib):
    x, y = leaf(lib, 3), leaf(lib, 2, 3)
    (x * y).sum().backward()
    first = x.grad
    lib.autograd.backward([x * y, (x * x).sum(), x], [data(lib, 2, 3), None, data(lib, 3)])
    assert x.grad is first
    return x.grad, y.grad, x.grad._version


@on_both
def test_create_graph_replaces_the_grad_and_gives_it_a_history(lib):
    x = leaf(lib, 3)
    (x**3).sum().backward(create_graph=True)
    first = x.grad
    (x**2).sum().backward(create_graph=True)
    assert x.grad is not first
    total, x.grad = x.grad.sum(), None
    total.backward()
    return first, x.grad


@on_both
def test_high_orders(lib):
    x = leaf(lib, 3)
    found = [(x.sin() * x.exp() * x[0]).sum()]
    for _ in range(4):
        found += lib.autograd.grad(found[-1].sum(), x, create_graph=True)
    return found


@on_both
def test_a_given_gradient_can_be_differentiated(lib):
    x, seed = leaf(lib, 3), leaf(lib, 3, seed=1)
    (first,) = lib.autograd.grad(x.exp(), x, seed, create_graph=True)
    return lib.autograd.grad(first.sum(), [x, seed])


@on_both
def test_inputs_limit_where_gradients_go(lib):
    x, y = leaf(lib, 3), leaf(lib, 3, seed=1)
    middle = x * 2
    unneeded = probe(lib, y, lambda grad: 1 / 0)
    (middle * unneeded).sum().backward(inputs=[x, middle])
    return x.grad, y.grad, middle.grad, middle.retains_grad


@on_both
def test_grad_takes_any_tensors_and_leaves_grad_alone(lib):
    x = leaf(lib, 3)
    middle = x.exp()
    end = (middle * x).sum()
    found = lib.autograd.grad([end, end, middle], [middle, x, x, end], [None, None, data(lib, 3)])
    return found, x.grad


@on_both
def test_grad_frees_only_what_it_passes_through(lib):
    x = leaf(lib, 3)
    middle = x.exp()
    (grad,) = lib.autograd.grad(middle.sin().sum(), middle)
    middle.backward(grad)
    return x.grad


@on_both
def test_unused_inputs(lib):
    x, unused = leaf(lib, 3), leaf(lib, 2, 3).T
    end = (x + x.new_ones(3).type_as(unused) + x.float().type_as(unused)).sum()
    with refused("not have been used in the graph"):
        lib.autograd.grad(end, [x, unused])
    with refused("allow_unused", ValueError):
        lib.autograd.grad(end, unused, allow_unused=False, materialize_grads=True)
    return [
        lib.autograd.grad(end, [x, unused], **options)
        for options in (
            {"allow_unused": True},
            {"materialize_grads": True},
            {"materialize_grads": True, "create_graph": True},
        )
    ]


@on_both
def test_a_pass_does_not_enter_a_tensor_that_only_lent_its_type(lib):
    x, other = leaf(lib, 3), leaf(lib, 3).exp()
    other.register_hook(lambda grad: 1 / 0)
    x.float().type_as(other).sum().backward()
    return x.grad


@on_both
def test_dictionaries_and_edges_stand_for_tensors(lib):
    x = leaf(lib, 3)
    middle = x * 2
    edge = lib.autograd.graph.get_gradient_edge(middle)
    middle.add_(x)
    found = lib.autograd.grad(middle.sum(), {"x": x})
    before = lib.autograd.grad(middle.sum() + 1, edge, retain_graph=True)
    end = lib.autograd.graph.get_gradient_edge(x.exp())
    return [*found], found["x"], before, lib.autograd.grad(end, x, data(lib, 3))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("x.backward()", "only for scalar outputs"),
        ("(x.sum() * 1j).backward()", "only for real scalar"),
        ("x.detach().sum().backward()", "does not require grad and does not have a grad_fn"),
        ("x.backward(x[:2])", "Mismatch in shape"),
        ("x.backward(x * 1j)", "same dtype"),
        ("x.backward(1)", None),
        ("x.sum().backward(inputs=[])", "cannot be empty"),
        ("x.sum().backward(inputs=x.detach())", None),
        ("lib.autograd.grad(x.sum(), x.detach())", "does not require grad"),
        ("lib.autograd.grad(x.sum(), [])", None),
        ("lib.autograd.grad(x.sum(), [3])", None),
        ("lib.autograd.backward([x, x], [x])", None),
        ("lib.ones(2, dtype=lib.int64, requires_grad=True)", "floating point"),
        ("(x * 2).requires_grad_(False)", "leaf variables"),
        ("setattr(x * 2, 'requires_grad', True)", "leaf variables"),
        ("setattr(x, 'requires_grad', 1)", "must be a bool"),
        ("setattr(x, 'grad', x)", "its own grad"),
        ("setattr(x, 'grad', x[:2])", "size"),
        ("setattr(x, 'grad', x.float())", "type"),
        ("setattr(x, 'grad', 1)", "Tensor or None"),
        ("setattr(x, 'data', x.long())", "floating point"),
        ("x.detach().retain_grad()", "requires_grad=False"),
        ("x.detach().register_hook(print)", "doesn't require gradient"),
        ("(x * 2).register_post_accumulate_grad_hook(print)", "non-leaf"),
        ("(x * 2).resize_(4)", "resize"),
    ],
)
@on_both
def test_mistakes(lib, line, words):
    with pytest.raises(Exception, match=words) as caught:
        eval(line, {"lib": lib, "x": leaf(lib, 3)})
    return caught.type.__name__


@pytest.mark.parametrize("text", ["x * x", "x * 2", "x / 2", "x.exp()", "x[[0, 1]]", "x.relu()"])
@on_both
def test_a_second_pass_needs_retain_graph(lib, text):
    end = eval(text, {"x": leaf(lib, 3)}).sum()
    end.backward(retain_graph=True)
    end.backward()
    with refused(SECOND_PASS):
        end.backward()


@pytest.mark.parametrize(
    "text",
    ["x + 1", "x - x[0]", "x.mean()", "lib.cat([x, x]).T", "x.tril()", "x.roll(1)", "x.float()"],
)
@on_both
def test_a_second_pass_is_free_where_nothing_was_saved(lib, text):
    x = leaf(lib, 3, 3)
    end = eval(text).sum()
    end.backward()
    end.backward()
    return x.grad


@pytest.mark.parametrize("view", ["x", "x.T", "x[:, ::2]", "x[:1].expand(3, 4)"])
@pytest.mark.parametrize("loss", ["x.sum()", "(x.T * 2).sum()", "(x * x).sum()", "x[0].sum()"])
@on_both
def test_a_grad_is_laid_out_as_its_tensor_is(lib, view, loss):
    x = eval(view, {"x": data(lib, 3, 4)}).detach().requires_grad_()
    eval(loss).backward()
    return x.grad, x.grad.stride()


@pytest.mark.parametrize("size", [3, 20_000])
@pytest.mark.parametrize("text", ["x + y", "x.view(-1) + y.clone()", "(x + y) * 2", "x * 1 + y"])
@pytest.mark.usefixtures("either_path")
def test_grads_share_their_memory_with_nothing(text, size):
    lib = rushlight
    x, y, seed, seen = leaf(lib, size), leaf(lib, size), data(lib, size), []
    end = eval(text)
    y.register_hook(seen.append)
    end.retain_grad()
    end.backward(seed)
    held = [x.grad, y.grad, end.grad, seed, *seen]
    assert len({each.untyped_storage().data_ptr() for each in held}) == 5


@pytest.mark.parametrize(
    "text", ["x.mean()", "x.flip(0)", "x.floor()", "lib.nn.functional.pad(x, (1, 1))"]
)
@on_both
def test_a_gradient_that_is_handed_over_may_be_written_to(lib, text):
    def scaled(grad):
        assert grad.is_contiguous()
        return grad.mul_(2)

    first, other = leaf(lib, 3), leaf(lib, 3)
    hooked = first + 1
    hooked.register_hook(scaled)
    found = []
    for x in (first, probe(lib, first, scaled), hooked):
        end = eval(text, {"lib": lib, "x": x, "other": other})
        seed = lib.ones_like(end)
        found += [lib.autograd.grad(end + other.sum(), [first, other], seed), seed]
        found[-2][0].add_(1)
    return found


@on_both
def test_a_gradient_takes_its_tensors_type(lib):
    x, z = data(lib, 3).float().requires_grad_(), leaf(lib, 3, is_complex=True)
    (x * z).abs().sum().backward()
    (x * 2).backward(data(lib, 3))
    x.backward(data(lib, 3))
    return x.grad, z.grad


@on_both
def test_a_leaf_that_is_frozen_or_reshaped_after_the_forward_pass(lib):
    x, y = leaf(lib, 3), leaf(lib, 3)
    frozen, reshaped = (x + 1).sum(), (y + 1).sum()
    x.requires_grad_(False)
    frozen.backward()
    assert x.grad is None
    y.data = data(lib, 2, 2)
    with refused(None):
        reshaped.backward()


@on_both
def test_a_leaf_outlives_its_name_and_its_type(lib):
    x = leaf(lib, 3)
    (x * leaf(lib, 3)).sum().backward()
    x.data, x.grad = x.data.float(), None
    (x * x).sum().backward()
    return x.grad


@on_both
def test_a_gradient_of_none_still_flows(lib):
    x, seen = leaf(lib, 3), []
    middle = probe(lib, x, seen.append)
    middle.register_hook(seen.append)
    function(lib, forward=lambda ctx, x: x.sum(), backward=lambda ctx, grad: None)(
        middle
    ).backward()
    return seen, x.grad


@on_both
def test_reading_the_grad_of_what_is_no_leaf_warns(lib):
    with pytest.warns(UserWarning, match="not a leaf"):
        return (leaf(lib, 3) * 2).grad


@on_both
def test_a_grad_can_be_deleted(lib):
    x = leaf(lib, 3)
    x.sum().backward()
    del x.grad
    return x.grad


@on_both
def test_a_recurrent_state_can_be_cut_off_in_place(lib):
    layer, state = lib.nn.GRU(2, 3).double(), None
    for _ in range(2):
        output, state = layer(data(lib, 4, 1, 2), state)
        output.sum().backward()
        state.detach_()
    return state.requires_grad


@on_both
def test_a_python_function_of_elements_is_refused(lib):
    with refused("requires grad"):
        (leaf(lib, 3) * 2).apply_(abs)
    with refused("requires grad"):
        data(lib, 3).map_(leaf(lib, 3), max)
    return leaf(lib, 3).detach().apply_(abs)


@on_both
def test_ways_to_copy_a_tensor(lib):
    x = leaf(lib, 3)
    x.sum().backward()
    copies = [
        lib.tensor(x), lib.as_tensor(x), lib.as_tensor(x, dtype=lib.float32), x.new_tensor(x),
        lib.tensor(x * 2, requires_grad=True), lib.zeros_like(x), x.data, x.long(), x > 0,
        lib.ones_like(x * 2, requires_grad=True), lib.autograd.Variable(x), lib.nn.Parameter(x * 2),
        lib.tensor([x[0], x[1]]), copy.deepcopy(x), copy.copy(x),
        lib.asarray(x, requires_grad=False, copy=True),
    ]  # fmt: skip
    return copies, [each.is_leaf for each in copies], copy.deepcopy(x).grad


@pytest.mark.parametrize("writer", [torch, rushlight], ids=["theirs", "ours"])
@pytest.mark.parametrize("reader", [torch, rushlight], ids=["theirs", "ours"])
def test_files_keep_requires_grad(writer, reader):
    x, labelled, file = leaf(writer, 3), leaf(writer, 2), io.BytesIO()
    x.sum().backward()
    labelled.label = "kept"
    frozen = writer.nn.Parameter(x, requires_grad=False)
    writer.save([x, x * 2, x[1:], labelled, writer.nn.Parameter(x), frozen, x.detach()], file)
    file.seek(0)
    loaded = reader.load(file)
    assert [each.requires_grad for each in loaded] == [True] * 5 + [False] * 2
    assert all(each.is_leaf and each.grad is None for each in loaded)
    (loaded[0] * 2).sum().backward()
    assert loaded[0].grad.tolist() == [2, 2, 2]


@on_both
def test_pickles_keep_requires_grad(lib):
    x = leaf(lib, 3)
    x.register_hook(lambda grad: grad)
    loaded = pickle.loads(pickle.dumps([x, x * 2, x[1:], x.detach(), lib.nn.Parameter(x)]))
    return loaded, [each.is_leaf for each in loaded]
