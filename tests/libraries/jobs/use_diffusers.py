"""A UNet's training and pipeline, and sampling from a transformer through an autoencoder."""

import diffusers as D
import torch
from reporting import filled, randn, report

unet = D.UNet2DModel(
    sample_size=8,
    block_out_channels=(8, 8),
    down_block_types=("DownBlock2D", "AttnDownBlock2D"),
    up_block_types=("AttnUpBlock2D", "UpBlock2D"),
    layers_per_block=1,
    norm_num_groups=2,
)
optimizer = torch.optim.SGD(filled(unet).parameters(), 0.01)
noise, times = randn(2, 3, 8, 8), torch.tensor([30, 700])
noisy = D.DDPMScheduler().add_noise(randn(2, 3, 8, 8), noise, times)
torch.nn.functional.mse_loss(unet(noisy, times).sample, noise).backward()
optimizer.step()

D.DDIMPipeline(unet, D.DDIMScheduler()).save_pretrained("pipeline")
pipeline = D.DiffusionPipeline.from_pretrained("pipeline")
with torch.no_grad():
    report("trained", pipeline.unet(noisy, times).sample)
first, second = (
    pipeline(2, torch.Generator().manual_seed(0), num_inference_steps=2).images for _ in range(2)
)
assert first == second and first[0] != first[1]

transformer = D.DiTTransformer2DModel(2, 4, 4, 4, 1, sample_size=8)
filled(transformer).eval().requires_grad_(False)
vae = filled(D.AutoencoderKL(block_out_channels=(8,), norm_num_groups=2)).requires_grad_(False)
for scheduler in D.EulerDiscreteScheduler(), D.DPMSolverMultistepScheduler():
    scheduler.set_timesteps(3)
    latents = randn(1, 4, 8, 8) * scheduler.init_noise_sigma
    for time in scheduler.timesteps:
        guess = transformer(scheduler.scale_model_input(latents, time), time[None], times[:1])
        latents = scheduler.step(guess.sample, time, latents).prev_sample
    report(type(scheduler).__name__, [latents, vae.decode(latents).sample])
