"""`swa_utils` and `GradScaler` follow PyTorch's."""

import pickle

import pytest
import torch

import rushlight
from twins import LIBRARIES, agree, given, through_a_file

AVERAGES = {
    "default": lambda swa: {},
    "buffers": lambda swa: {"use_buffers": True},
    "ema": lambda swa: {"avg_fn": swa.get_ema_avg_fn(0.75), "use_buffers": True},
    "ema of lists": lambda swa: {
        "multi_avg_fn": swa.get_ema_multi_avg_fn(0.5),
        "use_buffers": True,
    },
    "swa of lists": lambda swa: {"multi_avg_fn": swa.get_swa_multi_avg_fn()},
    "own": lambda swa: {"avg_fn": lambda mean, latest, count: mean * count - latest},
}


@pytest.mark.parametrize("settings", AVERAGES.values(), ids=AVERAGES)
def test_averaged_model(settings):
    batches = list(torch.randn(4, 5, 3))

    def program(library):
        swa, model = library.optim.swa_utils, library.nn.Sequential(library.nn.BatchNorm1d(3))
        averaged, optimizer = (
            swa.AveragedModel(model, **settings(swa)),
            library.optim.SGD(model.parameters(), 0.1),
        )
        for batch in given(library, batches):
            optimizer.step(lambda batch=batch: (model(batch) * batch).sum().backward())
            averaged.update_parameters(model)
        before = {key: value.clone() for key, value in averaged.state_dict().items()}
        swa.update_bn([(batch, None) for batch in given(library, batches)], averaged.eval())
        return before, averaged.state_dict(), averaged.training, averaged.module[0].momentum

    agree(program)


@pytest.mark.parametrize("size", [3, 20_000])
@pytest.mark.parametrize("clips", [False, True])
def test_the_scaler_grows_backs_off_and_skips(size, clips, either_path):
    def program(library):
        params = [library.linspace(1, 2, size).requires_grad_() for _ in range(2)]
        optimizers = [library.optim.Adam([each], 0.1) for each in params]
        scaler, seen = library.amp.GradScaler("cpu", 3e3, 4.0, 0.3, 2), []
        for gain in 1, 1, 1, 1e4, 1, float("nan"), 1, 1, 1:
            losses = (params[0] * gain).half().float().mean() * size, params[1].square().sum()
            library.autograd.backward(scaler.scale(losses))
            for optimizer in optimizers:
                if clips:
                    scaler.unscale_(optimizer)
                    library.nn.utils.clip_grad_value_(optimizer.param_groups[0]["params"], 3)
                scaler.step(optimizer)
                optimizer.zero_grad()
            scaler.update()
            seen.append([scaler.state_dict(), *[each.detach().clone() for each in params]])
        return seen

    agree(program)


@pytest.mark.parametrize("order", [LIBRARIES, LIBRARIES[::-1]], ids=["to", "from"])
def test_the_scalers_state_passes_both_ways(order):
    first, second = (
        order[0].amp.GradScaler("cpu", 8.0, growth_interval=5),
        order[1].amp.GradScaler("cpu"),
    )
    x = order[0].ones(1, requires_grad=True)
    first.scale(x).backward()
    first.step(order[0].optim.SGD([x]))
    first.update()
    second.scale(order[1].ones(1))
    second.load_state_dict(through_a_file(first.state_dict(), *order))
    assert (
        second.state_dict() == pickle.loads(pickle.dumps(first)).state_dict() == first.state_dict()
    )


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_scalers_refusals(library):
    x, scaler = (
        library.ones(1, requires_grad=True),
        library.amp.GradScaler("cpu", 2e38, growth_interval=1),
    )
    optimizer = library.optim.SGD([x])
    with pytest.raises(AssertionError):
        scaler.step(optimizer)
    scaler.scale(x).backward()
    with pytest.raises(AssertionError):
        scaler.update()
    with pytest.raises(RuntimeError):
        scaler.step(optimizer, closure=None)
    scaler.step(optimizer)
    for again in scaler.step, scaler.unscale_:
        with pytest.raises(RuntimeError):
            again(optimizer)
    scaler.update()
    assert scaler.get_scale() == pytest.approx(2e38)  # It never grows to infinity.
    half = library.ones(1, dtype=library.float16)
    half.grad = half.clone()
    with pytest.raises(ValueError, match="FP16"):
        scaler.unscale_(library.optim.SGD([half]))


@pytest.mark.skipif(rushlight.cuda.is_available(), reason="there is a GPU")
def test_with_no_gpu_the_cuda_scaler_only_steps():
    with pytest.warns(UserWarning, match="CUDA is not available"):
        scaler = rushlight.cuda.amp.GradScaler()
    x = rushlight.ones(1, requires_grad=True)
    scaler.scale(x).backward()
    scaler.step(rushlight.optim.SGD([x], 0.5))
    scaler.update()
    assert (x.item(), scaler.state_dict()) == (0.5, {})
