"""Ops whose last bits depend on what fuses, so that no later line may use their results."""

from soak.templates import by_kind

SUMS = by_kind("""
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
F.group_norm(tame({x}), 1, eps=1.0) ; F.cosine_similarity(tame({x}), tame({alike}) + 2, {d})
F.batch_norm(tame({x}), None, None, training=True, eps=1.0) ; F.mse_loss(tame({x}), tame({alike}))
F.interpolate(tame({x})[None], {k}, mode='linear', align_corners=True)
F.binary_cross_entropy_with_logits(tame({x}), tame({alike}).abs()) ; F.unfold(tame({x}), 2)
lib.cdist(tame({x}), tame({alike}), 1) ; tame({x}).quantile(0.5, {d})
lib.trapezoid|trapz|cumulative_trapezoid(tame({x}), dim={d}) ; tame({x}).nanquantile(0.25, {d})
lib.var_mean|std_mean(tame({x}), {dims}, correction=0)[{bit}] ; tame({x}).dist(tame({alike}), 3)
tame({x}).renorm(2, {d}, 0.5) ; tame({x}).prod|cumprod({d}) ; tame({x}).flatten(1).cov(correction=0)
F.softmax|log_softmax|softmin({tame}, {d})
lib.special.softmax|log_softmax|logsumexp(tame({x}), {d})
F.l1_loss|huber_loss|smooth_l1_loss(tame({x}), tame({alike}) * 2, reduction={reduction})
F.binary_cross_entropy({tame}.sigmoid(), tame({alike}).abs(), reduction={reduction})
F.kl_div({tame}, tame({alike}).abs(), reduction={reduction}) ; F.glu({tame}, {d})
F.nll_loss({tame}, indices({x}.size(1), {x}[:, 0].shape, {seed}), reduction={reduction})
F.pairwise_distance({tame}, tame({alike})) ; lib.pairwise_distance({tame}, tame({alike}), 1)
F.instance_norm({tame}[None], eps=1.0) ; F.avg_pool1d({tame}, {k}, {step}, 1, {keep})
F.adaptive_avg_pool2d({tame}[None], ({k}, 3)) ; F.adaptive_avg_pool3d({tame}[None], ({k}, 1, 2))
F.avg_pool3d({tame}[None], (1, 2, 2), {step}) ; F.fold(F.unfold({tame}, 2), {x}.shape[-2:], 2)
F.upsample({tame}[None, None], scale_factor=2, mode='bilinear')
F.interpolate({tame}[None, None], scale_factor=2, mode='bicubic')
F.grid_sample({tame}[None, None], tame(data(lib.float32, (1, {k}, 3, 2), {seed})).round() / 2)
F.affine_grid({tame}[None, :2, :3], (1, 1, {k}, 3), {keep})
lib.linalg.norm|vector_norm({tame}, 3, {d}) ; lib.linalg.matrix_norm({tame}, 1)
lib.linalg.vecdot({tame}, tame({alike}), dim={d}) ; lib.linalg.vander({tame}, N={k})
{tame}.sum_square() if is_ours else {tame}.square().sum()
lib.hann_window|hamming_window|blackman_window|bartlett_window|kaiser_window({n}) * {tame}.mean()
lib.linspace|logspace(-1, 0.5, {n}) + {tame}.mean() ; lib.polar({tame}.abs(), tame({alike}))
F.pdist({tame}, 1) ; lib.pdist({tame}, 3) ; F.local_response_norm({tame}[None], {k})
lib.gradient({tame}, dim={d})[0] ; lib.cosine_similarity({tame}, tame({alike}) + 2, {d})
lib.vander({tame}.flatten(), {k})
""")

MATRICES = by_kind("""
# f summed
lib.linalg.inv({regular}) ; lib.linalg.det({regular} / 4) ; lib.linalg.pinv({regular})
lib.linalg.solve({regular}, regular({alike})) ; lib.linalg.svdvals({regular} / 4)
lib.linalg.cholesky({definite}) ; lib.linalg.qr({regular} / 4)[1].abs()
lib.linalg.eigvalsh({regular} / 4) ; lib.linalg.matrix_power({regular} / 4, 3)
lib.linalg.solve_triangular({regular}, regular({alike}), upper={keep})
lib.linalg.matrix_exp({regular}.double() / 8).float()
lib.linalg.cross({regular}, regular({alike}) / 16)
{regular}.inverse|pinverse() ; ({regular} / 4).det|logdet() ; ({regular} / 4).slogdet()[{bit}]
lib.linalg.slogdet({regular})[1] ; lib.linalg.inv_ex|cholesky_ex({definite})[{bit}]
lib.linalg.solve_ex|lstsq({regular}, regular({alike}))[0] ; lib.linalg.cond({regular})
lib.linalg.lu({regular})[{step}] ; lib.linalg.lu_factor|lu_factor_ex({regular})[{bit}]
lib.linalg.lu_solve(*lib.linalg.lu_factor({regular}), regular({alike}), left={keep})
lib.lu_unpack(*lib.linalg.lu_factor({regular}))[{step}] ; lib.linalg.matrix_rank({regular})
lib.linalg.svd({regular} / 4)[1] ; ({regular} / 4).svd()[1] ; lib.linalg.eigh({definite})[0]
lib.linalg.eig({regular} / 8)[0].sum(-1) ; lib.linalg.eigvals({regular} / 8).sum(-1)
{definite}.cholesky({keep}) ; ({regular} / 4).cholesky_inverse({keep})
({regular} / 4).qr()[1].abs()
regular({alike}).cholesky_solve({regular}, {keep}) ; regular({alike}).triangular_solve({regular})[0]
lib.linalg.householder_product(*{regular}.geqrf()) ; lib.orgqr(*{regular}.geqrf())
lib.ormqr(*{regular}.geqrf(), regular({alike}) / 4, transpose={keep}) ; {regular}.corrcoef()
lib.linalg.multi_dot([{regular} / 4, regular({alike}) / 4, {regular}.mT / 4])
({regular}.double() / 8).matrix_exp().float() ; ({regular} / 4).matrix_power(-2)
{regular}.cross(regular({alike}) / 16, -1)
{plane}.gesv|gels({plane}.T)[0] if is_ours else lib.linalg.solve({plane}.T, {plane})
{plane}.trtrs({plane}.T)[0] if is_ours else {plane}.triangular_solve({plane}.T)[0]
({plane} @ {plane}.T).potrf({keep}) if is_ours else ({plane} @ {plane}.T).cholesky({keep})
{plane}.potri({keep}) if is_ours else {plane}.cholesky_inverse({keep})
{plane}.potrs({plane}.T) if is_ours else {plane}.cholesky_solve({plane}.T, upper=True)
({plane} @ {plane}.T).pstrf()[0].det() if is_ours else {plane}.det()
{plane}.symeig()[0] if is_ours else lib.linalg.eigvalsh({plane}, 'U')
{plane}.eig()[0][:, 0].sum() if is_ours else {plane}.trace()
""")

TRANSFORMS = by_kind("""
# f summed
lib.fft.fft|ifft|rfft|ihfft({tame}, dim={d}, norm={norm}).resolve_conj()
lib.fft.irfft|hfft({tame}, {n}, {d})
lib.fft.fft2|ifft2|rfft2|ihfft2({tame}, norm={norm}).resolve_conj()
lib.fft.irfft2|hfft2({tame}, ({k}, {n}))
lib.fft.fftn|ifftn|rfftn|ihfftn({tame}, dim={dims}, norm={norm}).resolve_conj()
lib.fft.irfftn|hfftn({tame}, ({k}, {n}), ({d}, {e})) ; lib.fft.fftshift|ifftshift({x}, {dims})
lib.fft.fftfreq|rfftfreq({n}) + {tame}.mean()
{tame}.stft(4, {step}, window=lib.ones(4), return_complex=True)
{tame}.stft(4, window=lib.ones(4), return_complex=True).istft(4, window=lib.ones(4))
# c summed
lib.fft.fft|ifft({x}, dim={d}, norm='ortho')
""")
