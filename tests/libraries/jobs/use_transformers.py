"""Text, vision and speech models; generating; saving; and `Trainer`, over accelerate."""

import torch
import transformers as T
from reporting import IS_RUSHLIGHT, filled, randint, randn, report

SMALL = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
SMALL |= {"num_hidden_layers": 1}
tokens = randint(50, 2, 6)

config = T.MixtralConfig(vocab_size=50, num_key_value_heads=1, num_local_experts=3, **SMALL)
filled(T.MixtralForCausalLM(config)).save_pretrained("mixtral")
model = T.AutoModelForCausalLM.from_pretrained("mixtral")
report("logits", model(tokens).logits)
options = {"attention_mask": torch.ones_like(tokens), "max_new_tokens": 4, "pad_token_id": 0}
report("greedy", greedy := model.generate(tokens, **options))
report("beams", model.generate(tokens, num_beams=2, **options))
assert model.generate(tokens, do_sample=True, top_p=1e-6, **options).equal(greedy)
if IS_RUSHLIGHT:
    exact = model(tokens).logits
    assert torch.quantize_weights(model, "q8_0").lm_head.weight.scheme == "q8_0"
    assert (model(tokens).logits - exact).norm() < 0.03 * exact.norm()

vit = filled(T.ViTModel(T.ViTConfig(image_size=16, patch_size=8, **SMALL))).eval()
report("vision", vit(randn(1, 3, 16, 16)).last_hidden_state)

sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
config = T.WhisperConfig(
    vocab_size=50,
    d_model=32,
    num_mel_bins=8,
    max_source_positions=10,
    pad_token_id=0,
    **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()},
)
whisper = filled(T.WhisperForConditionalGeneration(config)).eval()
report("speech", whisper(randn(2, 8, 20), decoder_input_ids=tokens).logits)

examples = [{"input_ids": row, "labels": int(row[0]) % 2} for row in randint(50, 8, 6)]


def train(dropout=0.0, sampling="sequential", resume=None):
    config = T.BertConfig(
        vocab_size=50, hidden_dropout_prob=dropout, attention_probs_dropout_prob=0, **SMALL
    )
    arguments = T.TrainingArguments(
        "bert",
        per_device_train_batch_size=4,
        max_steps=4,
        save_steps=2,
        learning_rate=1e-2,
        train_sampling_strategy=sampling,
        dataloader_pin_memory=False,
        disable_tqdm=True,
    )
    trainer = T.Trainer(filled(T.BertForSequenceClassification(config)), arguments, None, examples)
    trainer.train(resume_from_checkpoint=resume)
    return torch.from_numpy(trainer.predict(examples).predictions)


report("trained", train())
assert train(0.1, "random").equal(train(0.1, "random", "bert/checkpoint-2"))
