"""Each scheduler gives PyTorch's rates, warnings and states."""

import gc
import weakref

import pytest
import torch

import rushlight
from twins import LIBRARIES, agree, alike, through_a_file

pytestmark = pytest.mark.filterwarnings("ignore")


class Fading:
    def __init__(self):
        self.furthest = 0

    def __call__(self, count):
        self.furthest = max(self.furthest, count)
        return 1 / (1 + count / 10 + self.furthest / 100)


SIMPLE = [
    "LambdaLR(optimizer, lambda epoch: 0.9**epoch, **resumed)",
    "LambdaLR(optimizer, [Fading(), lambda epoch: epoch], **resumed)",
    "MultiplicativeLR(optimizer, Fading(), **resumed)",
    "StepLR(optimizer, 3, 0.5, **resumed)",
    "StepLR(optimizer, 1, **resumed)",
    "MultiStepLR(optimizer, [5, 0, 2, 2, 9], 0.5, **resumed)",
    "ConstantLR(optimizer, **resumed)",
    "LinearLR(optimizer, 0.1, 0.8, 7, **resumed)",
    "LinearLR(optimizer, 1.0, 0.0, **resumed)",
    "ExponentialLR(optimizer, 0.9, **resumed)",
    "PolynomialLR(optimizer, 8, 1.5, **resumed)",
    "CosineAnnealingLR(optimizer, 4, 0.01, **resumed)",
    "CosineAnnealingLR(optimizer, 1, **resumed)",
    "CosineAnnealingWarmRestarts(optimizer, 3, **resumed)",
    "CosineAnnealingWarmRestarts(optimizer, 2, 2, 0.01, **resumed)",
    "CyclicLR(optimizer, 0.01, [0.5, 0.7], 2, 3, **resumed)",
    "CyclicLR(optimizer, [0, 0.1], 1, 2, mode='triangular2', max_momentum=[0.9, 1], **resumed)",
    "CyclicLR(optimizer, 0, 1, 3, mode='exp_range', gamma=0.9, cycle_momentum=False, **resumed)",
    "CyclicLR(optimizer, 0.01, 0.5, 3, scale_fn=Fading(), scale_mode='iterations', **resumed)",
    "OneCycleLR(optimizer, [0.5, 0.7], 20, **resumed)",
    "OneCycleLR(optimizer, 0.5, None, 4, 5, 0.2, 'linear', three_phase=True, **resumed)",
    "SWALR(optimizer, [0.01, 0.5], 6, **resumed)",
    "SWALR(optimizer, 0.01, 0, 'linear', **resumed)",
]
COMBINED = [
    "ChainedScheduler([ConstantLR(optimizer), CosineAnnealingLR(optimizer, 6)])",
    "SequentialLR(optimizer, [LinearLR(optimizer), CosineAnnealingLR(optimizer, 6)], [4])",
    """SequentialLR(optimizer, [
        ChainedScheduler([ConstantLR(optimizer), ExponentialLR(optimizer, 0.9)]),
        ConstantLR(optimizer, 0.1, 2),
        CosineAnnealingWarmRestarts(optimizer, 3),
        LambdaLR(optimizer, Fading()),
        OneCycleLR(optimizer, 0.5, 9),
        SWALR(optimizer, 0.02, 3),
    ], [2, 5, 7, 9, 12])""",
    "SequentialLR(optimizer, [StepLR(optimizer, 1), PolynomialLR(optimizer)], [0])",
]
PLATEAUS = [
    "ReduceLROnPlateau(optimizer, patience=1, cooldown=2, min_lr=[0.02, 0], threshold=0.2)",
    "ReduceLROnPlateau(optimizer, 'max', 0.5, 0, 0.3, 'abs', eps=0.02)",
]
ALL = SIMPLE + COMBINED + PLATEAUS


def optimizer_of(library, kind="SGD", rate=float):
    groups = [{"params": [library.ones(1)], "lr": rate(lr)} for lr in (0.1, 0.25)]
    return getattr(library.optim, kind)(groups)


def made(library, source, optimizer, **resumed):
    names = vars(library.optim.lr_scheduler) | {"SWALR": library.optim.swa_utils.SWALR}
    return eval(source, names | {"optimizer": optimizer, "resumed": resumed, "Fading": Fading})


def followed(scheduler, steps):
    """Take some steps, and return all that can be seen after each."""
    seen, is_plateau = [], hasattr(scheduler, "patience")
    for step in steps:
        scheduler.optimizer.step()
        scheduler.step(*[(step * 7 % 5 + 1) / 2] * is_plateau)
        seen.append([scheduler.get_last_lr(), scheduler.optimizer.state_dict()["param_groups"]])
    return seen, scheduler.state_dict()


def test_every_scheduler_of_pytorchs_is_covered():
    names = {source.partition("(")[0] for source in ALL}
    assert names == {*torch.optim.lr_scheduler.__all__, "SWALR"} - {"LRScheduler"}


@pytest.mark.parametrize("source", ALL)
@pytest.mark.parametrize("kind", ["SGD", "Adam"])
def test_rates_and_states(source, kind):
    agree(lambda lib: made(lib, source, optimizer_of(lib, kind)).state_dict())
    agree(lambda lib: followed(made(lib, source, optimizer_of(lib, kind)), range(16)))


@pytest.mark.parametrize("source", SIMPLE)
def test_resuming_at_an_epoch(source):
    def program(library, epoch):
        optimizer = optimizer_of(library)
        followed(made(library, source, optimizer), range(epoch + 1))
        return followed(made(library, source, optimizer, last_epoch=epoch), range(4))

    for epoch in range(7):
        agree(lambda library, epoch=epoch: program(library, epoch))


@pytest.mark.parametrize("source", SIMPLE)
def test_stepping_to_a_given_epoch(source):
    def program(library):
        scheduler = made(library, source, optimizer_of(library))
        scheduler.optimizer.step()
        epochs = [3, 0, 14, 6, 2.5, None, 1]
        return [scheduler.step(each) or scheduler.get_last_lr() for each in epochs]

    agree(program)


@pytest.mark.parametrize("source", ALL)
@pytest.mark.parametrize("order", [LIBRARIES, LIBRARIES[::-1]], ids=["to", "from"])
def test_the_other_library_carries_on(source, order):
    first, second = (made(library, source, optimizer_of(library)) for library in order)
    followed(first, range(6))
    states = through_a_file([first.state_dict(), first.optimizer.state_dict()], *order)
    second.load_state_dict(states[0])
    second.optimizer.load_state_dict(states[1])
    alike(followed(second, range(6, 14)), followed(first, range(6, 14)))


@pytest.mark.parametrize("source", ALL)
def test_a_rate_that_is_a_tensor_stays_that_tensor(source):
    def program(library):
        optimizer = optimizer_of(library, "Adam", library.tensor)
        rate = optimizer.param_groups[0]["lr"]
        seen, _ = followed(made(library, source, optimizer), range(8))
        assert optimizer.param_groups[0]["lr"] is rate
        return [rates for rates, _ in seen]

    agree(program)


def test_warnings():
    def program(library, misuse):
        optimizer = optimizer_of(library)
        misuse(optimizer, library.optim.lr_scheduler.StepLR(optimizer, 1))

    for misuse, words in [
        (lambda optimizer, scheduler: scheduler.step(), r"before `optimizer.step\(\)`"),
        (lambda optimizer, scheduler: scheduler.get_lr(), "get_last_lr"),
        (lambda o, scheduler: setattr(o, "step", print) or scheduler.step(), "overridden"),
        (lambda optimizer, scheduler: optimizer.step() or scheduler.step(3), "epoch parameter"),
    ]:
        for library in LIBRARIES:
            with pytest.warns(UserWarning, match=words):
                program(library, misuse)


@pytest.mark.parametrize(
    "source",
    [
        "StepLR(object(), 1)",
        "StepLR(optimizer, 1, last_epoch=3)",
        "LambdaLR(optimizer, [abs])",
        "MultiplicativeLR(optimizer, 0.5)",
        "ConstantLR(optimizer, 2)",
        "LinearLR(optimizer, 0)",
        "CosineAnnealingWarmRestarts(optimizer, 1.5)",
        "CosineAnnealingWarmRestarts(optimizer, 2).step(-1)",
        "CyclicLR(optimizer, 0.1, 1, mode='square')",
        "OneCycleLR(optimizer, 1, epochs=2)",
        "OneCycleLR(optimizer, 1, 10, pct_start=1)",
        "OneCycleLR(optimizer, 1, 10).step(11)",
        "ReduceLROnPlateau(optimizer, factor=1)",
        "SWALR(optimizer, 0.1, -1)",
        "SequentialLR(optimizer, [StepLR(optimizer, 1)], [1])",
        "ChainedScheduler([ReduceLROnPlateau(optimizer)])",
        "ChainedScheduler([])",
    ],
)
def test_refusals(source):
    with pytest.raises((TypeError, ValueError, KeyError)) as theirs:
        made(torch, source, optimizer_of(torch))
    with pytest.raises(theirs.type):
        made(rushlight, source, optimizer_of(rushlight))


def test_an_optimizer_is_freed_with_the_collector_off():
    optimizer = optimizer_of(rushlight)
    scheduler, watch = made(rushlight, SIMPLE[0], optimizer), weakref.ref(optimizer)
    gc.disable()
    try:
        del optimizer, scheduler
        assert watch() is None
    finally:
        gc.enable()
