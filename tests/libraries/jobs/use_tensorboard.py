"""What `SummaryWriter` logs, as TensorBoard reads it back."""

import io

import numpy as np
from PIL import Image
from reporting import randn, report
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import (
    SESSION_START_INFO_TAG,
    parse_session_start_info_plugin_data,
)
from torch.utils.tensorboard import SummaryWriter

with SummaryWriter("logs") as writer:
    for step, loss in enumerate(randn(3).requires_grad_()):
        writer.add_scalar("loss", loss, step)
        writer.add_scalars("both/ways", {"up": step}, step)
    writer.add_histogram("weights", randn(100))
    writer.add_image("image", randn(3, 4, 5))
    writer.add_images("images", randn(10, 1, 2, 3))
    writer.add_audio("sound", randn(1, 20).tanh(), sample_rate=8000)
    writer.add_text("note", "<b>é</b>")
    writer.add_hparams({"rate": 0.1, "kind": "sgd"}, {"best": 2.0}, run_name="trial")

logs, side, trial = (EventAccumulator(f"logs/{x}").Reload() for x in ("", "both_ways_up", "trial"))
scalars = logs.Scalars("loss") + side.Scalars("both/ways") + trial.Scalars("best")
report("scalars", [(each.step, each.value) for each in scalars])
histogram = logs.Histograms("weights")[0].histogram_value
report("histogram", [histogram.min, histogram.max, histogram.sum, sum(histogram.bucket)])
for tag in ("image", "images"):
    report(tag, np.array(Image.open(io.BytesIO(logs.Images(tag)[0].encoded_image_string))))
report("sound", logs.Audio("sound")[0].encoded_audio_string.hex())
report("text", logs.Tensors("note/text_summary")[0].tensor_proto.string_val[0].decode())
content = trial.SummaryMetadata(SESSION_START_INFO_TAG).plugin_data.content
report("hparams", sorted(map(str, parse_session_start_info_plugin_data(content).hparams.items())))
