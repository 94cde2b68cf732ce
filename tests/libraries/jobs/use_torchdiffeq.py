"""A neural ODE under fixed and adaptive solvers, with both kinds of gradient, and an event."""

import torch
from reporting import filled, randn, report
from torchdiffeq import odeint, odeint_adjoint, odeint_event


class Field(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 2)

    def forward(self, time, state):
        return self.layer(state).tanh() * time.cos()


field, start, times = filled(Field()), randn(3, 2), torch.linspace(0, 1, 3)
for solve, method, options in [
    (odeint, "rk4", {"step_size": 0.25}),
    (odeint, "dopri5", {}),
    (odeint_adjoint, "dopri5", {}),
]:
    path = solve(field, start, times, rtol=1e-6, atol=1e-7, method=method, options=options)
    gradients = torch.autograd.grad(path.square().sum(), [*field.parameters()])
    report(f"{solve.__name__} {method}", [path, *gradients])

height = torch.tensor([5.0], requires_grad=True)
landing, (_, speeds) = odeint_event(
    lambda time, state: (state[1], torch.full_like(state[1], -9.8)),
    (height, torch.zeros(1)),
    torch.tensor(0.0),
    event_fn=lambda time, state: state[0],
)
report("landing", [landing, speeds, *torch.autograd.grad(landing, height)])
