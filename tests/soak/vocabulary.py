"""The ops that programs are made of.

A heading gives the kinds of type that `{x}` may have (bool, integer, float, complex), and how close
to PyTorch the ops under it must be; `comparing.py` explains the words. Ops are separated by ` ; `
or a new line. `writer.Fields` fills the fields in.
"""

from typing import NamedTuple


class Template(NamedTuple):
    text: str
    closeness: str


def _by_kind(table):
    found = {kind: [] for kind in "bifc"}
    for row in table.strip().splitlines():
        if row.startswith("#"):
            _, kinds, closeness = row.split()
            continue
        for kind in kinds:
            found[kind] += [Template(text, closeness) for text in row.split(" ; ")]
    return found


VIEWS = _by_kind("""
# bifc exact
{x}{key} ; {x}{key} ; {x}{key} ; {x}.permute({order}) ; {x}.transpose({d}, {e}) ; {x}.mT
{x}.unsqueeze({d}) ; {x}.reshape(-1) ; {x}.reshape(-1, {n}) ; {x}.flatten({d}) ; {x}.detach()
{x}.unflatten({d}, (-1, {k})) ; {x}.expand({k}, *{x}.shape) ; {x}.unfold({d}, {k}, {step})
{x}.diagonal({shift}, {d}, {e}) ; {x}.chunk({k}, {d})[-1] ; {x}.split({k}, {d})[0]
{x}.movedim({d}, {e}) ; {x}.select({d}, -1) ; {x}.contiguous() ; {x}.view({x}.shape[::-1])
{x}.narrow({d}, 0, 1).expand_as({x}) ; {x}.as_strided({x}.shape[::-1], {x}.stride()[::-1])
# i exact
{x}.view(lib.{integer})
# f exact
lib.view_as_complex(lib.stack([{x}, {y}], -1).float())
# c exact
{x}.real ; {x}.imag ; lib.view_as_real({x})
""")

ARITHMETIC = _by_kind("""
# bif exact
{x} + {y} ; {x} * {y} ; {x} * {y} + {z} ; lib.where({x} > {y}, {x}, {z})
# if exact
{x} - {y} ; {x} * {s} ; {x} + {s} ; {s} - {x} ; -{x} ; {x} * {y} - {x}
({x} + 1) * ({x} - {y}) + {z} * 3
# bi exact
{x} ^ {y}
# f exact
{x} / {y} ; {x}.abs() / 7 + {y}
# c close
{x} + {y} ; {x} - {y} ; {x} * {y} ; {x} * {s}
""")

ELEMENTWISE = _by_kind("""
# bifc exact
{x}.clone() ; {x} == {y} ; {x} != {y} ; lib.where({mask}, {x}, {y}) ; {x}.masked_fill({mask}, 1)
{x}.bool() ; {x}.logical_not() ; {x}.isnan() ; {x}.isfinite() ; {x}.to(lib.{complex})
lib.zeros_like({x}) ; lib.full_like({x}, 1) ; backwards({x}, {d}).clone().contiguous()
# bif exact
{x} < {y} ; {x} >= {y} ; {x} > 1 ; {x}.logical_xor({y}) ; {x}.logical_and({any})
{x}.to(lib.{float}) ; {x}.to(lib.{float}) ; {x} + {any} ; {x} * {any} ; {x} <= {any}
(backwards({x}, {d}) + {y}).contiguous() ; lib.mul({x}, {y}, out=lib.empty(0, dtype=lib.{dtype}))
# bi exact
{x} & {y} ; {x} | {y} ; ~{x} ; {x}.to(lib.{integer}) ; {x} / {y} ; {x} * 0.5
# i exact
{x} // (({y} & 31) + 1) ; {x} % (({y} & 31) + 1) ; {x}.fmod(({y} & 7) + 2) ; {x} // 3 ; {x} % 5
{x}.div(-2 - ({y} & 7), rounding_mode='trunc') ; {x} % (-2 - ({y} & 7)) ; {x} // (-2 - ({y} & 7))
{x} << ({y} & 7) ; {x} >> ({y} & 7) ; {x} >> 2 ; {x} ** 3 ; {x} ** ({y} & 3)
({x} & 127).gcd({y} & 63) ; {x}.add({y}, alpha=3) ; {x}.addcmul({y}, {z})
# if exact
{x}.abs() ; {x}.square() ; {x}.floor() ; {x}.ceil() ; {x}.round() ; {x}.trunc()
# if equal
{x}.sign() ; {x}.relu() ; {x}.maximum({y}) ; {x}.minimum({y}) ; {x}.fmax({y}) ; {x}.fmin({y})
{x}.clamp(1, 5) ; {x}.clamp({y}, {z}) ; {x}.clamp_min({y}) ; F.hardtanh({x}, 0, 3)
# f exact
{x}.nan_to_num() ; {x}.isinf() ; {x}.nan_to_num().signbit() ; {x}.copysign({y}.nan_to_num())
{x}.nan_to_num().clamp(-99, 99).int() ; {x}.nan_to_num().clamp(0, 127).to(lib.{integer})
{x}.nextafter({y}) ; {x}.float().nan_to_num().view(lib.int32) ; {x}.frexp()[0]
lib.complex({x}.double(), {y}.double()) ; {x}.float() * 0.1 ; {x}.reciprocal()
# f equal
{x}.frac() ; {x}.heaviside({y}) ; F.leaky_relu({x}, 0.25) ; {x}.clamp(-1e3, 1e3).fmod(1.5)
{x}.clamp(-1e3, 1e3) % 1.5 ; {x}.clamp(-1e3, 1e3).float() // 1.5
# bif close
{x}.exp() ; {x}.log() ; {x}.sqrt() ; {x}.sin() ; {x}.tanh() ; {x}.sigmoid()
# f close
{x}.exp2() ; {x}.expm1() ; {x}.log2() ; {x}.log10() ; {x}.log1p() ; {x}.rsqrt() ; {x}.cos()
{x}.tan() ; {x}.asin() ; {x}.acos() ; {x}.atan() ; {x}.asinh() ; {x}.acosh() ; {x}.atanh()
{x}.clamp(-80, 80).sinh() ; {x}.clamp(-80, 80).cosh()
# f near
{x}.erf()
# f close
{x}.erfc() ; {x}.erfinv()
{x}.atan2({y}) ; {x}.hypot({y}) ; {x} ** {y} ; {x} ** 2.5 ; 2 ** {x} ; {x}.xlogy({y})
{x}.deg2rad()
# f near
{x}.lgamma() ; {x}.abs().digamma() ; {x}.sinc() ; {x}.float().logit() ; {x}.logaddexp({y})
{x}.lerp({y}, 0.25) ; {x}.addcmul({y}, {z}, value=0.5) ; {x}.add({y}, alpha=2)
F.gelu({x}) ; F.gelu({x}, approximate='tanh') ; F.silu({x}) ; F.softplus({x}) ; F.elu({x})
F.mish({x}) ; F.logsigmoid({x}) ; F.hardswish({x}) ; F.softsign({x})
F.smooth_l1_loss({x}.float(), {y}.float().expand_as({x}), reduction='none').contiguous()
# c close
{x}.abs() ; {x}.conj_physical() ; -{x} ; {x} / ({y} * {y}.conj() + 1j) ; ({x} / 8).exp()
{x}.square() ; {x}.sgn() ; {x}.angle()
""")

MOVES = _by_kind("""
# bifc exact
{x}.flip({dims}) ; {x}.roll({shift}, {d}) ; {x}.roll({k}) ; {x}.rot90(1, ({d}, {e}))
lib.cat([{x}, {alike}], {d}) ; lib.cat([{x}, {x}.flip({e}), {x}], {d})
lib.stack([{x}, {alike}, {x}], {d}) ; lib.stack([{alike}, {x}], -1)
{x}.repeat_interleave({k}, {d}) ; {x}.tile({k}) ; {x}.tril({shift}) ; {x}.triu({shift})
F.pad({x}, ({k}, {shift}), value=1) ; F.pad({x}[None], (1, 2), mode='reflect')
F.pad({x}[None], (2, 1), mode='replicate') ; F.pad({x}[None], (1, 1), mode='circular')
{x}.index_select({d}, {index}) ; {x}[{colons}{index}] ; {x}[{colons}-1 - {index}]
{x}.gather({d}, {indices}) ; {x}.take(indices({x}.numel(), ({n}, {k}), {seed}))
{x}[indices({x}.size(0), ({n},), {seed}), ..., indices({x}.size(-1), ({k}, 1), {seed})]
{x}[{mask}] ; {x}.masked_select({mask}) ; {x}.nonzero().contiguous()
{x}.index_fill({d}, {index}, 1) ; {x}.index_copy({d}, {shuffle}, {alike})
{x}.scatter({d}, {indices}, 1) ; {x}.masked_scatter({mask}, {alike})
{x}.slice_scatter({alike}.narrow({d}, 0, 1), {d}, 0, 1) ; {x}.flatten()[:9].diag_embed()
pickled({x}).contiguous() ; lib.tensor({x}.tolist(), dtype=lib.{dtype})
{x}.repeat_interleave(indices(3, ({x}.size({d}),), {seed}), {d})
# if exact
lib.cat([{x} * 2, {x} + 1], {d}) ; lib.stack([{x} * 2, {x}, {x} - {alike}], -1) ; {x}.diff(dim={d})
{x}.roll(1, {d}) + {x} + {x}.roll(-1, {d}) ; ({x} + 1).gather({d}, {x}.argmax({d}, True))
F.embedding(indices({x}.size(0), ({n},), {seed}), {x}.flatten(1))
F.pixel_shuffle({x}.expand(4, *{x}.shape[-2:]), 2)
# if equal
whole({x}).index_add({d}, indices({x}.size({d}), ({x}.size({d}),), {seed}), {alike} * 0 + 1)
whole({x}).scatter_add({d}, {indices}, ({alike} > 0).to(lib.{dtype}))
{x}.scatter_reduce({d}, {indices}, {alike}, 'amax') + 0
# f exact
F.interpolate({x}[None], scale_factor=2).contiguous()
""")

# Their terms are whole numbers, or the order does not matter, so later lines can use them.
REDUCTIONS = _by_kind("""
# bif exact
{x}.any({d}, {keep}) ; {x}.all({d}) ; {x}.count_nonzero({dims}) ; ({x} > 0).sum({dims}, {keep})
{x}.amax({dims}, {keep}) + 0 ; {x}.amin({dims}) + 0 ; {x}.max() + 0 ; {x}.aminmax(dim={d})[0] + 0
{x}.sort(dim={d}, stable=True)[0] + 0 ; {x}.argsort(dim={d}, descending={keep}, stable=True)
{x}.cummax({d} % {x}.ndim)[1] ; {x}.cummin({d} % {x}.ndim)[0] + 0
whole({x}).sum({dims}, {keep}) + 0 ; whole({x}).sum({dims}, {keep}) + 0
whole({x}).cumsum({d}) + 0 ; whole(backwards({x}, {d})).sum({dims}).contiguous() + 0
# if exact
{x}.argmax({d}) ; {x}.argmin({d}, True) ; {x}.argmin() ; {x}.max({d})[1] ; {x}.min({d})[0] + 0
{x} - ({x}.amax({dims}, True) + 0) ; ({x} * {y}).amin({d}, True) + 0 + {x}
{x} - (whole({x}).sum({d}, True).to(lib.{dtype}) + 0)
({x} - {x}.amax({dims}, True) == 0).sum({dims}, True) + ({x} > 0)
({x}.amax({d}, True) + {x}.amin({e}, True) - {x}).abs()
({x}[..., None] - {x}[..., None, :9]).abs().amax(-1)
{x}.topk(min({k}, {x}.size({d})), {d}, {keep})[0] + 0 ; {x}.median({d})[0] + 0
{x}.kthvalue(1, {d})[0] + 0 ; whole({x}).unique() + 0 ; whole({x}).mode({d})[0] + 0
lib.searchsorted(whole({x}).flatten().sort()[0], whole({y}).contiguous(), right={keep})
lib.isin(whole({x}), whole({y}).flatten()[:5]).contiguous()
# i exact
{x}.prod({d}) ; {x}.cumprod({d}) ; ({x} & 15).flatten().bincount() ; F.one_hot({x}.long() & 3, 4)
# f exact
whole({x}).sign().prod({d}) + 0 ; whole({x}).nansum({dims}) + 0 ; {x}.nanmedian({d})[0] + 0
F.max_pool1d({x}, {k}, {step}) + 0 ; F.max_pool2d({x}[None], 2, {step}, 1).contiguous() + 0
whole({x}).float().histc(8, -4, 4)
""")

PRODUCTS = _by_kind("""
# if exact
whole({x}) @ whole({alike}).mT + 1 ; whole({x}).mT @ whole({alike}) + 0
(whole({x}) @ {weights}).relu() * 2 + 0 ; whole({x}) @ {weights}[:, 0] + 0
(whole({x}) @ {weights})[..., :1] * 0.5 + 0 + {x}
(whole({x}) @ whole({x}).mT).sign() @ whole({x}) + 0
F.linear(whole({x}), {weights}.T, {weights}[0]) + 0
whole({x}).flatten()[:50].outer({weights}[0]) + 0
lib.einsum('...i,...i->...', whole({x}), whole({alike})).contiguous() + 0
# f exact
F.conv1d(whole({x}), filled(data(lib.{dtype}, ({n}, {x}.size(-2), {k}), 4 * S)), padding=1) + 0
F.conv2d(whole({x}), {filters}, stride={step}, padding={k} // 2).contiguous() + 0
F.conv_transpose2d(whole({x}), {filters}.transpose(0, 1), stride={step}).contiguous() + 0
F.avg_pool2d(whole({x})[None], 2).contiguous() + 0
""")

# Their last bits depend on what fuses, so no later line uses them.
ENDINGS = _by_kind("""
# fc summed
{x}.sum({dims}) ; {x}.mean({dims}, {keep}) ; {x}.cumsum({d}) ; {x} - {x}.mean({d}, True)
{x} @ {fractions} ; {x} @ {fractions}[:, 0] ; {fractions}.T @ {x}.mT ; {x}.norm(dim={d})
# f summed
{x}.sum() ; {x}.nansum({d}) ; {x}.nanmean({d}) ; {x}.std({d}, correction=0) ; {x}.norm(1, {d})
{x}.softmax({d}) ; {x}.float().log_softmax({d}) ; {x}.float().logsumexp({dims})
{x}.logcumsumexp({d}) ; F.linear({fractions}.T, {x}.flatten(0, -2))
F.rms_norm({x}, {x}.shape[-1:], eps=1.0) ; F.layer_norm({x}, {x}.shape[-1:], eps=1.0)
F.cross_entropy({x}.float(), indices({x}.size(1), {x}[:, 0].shape, {seed}))
F.normalize({x}.float(), dim={d}) ; F.adaptive_avg_pool1d({x}, {k}) ; {x}.tanh().var({dims})
F.scaled_dot_product_attention(*[{x}.nan_to_num().float().tanh()] * 3, is_causal={keep})
lib.linalg.inv(regular({x})) ; lib.linalg.det(regular({x}) / 4) ; lib.linalg.pinv(regular({x}))
lib.linalg.solve(regular({x}), regular({alike})) ; lib.linalg.svdvals(regular({x}) / 4)
lib.linalg.cholesky(regular({x}) @ regular({x}).mT / 16) ; lib.linalg.qr(regular({x}) / 4)[1].abs()
lib.linalg.eigvalsh(regular({x}) / 4) ; lib.linalg.matrix_power(regular({x}) / 4, 3)
lib.linalg.solve_triangular(regular({x}), regular({alike}), upper={keep})
lib.linalg.matrix_exp(regular({x}).double() / 8).float()
lib.linalg.cross(regular({x}), regular({alike}) / 16)
lib.fft.rfft({x}.nan_to_num().tanh(), dim={d}) ; lib.fft.irfft(tame({x}), {n}, {d})
lib.fft.fft(tame({x}), dim={d}, norm='ortho') ; lib.fft.ifft2(tame({x})) ; lib.fft.fftshift({x})
F.group_norm(tame({x}), 1, eps=1.0) ; F.cosine_similarity(tame({x}), tame({alike}) + 2, {d})
F.batch_norm(tame({x}), None, None, training=True, eps=1.0) ; F.mse_loss(tame({x}), tame({alike}))
F.interpolate(tame({x})[None], {k}, mode='linear', align_corners=True)
F.binary_cross_entropy_with_logits(tame({x}), tame({alike}).abs()) ; F.unfold(tame({x}), 2)
lib.cdist(tame({x}), tame({alike}), 1) ; tame({x}).quantile(0.5, {d})
lib.trapezoid(tame({x}))
""")

WRITES = _by_kind("""
# bifc exact
{w}.copy_(copied({y})) ; {w}.zero_() ; {w}{key} = 1 ; {w}{key} = copied({alike}{key})
{w}[1:] = copied({x}[:-1]) ; {w}[..., :-1] = copied({x}[..., 1:]) ; {w}[[0, -1]] = 1
{w}[{mask}] = 1 ; {w}.masked_fill_({mask}, 0) ; {w}[{colons}{shuffle}] = copied({alike})
{w}.index_fill_({d}, {index}, 1) ; {w}.index_copy_({d}, {shuffle}, copied({alike}))
{w}.scatter_({d}, {indices}, 1) ; {w}.masked_scatter_({mask}, copied({alike}))
write_backwards({w}, {d}, copied({alike})) ; {w}.tril_({shift}) ; {w}.diagonal().fill_(1)
lib.where({mask}.expand_as({x}), copied({fit}), copied({z}.expand_as({x})), out={w})
lib.index_select(copied({fit}), {d}, {shuffle}, out={w})
lib.cat(copied({fit}).chunk(2, {d})[::-1], {d}, out={w})
# bif exact
{w}.add_(copied({y})) ; {w}.mul_(copied({y})) ; {w}.add_(copied({y})) ; {w}.lt_(copied({fit}))
{w}.copy_({x} * {y} + {z}) ; {w}{key} = ({x} + {y}){key} ; {w}.copy_({any} > 0)
lib.add(copied({x}), copied({fit}), out={w}) ; lib.mul(copied({fit}), copied({fit}), out={w})
# if exact
{w}.sub_(copied({y})) ; {w}.mul_({s}).add_(1) ; {w}.neg_() ; {w}{key} *= 2 ; {w}{key} += 1
{w}[:-1] += {x}[1:] * 2 ; {w}[{mask}] += 1 ; {w}.sub_({x}.amax({d}, True) + 0)
{w}.copy_(whole({x})).index_add_({d}, {shuffle}, whole({alike}) + 1)
lib.amax(lib.stack([{x}, {alike}]) + 0, 0, out={w})
lib.sum(whole(lib.stack([{x}, {alike}], -1)) + 0, -1, dtype=lib.{dtype}, out={w})
{w}.copy_(whole({x}) + 0).cumsum_({d})
# if equal
{w}.clamp_(1, 5) ; {w}.relu_() ; lib.maximum(copied({x}), copied({fit}), out={w})
# i exact
{w}.bitwise_xor_(copied({y})) ; {w}.remainder_(7) ; {w}.floor_divide_(({y} & 7) + 1)
# f exact
{w}.div_(copied({y})) ; {w}.nan_to_num_() ; {w}.copy_(copied({any}))
# f close
{w}.exp_() ; {w}.tanh_() ; lib.sin(copied({fit}), out={w})
# f unchecked
{w}.uniform_() ; {w}{key}.normal_()
# c close
{w}.add_(copied({y})) ; {w}.mul_(copied({y})) ; {w}{key} *= 2
""")

# Few ops on square matrices, so that kernels recur while the sharing of memory varies.
SQUARES = _by_kind("""
# f exact
{part} ; {part} ; {part} + {other} ; {part} + {other} ; {part} * 2 ; {part}.clone()
{x} + {twin} ; {x}.flip(0) + {twin} ; {x} + ({twin}.amax({d}, True) + 0)
""")
SQUARE_WRITES = _by_kind("""
# f exact
{w}.add_(copied({twin})) ; {w}.add_(copied({twin}.mT)) ; {w}.copy_(copied({twin}.mT)) ; {w}.mul_(2)
{w}[1:] = copied({twin}[:-1]) ; {w}[:-1] += {twin}[1:] * 2 ; {w}[:, 1:] = {twin}[:, :-1] * 2
{w}[0] = 1 ; {w}[-1] = copied({twin}[:, 0]) ; {w}[:, -1] += copied({twin}[0]) ; {w}[2:] *= 2
{w}[{shuffle}] = copied({twin}) ; {w}[::2] = ({twin} + {x})[::2] ; {w}.add_(copied({twin}[0]))
""")

QUANTIZED_WRITES = _by_kind("""
# f unchecked
{q}{key} = 1 ; {q}.mul_(0.5) ; {q}{key} *= 2 ; {q}.copy_(whole({y})) ; {q}[{mask}] = 3
{q}.index_fill_({d}, {index}, 2) ; {q}[1:] = copied({x}[:-1])
""")

LOOPS = _by_kind("""
# if exact
{x} = {x} * {s} + {alike} ; {x}, {real} = {real} + {x}, {x} - 1 ; {x} = {x}.roll(1, {d}) - {x}
{x}, {real} = {real}, {x} * {real} ; {x} = {x} - ({x}.amax({d}, True) + 0) + {alike}
{w}.add_(copied({y})).mul_({s}) ; {w}[turn % {x}.size(0)] += {x}[0] * 2
writable({real}).add_(copied({w}.add_(1))) ; {x} = {x} + data(lib.{dtype}, {x}.shape, turn)
{x} = lib.cat([{x}[1:], {x}[:1] + 1]) ; evaluate({w}.sub_({alike} * 2))
""")

# The bodies of captured functions, which take `new` and keep `kept`.
CAPTURES = _by_kind("""
# if exact
new * kept + 1 ; kept.add_(copied(new)) * 2 ; (new + kept).amax({d}) + 0 ; kept[1:].neg_() + 1
(kept * 2 + kept.copy_(new + 1)) - new ; writable(new).mul_(2) - kept
kept.index_copy_({d}, {shuffle}, new * 2) - new ; (new - 1).index_select({d}, {index}) * 3
whole(new) @ whole(kept).mT + 1 ; whole(new + kept).cumsum({d}) + 0 ; lib.cat([new + 1, kept], {d})
(kept - (new.amin({d}, True) + 0)).flip({e}) + kept.mul_(2)
""")

SOURCES = _by_kind("""
# bifc exact
data(lib.{dtype}, {shape}, {seed}) ; data(lib.{dtype}, {shape}, {seed})
data(lib.{dtype}, {shape}, {seed}) ; data(lib.{dtype}, {shape}, {seed})
data(lib.{dtype}, {shape}, {seed}) ; data(lib.{dtype}, {shape}, {seed})
data(lib.{dtype}, {shape}[::-1], {seed}).transpose(0, -1) ; lib.full({shape}, 1, dtype=lib.{dtype})
(lib.arange({n} * {m}) % 5).to(lib.{dtype}).view({n}, {m}) ; lib.eye({n}, {m}, dtype=lib.{dtype})
# f unchecked
lib.randn({shape}, dtype=lib.{dtype})
# i unchecked
lib.randint(0, 50, {shape}, dtype=lib.{dtype})
""")
