"""A run that is killed while it writes a checkpoint resumes to the bits of an unbroken one."""

import signal
import sys

import pytest

import rushlight
from support import run_python

# Most checkpoints fall inside an epoch, so the loader's order is drawn again and then skipped.
TRAINING = """
    import itertools, os, signal, rushlight
    from rushlight import nn, optim
    from rushlight._files import sink
    from rushlight.utils.data import DataLoader, TensorDataset

    path, fatal = os.environ["CHECKPOINT"], int(os.environ["FATAL_WRITE"])
    writes, advance = itertools.count(1), sink.Observer.advance

    def advance_or_die(observer, nbytes):
        if os.path.exists(path) and next(writes) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        advance(observer, nbytes)

    sink.Observer.advance = advance_or_die

    rushlight.manual_seed(0)
    data = TensorDataset(rushlight.randn(160, 32), rushlight.randint(4, (160,)))
    model = nn.Sequential(
        nn.Linear(32, 600), nn.BatchNorm1d(600), nn.GELU(), nn.Dropout(0.2), nn.Linear(600, 4)
    )
    optimizer = optim.AdamW(model.parameters())
    scheduler = optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=200)
    parts = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
    shuffler = rushlight.Generator().manual_seed(1)
    workers = int(os.environ["WORKERS"])
    loader = DataLoader(data, 32, shuffle=True, generator=shuffler, num_workers=workers)

    done, losses = 0, []
    if os.path.exists(path):
        saved = rushlight.load(path)
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        shuffler.set_state(saved["order"])
        rushlight.set_rng_state(saved["random"])
        done, losses = saved["done"], saved["losses"]
    print(done, flush=True)

    first_epoch = max(done - 1, 0) // len(loader)
    for epoch in range(first_epoch, int(os.environ["EPOCHS"])):
        order = shuffler.get_state()
        for number, (x, y) in enumerate(loader, epoch * len(loader) + 1):
            if number <= done:
                continue
            optimizer.zero_grad()
            (loss := nn.functional.cross_entropy(model(x), y)).backward()
            optimizer.step()
            scheduler.step()
            losses.append(loss.item())
            if number % 3 == 0:
                saved = {name: part.state_dict() for name, part in parts.items()}
                saved |= {"order": order, "random": rushlight.get_rng_state()}
                rushlight.save(saved | {"done": number, "losses": losses}, path)
"""


def bits(thing):
    if isinstance(thing, dict):
        return {key: bits(value) for key, value in thing.items()}
    return thing.numpy().tobytes() if isinstance(thing, rushlight.Tensor) else thing


@pytest.mark.skipif(sys.platform != "linux", reason="its workers are forked, and it uses SIGKILL")
def test_a_run_that_is_killed_during_checkpoints(tmp_path, is_long):
    """Each new process also meets its ops afresh, and so runs them in other ways than the old."""
    epochs, kills = (36, [*range(1, 250, 23)]) if is_long else (6, [70])

    def train(name, fatal_write=0, workers=0):
        settings = {"CHECKPOINT": tmp_path / name, "FATAL_WRITE": fatal_write}
        settings |= {"EPOCHS": epochs, "WORKERS": workers}
        done = run_python(TRAINING, **{key: str(value) for key, value in settings.items()})
        assert done.returncode == (-signal.SIGKILL if fatal_write else 0), done.stderr
        return int(done.stdout)

    train("unbroken.pt")
    for number, fatal_write in enumerate(kills):
        train("broken.pt", fatal_write, workers=1 - number % 2)
    assert 0 < train("broken.pt") < 5 * epochs
    unbroken, broken = (rushlight.load(tmp_path / name) for name in ("unbroken.pt", "broken.pt"))
    assert unbroken["done"] == 5 * epochs and unbroken["losses"][-1] < unbroken["losses"][0]
    assert bits(broken) == bits(unbroken)
