"""Two ranks train to the weights that one process reaches on the whole batch."""

import copy
import gc
import io

import torch
import torch.distributed as dist
from checking import numbers, ours, raises, run_checks, same
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

dist.init_process_group("gloo")
RANK = dist.get_rank()
X, Y = numbers(1, 24, 6), numbers(2, 24, 2)


def seeded(model, seed=0):
    for number, parameter in enumerate(model.parameters()):
        parameter.data.copy_(numbers([seed, number], *parameter.shape) / 3)
    return model


def perceptron(width=8):
    return nn.Sequential(nn.Linear(6, width), nn.Tanh(), nn.Linear(width, 2))


def twins(make, **options):
    """Each rank starts with weights of its own, which rank 0's must replace."""
    return DDP(seeded(make(), RANK), **options), seeded(make())


def loss_of(model, rows, *arguments):
    return nn.functional.mse_loss(model(X[rows], *arguments), Y[rows])


def grads(model):
    return [parameter.grad for parameter in model.parameters()]


def same_grads(shared, whole):
    loss_of(shared, slice(RANK, None, 2)).backward()
    loss_of(whole, slice(None)).backward()
    same(grads(shared), grads(whole))


def check_training():
    data = TensorDataset(X, Y)
    for width, megabytes in (8, None), (9000, 0.05):
        shared, whole = twins(lambda width=width: perceptron(width), bucket_cap_mb=megabytes)
        shares = DataLoader(data, 4, sampler=DistributedSampler(data, shuffle=False))
        for model, batches in (shared, shares), (whole, DataLoader(data, 8)):
            optimizer = torch.optim.SGD(model.parameters(), 0.5 / width, momentum=0.9)
            for x, y in [*batches, *batches]:
                optimizer.zero_grad()
                nn.functional.mse_loss(model(x), y).backward()
                nn.utils.clip_grad_norm_(model.parameters(), 5)
                optimizer.step()
        same(shared.module.state_dict(), whole.state_dict())
        assert not torch.allclose(whole[0].weight, seeded(perceptron(width))[0].weight)
        dist.all_gather_object(both := [None, None], shared.state_dict())
        assert all([torch.equal(both[0][name], both[1][name]) for name in both[0]])


def check_no_sync():
    shared, whole = twins(perceptron)
    with shared.no_sync():
        loss_of(shared, slice(6 * RANK, 6 * RANK + 6)).backward()
    loss_of(whole, slice(6 * RANK, 6 * RANK + 6)).backward()
    same(grads(shared), grads(whole))
    kept = grads(shared)
    loss_of(shared, slice(6 * RANK + 12, 6 * RANK + 18)).backward()
    whole.zero_grad()
    (loss_of(whole, slice(None)) * 2).backward()
    same(kept, grads(whole))


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleList([nn.Linear(6, 2) for _ in range(3)])
        self.frozen = nn.Linear(6, 6).requires_grad_(False)
        self.wide = nn.Linear(2, 2).double()

    def forward(self, x, head):
        return self.wide(self.heads[head](self.frozen(x)).double()).float()


def check_unused_parameters(**options):
    shared, whole = twins(Branches, **options or {"find_unused_parameters": True})
    for _ in range(2):
        loss_of(shared, slice(RANK, None, 2), RANK).backward()
        for rank in 0, 1:
            (loss_of(whole, slice(rank, None, 2), rank) / 2).backward()
        same(grads(shared), grads(whole))
    assert shared.module.heads[2].weight.grad is None


@ours
def check_unused_parameters_need_no_hint():
    check_unused_parameters(find_unused_parameters=False)


@ours
def check_checkpoints_that_share_weights():
    class Twice(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.again = nn.Linear(6, 2), nn.Linear(2, 2)

        def forward(self, x):
            x = self.first(x)
            for _ in range(2):
                x = checkpoint(self.again, x, use_reentrant=True)
            return x

    same_grads(*twins(Twice))


def check_sparse_gradients():
    shared, whole = twins(lambda: nn.Sequential(nn.Embedding(9, 3, sparse=True), nn.Linear(3, 1)))
    tokens = torch.tensor([1, 1, 4, 7, 1, 0])
    for _ in range(2):
        shared(tokens[RANK::2]).mean().backward()
        whole(tokens).mean().backward()
    assert shared.module[0].weight.grad.is_sparse
    same(*[[grad.to_dense() for grad in grads(model)] for model in (shared, whole)])


def check_gradient_penalty():
    shared, whole = twins(perceptron, find_unused_parameters=True)
    for model, rows in (shared, X[RANK::2]), (whole, X):
        output = model(x := rows.clone().requires_grad_())
        (slope,) = torch.autograd.grad(output.sum(), x, create_graph=True)
        (slope.square().mean() + output.mean()).backward()
    same(grads(shared), grads(whole))


def check_buffers():
    def make():
        model = nn.Sequential(nn.Linear(6, 2), nn.BatchNorm1d(2))
        model[1].running_mean.fill_(RANK)
        return model

    shared, whole = twins(make)
    assert shared.module[1].running_mean.tolist() == [0, 0]
    whole[1].running_mean.zero_()
    loss_of(shared, slice(RANK, None, 2)).backward()
    loss_of(whole, slice(0, None, 2))
    with torch.no_grad():
        same(shared.eval()(X), whole.eval()(X))
        if RANK == 0:  # Only the first pass after training sends them.
            shared(X)
    apart, _ = twins(make, broadcast_buffers=False)
    apart.eval()(X)
    assert apart.module[1].running_mean.tolist() == [RANK, RANK]


@ours
def check_sync_batch_norm():
    def make():
        layers = nn.Conv1d(2, 3, 2, bias=False), nn.BatchNorm1d(3, momentum=None), nn.Tanh()
        return nn.Sequential(nn.Unflatten(1, (2, 3)), *layers, nn.Flatten(), nn.Linear(6, 2))

    shared, whole = DDP(nn.SyncBatchNorm.convert_sync_batchnorm(seeded(make()))), seeded(make())
    for cut in 12, 5, 0:
        rows = slice(cut, None) if RANK else slice(cut)
        ((shared(X[rows] + 3) - Y[rows]).square().sum() * 2).backward()
        (whole(X + 3) - Y).square().sum().backward()
        torch.testing.assert_close(grads(shared), grads(whole), rtol=1e-4, atol=1e-4)
        same(shared.module.state_dict(), whole.state_dict())
    if RANK == 0:
        same(shared.module.eval()(X), whole.eval()(X))


def check_hooks():
    seen = []

    def watching(state, bucket):
        seen.extend([list(each.shape) for each in bucket.gradients()])
        return default_hooks.allreduce_hook(state, bucket)

    shared, whole = twins(perceptron)
    shared.register_comm_hook(None, watching)
    same_grads(shared, whole)
    assert sorted(seen) == [[2], [2, 8], [8], [8, 6]]
    shared, _ = twins(perceptron)
    shared.register_comm_hook(None, default_hooks.fp16_compress_hook)
    loss_of(shared, slice(RANK, None, 2)).backward()
    torch.testing.assert_close(grads(shared), grads(whole), rtol=0, atol=1e-3)
    assert all([torch.equal(grad, grad.half().float()) for grad in grads(shared)])


def check_uneven_inputs():
    for by_all in True, False:
        shared, whole = twins(perceptron)
        optimizers = [torch.optim.SGD(model.parameters(), 0.1) for model in (shared, whole)]
        with shared.join(divide_by_initial_world_size=by_all):
            for _ in range(1 + 2 * RANK):
                shared.zero_grad()
                loss_of(shared, slice(RANK, None, 2)).backward()
                optimizers[0].step()
        for step in range(3):
            whole.zero_grad()
            loss = loss_of(whole, slice(1, None, 2) if step else slice(None))
            (loss / 2 if step and by_all else loss).backward()
            optimizers[1].step()
        same(shared.module.state_dict(), whole.state_dict())
    with raises(RuntimeError, "exhausted"), shared.join(throw_on_early_termination=True):
        for _ in range(RANK):
            shared(X)


def check_copies():
    shared, whole = twins(perceptron)
    same_grads(copy.deepcopy(shared), copy.deepcopy(whole))
    torch.save(shared, file := io.BytesIO())
    same_grads(torch.load(io.BytesIO(file.getvalue()), weights_only=False), copy.deepcopy(whole))
    inner = shared.module
    shared(X)
    del shared
    gc.collect()
    for model in inner, whole:  # It is an ordinary model again.
        loss_of(model, slice(RANK, None, 2)).backward()
    same(grads(inner), grads(whole))


@ours
def check_different_models():
    with raises(RuntimeError, r"rank 0 has 0.weight .*\[8, 6\].* rank 1 has 0.weight .*\[9, 6\]"):
        DDP(perceptron(8 + RANK))
    with raises(RuntimeError, "rank 0 has no more where rank 1 has bias"):
        DDP(nn.Linear(2, 2, bias=RANK == 1))


run_checks(globals())
