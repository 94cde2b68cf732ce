import numpy as np
from comparison import compare
from scipy import differentiate, fft, integrate, interpolate, ndimage, signal, special, stats
from scipy.cluster import hierarchy, vq
from scipy.optimize import elementwise
from scipy.spatial.transform import Rotation

CALLS = """
    special.erf(x), special.expit(x), special.gammaln(chances), special.ndtr(x), special.i0(x)
    special.logsumexp(x, axis=1), special.softmax(x, axis=0), special.log_softmax(x)
    special.xlogy(x, chances), special.rel_entr(chances, chances**2), special.betainc(2, 3, chances)
    stats.zscore(x), stats.skew(x), stats.kurtosis(x), stats.moment(x, 3), stats.sem(x)
    stats.gmean(chances), stats.entropy(chances), stats.variation(chances), stats.describe(x)[1:]
    tuple(stats.ttest_ind(x, chances)), tuple(stats.pearsonr(x, chances)), stats.normaltest(x)[:]
    stats.quantile(x, 0.3), stats.rankdata(x, axis=0), stats.circmean(x, axis=0)
    fft.fft(x), fft.irfft(fft.rfft(x, axis=0), axis=0), fft.fft2(x), fft.fftshift(x), fft.dct(x)
    signal.fftconvolve(x, chances[:3]), signal.oaconvolve(line, line[:4]), signal.hilbert(line)
    signal.correlate(line, line[:5]), signal.resample(line, 11), signal.detrend(line)
    signal.lfilter(line[:3], chances[:1, 0], line), signal.savgol_filter(line, 5, 2)
    vq.whiten(x), vq.vq(x, x[:4]), vq.kmeans2(x, x[:3], minit="matrix"), hierarchy.linkage(x)
    ndimage.gaussian_filter(x, 1.0), ndimage.zoom(x, 2)
    interpolate.RBFInterpolator(x, chances[:, 0])(chances)
    integrate.trapezoid(x), integrate.cumulative_trapezoid(x)
    integrate.tanhsinh(lambda t: t**2, 0 * line, line).integral
    differentiate.derivative(lambda t: t**3, line).df
    elementwise.find_root(lambda t, c: t**2 - c, (0 * chances, 1 + chances), args=(chances,)).x
    Rotation.from_rotvec(x).apply(chances), Rotation.from_rotvec(x).as_euler("xyz")
"""

generator = np.random.default_rng(0)
arrays = {
    "x": generator.normal(size=(24, 3)),
    "chances": generator.uniform(0.1, 0.9, (24, 3)),
    "line": generator.normal(size=16),
}
libraries = {
    "Rotation": Rotation,
    "differentiate": differentiate,
    "elementwise": elementwise,
    "fft": fft,
    "hierarchy": hierarchy,
    "integrate": integrate,
    "interpolate": interpolate,
    "ndimage": ndimage,
    "signal": signal,
    "special": special,
    "stats": stats,
    "vq": vq,
}
compare(CALLS, libraries, arrays)
