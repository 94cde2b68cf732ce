"""examples/llama.py beside transformers and llama.cpp, which is given the very same weights."""

import gc
import json
import math
import os
import pydoc_data.topics
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "examples"))

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LEAD, DECODED, PROMPT, MEASURED = 16, 128, 256, 4096  # In tokens.
ROWS = [("transformers", "float"), ("Rushlight", "float")]
ROWS += [(library, scheme) for scheme in ("q8_0", "q4_0") for library in ("llama.cpp", "Rushlight")]


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def ours(folder, scheme, _):
    """Each library gives a function that feeds tokens from a position, and returns logits."""
    import llama

    model = llama.Llama(folder, scheme)

    def feed(tokens, position):
        model.length = position
        return model.feed(tokens).numpy()

    return feed, model


def transformers(folder, scheme, _):
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    model, caches = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32), []

    @torch.inference_mode()
    def feed(tokens, position):
        caches[:] = caches if position else [DynamicCache(config=model.config)]
        output = model(torch.tensor([tokens]), past_key_values=caches[0], logits_to_keep=1)
        return output.logits[0, 0].numpy()

    return feed, None


def llama_cpp(folder, scheme, scratch):
    import llama_cpp

    threads = len(os.sched_getaffinity(0))
    model = llama_cpp.Llama(
        str(scratch / f"{scheme}.gguf"), n_threads=threads, n_threads_batch=threads, verbose=False
    )

    def feed(tokens, position):
        model.n_tokens = position
        model.eval(tokens)
        logits = llama_cpp.llama_get_logits_ith(model.ctx, -1)
        return np.ctypeslib.as_array(logits, (model.n_vocab(),))

    return feed, None


def write_gguf(folder, scheme, path):
    import llama
    import rushlight

    model = llama.Llama(folder, scheme)
    config, size = llama.read_json(folder / "config.json"), model.head_size

    def interleaved(rows):
        """llama.cpp turns neighbouring features, not halves. Encoding these again is exact."""
        mixed = rows.view(-1, 2, size // 2, rows.shape[1]).transpose(1, 2).reshape(rows.shape)
        return rushlight.quantize(mixed, scheme)

    tensors = {"token_embd": model.embedding, "output_norm": model.norm}
    for n, layer in enumerate(model.layers):
        q, k, v = layer.qkv.weight.split([size * model.heads, *[size * model.kv_heads] * 2])
        gate, up = layer.gate_up.weight.chunk(2)
        parts = {"attn_q": interleaved(q), "attn_k": interleaved(k), "attn_v": v.clone()}
        parts |= {"attn_output": layer.output.weight, "attn_norm": layer.attention_norm}
        parts |= {"ffn_gate": gate.clone(), "ffn_up": up.clone(), "ffn_down": layer.down.weight}
        parts["ffn_norm"] = layer.mlp_norm
        tensors |= {f"blk.{n}.{name}": tensor for name, tensor in parts.items()}
    numbers = {
        "vocab_size": config["vocab_size"],
        "context_length": model.context,
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["intermediate_size"],
        "block_count": len(model.layers),
        "attention.head_count": model.heads,
        "attention.head_count_kv": model.kv_heads,
    }
    metadata = {f"llama.{name}": np.uint32(number) for name, number in numbers.items()}
    metadata["llama.attention.layer_norm_rms_epsilon"] = np.float32(model.eps)
    metadata["llama.rope.freq_base"] = np.float32(config["rope_theta"])
    metadata |= {"general.architecture": "llama", "tokenizer.ggml.model": "none"}
    rushlight.save(
        {f"{k}.weight": tensor for k, tensor in tensors.items()}, path, metadata=metadata
    )


def seconds_of(function, repeats=3):
    function()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def measure(library, scheme, folder, scratch):
    tokens = json.loads((scratch / "tokens.json").read_text())
    load = {"Rushlight": ours, "transformers": transformers, "llama.cpp": llama_cpp}[library]
    feed, model = load(folder, scheme, scratch)

    def decode():
        feed(tokens[:1], 0)
        for position in range(1, DECODED):
            logits = feed(tokens[position : position + 1], position)
            logits.argmax()

    figures = {"decoding": DECODED / seconds_of(decode, 1), "resident": resident_bytes()}
    figures["prompt"] = PROMPT / seconds_of(lambda: feed(tokens[:PROMPT], 0))
    figures["logits"] = feed(tokens[:LEAD], 0).tolist()
    if model is not None:
        import llama

        figures["weights"] = sum(tensor.nbytes for tensor in model.tensors())
        if not (known := scratch / f"{scheme}.perplexity").exists():
            known.write_text(str(llama.perplexity(model, tokens)))
        figures["perplexity"] = float(known.read_text())
    return figures


def table(rounds=2):
    from tokenizers import Tokenizer

    import llama

    folder, runs = llama.find_model(MODEL), {row: [] for row in ROWS}
    text = "\n".join(text for _, text in sorted(pydoc_data.topics.topics.items()))
    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text[: 10 * MEASURED]).ids
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "tokens.json").write_text(json.dumps(tokens[:MEASURED]))
        for scheme in ("q8_0", "q4_0"):
            write_gguf(folder, scheme, Path(scratch, f"{scheme}.gguf"))
        for row in ROWS * rounds:
            print(f"language model: {row}", file=sys.stderr)
            output = subprocess.check_output([sys.executable, __file__, *row, folder, scratch])
            runs[row].append(json.loads(output))
    for scheme in llama.SCHEMES:
        theirs, mine = (runs[row][0]["logits"] for row in ROWS if row[1] == scheme)
        if np.corrcoef(theirs, mine)[0, 1] < 0.99:
            sys.exit(f"the libraries disagree on the logits of {scheme}")
    return format_table(runs)


def format_table(runs):
    names = "Decoding, tokens/s", "Prompt, tokens/s", "Resident MB", "Weights MB", "Perplexity"
    rows = [["SmolLM2-135M", "Scheme", *names], ["---", "---", *["---:"] * len(names)]]
    best = {row: {k: max(r[k] for r in runs[row]) for k in ("decoding", "prompt")} for row in runs}
    for (library, scheme), (first, *_) in runs.items():
        peer = next(row for row in ROWS if row[1] == scheme)
        rates = [
            f"{rate:.0f}" + (f" ({rate / best[peer][name]:.2f}x)" if library != peer[0] else "")
            for name, rate in best[library, scheme].items()
        ]
        extras = [
            f"{first.get('weights', math.nan) / 1e6:.0f}",
            f"{first.get('perplexity', math.nan):.2f}",
        ]
        cells = [library, scheme, *rates, f"{first['resident'] / 1e6:.0f}", *extras]
        rows.append([cell.replace("nan", "") for cell in cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        library, scheme, folder, scratch = sys.argv[1:]
        print(json.dumps(measure(library, scheme, Path(folder), Path(scratch))))
    else:
        print(table())
