"""transformers' pipelines for images and speech, with published weights."""

import numpy as np
import skimage.data
import transformers as T
from PIL import Image
from reporting import report

cat = Image.fromarray(skimage.data.chelsea())
report("classes", T.pipeline("image-classification", "microsoft/resnet-50")(cat, top_k=2))
report("features", np.array(T.pipeline("image-feature-extraction", "facebook/dinov2-small")(cat)))

seconds = np.arange(32000, dtype="float32") / 16000
sound = np.sin(2000 * seconds * (1 + seconds)) * np.sin(9 * seconds) / 4
listen = T.pipeline("automatic-speech-recognition", "openai/whisper-tiny", num_beams=1)
report("heard", listen(sound, generate_kwargs={"max_new_tokens": 8, "language": "en"}))
