"""PPO, SAC and DQN: acting, learning, saving and loading."""

import numpy as np
import torch
from reporting import filled, randn, report
from stable_baselines3 import DQN, PPO, SAC

SMALL = {"seed": 0, "device": "cpu"}
REPLAYED = {"buffer_size": 100, "learning_starts": 24, "batch_size": 16, **SMALL}

for kind, task, options in (
    (PPO, "CartPole-v1", {"n_steps": 32, "batch_size": 16, "n_epochs": 2, **SMALL}),
    (SAC, "Pendulum-v1", REPLAYED),
    (DQN, "CartPole-v1", {"train_freq": 2, "target_update_interval": 4, **REPLAYED}),
):
    name, model = (
        kind.__name__,
        kind("MlpPolicy", task, policy_kwargs={"net_arch": [16]}, **options),
    )
    policy, seen = filled(model.policy), randn(5, *model.observation_space.shape)
    report(f"{name} acts", model.predict(seen.numpy(), deterministic=True)[0])
    if kind is PPO:
        report("PPO evaluates", policy.evaluate_actions(seen, torch.tensor([0, 1, 1, 0, 1])))
    if kind is SAC:
        policy.actor(seen)
        report("SAC evaluates", policy.actor.action_dist.log_prob(randn(5, 1).tanh()))

    before = policy.parameters_to_vector()
    model.learn(32)
    after = policy.parameters_to_vector()
    assert np.isfinite(after).all() and (after != before).any()
    if kind is DQN:  # It explores with NumPy's generator, so its whole run is the same.
        report("DQN learns", after)

    model.save(name)
    again = kind.load(name, model.get_env(), device="cpu")
    assert np.array_equal(again.policy.parameters_to_vector(), after)
    report(f"{name} resumes", again.learn(8, reset_num_timesteps=False).num_timesteps)
