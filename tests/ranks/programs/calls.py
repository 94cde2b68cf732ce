"""Every call, on three ranks. Each works out from the others' seeds what it should get."""

import os
import sys
import time
import warnings
from datetime import timedelta

import torch
import torch.distributed as dist
import torch.distributed.nn.functional as with_gradients
from checking import IS_RUSHLIGHT, numbers, ours, raises, run_checks, same
from torch.distributed import ReduceOp

assert not IS_RUSHLIGHT or "mpi4py" not in sys.modules
dist.init_process_group("gloo", timeout=timedelta(seconds=120))
RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS = range(SIZE)
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
BRIEF = timedelta(seconds=0.1)


def everyones(*shape):
    return torch.stack([numbers(rank, *shape) for rank in RANKS])


def check_variables():
    assert (SIZE, dist.get_backend()) == (3, "gloo") and dist.is_torchelastic_launched()
    names = "RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE GROUP_RANK"
    assert [int(os.environ[name]) for name in names.split()] == [RANK, RANK, 3, 3, 0]
    assert os.environ["MASTER_ADDR"] and int(os.environ["MASTER_PORT"])
    assert torch.get_num_threads() <= max(1, len(os.sched_getaffinity(0)) // 3)


def check_no_shared_memory_would_be_left():
    with open("/proc/self/maps") as maps:
        assert not [line for line in maps if "/dev/shm/mpich" in line and "(deleted)" not in line]


def check_all_reduce():
    for shape in [(), (0,), (3, 5), (300, 400)]:
        for op, combine in {"SUM": "sum", "PRODUCT": "prod", "MIN": "amin", "MAX": "amax"}.items():
            own = numbers(RANK, *shape)
            assert dist.all_reduce(own, getattr(ReduceOp, op)) is None
            same(own, getattr(everyones(*shape), combine)(0))
    for dtype in ["uint8", "int8", "int32", "int64", "float16", "bfloat16", "float64", "complex64"]:
        own = torch.tensor([RANK, 1]).to(getattr(torch, dtype))
        dist.all_reduce(own)
        same(own, torch.tensor([3, 3]).to(own.dtype))
    for op, expected in {"BAND": 8, "BOR": 15, "BXOR": 15}.items():
        dist.all_reduce(own := torch.tensor(8 | 1 << RANK), getattr(ReduceOp, op))
        assert own.item() == expected
    for op, expected in {"MAX": [True, True, False], "MIN": [False, True, False]}.items():
        dist.all_reduce(own := torch.tensor([RANK == 1, True, False]), getattr(ReduceOp, op))
        assert own.tolist() == expected


@ours
def check_averages_and_awkward_tensors():
    dist.all_reduce(own := numbers(RANK, 4), ReduceOp.AVG)
    same(own, everyones(4).mean(0))
    dist.all_reduce(own := torch.tensor([-RANK - (RANK == 0), 3]), ReduceOp.AVG)
    assert own.tolist() == [-1, 3]
    for op, combine in {"AVG": "mean", "MAX": "amax"}.items():  # They are rounded once.
        dist.all_reduce(own := numbers(RANK, 101).bfloat16(), getattr(ReduceOp, op))
        assert own.equal(getattr(everyones(101).bfloat16().float(), combine)(0).bfloat16())
    whole, expected = numbers(RANK, 4, 6), numbers(RANK, 4, 6)
    dist.all_reduce(whole[:, ::2])
    expected[:, ::2] = everyones(4, 6).sum(0)[:, ::2]
    same(whole, expected)
    dist.all_reduce(own := torch.tensor([1j * RANK, 1]).conj())
    assert own.tolist() == [-3j, 3]
    with torch.inference_mode():
        frozen = torch.ones(2, 3, dtype=torch.float16)
    dist.all_reduce(frozen)
    assert frozen.sum().item() == 18
    dist.all_reduce(leaf := torch.ones(2, requires_grad=True))
    assert (leaf.tolist(), leaf.grad_fn, leaf._version) == ([3, 3], None, 0)


def check_pending_work_sees_the_right_values():
    own = numbers(RANK, 200, 200) * 2
    before = own + 1
    dist.all_reduce(own)
    same(before, numbers(RANK, 200, 200) * 2 + 1)
    same(own + 1, (everyones(200, 200) * 2).sum(0) + 1)


@ours
def check_work_still_fuses_afterwards():
    import rushlight

    dist.all_reduce(own := numbers(RANK, 200, 200))
    before = rushlight.stats()["kernels_run"]
    result = (own * 2 + 1).tanh()
    assert rushlight.stats()["kernels_run"] == before
    rushlight.evaluate(result)
    assert rushlight.stats()["kernels_run"] == before + 1


def check_rooted_calls():
    dist.broadcast(own := numbers(RANK, 2, 3), 2)
    same(own, numbers(2, 2, 3))
    dist.reduce(own := numbers(RANK, 5), 1)
    if RANK == 1:
        same(own, everyones(5).sum(0))
    parts = [torch.zeros(2, 3) for _ in RANKS] if RANK == 1 else None
    dist.gather(numbers(RANK, 2, 3), parts, 1)
    if RANK == 1:
        same(torch.stack(parts), everyones(2, 3))
    dist.scatter(own := torch.zeros(2, 3), parts, 1)
    same(own, numbers(RANK, 2, 3))


def check_gathers_and_exchanges():
    for dtype in torch.float32, torch.bfloat16, torch.bool:
        parts = [torch.zeros(2, 3, dtype=dtype) for _ in RANKS]
        dist.all_gather(parts, numbers(RANK, 3, 2).T.to(dtype))
        same(torch.stack(parts), everyones(3, 2).mT.to(dtype))
    whole = torch.zeros(SIZE * 2, 3)
    (own := whole[2 * RANK : 2 * RANK + 2]).copy_(numbers(RANK, 2, 3))
    dist.all_gather_into_tensor(whole, own)
    same(whole, everyones(2, 3).flatten(0, 1))
    dist.reduce_scatter_tensor(own := torch.zeros(2), numbers(RANK, 6))
    same(own, everyones(3, 2).sum(0)[RANK])
    dist.reduce_scatter(own, list(numbers(RANK, 3, 2)), ReduceOp.MAX)
    same(own, everyones(3, 2).amax(0)[RANK])
    dist.all_to_all_single(got := torch.zeros(3, 2), numbers(RANK, 3, 2))
    same(got, everyones(3, 2)[:, RANK])
    sent = torch.tensor([10 * RANK + to for to in RANKS for _ in range(to)])
    dist.all_to_all_single(got := sent.new_zeros(3 * RANK), sent, [RANK] * 3, [0, 1, 2])
    assert got.tolist() == [10 * source + RANK for source in RANKS for _ in range(RANK)]
    dist.all_to_all(parts := [torch.zeros(2) for _ in RANKS], list(numbers(RANK, 3, 2)))
    same(torch.stack(parts), everyones(3, 2)[:, RANK])
    dist.all_reduce_coalesced(pair := [torch.ones(2), torch.full((3,), 2.0)])
    assert [each.tolist() for each in pair] == [[3, 3], [6, 6, 6]]


def check_objects():
    def report(rank):
        return {"rank": rank, "text": "x" * 50_000 * rank, "tensor": torch.arange(rank)}

    def check(got, rank):
        assert (got["text"], got["tensor"].tolist()) == (report(rank)["text"], [*range(rank)])

    dist.all_gather_object(reports := [None] * SIZE, report(RANK))
    for rank in RANKS:
        check(reports[rank], rank)
    dist.gather_object(RANK * 2, got := [None] * SIZE if RANK == 2 else None, dst=2)
    assert got == ([0, 2, 4] if RANK == 2 else None)
    dist.broadcast_object_list(things := [report(RANK), None, RANK], src=1)
    check(things[0], 1)
    assert things[1:] == [None, 1]
    dist.scatter_object_list(own := [None], reports if RANK == 0 else None)
    check(own[0], RANK)
    if RANK == 0:
        dist.send_object_list([report(2), "end"], dst=1)
    if RANK == 1:
        things = [None, None]
        assert dist.recv_object_list(things, src=0) == 0 and things[1] == "end"
        check(things[0], 2)


def check_messages():
    for size in 3, 100_000:
        got = torch.zeros(size)
        calls = [(dist.isend, numbers(RANK, size), NEXT), (dist.irecv, got, PREVIOUS)]
        for work in dist.batch_isend_irecv([dist.P2POp(*call) for call in calls]):
            work.wait()
        same(got, numbers(PREVIOUS, size))
    tags = [7, 0, 7]
    works = [dist.isend(torch.tensor([n]), NEXT, tag=tag) for n, tag in enumerate(tags)]
    for tag, expected in (0, 1), (7, 0), (7, 2):
        got = torch.tensor([9])
        assert dist.recv(got, PREVIOUS, tag=tag) == PREVIOUS
        assert got.item() == expected
    assert all([work.wait() for work in works])
    dist.monitored_barrier()
    if RANK:
        dist.send(torch.tensor(RANK), 0)
    else:
        pairs = [(dist.recv(got := torch.tensor(0)), got.item()) for _ in range(2)]
        assert sorted(pairs) == [(1, 1), (2, 2)]


def check_asynchronous_calls():
    tensors = [numbers(RANK, size) for size in (50_000, 3, 7)]
    if RANK == 1:  # So rank 0's calls must return before this rank has made them.
        dist.recv(torch.zeros(1), 0)
    works = [dist.all_reduce(each, async_op=True) for each in tensors]
    doubled = works[1].get_future().then(lambda done: done.value()[0] * 2)
    if RANK == 0:
        assert not works[0].is_completed()
        dist.send(torch.zeros(1), 1)
    same(doubled.wait(), everyones(3).sum(0) * 2)
    while not works[2].is_completed():
        time.sleep(0.001)
    torch.futures.wait_all([work.get_future() for work in works])
    for each in tensors:
        same(each, everyones(len(each)).sum(0))


def check_groups():
    ends, alone = dist.new_group([2, 0]), dist.new_group([1])
    own = torch.tensor([RANK + 1.0])
    if RANK == 1:
        assert ends == dist.GroupMember.NON_GROUP_MEMBER and dist.get_rank(ends) == -1
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            dist.all_reduce(own, group=ends)
        dist.all_reduce(own, group=alone)
        assert (len(caught), own.item()) == (1, 2)
    else:
        assert (dist.get_rank(ends), dist.get_process_group_ranks(ends)) == (RANK // 2, [0, 2])
        assert (dist.get_global_rank(ends, 1), dist.get_group_rank(ends, 2)) == (2, 1)
        dist.broadcast(own, 2, group=ends)
        dist.all_reduce(own, group=ends)
        assert own.item() == 6
        if RANK == 2:
            dist.send(own + 1, group_dst=0, group=ends)
        else:
            assert (dist.recv(own, group=ends), own.item()) == (2, 7)
    dist.destroy_process_group(ends)
    own_group, every = dist.new_subgroups_by_enumeration([[0], [1, 2]])
    assert (own_group.size(), len(every)) == (2 if RANK else 1, 2)


@ours
def check_gradients_through_calls():
    f, zeros = with_gradients, torch.zeros

    def at(root, rank, tensor):
        return tensor * (rank == root)

    cases = [
        (f.all_reduce, lambda xs, rank: xs.sum(0)),
        (lambda x: f.all_reduce(x, ReduceOp.AVG), lambda xs, rank: xs.mean(0)),
        (lambda x: torch.stack(f.all_gather(x)), lambda xs, rank: xs),
        (lambda x: f.broadcast(x, 1), lambda xs, rank: xs[1]),
        (lambda x: f.reduce(x, 2), lambda xs, rank: at(2, rank, xs.sum(0))),
        (lambda x: torch.stack(f.gather(x, 1)), lambda xs, rank: at(1, rank, xs)),
        (lambda x: f.scatter(list(x), 2), lambda xs, rank: xs[2, rank]),
        (lambda x: f.reduce_scatter(zeros(2), list(x)), lambda xs, rank: xs.sum(0)[rank]),
        (lambda x: f.all_to_all_single(zeros(3, 2), x), lambda xs, rank: xs[:, rank]),
        (lambda x: torch.stack(f.all_to_all([*zeros(3, 2)], [*x])), lambda xs, rank: xs[:, rank]),
    ]
    for call, model in cases:
        x, xs = numbers(RANK, 3, 2).requires_grad_(), everyones(3, 2).requires_grad_()
        same(result := call(x), model(xs, RANK))
        (result * (RANK + 1)).sin().sum().backward()
        sum([(model(xs, rank) * (rank + 1)).sin().sum() for rank in RANKS]).backward()
        same(x.grad, xs.grad[RANK])


@ours
def check_mismatches_raise_on_every_rank():
    odd, error = RANK == 1, dist.DistBackendError
    with raises(error, r"rank 0: all_reduce\(float32\[2, 3\], SUM\).*rank 1: .*\[3, 2\]"):
        dist.all_reduce(torch.ones((3, 2) if odd else (2, 3)))
    with raises(error, "float32.*float64"):
        dist.broadcast(torch.ones(2, dtype=torch.float64 if odd else torch.float32), 0)
    with raises(error, "SUM.*MAX"):
        dist.all_reduce(torch.ones(2), ReduceOp.MAX if odd else ReduceOp.SUM)
    with raises(error, "src=0.*src=1.*src=2"):
        dist.broadcast(torch.ones(2), RANK)
    with raises(error, "all_gather_object.*rank 1: barrier"):
        dist.barrier() if odd else dist.all_gather_object([None] * SIZE, 0)
    with raises(error, "rank 0 sends 1 elements to rank 1, which expects 2"):
        dist.all_to_all_single(torch.ones(6 if odd else 3), torch.ones(3))
    if RANK == 0:
        dist.send(torch.ones(100_000), 1)
    if RANK == 1:
        with raises(error, r"rank 0 sent float32\[100000\], but this rank expects float32\[2\]"):
            dist.recv(torch.ones(2), 0)
    with raises(ValueError, "to itself"):
        dist.send(torch.ones(2), RANK)


@ours
def check_timeouts():
    hasty, other = dist.new_group(), dist.new_group()
    if RANK == 0:
        with raises(dist.DistBackendError, r"all_reduce\(.*timed out after 0.1 seconds"):
            dist.all_reduce(torch.ones(2), group=hasty, async_op=True).wait(BRIEF)
        with raises(dist.DistBackendError, "unusable"):
            dist.barrier(hasty)
        with raises(dist.DistBackendError, "timed out"):
            dist.irecv(torch.ones(2), 1).wait(BRIEF)
        with raises(dist.DistBackendError, r"ranks \[1, 2\] failed to pass"):
            dist.monitored_barrier(other, BRIEF)
        with raises(dist.DistBackendError, "new_group: timed out"):
            dist.new_group([0, 1], BRIEF)
    dist.barrier()
    if RANK == 1:
        dist.send(torch.tensor([4.0, 5.0]), 0)
    if RANK == 0:
        dist.recv(got := torch.ones(2), 1)
        assert got.tolist() == [4, 5]


@ours
def check_starting_again():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
    dist.destroy_process_group()
    assert not dist.is_initialized()
    with raises(ValueError, "destroyed"):
        model(torch.ones(2)).backward()
    with raises(ValueError, "stays for life"):
        dist.init_process_group(rank=NEXT, world_size=SIZE)
    dist.init_process_group("nccl")
    dist.all_reduce(own := torch.ones(1))
    assert (own.item(), dist.get_backend()) == (3, "nccl")


run_checks(globals())
