"""`make train` and `make finetune` learn."""

import re
import shutil
import subprocess
import sys

import pytest
import torch

import chat
import finetune
import llama
import rushlight
from support import same
from test_chat import EXAMPLES, tiny_model

TEXT = "The rushlight burns at both ends, and its holder is made of iron. " * 30


def run(script, *arguments):
    command = [sys.executable, EXAMPLES / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_network_learns_the_digits(tmp_path):
    done = run("train.py", "--epochs", "3", "-o", tmp_path / "loss.png")
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"digits: ([\d.]+)%", done.stdout)[1]) > 90
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")


def test_the_adapters_gradients_are_those_of_the_weights_that_they_change(tmp_path):
    reference = tiny_model(tmp_path, "llama", num_key_value_heads=2).requires_grad_()
    tokens, model = torch.randint(99, (1, 40)), llama.Llama(tmp_path)
    model.adapt(adapters := finetune.new_adapters(model, 4))
    loss = finetune.loss_on(model, rushlight.tensor(tokens[0].tolist()))
    (expected := reference(tokens, labels=tokens).loss).backward()
    loss.backward()
    same(loss.detach(), expected.detach())
    first = torch.tensor(adapters["0.output.in"].tolist())
    by_weight = reference.model.layers[0].self_attn.o_proj.weight.grad
    same(adapters["0.output.out"].grad, by_weight @ first.T)


@pytest.fixture
def folder(tmp_path):
    """A tiny model with the real one's tokenizer."""
    tiny_model(tmp_path, "llama", vocab_size=49152, tie_word_embeddings=True)
    shutil.copy(llama.find_model(chat.MODEL) / "tokenizer.json", tmp_path)
    return tmp_path


def test_adapters_learn_a_text_and_chat_takes_them(folder):
    text, adapters = folder / "text.txt", folder / "adapters.safetensors"
    text.write_text(TEXT, encoding="utf-8-sig")
    shared = ["--model", folder, "--scheme", "q4_0"]
    briefly = ["--steps", "30", "--window", "32", "--rate", "0.01"]
    done = run("finetune.py", text, "-o", adapters, *shared, *briefly)
    assert done.returncode == 0, done.stderr
    before, after = map(float, re.search(r"([\d.]+) before, ([\d.]+) after", done.stdout).groups())
    assert after < before / 2
    done = run("chat.py", "--adapters", adapters, "--perplexity", text, *shared)
    assert float(done.stdout.split()[1]) < before / 2, done.stderr


def test_bad_input_is_named(folder):
    (path := folder / "wide.txt").write_text(TEXT, encoding="utf-16")
    with pytest.raises(ValueError, match=r"wide\.txt is not UTF-8"):
        finetune.read_text(path)
    with pytest.raises(ValueError, match="has 3 tokens"):
        finetune.split([1, 2, 3])
    with pytest.raises(ValueError, match="not for this model"):
        llama.Llama(folder).adapt({"weight": rushlight.ones(2, 2)})
