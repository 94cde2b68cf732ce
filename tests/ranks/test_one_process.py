"""What needs no second rank: a group of one, bad arguments, stores, futures, and no extra."""

import datetime
import threading

import pytest
import torch

import rushlight
from rushlight import distributed as dist
from rushlight._distributed.variables import launched_size, torchrun_variables
from rushlight._replicas.copying import in_buckets
from support import run_python

BAD_CALLS = """
dist.all_reduce(1)
dist.all_reduce(lib.ones(1), dist.ReduceOp.BAND)
dist.all_reduce(lib.ones(1, dtype=lib.complex64), dist.ReduceOp.MAX)
dist.broadcast(lib.ones(1))
dist.broadcast(lib.ones(1), src=0, group_src=0)
dist.all_gather([lib.ones(2)], lib.ones(1))
dist.all_gather([lib.ones(1).int()], lib.ones(1))
dist.all_gather(lib.ones(1), lib.ones(1))
dist.all_gather_into_tensor(lib.ones(3), lib.ones(2))
dist.all_to_all_single(lib.ones(3), lib.ones(3), [2], [2])
dist.gather(lib.ones(1))
dist.scatter(lib.ones(1))
dist.scatter_object_list([], [1])
dist.send(lib.ones(1), 0)
dist.P2POp(dist.send, lib.ones(1), 0)
dist.batch_isend_irecv([1])
dist.new_group([0, 0])
dist.new_group([3])
dist.new_group(timeout=3)
dist.new_subgroups(2)
dist.init_process_group("gloo", rank=0, world_size=1)
lib.nn.parallel.DistributedDataParallel(lib.nn.ReLU())
lib.nn.parallel.DistributedDataParallel(lib.nn.Linear(1, 1), device_ids=[0])
lib.nn.parallel.DistributedDataParallel(lib.nn.LazyLinear(1))
""".strip().splitlines()


def test_bad_calls_raise_what_pytorch_does(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    raised = {}
    for lib in rushlight, torch:
        calls = lib.distributed
        calls.init_process_group("gloo", store=calls.HashStore(), rank=0, world_size=1)
        try:
            for line in BAD_CALLS:
                with pytest.raises(Exception) as caught:
                    eval(line, {"lib": lib, "dist": calls})
                raised.setdefault(lib, {})[line] = caught.type
        finally:
            calls.destroy_process_group()
    assert raised[rushlight] == raised[torch]


@pytest.mark.parametrize(
    ("variables", "arguments", "complaint"),
    [
        ({}, {"rank": -1}, "RANK expected.*rushlight run --nproc"),
        ({}, {}, "MASTER_PORT expected"),
        ({}, {"rank": 2}, "must be below world_size 2"),
        ({}, {"backend": "ucc"}, "must be 'gloo', 'nccl' or 'mpi'"),
        ({}, {"init_method": "etcd://here"}, "must be env://"),
        ({}, {"store": dist.HashStore()}, "cannot reach a HashStore"),
        ({"MASTER_PORT": "1", "LOCAL_WORLD_SIZE": "1"}, {}, "mpiexec -n RANKS"),
    ],
)
def test_ranks_that_could_not_meet_are_refused(variables, arguments, complaint, monkeypatch):
    for name, text in variables.items():
        monkeypatch.setenv(name, text)
    with pytest.raises((ValueError, RuntimeError), match=complaint):
        dist.init_process_group(**{"rank": 0, "world_size": 2, **arguments})
    assert not dist.is_initialized()


def test_without_the_extra_there_is_only_a_group_of_one():
    done = run_python("""
        import sys
        sys.modules["mpi4py"] = None
        from rushlight import _cli, distributed as dist, ones
        assert not dist.is_available() and not dist.is_gloo_available()
        dist.init_process_group("gloo", "tcp://127.0.0.1:1", rank=0, world_size=1)
        dist.all_reduce(ones(2))
        _cli.main(["run", "--nproc", "2", "-m", "this"])
    """)
    assert done.returncode == 1 and done.stderr.startswith("rushlight: cannot start the ranks")
    assert "rushlight[mpi]" in done.stderr


def test_tensors_on_a_gpu_go_through_the_host(gpu):
    dist.init_process_group("nccl", rank=0, world_size=1)
    try:
        own, whole = rushlight.arange(6.0, device="cuda"), rushlight.zeros(3, 2, device="cuda")
        dist.all_gather_into_tensor(whole.T, own)
        model = rushlight.nn.Linear(2, 1, bias=False).cuda()
        shared = rushlight.nn.parallel.DistributedDataParallel(model, device_ids=[0])
        shared.register_comm_hook(None, dist.algorithms.ddp_comm_hooks.default_hooks.allreduce_hook)
        shared(whole.cpu()).sum().backward()
        assert model.weight.grad.is_cuda and model.weight.grad.tolist() == [[3, 12]]
    finally:
        dist.destroy_process_group()


def test_the_variables_of_several_machines():
    variables = torchrun_variables(3, [[0, 2, 4], [1, 3]], "run")
    names = "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE GROUP_RANK GROUP_WORLD_SIZE"
    assert [variables[name] for name in names.split()] == [*"351212"]


@pytest.mark.parametrize(
    ("variables", "size"),
    [
        ({"OMPI_COMM_WORLD_SIZE": "4"}, 4),
        ({"SLURM_STEP_NUM_TASKS": "4"}, 4),
        (
            {"SLURM_STEP_NUM_TASKS": "2", "PMI_SIZE": "8"},
            8,
        ),  # `mpiexec` uses `srun` once a machine.
        ({"SLURM_STEP_NUM_TASKS": "1", "PMI_SIZE": "1"}, 0),
        ({"SLURM_NTASKS": "4", "SLURM_PROCID": "0"}, 0),  # A batch script.
    ],
)
def test_launchers_are_recognised(variables, size, monkeypatch):
    for name, text in variables.items():
        monkeypatch.setenv(name, text)
    assert launched_size() == size


def test_buckets_keep_types_apart_and_close_when_full():
    floats, wide = [rushlight.empty(n) for n in (1, 2, 3, 9, 1)], rushlight.empty(4).double()
    buckets = in_buckets([floats[0], wide, *floats[1:]], [8, 40])
    assert [[len(each) for each in bucket] for bucket in buckets] == [[1, 2], [4], [3, 9], [1]]


@pytest.mark.parametrize("kind", ["HashStore", "FileStore"])
def test_stores(kind, tmp_path):
    def used(calls, name):
        base = getattr(calls, kind)(*[str(tmp_path / name), 1] * (kind == "FileStore"))
        store = calls.PrefixStore("job", base)
        threading.Timer(0.02, store.set, ("late", b"\xff\0")).start()
        seen = [store.get("late"), store.add("n", 2), store.add("n", 3), base.get("job/n")]
        seen += [store.compare_set("k", old, new) for old, new in ["xa", ("", "b"), "xc", "bd"]]
        seen += [store.check(["k", "n"]), store.delete_key("k"), store.check(["k", "n"])]
        with pytest.raises(RuntimeError):
            store.wait(["k"], datetime.timedelta(seconds=0.02))
        return seen

    assert used(dist, "ours") == used(torch.distributed, "theirs")


def test_futures():
    first, second = rushlight.futures.Future(), rushlight.futures.Future()
    halves = [each.then(lambda done: 1 / done.value()) for each in (first, second)]
    both = rushlight.futures.collect_all(halves)
    threading.Timer(0.01, first.set_result, (2,)).start()
    assert halves[0].wait() == 0.5 and not both.done()
    second.set_result(0)
    with pytest.raises(ZeroDivisionError):
        both.wait()
    with pytest.raises(RuntimeError, match="once"):
        first.set_result(3)
