import json

import rushlight
from support import changed


def test_the_report_names_lines_and_orders_by_time(tmp_path):
    x = rushlight.rand(1200, 1200)
    rushlight.evaluate(x)
    source = """light = (x[0] * x[:20]).tanh().erf().cos()
for _ in range(3): (x @ x)[0, 0].item()
light.tolist()"""
    with changed(cache_dir=tmp_path), rushlight.profile() as profile:
        exec(compile(source, "program.py", "exec"), {"x": x})
    rushlight.evaluate(x + 1)
    _, first, second, summary = profile.report().splitlines()
    assert first.split()[1] == "3"
    assert "program.py:2  matmul" in first
    assert "program.py:1  mul, tanh, erf, cos" in second
    assert float(second.split()[3]) > 0, "its compile time"
    assert summary.startswith("4 kernel runs")

    profile.export_chrome_trace(tmp_path / "trace.json")
    spans = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    kernels = [span for span in spans if span["cat"] == "kernel"]
    assert [span["args"]["line"] for span in kernels] == ["program.py:2"] * 3 + ["program.py:1"]
    assert all(span["ph"] == "X" and span["dur"] > 0 for span in spans)
