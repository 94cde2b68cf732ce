"""The language model gives the logits that transformers gives, and chats."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers

import chat
import llama
from support import same

EXAMPLES = Path(__file__).parents[1] / "examples"
SIZES = {"vocab_size": 99, "hidden_size": 64, "intermediate_size": 80, "num_hidden_layers": 2}
LLAMA3 = {"rope_type": "llama3", "rope_theta": 5e5, "factor": 8.0, "low_freq_factor": 1.0}
LLAMA3 |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 64}
VARIANTS = {
    "llama3": ("llama", {"rope_parameters": LLAMA3, "head_dim": 32, "mlp_bias": True}),
    "qwen2": ("qwen2", {"num_key_value_heads": 2, "tie_word_embeddings": True}),
}


def tiny_model(folder, kind, **options):
    options = {"num_attention_heads": 4, "num_key_value_heads": 4, **SIZES, **options}
    config = transformers.AutoConfig.for_model(kind, **options)
    model = transformers.AutoModelForCausalLM.from_config(config).requires_grad_(False)
    for parameter in model.parameters():
        parameter.add_(torch.randn_like(parameter) / 10)
    model.save_pretrained(folder, max_shard_size="100KB")
    return model


@pytest.mark.parametrize("variant", VARIANTS)
def test_other_llama_style_folders(variant, tmp_path):
    kind, options = VARIANTS[variant]
    reference, tokens = tiny_model(tmp_path, kind, **options), torch.randint(99, (70,)).tolist()
    expected, model = reference(torch.tensor([tokens])).logits[0], llama.Llama(tmp_path)
    same(model.feed(tokens[:60], every=True), expected[:60])
    for position in range(60, 70):  # The cache doubles on the way.
        same(model.feed([tokens[position]]), expected[position])


def test_another_kind_of_model_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"needs config\.json"):
        llama.Llama(tmp_path)
    tiny_model(tmp_path, "qwen3")
    with pytest.raises(ValueError, match=r"not Llama-style, since it has .*_norm"):
        llama.Llama(tmp_path)


def test_a_template_may_be_one_of_several(tmp_path):
    templates = [{"name": "tools", "template": "?"}, {"name": "default", "template": "{{ 1 + 1 }}"}]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": templates}))
    assert chat.read_template(tmp_path)([]) == "2"


def test_a_hub_model_with_only_pytorchs_shards(tmp_path, monkeypatch):
    weights = (reference := tiny_model(tmp_path, "llama")).state_dict()
    for path in tmp_path.glob("*.safetensors*"):
        path.unlink()

    def download(name, allow_patterns, ignore_patterns):
        index = {"weight_map": dict.fromkeys(weights, shard := "pytorch_model-00001-of-00001.bin")}
        (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps(index))
        if any(map(Path(shard).match, allow_patterns)):
            torch.save(weights, tmp_path / shard)
        return tmp_path

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    model = llama.Llama(llama.find_model("an/example"))
    same(model.feed([1, 2]), reference(torch.tensor([[1, 2]])).logits[0, -1])


def test_the_real_model():
    folder = llama.find_model(chat.MODEL)
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    text = chat.read_template(folder)(messages)
    assert text == tokenizer.apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True
    )
    tokens = tokenizer.encode(text)
    reference = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        rounded = reference(torch.tensor([tokens])).logits[0]
        exact = reference.double()(torch.tensor([tokens])).logits[0]
    # Thirty layers gather rounding errors, so allow twice what transformers' own float32 has.
    allowed = 2 * (rounded - exact).abs().max().item()
    model = llama.Llama(folder)
    same(model.feed(tokens[:-2], every=True), exact[:-2].float(), rtol=0, atol=allowed)
    for position in (-2, -1):
        same(model.feed([tokens[position]]), exact[position].float(), rtol=0, atol=allowed)


@pytest.mark.parametrize("scheme", ["q8_0", "q4_0"])
def test_a_conversation(scheme):
    llama.find_model(chat.MODEL)
    command = [sys.executable, EXAMPLES / "chat.py", "--scheme", scheme, "--max-tokens", "12"]
    prompts = "What is the capital of France?\nWhat is the capital of Italy?\n"
    done = subprocess.run(command, input=prompts, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert 0 <= done.stdout.find("Paris") < done.stdout.find("Rome")
