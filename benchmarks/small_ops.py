"""Ops, views and indexing on 50 elements: almost all overhead."""

from harness import Suite
from statements import calls_from

TINY = {"x": "float32 5 10", "y": "float32' 5 10", "mask": "bool 5 10", "rows": "below 5 3"}
SPELLINGS = [
    "x + y", "x * 2.5", "x > y", "x.add_(y).sub_(y)", "x.exp()", "x.sqrt()", "x.relu()", "x ** 2",
    "x.clamp(0.3, 0.6)", "lib.where(mask, x, y)", "x.double()", "x.clone()", "x.sum()", "x.sum(1)",
    "x.mean()", "x.max()", "x.argmax(1)", "x.softmax(1)", "x @ y.T", "lib.cat([x, y])", "x[rows]",
    "lib.zeros(5, 10)", "lib.tensor([1.0, 2.0, 3.0])", "x[1]", "x[:, 1:]", "x[1, 2].item()",
    "x.t()", "x.view(-1)", "x.reshape(10, 5)", "x.unsqueeze(0)", "x.permute(1, 0)",
    "x.expand(3, 5, 10)",
]  # fmt: skip

CASES = [(f"`{spelling}`", TINY, spelling, None) for spelling in SPELLINGS]

SUITE = Suite(("Rushlight", "PyTorch"), calls_from(CASES, is_small=True), "us", warm_calls=3000)
