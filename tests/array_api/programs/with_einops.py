import einops
import numpy as np
from comparison import compare

import rushlight

CALLS = """
    rearrange(x, "a (b c) d -> c (d a) b", b=2)
    rearrange([x, x], "list ... d -> d list (...)")
    [reduce(x, "a b c -> b", how) for how in ("min", "max", "sum", "mean", "prod")]
    [reduce(x > 0, "a (b 2) c -> c b 1", how) for how in ("any", "all")]
    reduce(small, "a b -> a", "sum")
    repeat(x, "a b c -> new a (b 2) c", new=3)
    einsum(x, x, "... rows inner, ... columns inner -> ... rows columns")
    pack([x, x[:, 0]], "a * c")[0]
    unpack(x, [[], [-1], [2, 1]], "a * c")
"""

x = np.random.default_rng(0).normal(size=(2, 6, 4))
small = np.full((2, 3), 200, "uint8")
assert einops.parse_shape(rushlight.tensor(x), "a _ c") == {"a": 2, "c": 4}
assert einops.reduce(rushlight.tensor(small), "a b -> a", "sum").dtype is rushlight.int64
np.testing.assert_array_equal(einops.asnumpy(rushlight.tensor(x)), x, strict=True)
compare(CALLS, vars(einops), {"x": x, "small": small})
