"""Matplotlib, pandas and Pillow take tensors where they take arrays."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import rushlight

X = np.linspace(0.5, 3, 6, dtype="float32")
DATA = {"x": X, "y": X**2, "z": np.outer(X, X), "rgb": np.outer(X, X)[..., None].repeat(3, 2) / 9}
PLOTS = """
    plot(x, y); plot(z); plot(x[0], y[0], "o"); scatter(x, y, s=y, c=x); imshow(z); imshow(rgb)
    scatter(x, y, c=rgb[0]); hist(y); hist(z); hist([x, y], bins=x); hist(x, weights=y); bar(x, y)
    barh(x, y, xerr=x); errorbar(x, y, yerr=x); fill_between(x, y, x); contour(z); contourf(x, y, z)
    pcolormesh(x, y, z); boxplot(z); violinplot(z); stem(x, y); step(x, y); pie(y); loglog(x, y)
    quiver(x, y, z, z); hexbin(x, y); hist2d(x, y); stackplot(x, z); matshow(z); stairs(y)
    axhline(y.mean()); set_xticks(x); vlines(x, 0, y); set_xlim(x.min(), x.max()); eventplot(x)
"""
PLOTS = [each.strip() for line in PLOTS.strip().splitlines() for each in line.split(";")]


def pixels(plot, data):
    canvas = FigureCanvasAgg(Figure((1, 1), dpi=60))
    axes = canvas.figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    eval(f"axes.{plot}", {"axes": axes, **data})
    canvas.draw()
    return np.asarray(canvas.buffer_rgba()), axes.get_xlim()


@pytest.mark.parametrize("plot", PLOTS)
def test_matplotlib_draws_the_same_picture(plot):
    tensors = {name: rushlight.tensor(array) for name, array in DATA.items()}
    np.testing.assert_equal(pixels(plot, tensors), pixels(plot, DATA))


@pytest.mark.parametrize(
    "expression",
    [
        *("pd.Series(x)", "pd.Series(x, index=y)", "pd.DataFrame(z)", "pd.Series(pd.Index(x))"),
        *("pd.DataFrame({'a': x, 'b': y})", "pd.DataFrame(z, columns=list('abcdef'))"),
        *("frame.assign(b=y)", "frame.a + y", "frame.a < y", "y * frame.a", "np.add(y, frame.a)"),
        *("frame.iloc[x.argsort()]", "frame.a.where(x > 1, y)"),
        *("pd.Series(pd.cut(x, 2))", "frame.a * y[1]", "pd.DataFrame(z) @ z"),
    ],
)
def test_pandas_builds_the_same_table(expression):
    scope = {"pd": pd, "np": np, "frame": pd.DataFrame({"a": X})}
    expected = eval(expression, scope | DATA)
    found = eval(expression, scope | {name: rushlight.tensor(each) for name, each in DATA.items()})
    pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((4, 5), name) for name in ("bool", "uint8", "uint16", "int32", "float32")]
    + [((4, 5, 3), "uint8"), ((4, 5, 4), "uint8")],
)
def test_pillow_takes_any_layout_and_gives_it_back(shape, dtype):
    array = np.random.default_rng(0).integers(0, 4, shape).astype(dtype)
    for view in (lambda x: x, lambda x: x.swapaxes(0, 1), lambda x: x[::-1, 1::2]):
        image = Image.fromarray(view(rushlight.tensor(array)))
        assert image == Image.fromarray(view(array))
        assert rushlight.tensor(np.asarray(image)).tolist() == view(array).tolist()
