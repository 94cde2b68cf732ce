"""Hooks on tensors, on nodes and on what they save, and nodes as users see them."""

import pytest

import rushlight
from autograd.peers import data, function, leaf, on_both, refused


@on_both
def test_the_order_of_hooks(lib):
    x, w, seen = leaf(lib, 2), leaf(lib, 2, seed=1), []

    def note(name):
        return lambda *given: seen.append(name)

    first = x.exp()
    second, third = first.sin(), first * w
    end = (second + third).sum()
    for name, tensor in {"x": x, "w": w, "first": first, "second": second, "third": third}.items():
        node = lib.autograd.graph.get_gradient_edge(tensor).node
        node.register_hook(note(f"after {name}"))
        node.register_prehook(note(f"before {name}"))
        tensor.register_hook(note(name))
        tensor.register_hook(note(f"{name} again"))
    x.register_post_accumulate_grad_hook(note("x is ready"))
    end.backward(retain_graph=True)
    lib.autograd.grad(end, [first, w])
    return seen


@on_both
def test_hooks_replace_gradients_until_they_are_removed(lib):
    x = leaf(lib, 2)
    y = x.exp()
    y.retain_grad()
    handles = [
        y.register_hook(lambda grad: grad * 2),
        y.register_hook(lambda grad: grad + 1),
        y.grad_fn.register_prehook(lambda grads: (grads[0] * 5,)),
        y.grad_fn.register_hook(lambda ins, outs: (ins[0] + outs[0],)),
        x.register_hook(lambda grad: -grad),
    ]
    found = []
    for handle in handles:
        y.sum().backward(retain_graph=True)
        found += [x.grad.clone(), y.grad.clone(), lib.autograd.grad(y.sum(), [x, y], None, True)]
        handle.remove()
    return found


@on_both
def test_a_hook_may_remove_itself(lib):
    x = leaf(lib, 2)
    handle = x.register_hook(lambda grad: handle.remove() or grad * 2)
    x.sum().backward()
    x.sum().backward()
    return x.grad


@on_both
def test_a_hook_stays_with_the_value_and_a_retained_gradient_with_the_tensor(lib):
    y, seen = leaf(lib, 2) * 2, []
    y.register_hook(seen.append)
    y.retain_grad()
    y.mul_(3)
    y.register_hook(seen.append)
    y.sum().backward()
    return seen, y.grad, y.retains_grad


def exp_in_place(lib, tensor):
    def forward(ctx, x):
        ctx.mark_dirty(x)
        ctx.save_for_backward(x.exp_())
        return x

    return function(lib, forward=forward, backward=lambda ctx, g: g * ctx.saved_tensors[0])(tensor)


WRITES_THAT_SAVE_THEIR_RESULT = {
    "tanh_": lambda lib, view: view.tanh_(),
    "exp_": lambda lib, view: view.exp_(),
    "sigmoid_": lambda lib, view: view.sigmoid_(),
    "a function": exp_in_place,
}


@pytest.mark.parametrize("write", WRITES_THAT_SAVE_THEIR_RESULT)
@pytest.mark.parametrize("keeps_the_view", [True, False])
@on_both
def test_a_second_derivative_reaches_a_result_saved_in_a_view(lib, write, keeps_the_view):
    x = leaf(lib, 3, 4)
    base = x * 2
    view = WRITES_THAT_SAVE_THEIR_RESULT[write](lib, base.t()[1:3])
    watched = [base, view] if keeps_the_view else [base]
    del view
    for number, tensor in enumerate(watched):
        tensor.register_hook(lambda grad, factor=number + 2: grad * factor)
        tensor.retain_grad()
    (first,) = lib.autograd.grad(base.sin().sum(), x, create_graph=True)
    end = first.square().sum()
    found = lib.autograd.grad(end, [x, *watched], retain_graph=True, allow_unused=True)
    end.backward()
    return found, x.grad, [each.grad for each in watched]


@on_both
def test_each_result_of_an_op_has_its_own_hooks(lib):
    x, seen = leaf(lib, 4), []
    deviation, mean = lib.std_mean(x)
    mean.register_hook(lambda grad: seen.append(grad) or grad * 3)
    deviation.retain_grad()
    (deviation * 2 + mean).backward()
    return seen, deviation.grad, x.grad, mean.output_nr


@on_both
def test_what_a_hook_does_is_differentiated(lib):
    x = leaf(lib, 2)
    y = x.sin()
    y.register_hook(lambda grad: grad * x)
    (first,) = lib.autograd.grad(y.sum(), x, create_graph=True)
    return first, lib.autograd.grad(first.sum(), x)


@pytest.mark.parametrize(
    ("hook", "words"),
    [
        (lambda grad: grad[:1], "changed the size"),
        (lambda grad: grad.float(), "changed the type"),
        (lambda grad: 3, "int"),
    ],
)
@on_both
def test_a_hook_must_return_a_like_gradient(lib, hook, words):
    x = leaf(lib, 2)
    x.register_hook(hook)
    with refused(words, (RuntimeError, TypeError)):
        x.sum().backward()


@on_both
def test_a_step_can_be_taken_as_each_gradient_arrives(lib):
    weights, h = [leaf(lib, 2, 2, seed=seed) for seed in range(3)], data(lib, 2, 2)

    def step(weight):
        weight.sub_(weight.grad)
        weight.grad = None

    for weight in weights:
        weight.register_post_accumulate_grad_hook(step)
        h = (h @ weight).tanh()
    h.sum().backward()
    return weights, [each.grad for each in weights]


@on_both
def test_callbacks_run_when_the_pass_has_ended(lib):
    x, seen = leaf(lib, 2), []
    queue = lib.autograd.Variable._execution_engine.queue_callback
    y = x * 2
    y.register_hook(lambda grad: queue(lambda: queue(lambda: seen.append(x.grad))))
    y.sum().backward()
    with refused("during backward pass"):
        queue(print)
    return seen


@pytest.mark.parametrize("mode", ["all", "any"])
@on_both
def test_a_hook_on_several_tensors(lib, mode):
    x, w, seen = leaf(lib, 2), leaf(lib, 2, seed=1), []
    first, second = x * w, x.exp()
    handle = lib.autograd.graph.register_multi_grad_hook(
        [x, w, first, second], seen.append, mode=mode
    )
    first.sum().backward(retain_graph=True)
    (first * second).sum().backward(retain_graph=True)
    (first * second).sum().backward(retain_graph=True, inputs=[w])
    handle.remove()
    first.sum().backward()
    with refused("mode", ValueError):
        lib.autograd.graph.register_multi_grad_hook([x], print, mode="some")
    return seen


@on_both
def test_nodes(lib):
    x, w = leaf(lib, 2), leaf(lib, 2, seed=1)
    y = (x * w).exp()
    node = y.grad_fn
    node.metadata["note"] = 1
    assert node is y.grad_fn and isinstance(node, lib.autograd.graph.Node)
    ((product, _),) = node.next_functions
    assert [id(each.variable) for each, _ in product.next_functions] == [id(x), id(w)]
    assert product._saved_self.equal(x) and product._saved_other.equal(w)
    assert not hasattr(node, "_saved_self") and node._saved_result.equal(y)
    names = [each.name() for each in (node, product)], type(product.next_functions[0][0]).__name__
    with lib.no_grad():
        return names, y.grad_fn.metadata, node(data(lib, 2)), repr(y), repr(x)


@on_both
def test_saved_tensors_pass_through_the_innermost_hooks(lib):
    x, seen = leaf(lib, 3), []
    hooks = lib.autograd.graph.saved_tensors_hooks

    def pack(tensor):
        seen.append((tensor is x, tensor.tolist() == x.tolist(), lib.is_grad_enabled()))
        return tensor.tolist()

    with hooks(lambda tensor: 1 / 0, print):
        with hooks(pack, lambda numbers: lib.tensor(numbers, dtype=lib.float64)):
            y = x.sin().exp()
        z = y + 1
    with lib.no_grad():
        x.add_(1)
    (first,) = lib.autograd.grad(z.sum(), x, create_graph=True)
    return seen, first, lib.autograd.grad(first.sum(), x)


@on_both
def test_a_functions_saved_tensors_are_packed_too(lib):
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(x, None, y)
        return y

    x = leaf(lib, 3)
    own = function(
        lib,
        forward=forward,
        backward=lambda ctx, grad: grad * ctx.saved_tensors[2] * ctx.saved_tensors[0],
    )
    with lib.autograd.graph.saved_tensors_hooks(lambda t: t * 2, lambda t: t / 2):
        y = own(x)
    (first,) = lib.autograd.grad(y.sum(), x, create_graph=True)
    return first, y.grad_fn.saved_tensors, lib.autograd.grad(first.sum(), x)


@on_both
def test_an_unpacked_tensor_may_be_laid_out_differently(lib):
    x = leaf(lib, 3, 4)
    with lib.autograd.graph.saved_tensors_hooks(lambda t: t.detach().contiguous(), lambda t: t):
        end = (x.T[1:].sin().softmax(0) @ x[:, ::2]).max(0).values.prod()
    (first,) = lib.autograd.grad(end, x, create_graph=True)
    return first, lib.autograd.grad(first.square().sum(), x)


@on_both
def test_mistakes_in_hooks_for_saved_tensors(lib):
    x, graph = leaf(lib, 3), lib.autograd.graph
    with graph.saved_tensors_hooks(lambda t: t, lambda t: 3):
        y = x.sin()
    with refused("expected to be a Tensor", TypeError):
        y.sum().backward()
    with graph.saved_tensors_hooks(lambda t: t.mul_(2), print), refused("modifying its input"):
        (x + 1).sin()
    with graph.disable_saved_tensors_hooks("banned"), refused("banned"), graph.save_on_cpu():
        pass
    with graph.save_on_cpu(), refused("banned"), graph.disable_saved_tensors_hooks("banned"):
        pass
    return lib.autograd.grad(x.sin().sum(), x)


@on_both
def test_saved_tensors_may_be_allowed_to_change(lib):
    x = leaf(lib, 3)
    with lib.autograd.graph.allow_mutation_on_saved_tensors():
        y = x.exp()
        z = y.sin()
        y.mul_(z)
        return lib.autograd.grad((y.sin_() + z).sum(), x)


def test_save_on_cpu_frees_the_gpu(gpu):
    x = rushlight.rand(100, 100, device="cuda", requires_grad=True)

    def held_and_gradient():
        before, h = rushlight.cuda.memory_allocated(), x
        for _ in range(5):
            h = (h @ x / 100).tanh()
        (end := h.sum()).item()
        del h
        return rushlight.cuda.memory_allocated() - before, rushlight.autograd.grad(end, x)[0]

    usual, expected = held_and_gradient()
    with rushlight.autograd.graph.save_on_cpu(pin_memory=True):
        held, found = held_and_gradient()
    assert held < x.nbytes and usual > 4 * x.nbytes
    assert found.is_cuda and found.allclose(expected)
