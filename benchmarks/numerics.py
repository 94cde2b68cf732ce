"""Scientific programs on small and middling tensors, in plain PyTorch style, with long loops."""

import math

from statements import integers, noise


def fourier_series(torch):
    x = torch.linspace(0, 2 * math.pi, 100_000)

    def run():
        y = torch.zeros_like(x)
        for k in range(1, 200):
            y += torch.sin(k * x) / k
        return y

    return run


def reaction_diffusion(torch):
    seed = noise(torch, 128, 128).sigmoid() / 4

    def laplacian(z):
        return z.roll(1, 0) + z.roll(-1, 0) + z.roll(1, 1) + z.roll(-1, 1) - 4 * z

    def run():
        u, v = 1 - seed, seed.clone()
        for _ in range(500):
            reaction = u * v * v
            u = u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u)
            v = v + 0.08 * laplacian(v) + reaction - 0.095 * v
        return u, v

    return run


def lattice_boltzmann(torch):
    moves = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)]
    weights = torch.tensor([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)[:, None, None]
    cx, cy = torch.tensor(moves, dtype=torch.float32).T[:, :, None, None]
    start = weights * (1 + 0.01 * noise(torch, 9, 100, 300))

    def run():
        f = start.clone()
        for _ in range(100):
            for i, move in enumerate(moves):
                f[i] = torch.roll(f[i], move, (0, 1))
            density = f.sum(0)
            ux, uy = (f * cx).sum(0) / density, (f * cy).sum(0) / density
            along = cx * ux + cy * uy
            rest = density * weights * (1 + 3 * along + 4.5 * along**2 - 1.5 * (ux**2 + uy**2))
            f += (rest - f) / 0.8
        return f

    return run


def molecular_dynamics(torch):
    axis = torch.arange(7.0) * 1.2
    start = torch.cartesian_prod(axis, axis, axis) + 0.02 * noise(torch, 343, 3)

    def forces(positions):
        offsets = positions[:, None] - positions[None]
        offsets = offsets - 8.4 * torch.round(offsets / 8.4)
        squares = (offsets**2).sum(-1) + torch.eye(len(positions)) * 1e6
        sixth = squares**-3
        strength = torch.where(squares < 9, 24 * (2 * sixth**2 - sixth) / squares, 0.0)
        return (strength[..., None] * offsets).sum(1)

    def run():
        positions, speeds, energies = start.clone(), torch.zeros_like(start), []
        force = forces(positions)
        for _ in range(50):
            speeds += 0.001 * force
            positions += 0.002 * speeds
            force = forces(positions)
            speeds += 0.001 * force
            energies.append(0.5 * (speeds**2).sum().item())
        return positions, torch.tensor(energies)

    return run


def runge_kutta_ensemble(torch):
    start = noise(torch, 20_000, 3)

    def lorenz(state):
        x, y, z = state.unbind(-1)
        return torch.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], -1)

    def run():
        state, step = start, 0.005
        for _ in range(100):
            k1 = lorenz(state)
            k2 = lorenz(state + step / 2 * k1)
            k3 = lorenz(state + step / 2 * k2)
            k4 = lorenz(state + step * k3)
            state = state + step / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return state

    return run


def gaussian_mixture(torch):
    points = noise(torch, 20_000, 8) + 3 * noise(torch, 10, 8, seed=1).repeat(2000, 1)

    def run():
        means, variances, shares = points[:10], torch.ones(10, 8), torch.full((10,), 0.1)
        for _ in range(25):
            squares = (points[:, None] - means) ** 2 / variances
            scores = shares.log() - 0.5 * (squares + variances.log()).sum(-1)
            weights = scores.softmax(1)
            totals = weights.sum(0)
            means = weights.T @ points / totals[:, None]
            variances = weights.T @ points**2 / totals[:, None] - means**2 + 1e-3
            shares = totals / len(points)
        return means, variances

    return run


def kalman_filter(torch):
    readings, motion = noise(torch, 1000, 2), torch.eye(4) + 0.1 * torch.eye(4).roll(2, 1).triu()

    def run():
        state, spread, sensor, track = torch.zeros(4), torch.eye(4), torch.eye(4)[:2], []
        for reading in readings:
            state, spread = motion @ state, motion @ spread @ motion.T + 0.01 * torch.eye(4)
            gain = spread @ sensor.T @ torch.linalg.inv(sensor @ spread @ sensor.T + torch.eye(2))
            state = state + gain @ (reading - sensor @ state)
            spread = spread - gain @ sensor @ spread
            track.append(state)
        return torch.stack(track)

    return run


def dynamic_time_warping(torch):
    first, second = noise(torch, 16, 200), noise(torch, 16, 200, seed=1)

    def run():
        cost, n = (first[:, :, None] - second[:, None, :]).abs(), first.shape[1]
        total = torch.full((16, n + 1, n + 1), math.inf)
        total[:, 0, 0] = 0
        for diagonal in range(2, 2 * n + 1):
            i = torch.arange(max(1, diagonal - n), min(n, diagonal - 1) + 1)
            j = diagonal - i
            best = torch.minimum(total[:, i - 1, j], total[:, i, j - 1])
            total[:, i, j] = cost[:, i - 1, j - 1] + torch.minimum(best, total[:, i - 1, j - 1])
        return total[:, n, n]

    return run


def gaussian_elimination(torch):
    matrix = noise(torch, 400, 400) + 40 * torch.eye(400)

    def run():
        a = matrix.clone()
        for k in range(len(a) - 1):
            a[k + 1 :, k] /= a[k, k]
            a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, None, k + 1 :]
        return a

    return run


def gaussian_process(torch):
    known, asked = noise(torch, 600, 4).double(), noise(torch, 2000, 4, seed=1).double()
    values = known.sin().sum(1, keepdim=True)

    def matern(a, b, scale):
        distance = math.sqrt(3) * ((a[:, None] - b[None]) ** 2).sum(-1).sqrt() / scale
        return (1 + distance) * torch.exp(-distance)

    def run():
        means = []
        for scale in (0.5, 1.0, 2.0, 4.0):
            factor = torch.linalg.cholesky(matern(known, known, scale) + 0.01 * torch.eye(600))
            means.append(matern(asked, known, scale) @ torch.cholesky_solve(values, factor))
        return torch.cat(means, 1)

    return run


def spectral_burgers(torch):
    x = torch.linspace(0, 2 * math.pi, 1025)[:-1]
    start = torch.sin(x + noise(torch, 32, 1))

    def run():
        k = torch.fft.rfftfreq(1024, 1 / 1024)
        spectrum, damping = torch.fft.rfft(start), torch.exp(-0.02 * k**2 * 0.002)
        for _ in range(200):
            flux = torch.fft.rfft(torch.fft.irfft(spectrum) ** 2) * (k < 340)
            spectrum = (spectrum - 0.002 * 0.5j * k * flux) * damping
        return torch.fft.irfft(spectrum)

    return run


def page_rank(torch):
    ends = integers(torch, 50_000, 2, 400_000)

    def run():
        sources, targets = ends
        degrees = torch.bincount(sources, minlength=50_000).clamp(min=1)
        rank = torch.full((50_000,), 1 / 50_000)
        for _ in range(30):
            spread = torch.zeros_like(rank).index_add_(0, targets, (rank / degrees)[sources])
            rank, before = 0.15 / 50_000 + 0.85 * spread, rank
            if (rank - before).abs().sum() < 0:
                break
        return rank

    return run


PROGRAMS = [
    fourier_series,
    reaction_diffusion,
    lattice_boltzmann,
    molecular_dynamics,
    runge_kutta_ensemble,
    gaussian_mixture,
    kalman_filter,
    dynamic_time_warping,
    gaussian_elimination,
    gaussian_process,
    spectral_burgers,
    page_rank,
]
