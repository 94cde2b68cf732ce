"""Single ops from every family, on 10^5 to 10^8 elements."""

from harness import Suite
from statements import calls_from

# (name, PyTorch's spelling, NumPy's). x and y are float32 matrices, and n is their rows.
ON_MATRICES = [
    ("add", "x + y", "x + y"),
    ("add a row", "x + y[0]", "x + y[0]"),
    ("add a transpose", "x + y.view(-1, n).T", None),
    ("scale every other column", "x[:, ::2] * 2", "x[:, ::2] * 2"),
    ("divide", "x / y", "x / y"),
    ("compare", "x > y", "x > y"),
    ("where", "lib.where(mask, x, y)", "np.where(mask, x, y)"),
    ("exp", "x.exp()", "np.exp(x)"),
    ("log", "x.log()", "np.log(x)"),
    ("sin", "x.sin()", "np.sin(x)"),
    ("tanh", "x.tanh()", "np.tanh(x)"),
    ("pow", "x ** y", "x ** y"),
    ("gelu", "F.gelu(x)", None),
    ("copy", "x.clone()", "x.copy()"),
    ("transposed copy", "x.T.contiguous()", "np.ascontiguousarray(x.T)"),
    ("flip", "x.flip(1)", "x[:, ::-1].copy()"),
    ("cat", "lib.cat([x, y], 1)", "np.concatenate([x, y], 1)"),
    ("stack last", "lib.stack([x, y], -1)", "np.stack([x, y], -1)"),
    ("cast to float16", "x.half()", "x.astype('float16')"),
    ("cast to int64", "x.long()", "x.astype('int64')"),
    ("cast from uint8", "octets.float()", "octets.astype('float32')"),
    ("sum", "x.sum()", "x.sum()"),
    ("sum rows", "x.sum(1)", "x.sum(1)"),
    ("sum columns", "x.sum(0)", "x.sum(0)"),
    ("sum rows of 8", "x.view(-1, 8).sum(1)", "x.reshape(-1, 8).sum(1)"),
    ("count", "mask.sum()", "np.count_nonzero(mask)"),
    ("max", "x.max()", "x.max()"),
    ("argmax", "x.argmax()", "x.argmax()"),
    ("argmax rows", "x.argmax(1)", "x.argmax(1)"),
    ("argmax columns", "x.argmax(0)", "x.argmax(0)"),
    ("var rows", "x.var(1)", "x.var(1, ddof=1)"),
    ("softmax", "x.softmax(1)", None),
    ("softmax rows of 10", "x.view(-1, 10).softmax(1)", None),
    ("layer_norm", "F.layer_norm(x, x.shape[1:])", None),
    ("cumsum", "x.view(-1).cumsum(0)", "x.reshape(-1).cumsum(dtype='float64')"),
    ("cumsum rows", "x.cumsum(1)", "x.cumsum(1)"),
    ("cumsum columns", "x.cumsum(0)", "x.cumsum(0)"),
    ("gather", "x.gather(1, columns)", "np.take_along_axis(x, columns, 1)"),
    ("index_select rows", "x.index_select(0, rows)", "x.take(rows, 0)"),
    ("index_select columns", "x.index_select(1, columns[0])", "x.take(columns[0], 1)"),
    ("index_add", "x.index_add(0, rows, y)", None),
    ("scatter_add", "x.scatter_add(1, columns, y)", None),
    ("bincount", "columns.view(-1).bincount()", "np.bincount(columns.reshape(-1))"),
    ("mask selection", "x[mask]", "x[mask]"),
    ("nonzero", "mask.nonzero()", "np.argwhere(mask)"),
    ("topk rows", "x.topk(10).values", "-np.sort(np.partition(-x, 10)[:, :10])"),
    ("kthvalue rows", "x.kthvalue(100).values", "np.partition(x, 99)[:, 99]"),
    ("median", "x.median()", "np.partition(x, (x.size - 1) // 2, None)[(x.size - 1) // 2]"),
    ("sort rows", "x.sort().values", "np.sort(x)"),
    ("argsort", "x.view(-1).argsort(stable=True)", "x.reshape(-1).argsort(stable=True)"),
    ("random uniform", "lib.rand(x.shape)", "rng.random(x.shape, 'float32')"),
    ("random normal", "lib.randn(x.shape)", "rng.standard_normal(x.shape, 'float32')"),
    ("rfft rows", "lib.fft.rfft(x)", "np.fft.rfft(x)"),
]
ON_THE_LARGEST = {"add", "exp", "transposed copy", "sum", "sum columns"}


def matrix_cases(label, rows, columns, chosen=None):
    shape = f"{rows} {columns}"
    inputs = {
        "x": f"float32 {shape}",
        "y": f"float32' {shape}",
        "mask": f"bool {shape}",
        "octets": f"uint8 {shape}",
        "rows": f"below {rows} {rows}",
        "columns": f"below {columns} {shape}",
    }
    for name, spelling, numpy_spelling in ON_MATRICES:
        if chosen is None or name in chosen:
            used = {key: each for key, each in inputs.items() if key in spelling}
            yield f"{name}, {label}", used, spelling.replace(", n)", f", {rows})"), numpy_spelling


def layer(name, spelling, **shapes):
    return name, {key: f"float32 {shape}" for key, shape in shapes.items()}, spelling, None


CASES = [
    *matrix_cases("1e5", 250, 400),
    *matrix_cases("4e6", 2000, 2000),
    *matrix_cases("1e8", 10_000, 10_000, ON_THE_LARGEST),
    layer("conv2d 3x3, 64 channels", "F.conv2d(x, w, padding=1)", x="4 64 56 56", w="64 64 3 3"),
    layer("conv2d 7x7, RGB", "F.conv2d(x, w, stride=2, padding=3)", x="2 3 224 224", w="64 3 7 7"),
    layer("conv2d depthwise", "F.conv2d(x, w, padding=2, groups=3)", x="1 3 512 512", w="3 1 5 5"),
    layer("max_pool2d", "F.max_pool2d(x, 3, 2, 1)", x="4 64 112 112"),
    layer("avg_pool2d", "F.avg_pool2d(x, 2)", x="4 64 112 112"),
    layer("bilinear resize", "F.interpolate(x, (700, 900), mode='bilinear')", x="1 3 512 512"),
    layer("attention", "F.scaled_dot_product_attention(x, x, x)", x="2 8 512 64"),
]

SUITE = Suite(("Rushlight", "PyTorch", "NumPy"), calls_from(CASES))
