"""Real ranks on this machine, started in each way that scripts start them. They open no port."""

import os
import re
import signal
import subprocess
import textwrap

import pytest

from ranks.launching import RUN, assert_all_pass, launched
from rushlight._distributed.seating import find_mpiexec

START = """
import os, signal, sys, time, torch, torch.distributed as dist
RANK = int(os.environ.get("RANK", -1))
def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())
def total():
    dist.all_reduce(own := torch.tensor(dist.get_rank() + 1))
    return own.item()
"""


def mpiexec():
    return [find_mpiexec(), "-n", "2"]


@pytest.fixture
def script(tmp_path):
    def write(source):
        (path := tmp_path / "train.py").write_text(START + textwrap.dedent(source))
        return str(path)

    return write


def test_calls():
    assert_all_pass("calls.py", *RUN, "--nproc", "3")


def test_training():
    assert_all_pass("training.py", *mpiexec(), *RUN)


def test_mpiexec_sets_the_variables_and_a_rank_that_raises_ends_the_job(script):
    program = script("""
        import subprocess
        names = "RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE GROUP_RANK MASTER_ADDR MASTER_PORT"
        share = max(1, len(os.sched_getaffinity(0)) // 2)
        say(*[os.environ[name] for name in names.split()], torch.get_num_threads() <= share)
        dist.init_process_group("mpi")
        if RANK == 1:  # A rank's child is not a rank.
            subprocess.run([sys.executable, "-m", "rushlight", "run", os.devnull], check=True)
            raise KeyError("no such batch")
        time.sleep(600)
    """)
    done = launched(*mpiexec(), *RUN, program)
    assert sorted(re.findall(r"^\d .*", done.stdout, re.MULTILINE)) == [
        f"{rank} {rank} 2 2 0 127.0.0.1 29500 True" for rank in (0, 1)
    ]
    assert done.returncode and "KeyError: 'no such batch'" in done.stderr
    assert "rank 1 failed" in done.stderr


@pytest.mark.parametrize("by_mpi", [False, True])
def test_nobody_waits_for_a_rank_that_has_ended(script, by_mpi):
    program = script("""
        dist.init_process_group()
        if RANK == 0:
            dist.send(torch.tensor(5), 1)
            sys.exit()
        try:
            total()
        except dist.DistBackendError as error:
            dist.recv(late := torch.tensor(0), 0)
            say(late.item(), error)
        dist.recv(late, 0)
    """)
    done = launched(*([*mpiexec(), *RUN] if by_mpi else [*RUN, "--nproc=2"]), program)
    assert "5 all_reduce(int64[1], SUM): rank 0 has ended" in done.stdout
    assert done.returncode and "recv(int64[1], src=0): rank 0 has ended" in done.stderr


def test_a_rank_that_is_killed_ends_the_job(script):
    program = script("""
        os.kill(os.getpid(), signal.SIGKILL) if RANK == 1 else dist.init_process_group()
    """)
    done = launched(*RUN, "--nproc", "2", program)
    assert done.returncode == 128 + signal.SIGKILL
    assert re.fullmatch(r"rushlight: rank 1 .* ended with signal SIGKILL.*\n", done.stderr)


def test_ending_the_launcher_ends_the_ranks(script):
    command = [*RUN, "--nproc", "1", script("say(os.getpid()); time.sleep(600)")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as launcher:
        rank = int(launcher.stdout.readline())
        launcher.terminate()
    assert launcher.returncode == 128 + signal.SIGTERM
    with pytest.raises(ProcessLookupError):
        os.kill(rank, 0)


def test_ranks_that_a_script_starts(script, tmp_path):
    program = script("""
        import datetime, torch.multiprocessing as mp

        def work(rank, fate=None, **meeting):
            dist.init_process_group("gloo", rank=rank, world_size=2, **meeting)
            say(rank, total())
            if fate == "raises" and rank == 1:
                raise KeyError("no such batch")
            if fate == "dies" and rank == 1:
                os.kill(os.getpid(), signal.SIGKILL)
            try:
                dist.barrier()
            except dist.DistBackendError as error:
                say(error)

        if __name__ == "__main__":
            os.environ.update(MASTER_ADDR="localhost", MASTER_PORT="12355")
            try:
                mp.spawn(work, ("raises",), 2)
            except mp.ProcessRaisedException as error:
                say(error.error_index, str(error).splitlines()[-1])
            for fate, meeting in [
                (None, {"store": dist.FileStore(sys.argv[1])}),
                ("dies", {"init_method": "tcp://127.0.0.1:12356"}),
            ]:
                fork = mp.get_context("fork").Process
                ranks = [fork(target=work, args=(n, fate), kwargs=meeting) for n in (0, 1)]
                [rank.start() for rank in ranks], [rank.join() for rank in ranks]
            for rank in 0, 1:
                try:
                    work(rank, timeout=datetime.timedelta(seconds=0.1))
                except dist.DistStoreError as error:
                    say(str(error).partition(" on this")[0])
            from mpi4py import MPI
            work(0)
    """)
    done = launched(*RUN, program, tmp_path / "store", TORCHELASTIC_RUN_ID=str(tmp_path))
    lateness = "init_process_group: timed out after 0.1 seconds, waiting for ranks"
    assert sorted(done.stdout.splitlines()) == [
        *["0 3"] * 3,
        *["1 3"] * 3,
        "1 KeyError: 'no such batch'",
        "barrier: rank 1 has ended, or was killed, without taking part",
        f"{lateness} [0]",
        f"{lateness} [1]",
    ], done.stderr
    assert "`rushlight run --nproc 2 train.py`" in done.stderr


@pytest.mark.parametrize(("module", "extra"), [("run", ""), ("launch", "--local-rank={} ")])
def test_torchrun(script, module, extra):
    program = script("say(RANK, os.environ['MASTER_PORT'], *sys.argv[1:])")
    options = "--standalone", "--nproc_per_node=2", "--master-port", "1234"
    done = launched(*RUN, "-m", f"torch.distributed.{module}", *options, program, "--lr", "3")
    expected = [f"{rank} 1234 {extra.format(rank)}--lr 3" for rank in (0, 1)]
    assert sorted(done.stdout.splitlines()) == expected, done.stderr


def test_a_launcher_that_mpi_does_not_know(script):
    """`srun` is one, unless it is told which protocol to speak."""
    program = script("dist.init_process_group()")
    done = launched(*RUN, program, SLURM_STEP_NUM_TASKS="2")
    assert "each process runs alone" in done.stderr
    assert re.search(r"DistError: the launcher started 2 .*--mpi=pmi2", done.stderr)
