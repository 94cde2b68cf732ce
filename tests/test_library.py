"""Ops that programs define, and `ops`. Each test runs on both libraries."""

import itertools
from collections.abc import Sequence

import numpy as np
import pytest
import torch

import rushlight

both = pytest.mark.parametrize("lib", [rushlight, torch], ids=["ours", "theirs"])
_numbers = itertools.count()


@pytest.fixture
def space():
    return f"tested_{next(_numbers)}"


def sine_of(lib, space):
    @lib.library.custom_op(f"{space}::sine", mutates_args=())
    def sine(x: lib.Tensor, scale: float = 1.0, *, shift: float = 0.0) -> lib.Tensor:
        return lib.from_numpy(np.sin(x.numpy()) * scale + shift)

    return sine


@both
def test_a_custom_op_has_no_gradient_until_it_is_given_one(lib, space):
    sine, x = sine_of(lib, space), lib.zeros(2, requires_grad=True)
    with pytest.raises(RuntimeError, match="no autograd formula was registered"):
        sine(x).sum().backward()

    def setup_context(ctx, inputs, keyword_only_inputs, output):
        ctx.save_for_backward(inputs[0])
        ctx.scale = inputs[1]
        assert keyword_only_inputs == {"shift": 5}

    def backward(ctx, grad):
        assert ctx.needs_input_grad == (True, False)
        return grad * ctx.saved_tensors[0].cos() * ctx.scale, None

    sine.register_autograd(backward, setup_context=setup_context)
    y = getattr(lib.ops, space).sine(x, scale=3.0, shift=5.0)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([5, 5], [3, 3])


@both
def test_gradients_pass_through_lists_of_tensors(lib, space):
    @lib.library.custom_op(f"{space}::scaled", mutates_args=())
    def scaled(xs: Sequence[lib.Tensor], factors: list[int]) -> list[lib.Tensor]:
        return [x * factor for x, factor in zip(xs, factors, strict=True)]

    scaled.register_autograd(lambda ctx, grads: ([grads[0] * 2, grads[1] * 3], None))
    xs = [lib.ones(1, requires_grad=True) for _ in range(2)]
    results = scaled(xs, [2, 3])
    assert type(results) is list
    sum(results).backward()
    assert [x.grad.item() for x in xs] == [2, 3]


@both
def test_the_rules_for_meta_vmap_and_autocast(lib, space):
    sine, calls = sine_of(lib, space), []
    with pytest.raises((RuntimeError, TypeError)):
        sine(lib.empty(3, device="meta"))
    sine.register_fake(lambda x, scale=1.0, *, shift=0.0: lib.empty_like(x))
    assert sine(lib.empty(3, device="meta")).shape == (3,)

    @sine.register_vmap
    def on_batch(info, dims, x, *args, **kwargs):
        calls.append((info.batch_size, x.size(dims[0])))
        return sine(x, *args, **kwargs), dims[0]

    assert lib.vmap(sine, 1)(lib.zeros(2, 3)).shape == (3, 2)
    assert calls == [(3, 3)]
    lib.library.register_autocast(f"{space}::sine", "cpu", lib.float32)
    with lib.autocast("cpu"):
        assert sine(lib.zeros(1, dtype=lib.bfloat16)).dtype == lib.float32


@both
def test_an_op_may_write_to_its_argument(lib, space):
    @lib.library.custom_op(f"{space}::bump", mutates_args={"x"}, device_types="cpu")
    def bump(x: lib.Tensor) -> None:
        x.numpy()[:] += 1

    x = lib.zeros(200_000)
    earlier = x * 2
    assert bump(x) is None
    assert (x.sum().item(), earlier.sum().item()) == (200_000, 0)


@both
def test_overloads_are_chosen_by_their_arguments(lib, space):
    library = lib.library.Library(space, "DEF")
    library.define("pick.Tensor(Tensor x, Tensor y, int[2] sizes=[1, 2]) -> Tensor")
    library.define('pick.Scalar(Tensor x, float y, *, str how="a") -> Tensor')
    library.impl("pick.Tensor", lambda x, y, sizes=(1, 2): x * sizes[1], "CPU")
    library.impl("pick.Scalar", lambda x, y, how="a": x * y, "CompositeImplicitAutograd")
    pick, x = getattr(lib.ops, space).pick, lib.ones(1)
    assert (pick(x, x).item(), pick(x, 7.0).item(), pick.Scalar(x, 3.0).item()) == (2, 7, 3)
    assert (pick.overloads(), str(pick.Tensor)) == (["Tensor", "Scalar"], f"{space}.pick.Tensor")
    assert pick(x.requires_grad_(), 7.0).requires_grad
    with pytest.raises(RuntimeError):
        pick.Tensor(x)
    with pytest.raises(RuntimeError):
        library.define("pick.Scalar(Tensor x) -> Tensor")
    assert not hasattr(getattr(lib.ops, space), "absent")


def test_schemas_are_inferred_as_pytorch_does():
    def schema(lib):
        def f(
            x: lib.Tensor, ys: list[lib.Tensor], n: int | None = None, *, how: str = "a"
        ) -> tuple[lib.Tensor, int]: ...

        return lib.library.infer_schema(f, mutates_args={"ys"}, op_name="f")

    assert schema(rushlight) == schema(torch)
    with pytest.raises(ValueError, match="x must have a type annotation"):
        rushlight.library.custom_op("example::bare", lambda x: x, mutates_args=())


@both
def test_aten_runs_the_public_functions(lib):
    x, aten = lib.tensor([[-1.0, 2.0]]), lib.ops.aten
    assert aten.add.Tensor(x, x, alpha=2).tolist() == [[-3, 6]]
    assert aten.leaky_relu(x, 0.5).tolist() == [[-0.5, 2]]
    assert aten.linalg_vector_norm.default(x, 1).item() == 3
    assert aten.view(x, [2]).shape == (2,)
    assert aten.add.Tensor is aten.add.Tensor


def test_what_cannot_run_says_so():
    with pytest.raises(NotImplementedError, match=r"aten\._cudnn_rnn\.default"):
        rushlight.ops.aten._cudnn_rnn.default()
    with pytest.raises(OSError, match="built against PyTorch's C"):
        rushlight.ops.load_library("ops.so")


def test_torchaudios_recursive_filters():
    rushlight.ops.load_library("torchaudio/lib/libtorchaudio.so")
    impulse, padded = rushlight.eye(1, 4).expand(1, 2, 4), rushlight.zeros(1, 2, 5)
    poles = rushlight.tensor([[-0.5, 1], [2, 1]])
    rushlight.ops.torchaudio._lfilter_core_loop(impulse, poles, padded)
    assert padded.tolist() == [[[0, 1, 0.5, 0.25, 0.125], [0, 1, -2, 4, -8]]]
    step, state, out = rushlight.ones(1, 3), rushlight.zeros(1), rushlight.empty(1, 3)
    rushlight.ops.torchaudio._overdrive_core_loop(step, step, state, state, out)
    assert out[0].tolist() == pytest.approx([0.5 + 0.75 * 0.995**n for n in range(3)])
