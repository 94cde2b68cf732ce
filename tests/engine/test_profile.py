import json
import re

import pytest
import torch
import torch.utils.flop_counter

import rushlight
from support import changed


def test_the_report_has_a_row_for_each_line_and_all_the_time(tmp_path):
    x = rushlight.rand(1200, 1200)
    rushlight.evaluate(x)
    source = """light = (x[0] * x[:20]).tanh().erf().cos()
for _ in range(3): (x @ x)[0, 0].item()
x[:9, :9].svd(), light.tolist()"""
    with changed(cache_dir=tmp_path), rushlight.profile() as profile:
        exec(compile(source, "program.py", "exec"), {"x": x})
    rushlight.evaluate(x + 1)
    _, *table, summary = profile.report().splitlines()
    rows = {row.split()[7]: row for row in table}
    light, product, library = (rows.pop(f"program.py:{line}") for line in (1, 2, 3))
    assert (len(table), product.split()[4], library.split()[2]) == (3, "3", "3")
    assert ("matmul" in product, "mul, tanh, erf, cos" in light, "svd" in library) == (True,) * 3
    assert float(light.split()[6]) > 0, "its compile time"
    totals = [float(row.split()[0]) for row in table]
    assert totals == sorted(totals, reverse=True)
    *parts, whole = map(float, re.findall(r"\d+\.\d+", summary))
    assert sum(parts) == pytest.approx(whole, abs=0.2)
    assert sum(totals) == pytest.approx(sum(parts[:3]), abs=0.2)

    profile.export_chrome_trace(tmp_path / "trace.json")
    spans = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    lines = [span["args"]["line"] for span in spans if span["cat"] == "kernel"]
    assert (lines[:3], lines[-1]) == (["program.py:2"] * 3, "program.py:1")
    assert all(span["ph"] == "X" and span["dur"] > 0 for span in spans)


@pytest.mark.parametrize(
    "counts",
    [
        {"wait": 1, "warmup": 1, "active": 2},
        {"wait": 2, "warmup": 0, "active": 1, "repeat": 2, "skip_first": 3},
        {"wait": 2, "warmup": 1, "active": 2, "skip_first": 1, "skip_first_wait": 1},
    ],
)
@pytest.mark.filterwarnings("ignore:Profiler won't be using warmup")
def test_schedules_are_pytorchs(counts):
    ours, theirs = (lib.profiler.schedule(**counts) for lib in (rushlight, torch))
    assert [ours(step).name for step in range(20)] == [theirs(step).name for step in range(20)]


def test_the_profiler_records_the_scheduled_steps():
    cycles, x = [], rushlight.ones(2, 3)
    with rushlight.profiler.profile(
        schedule=rushlight.profiler.schedule(wait=1, warmup=1, active=2),
        on_trace_ready=lambda profiler: cycles.append(profiler.key_averages(True)),
        record_shapes=True,
    ) as profiler:
        for _ in range(7):
            with rushlight.profiler.record_function("step"):
                x.t()
            profiler.step()
    found = [[(each.key, each.count, each.input_shapes) for each in cycle] for cycle in cycles]
    assert found == [[("step", n, []), ("aten::t", n, [[2, 3]])] for n in (2, 1)]
    step, op = cycles[0]
    assert step.cpu_time_total == pytest.approx(step.self_cpu_time_total + op.cpu_time_total)
    assert cycles[0].table("cpu_time_total", 1).splitlines()[1].split()[0] == "step"


def test_flops_are_counted_as_pytorch_does():
    def counts(lib):
        nn = lib.nn
        layers = nn.Conv2d(4, 6, 3), nn.ConvTranspose2d(6, 2, 2, 2), nn.Flatten(), nn.Linear(72, 5)
        model, x = nn.Sequential(*layers), lib.ones(3, 4, 5, 5)
        with (counter := lib.utils.flop_counter.FlopCounterMode(display=False)):
            loss = model(x).sum()
        by_module = {name: sum(each.values()) for name, each in counter.get_flop_counts().items()}
        for _ in range(4):  # Traces must not hide any.
            model(x).sum().backward()
        with counter:
            loss.backward()
        return by_module, counter.get_total_flops()

    assert counts(rushlight) == counts(torch)
