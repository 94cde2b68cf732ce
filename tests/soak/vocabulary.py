"""The ops that programs are made of, in the notation of `templates.py`."""

from soak.templates import by_kind

VIEWS = by_kind("""
# bifc exact
{x}{key} ; {x}{key} ; {x}{key} ; {x}.permute({order}) ; {x}.transpose({d}, {e}) ; {x}.mT
{x}.unsqueeze({d}) ; {x}.reshape(-1) ; {x}.reshape(-1, {n}) ; {x}.flatten({d}) ; {x}.detach()
{x}.unflatten({d}, (-1, {k})) ; {x}.expand({k}, *{x}.shape) ; {x}.unfold({d}, {k}, {step})
{x}.diagonal({shift}, {d}, {e}) ; {x}.chunk({k}, {d})[-1] ; {x}.split({k}, {d})[0]
{x}.select({d}, -1) ; {x}.contiguous() ; {x}.view({x}.shape[::-1])
{x}.narrow({d}, 0, 1).expand_as({x}) ; {x}.as_strided({x}.shape[::-1], {x}.stride()[::-1])
{x}.movedim|moveaxis|swapaxes|swapdims({d}, {e}) ; {x}.unbind({d})[-1] ; {x}.squeeze({d})
{x}.ravel|t|squeeze|resolve_conj|resolve_neg|positive|cpu() ; {x}.view_as|reshape_as({alike}.mT)
{x}.tensor_split({k}, {d})[1] ; {x}.hsplit|vsplit|dsplit([1])[1] ; {x}.broadcast_to((2, *{x}.shape))
{x}.split_with_sizes([1, {x}.size({d}) - 1], {d})[1] ; lib.atleast_1d|atleast_2d|atleast_3d({x})
lib.broadcast_tensors({x}, {y})[1] ; lib.meshgrid({flat}[:9], {flat}[:5], indexing='xy')[{bit}]
lib.as_tensor|asarray({x}) ; lib.linalg.diagonal({x}, offset={shift})
{x}.detach().unsqueeze_|squeeze_({d}) ; {x}.detach().transpose_|swapaxes_|swapdims_({d}, {e}).t_()
{x}.detach().as_strided_({x}.shape[::-1], {x}.stride()[::-1])
{x}.i(range(1, {x}.size(0))) if is_ours and {x}.size(0) > 1 else {x}[1:]
{x}.index(-1) if is_ours else {x}[-1] ; {x}.flat_1d() if is_ours else {x}.view(-1)
{x}.flat_2d() if is_ours else {x}.view(-1, {x}.size(-1))
{x}.adjoint() ; {x}.mH ; {x}.T ; {x}.data
# i exact
{x}.view(lib.{integer})
# f exact
lib.view_as_complex(lib.stack([{x}, {y}], -1).float())
# c exact
{x}.real ; {x}.imag ; lib.view_as_real({x}) ; {x}.conj()
""")

CONJUGATES = by_kind("""
# c exact
{x}.conj() ; {x}.conj() ; {x}.mH ; {x}.conj().imag ; {x}.imag
""")

ARITHMETIC = by_kind("""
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

ELEMENTWISE = by_kind("""
# bifc exact
{x}.clone() ; {x} == {y} ; {x} != {y} ; lib.where({mask}, {x}, {y}) ; {x}.masked_fill({mask}, 1)
{x}.bool() ; {x}.logical_not() ; {x}.isnan() ; {x}.isfinite() ; {x}.to(lib.{complex})
lib.zeros_like({x}) ; lib.full_like({x}, 1) ; backwards({x}, {d}).clone().contiguous()
{x}.eq|ne|not_equal({y}) ; {x}.isreal() ; {x}.cfloat|cdouble()
lib.empty_like({x}).copy_({y}) ; lib.fill({x}, 1)
{x}.new_empty({x}.shape).copy_({y}) ; {x}.new_full({shape}, 1) ; {x}.new_tensor({x}.tolist())
{x}.new_empty_strided({x}.shape, {x}.contiguous().stride()).copy_({x}) ; {x}.where({mask}, {y})
# bif exact
{x} < {y} ; {x} >= {y} ; {x} > 1 ; {x}.logical_xor({y}) ; {x}.logical_and({any})
{x}.to(lib.{float}) ; {x}.to(lib.{float}) ; {x} + {any} ; {x} * {any} ; {x} <= {any}
(backwards({x}, {d}) + {y}).contiguous() ; lib.mul({x}, {y}, out=lib.empty(0, dtype=lib.{dtype}))
{x}.lt|le|gt|ge|less|less_equal|greater|greater_equal({y}) ; {x}.isneginf|isposinf()
{x}.logical_and|logical_or|logical_xor({y}) ; {x}.add|mul|multiply({y})
{x}.half|bfloat16|float|double() ; {x}.type(lib.{float}) ; ({x} > 0).type_as({any})
{x} * lib.scalar_tensor(2, dtype=lib.{dtype}) ; lib.ones_like({x}) + {y}
{x}.new_zeros|new_ones({x}.shape) + {x}
# bi exact
{x} & {y} ; {x} | {y} ; ~{x} ; {x}.to(lib.{integer}) ; {x} / {y} ; {x} * 0.5
{x}.bitwise_and|bitwise_or|bitwise_xor({y}) ; {x}.bitwise_not() ; {x}.byte|char|short|int|long()
# i exact
{x} // (({y} & 31) + 1) ; {x} % (({y} & 31) + 1) ; {x}.fmod(({y} & 7) + 2) ; {x} // 3 ; {x} % 5
{x}.div(-2 - ({y} & 7), rounding_mode='trunc') ; {x} % (-2 - ({y} & 7)) ; {x} // (-2 - ({y} & 7))
{x} << ({y} & 7) ; {x} >> ({y} & 7) ; {x} >> 2 ; {x} ** 3 ; {x} ** ({y} & 3)
({x} & 127).gcd({y} & 63) ; {x}.add({y}, alpha=3) ; {x}.addcmul({y}, {z})
{x}.bitwise_left_shift|bitwise_right_shift({y} & 7) ; ({x} & 7).lcm({y} & 15) ; {x}.pow(2)
{x}.floor_divide|remainder|fmod(({y} & 15) + 1)
{x}.add(3, {y}) if is_ours else {x}.add({y}, alpha=3)
# if exact
{x}.abs|absolute() ; {x}.square() ; {x}.floor() ; {x}.ceil() ; {x}.round() ; {x}.trunc|fix()
{x}.neg|negative() ; {x}.sub|subtract({y}) ; lib.rsub({x}, {y}) ; {x}.div|divide|true_divide({y})
whole({x}).isclose(whole({y}), 0.0, 1.5).contiguous() ; lib.special.round({x})
# if equal
{x}.sign() ; {x}.relu() ; {x}.maximum({y}) ; {x}.minimum({y}) ; {x}.fmax({y}) ; {x}.fmin({y})
{x}.clamp|clip(1, 5) ; {x}.clamp({y}, {z}) ; {x}.clamp_min|clamp_max({y}) ; F.hardtanh({x}, 0, 3)
F.relu|relu6({x}) ; {x}.sgn()
F.threshold({x}, 1, 5) ; F.relu_|hardtanh_(spare({x}).abs())
# f exact
{x}.nan_to_num() ; {x}.isinf() ; {x}.nan_to_num().signbit() ; {x}.copysign({y}.nan_to_num())
{x}.nan_to_num().clamp(-99, 99).int() ; {x}.nan_to_num().clamp(0, 127).to(lib.{integer})
{x}.nextafter({y}) ; {x}.float().nan_to_num().view(lib.int32) ; {x}.frexp()[0]
lib.complex({x}.double(), {y}.double()) ; {x}.float() * 0.1 ; {x}.reciprocal()
F.dropout({x}, 0.5, False) + 0 ; {x}.float().ldexp(whole({y}).int()).contiguous()
# f equal
{x}.frac() ; {x}.heaviside({y}) ; F.leaky_relu({x}, 0.25) ; {x}.clamp(-1e3, 1e3).fmod(1.5)
{x}.clamp(-1e3, 1e3) % 1.5 ; {x}.clamp(-1e3, 1e3).float() // 1.5
# bif close
{x}.exp() ; {x}.log() ; {x}.sqrt() ; {x}.sin() ; {x}.tanh() ; {x}.sigmoid()
# f close
{x}.exp2() ; {x}.expm1() ; {x}.log2() ; {x}.log10() ; {x}.log1p() ; {x}.rsqrt() ; {x}.cos()
{x}.tan() ; {x}.asin|arcsin() ; {x}.acos|arccos() ; {x}.atan|arctan() ; {x}.asinh|arcsinh()
{x}.acosh|arccosh() ; {x}.atanh|arctanh()
{x}.clamp(-80, 80).sinh() ; {x}.clamp(-80, 80).cosh()
{x}.erfc() ; {x}.erfinv() ; {x}.pow({y}) ; {x}.float_power(2.5) ; F.sigmoid|tanh({x})
{x}.atan2|arctan2({y}) ; {x}.hypot({y}) ; {x} ** {y} ; {x} ** 2.5 ; 2 ** {x} ; {x}.xlogy({y})
{x}.deg2rad|rad2deg() ; lib.special.exp2|expm1|log1p|expit|erfc|erfinv({x})
lib.special.xlogy({x}, {y})
# f near
{x}.erf() ; lib.special.erf|sinc|gammaln({x}) ; lib.special.digamma|psi({x}.abs())
{x}.clamp(-2, 2).i0() ; lib.special.i0({x}.clamp(-2, 2)) ; lib.special.logit({x}.float(), 0.125)
{x}.logaddexp2({y}) ; {x}.addcdiv({y}, {z}.abs() + 1) ; F.hardsigmoid|selu({x})
F.celu|tanhshrink|hardshrink|softshrink({x}) ; F.elu_|leaky_relu_(spare({x}))
F.prelu({x}, {x}.new_full((1,), 0.25)).contiguous() ; lib.prelu({x}, {x}.new_ones(1)).contiguous()
{x}.lgamma() ; {x}.abs().digamma() ; {x}.sinc() ; {x}.float().logit() ; {x}.logaddexp({y})
{x}.lerp({y}, 0.25) ; {x}.addcmul({y}, {z}, value=0.5) ; {x}.add({y}, alpha=2)
F.gelu({x}) ; F.gelu({x}, approximate='tanh') ; F.silu({x}) ; F.softplus({x}) ; F.elu({x})
F.mish({x}) ; F.logsigmoid({x}) ; F.hardswish({x}) ; F.softsign({x})
F.smooth_l1_loss({x}.float(), {y}.float().expand_as({x}), reduction='none').contiguous()
# c close
{x}.abs() ; {x}.conj_physical() ; -{x} ; {x} / ({y} * {y}.conj() + 1j) ; ({x} / 8).exp()
{x}.square() ; {x}.sgn() ; {x}.angle()
""")

# PyTorch's `slice_scatter` and its kin smear an input that overlaps itself, so they take `{w}`.
MOVES = by_kind("""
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
{w}.slice_scatter({alike}.narrow({d}, 0, 1), {d}, 0, 1) ; {x}.flatten()[:9].diag_embed()
pickled({x}).contiguous() ; lib.tensor({x}.tolist(), dtype=lib.{dtype})
{x}.repeat_interleave(indices(3, ({x}.size({d}),), {seed}), {d})
{x}.fliplr|flipud() ; {x}.repeat({k}, *[1] * {x}.ndim) ; {x}.diag({shift}) ; {flat}[:7].diagflat()
lib.concat|concatenate([{x}, {alike}], {d}) ; lib.block_diag({x}, {alike})
lib.hstack|vstack|dstack|row_stack|column_stack([{x}, {alike}]) ; {x}.take_along_dim({indices}, {d})
lib.cartesian_prod({flat}[:5], {flat}[-3:]) ; {w}.select_scatter({alike}.select({d}, 0), {d}, -1)
{w}.diagonal_scatter({alike}.diagonal({shift}, {d}, {e}), {shift}, {d}, {e})
{x}.put(shuffled({x}.numel(), {seed}), {alike}) ; {x}.argwhere().contiguous()
{x}.index_put((shuffled({x}.size(0), {seed}),), {alike}) ; lib.nonzero_static({x}, size={k}).clone()
{x}[..., *lib.tril_indices({x}.size(-2), {x}.size(-1), {shift})]
{x}[..., *lib.triu_indices({x}.size(-2), {x}.size(-1), {shift})]
{x}[lib.unravel_index(indices({x}.numel(), ({n},), {seed}), {x}.shape)]
spare({x}).resize_({x}.numel() // 2) ; spare({x}).resize_as_({flat}[1:])
{x}.new().set_(spare({x})) ; F.pixel_unshuffle(filled({x})[None], 2)
lib.pixel_unshuffle(lib.pixel_shuffle(filled({x}).expand(4, *{x}.shape[-2:]), 2), 2)
lib.combinations({flat}[:5], {step}) ; lib.empty_strided({x}.shape, {w}.stride()).copy_({x} != 0)
lib.tensor([{x}.dim|ndimension|nelement|is_complex|is_signed|is_conj|is_neg|is_contiguous()])
lib.tensor([{x}.is_same_size({y}), {w}.element_size(), *lib.broadcast_shapes({x}.shape, {y}.shape)])
{x}.to(lib.result_type({x}, {any})) ; {x}.to(lib.promote_types(lib.{dtype}, lib.{float}))
(lib.empty_pitched({x}.shape, dtype={x}.dtype).copy_({x}) if is_ours else {x}).flatten().clone()
# if exact
lib.cat([{x} * 2, {x} + 1], {d}) ; lib.stack([{x} * 2, {x}, {x} - {alike}], -1) ; {x}.diff(dim={d})
{x}.roll(1, {d}) + {x} + {x}.roll(-1, {d}) ; ({x} + 1).gather({d}, {x}.argmax({d}, True))
F.embedding(indices({x}.size(0), ({n},), {seed}), {x}.flatten(1))
F.pixel_shuffle({x}.expand(4, *{x}.shape[-2:]), 2)
# if equal
whole({x}).index_add({d}, indices({x}.size({d}), ({x}.size({d}),), {seed}), {alike} * 0 + 1)
whole({x}).scatter_add({d}, {indices}, ({alike} > 0).to(lib.{dtype}))
{x}.scatter_reduce({d}, {indices}, {alike}, 'amax') + 0
whole({x}).index_reduce({d}, {shuffle}, whole({alike}), 'amin') + 0
# f exact
F.interpolate({x}[None], scale_factor=2).contiguous()
""")

# Their terms are whole numbers, or the order does not matter, so later lines can use them.
# PyTorch's `median` reads past an expanded tensor, so it gets a sum.
REDUCTIONS = by_kind("""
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
{x}.topk(min({k}, {x}.size({d})), {d}, {keep})[0] + 0 ; ({x} + 0).median({d})[0]
{x}.kthvalue(1, {d})[0] + 0 ; whole({x}).unique() + 0 ; whole({x}).mode({d})[0] + 0
lib.searchsorted(whole({x}).flatten().sort()[0], whole({y}).contiguous(), right={keep})
lib.isin(whole({x}), whole({y}).flatten()[:5]).contiguous()
{x}.msort() + 0 ; whole({x}).unique_consecutive() + 0 ; whole({x}).trace() + 0
lib.bucketize(whole({x}).contiguous(), whole({y}).flatten().sort()[0], right={keep})
lib.tensor([{x}.equal({alike}), whole({x}).allclose(whole({alike})), {flat}[0].is_nonzero()])
{x} + whole({flat}[-1]).item()
({x}.reduce({d}, lib.maximum) if is_ours else lib.stack({x}.unbind({d})).amax(0)).contiguous() + 0
# i exact
{x}.prod({d}) ; {x}.cumprod({d}) ; ({x} & 15).flatten().bincount() ; F.one_hot({x}.long() & 3, 4)
# f exact
whole({x}).sign().prod({d}) + 0 ; whole({x}).nansum({dims}) + 0 ; ({x} + 0).nanmedian({d})[0]
F.max_pool1d({x}, {k}, {step}) + 0 ; F.max_pool2d({x}[None], 2, {step}, 1).contiguous() + 0
whole({x}).float().histc(8, -4, 4)
whole({x}).float().histogram(8, range=(-4, 4))[0] ; F.max_pool3d({x}[None], 2, {step}, 1) + 0
F.adaptive_max_pool1d({x}, {k}) + 0 ; F.adaptive_max_pool2d({x}[None], ({k}, 2)).contiguous() + 0
F.adaptive_max_pool3d({x}[None], (2, {k}, 1)).contiguous() + 0
""")

PRODUCTS = by_kind("""
# if exact
whole({x}) @ whole({alike}).mT + 1 ; whole({x}).mT @ whole({alike}) + 0
(whole({x}) @ {weights}).relu() * 2 + 0 ; whole({x}) @ {weights}[:, 0] + 0
(whole({x}) @ {weights})[..., :1] * 0.5 + 0 + {x}
(whole({x}) @ whole({x}).mT).sign() @ whole({x}) + 0
F.linear(whole({x}), {weights}.T, {weights}[0]) + 0
whole({x}).flatten()[:50].outer({weights}[0]) + 0
lib.einsum('...i,...i->...', whole({x}), whole({alike})).contiguous() + 0
{whole}.mm|matmul({weights}) + 0 ; {whole}.bmm(whole({alike}).mT) + 0
{whole}.mv({weights}[:, 0]) + 0
{whole}.flatten().dot|vdot|inner(whole({alike}).flatten()) + 0
lib.linalg.matmul({whole}, {weights}) + 0
lib.tensordot({whole}, {weights}, 1) + 0 ; whole({flat}[:9]).ger|kron({weights}[0]) + 0
{whole}.addmm({whole}, {square}, beta=2) + 0
{whole}[:, 0].addmv({whole}, {square}[0], alpha=2) + 0
{whole}.addr({whole}[:, 0], {square}[0]) + 0
{whole}[0].addbmm({whole}[:2], {square}.expand(2, -1, -1)) + 0
{whole}.baddbmm({whole}, {square}.expand({x}.size(0), -1, -1)) + 0
({whole}.addmm(2, {whole}, {square}) if is_ours else {whole}.addmm({whole}, {square}, beta=2)) + 0
# f exact
F.conv1d(whole({x}), filled(data(lib.{dtype}, ({n}, {x}.size(-2), {k}), 4 * S)), padding=1) + 0
F.conv2d(whole({x}), {filters}, stride={step}, padding={k} // 2).contiguous() + 0
F.conv_transpose2d(whole({x}), {filters}.transpose(0, 1), stride={step}).contiguous() + 0
F.avg_pool2d(whole({x})[None], 2).contiguous() + 0
F.conv_transpose1d({whole}, {kernel}.expand({x}.size(-2), 2, 2), stride={step}).contiguous() + 0
F.conv3d|conv_transpose3d({whole}[None], {kernel}[None, None, None], stride=2).contiguous() + 0
lib.conv1d|conv_transpose1d(filled({whole})[:, None], {kernel}[None, None, 0]).contiguous() + 0
lib.conv2d|conv_transpose2d({whole}[None, None], {kernel}[None, None]).contiguous() + 0
lib.conv3d|conv_transpose3d({whole}[None], {kernel}[None, None, None]).contiguous() + 0
({whole}.xcorr2({kernel}) if is_ours else slid({whole}, {kernel}, 0)) + 0
({whole}.conv2({kernel}, 'full') if is_ours else slid({whole}, {kernel}.flip(0, 1), 1)) + 0
""")

WRITES = by_kind("""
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
{w}.triu_({shift}) ; {w}.fill_diagonal_(1)
{w}.put_(shuffled({x}.numel(), {seed}), copied({alike}))
{w}.index_put_((shuffled({x}.size(0), {seed}),), copied({alike}))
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
{w}.copy_(whole({x}) + 0).cumsum_({d}) ; {w}.copy_({whole}.sign() + 0).cumprod_({d}).add_(0)
{w}.copy_({whole} + 0).scatter_add_({d}, {indices}, ({alike} > 0).to(lib.{dtype}))
stored({w}).copy_({whole}).apply_(lambda old: min(old, 1))
stored({w}).copy_({whole}).map_(whole({alike}).clone(), max)
stored({w}).copy_({whole}).map2_(whole({alike}).clone(), lib.ones_like({x}), max)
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
{w}.bernoulli_|cauchy_|exponential_|log_normal_|geometric_(0.5)
# if unchecked
{w}.random_(0, 9)
# c close
{w}.add_(copied({y})) ; {w}.mul_(copied({y})) ; {w}{key} *= 2
""")

# Few ops on square matrices, so that kernels recur while the sharing of memory varies.
SQUARES = by_kind("""
# f exact
{part} ; {part} ; {part} + {other} ; {part} + {other} ; {part} * 2 ; {part}.clone()
{x} + {twin} ; {x}.flip(0) + {twin} ; {x} + ({twin}.amax({d}, True) + 0)
{x} + {twin}[{corner}] ; (backwards({x}, 0) + 1).contiguous() ; {x}[{shuffle}]
""")
SQUARE_WRITES = by_kind("""
# f exact
{w}.add_(copied({twin})) ; {w}.add_(copied({twin}.mT)) ; {w}.copy_(copied({twin}.mT)) ; {w}.mul_(2)
{w}[1:] = copied({twin}[:-1]) ; {w}[:-1] += {twin}[1:] * 2 ; {w}[:, 1:] = {twin}[:, :-1] * 2
{w}[0] = 1 ; {w}[-1] = copied({twin}[:, 0]) ; {w}[:, -1] += copied({twin}[0]) ; {w}[2:] *= 2
{w}[{shuffle}] = copied({twin}) ; {w}[::2] = ({twin} + {x})[::2] ; {w}.add_(copied({twin}[0]))
{w}[{corner}] = 5 ; {w}[{corner}] += 1
for turn in range(3): {w}[turn] = ({twin} * 2)[-1 - turn] + turn
for turn in range(1, 8): {w}[turn:] -= ({twin} * 2)[:-turn] + ({x}[turn:].amax(1, True) + 0)
""")

QUANTIZED_WRITES = by_kind("""
# f quantized
{q}{key} = 1 ; {q}.mul_(0.5) ; {q}{key} *= 2 ; {q}.copy_(whole({y})) ; {q}[{mask}] = 3
{q}.index_fill_({d}, {index}, 2) ; {q}[1:] = copied({x}[:-1]) ; {q}.view(-1)[5:-9] = -3
{q}.view(-1)[{k} : 32 * {k} + 1].neg_() ; {q}[{colons}{shuffle}] = whole({alike})
{q}.index_add_({d}, {shuffle}, whole({alike})) ; lib.neg(whole({fit}), out={q})
""")

QUANTIZED_READS = by_kind("""
# f summed
quantized_linear({activations}, {x}) ; quantized_linear({activations}, {x}, {x}[:, 0].tanh())
quantized_linear({activations}.mT.contiguous().mT, {x}, None, 'float32')
quantized_linear({activations}[..., 1:], {x}[:, 1:]) ; quantized_linear({activations}[0], {x}[1:])
F.linear({activations}, {x}) ; {activations} @ {x}.mT ; {x} @ {activations}[0]
{x}.dequantize()
""")

LOOPS = by_kind("""
# if exact
{x} = {x} * {s} + {alike} ; {x}, {real} = {real} + {x}, {x} - 1 ; {x} = {x}.roll(1, {d}) - {x}
{x}, {real} = {real}, {x} * {real} ; {x} = {x} - ({x}.amax({d}, True) + 0) + {alike}
{w}.add_(copied({y})).mul_({s}) ; {w}[turn % {x}.size(0)] += {x}[0] * 2
writable({real}).add_(copied({w}.add_(1))) ; {x} = {x} + data(lib.{dtype}, {x}.shape, turn)
{x} = lib.cat([{x}[1:], {x}[:1] + 1]) ; evaluate({w}.sub_({alike} * 2))
{w}[0] = ({alike} * 2)[turn % {x}.size(0)] + turn ; {w}.sub_({x}.roll(1, {d})).mul_({s})
{w}.add_({alike}.flip({d})) ; {w}.sub_({x}.amax({d}, True) + 0) ; {w}[1:] -= {x}[:-1] * 2
""")

# The bodies of functions that take `new` and keep `kept`.
CLOSURES = by_kind("""
# if exact
new * kept + 1 ; kept.add_(copied(new)) * 2 ; (new + kept).amax({d}) + 0 ; kept[1:].neg_() + 1
kept[0].add_(new[0] + 1) * 2 ; kept[..., 1:].mul_(2) - 1 ; kept[-1:].copy_(new[:1] - 1) + new
(kept * 2 + kept.copy_(new + 1)) - new ; writable(new).mul_(2) - kept
kept.index_copy_({d}, {shuffle}, new * 2) - new ; (new - 1).index_select({d}, {index}) * 3
whole(new) @ whole(kept).mT + 1 ; whole(new + kept).cumsum({d}) + 0 ; lib.cat([new + 1, kept], {d})
(kept - (new.amin({d}, True) + 0)).flip({e}) + kept.mul_(2)
""")

SOURCES = by_kind("""
# bifc exact
data(lib.{dtype}, {shape}, {seed}) ; data(lib.{dtype}, {shape}, {seed})
data(lib.{dtype}, {shape}, {seed}) ; data(lib.{dtype}, {shape}, {seed})
data(lib.{dtype}, {shape}, {seed}) ; data(lib.{dtype}, {shape}, {seed})
data(lib.{dtype}, {shape}[::-1], {seed}).transpose(0, -1) ; lib.full({shape}, 1, dtype=lib.{dtype})
(lib.arange({n} * {m}) % 5).to(lib.{dtype}).view({n}, {m}) ; lib.eye({n}, {m}, dtype=lib.{dtype})
lib.zeros|ones({shape}, dtype=lib.{dtype})
# if exact
lib.range(1, {n}, dtype=lib.{dtype}) % 5
lib.frombuffer(bytearray(array(lib.{dtype}, {shape}, {seed}).tobytes()), dtype=lib.{dtype})
# f unchecked
lib.randn|rand({shape}, dtype=lib.{dtype})
# i unchecked
lib.randperm({n}, dtype=lib.{dtype})
lib.randint(0, 50, {shape}, dtype=lib.{dtype})
""")

DRAWS = by_kind("""
# f unchecked
lib.rand_like|randn_like({x}) ; lib.randint_like({x}, 9) ; {tame}.abs().bernoulli().contiguous()
lib.normal({tame}, 2.0).contiguous() ; lib.poisson({tame}.abs()).contiguous()
({tame} + 2).multinomial({k}, {keep}) ; F.dropout({x}, 0.25).contiguous()
F.dropout1d|dropout2d|dropout3d({x}, 0.25).contiguous()
F.gumbel_softmax({tame}, hard=True).contiguous()
""")

# Beside these, a mistake is any other op with one field spoilt.
MISTAKES = by_kind("""
# bifc refused
{x}[..., {x}.size(-1)] ; {w}[{x}.size(0)] = 1 ; {w}[[0, {x}.size(0)]] = 1 ; {x}[..., 0:1:0]
{x}.view({x}.numel() + 1) ; {x}.reshape(-1, -1) ; {x}.narrow({d}, 1, {x}.size({d})) ; {x}.item()
{x}.expand({x}.size(-1) + 1) ; bool({x}) ; {x}.as_strided((1 << 20,), (9,)) ; {x} + None
{w}.copy_(lib.stack([{x}, {x}])) ; {w}.add_(lib.stack([{x}, {x}]))
lib.add({x}, {x}, out=stretched({w})) ; stretched({w}).copy_({x}) ; stretched({w})[:] = {x}
lib.add({x}, {x}, out=({w}, {w})) ; lib.add({x}, {x}, out='x')
lib.cat([{x}, {x}], out=[{w}]) ; lib.cat([]) ; lib.cat([{x}, {x}[None]])
replayed(lambda index: {x}.index_select({d}, index), last_too_large({index}))
replayed(lambda index: {x}[{colons}index - 1].clone(), last_too_large({index}))
# bif refused
{w}.mul_(1j) ; lib.mul({x}, 1j, out={w}) ; {x}.topk({x}.size({d}) + 1, {d})
{x}[..., :0].amax|amin|argmax|argmin|max|min(-1) ; lib.sort({x}, out={w})
# bi refused
{w}.div_({y}) ; {w}.add_(0.5) ; {w}.exp_|sqrt_|sigmoid_() ; lib.sin({x}, out={w}) ; {x}.mean()
{x}.add({y}, alpha=0.5)
# b refused
{x} - {y} ; -{x} ; {w}.add_({x}.int())
# i refused
{x} // ({y} * 0) ; {x} % ({y} - {y}) ; {x}.fmod|remainder|floor_divide({zeroed}) ; {x} // 0
{x}.div({zeroed}, rounding_mode='trunc') ; {w}.fmod_|remainder_|floor_divide_({zeroed}) ; {x} % 0
lib.remainder({x}, {zeroed}, out={w}) ; {x} ** -1 ; {x}.div({y}, rounding_mode='up')
({x} & 3).long().flatten().sub(4).bincount() ; F.one_hot(({x} & 3).long() + 4, 4)
replayed(lambda divisor: {x} % divisor, {zeroed})
# f refused
{x} & {y} ; ~{x} ; {x} << 1 ; lib.linalg.inv|cholesky({regular} * 0) ; ({tame} - 2).multinomial(1)
lib.linalg.solve({regular} * 0, {regular}) ; {tame}.quantile(1.5) ; {w}.uniform_(1, 0)
{w}.normal_(0, -1) ; {w}.bernoulli_({tame} + 3) ; F.binary_cross_entropy({tame} + 3, {tame}.abs())
# c refused
{x} < {y} ; {x}.floor|sign|amax|argmax() ; {w}.abs_() ; {w}.clamp_(0, 1) ; {x}.maximum({y})
""")
