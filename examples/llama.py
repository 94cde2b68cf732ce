"""A Llama-style language model in plain tensor code, with float or quantized weights."""

import json
import math
from pathlib import Path

import rushlight as torch
import rushlight.nn.functional as F

SCHEMES = ("float", "q8_0", "q4_0")
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
PROMPT_CHUNK = 256
WINDOW_STEP = 32  # An op is quickest on shapes that it has met, so the window grows in steps.
SIGNS = torch.tensor([[-1.0], [1.0]])


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}


def find_model(name):
    """Return a model's folder, downloading it from the Hugging Face hub unless it is one."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    for weights in ("model*.safetensors", "pytorch_model*.bin"):  # Many models have both.
        wanted = ["*.json", "*.jinja", weights]
        folder = Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns=["*/*"]))
        if any(folder.glob(weights)):
            break
    return folder


def rotary_frequencies(config, size):
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    theta = rope.get("rope_theta", config.get("rope_theta", 10000))
    frequencies = 1 / theta ** (torch.arange(0, size, 2) / size)
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind == "linear":
        return frequencies / rope["factor"]
    if kind == "llama3":  # Slow waves are stretched, fast ones are kept, and the rest blend.
        turns = rope["original_max_position_embeddings"] * frequencies / (2 * math.pi)
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        kept = ((turns - low) / (high - low)).clamp(0, 1)
        return torch.lerp(frequencies / rope["factor"], frequencies, kept)
    if kind != "default":
        raise ValueError(f"the rotary scaling {kind!r} is not one of default, linear and llama3")
    return frequencies


def pack(weight, scheme):
    if scheme == "float":
        torch.evaluate(floats := weight.to(torch.float32, copy=True))  # So `weight` can go now.
        return floats
    return torch.quantize(weight, scheme if weight.shape[1] % 32 == 0 else "int8")


class Projection:
    """A frozen weight and its bias. An adapter is two thin matrices, whose product is added."""

    def __init__(self, weight, bias=None):
        self.weight, self.bias, self.adapter = weight, bias, None

    def __call__(self, x, linear):
        result = linear(x, self.weight, self.bias)
        if self.adapter is None:
            return result
        return result + F.linear(F.linear(x, self.adapter[0]), self.adapter[1])


class Layer:
    def __init__(self, weights, prefix, scheme):
        def projection(*names):
            """Stack the projections that share an input, so that one kernel does them all."""
            weight = torch.cat([weights.pop(f"{prefix}{name}.weight") for name in names])
            if f"{prefix}{names[0]}.bias" not in weights:
                return Projection(pack(weight, scheme))
            bias = torch.cat([weights.pop(f"{prefix}{name}.bias") for name in names])
            return Projection(pack(weight, scheme), bias.float())

        self.attention_norm = weights.pop(f"{prefix}input_layernorm.weight").float().clone()
        self.mlp_norm = weights.pop(f"{prefix}post_attention_layernorm.weight").float().clone()
        self.qkv = projection("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
        self.output = projection("self_attn.o_proj")
        self.gate_up = projection("mlp.gate_proj", "mlp.up_proj")
        self.down = projection("mlp.down_proj")

    def projections(self):
        return {name: each for name, each in vars(self).items() if isinstance(each, Projection)}

    def tensors(self):
        parts = [t for each in self.projections().values() for t in (each.weight, each.bias)]
        return [self.attention_norm, self.mlp_norm, *(t for t in parts if t is not None)]


class Llama:
    """Remembers the tokens that it has been fed, as their keys and values."""

    def __init__(self, folder, scheme="float"):
        config = read_json(folder / "config.json")
        path = next((folder / name for name in WEIGHT_FILES if (folder / name).exists()), None)
        if not config or path is None:
            raise ValueError(f"{folder} needs config.json and one of {', '.join(WEIGHT_FILES)}")
        weights = dict(torch.load(path, mmap=True))
        if "model.embed_tokens.weight" not in weights or config.get("hidden_act") != "silu":
            raise ValueError(f"the model is a {config.get('model_type')}, and not Llama-style")
        self.heads, self.eps = config["num_attention_heads"], config["rms_norm_eps"]
        self.kv_heads = config.get("num_key_value_heads") or self.heads
        self.head_size = config.get("head_dim") or config["hidden_size"] // self.heads
        self.context = config["max_position_embeddings"]
        if config.get("use_sliding_window", True):
            self.context = min(self.context, config.get("sliding_window") or self.context)
        # A projection gives the heads of the queries, the keys and the values, which do not turn.
        self.splits = self.heads, 2 * self.kv_heads
        self.halves = -1, sum(self.splits), 2, self.head_size // 2
        is_turned = torch.arange(sum(self.splits)).view(-1, 1, 1) < self.heads + self.kv_heads
        self.frequencies = is_turned * rotary_frequencies(config, self.head_size)
        # As in llama.cpp, the vocabulary keeps eight bits, since the logits suffer most from four.
        fine = "q8_0" if scheme == "q4_0" else scheme
        self.embedding = pack(weights.pop("model.embed_tokens.weight"), fine)
        head = weights.pop("lm_head.weight", None)
        self.head = self.embedding if head is None else pack(head, fine)
        self.norm = weights.pop("model.norm.weight").float().clone()
        count = config["num_hidden_layers"]
        self.layers = [Layer(weights, f"model.layers.{n}.", scheme) for n in range(count)]
        if unknown := [name for name in weights if not name.endswith("inv_freq")]:
            raise ValueError(f"the model is not Llama-style, since it has {unknown[0]}")
        torch.evaluate(*self.tensors())  # Nothing then needs the file.
        self.scheme, self.length, self.window = scheme, 0, None
        self.linear = F.linear if scheme == "float" else F.quantized_linear
        self.cache = torch.zeros(count, 2 * self.kv_heads, 0, self.head_size)

    def tensors(self):
        layers = (tensor for layer in self.layers for tensor in layer.tensors())
        return list(dict.fromkeys([self.embedding, self.head, self.norm, *layers]))

    def projections(self):
        named = [layer.projections().items() for layer in self.layers]
        return {f"{n}.{name}": each for n, items in enumerate(named) for name, each in items}

    def adapt(self, adapters):
        """Give each projection its two matrices, named like `0.qkv.in` and `0.qkv.out`."""
        projections = self.projections()
        if adapters.keys() != {f"{name}.{side}" for name in projections for side in ("in", "out")}:
            raise ValueError("the adapters are not for this model, since their names differ")
        for name, each in projections.items():
            each.adapter = first, second = adapters[f"{name}.in"], adapters[f"{name}.out"]
            if (len(second), first.shape[-1]) != each.weight.shape:
                raise ValueError(f"the adapters are not for this model, since {name} does not fit")

    def attend(self, qkv, cache, positions, cos, sin, mask):
        """Turn each pair of a head's two halves, store the keys and values, and look back."""
        halves = qkv.view(self.halves)
        heads = torch.addcmul(halves * cos, halves.flip(2), sin).flatten(2)
        queries, pairs = heads.transpose(0, 1).split(self.splits)
        if cache is None:
            keys, values = pairs.chunk(2)
        else:
            stored, keys, values = cache
            stored.index_copy_(1, positions, pairs)
        seen = F.scaled_dot_product_attention(
            queries, keys, values, mask, is_causal=cache is None, enable_gqa=True
        )
        return seen.transpose(0, 1).flatten(1)

    def caches(self, window):
        """Return each layer's cache, with views of its first `window` keys and values."""
        if window != self.window:
            self.window = window
            self.views = [(both, *both[:, :window].chunk(2)) for both in self.cache]
        return self.views

    def hidden(self, tokens, positions, window=None):
        """Return the last layer's output. With no window the cache is left out, as in training."""
        angles = positions.view(-1, 1, 1, 1) * self.frequencies
        cos, sin = angles.cos(), angles.sin() * SIGNS
        mask = torch.arange(window) <= positions[:, None] if window else None
        caches = self.caches(window) if window else [None] * len(self.layers)
        x = F.embedding(tokens, self.embedding)
        width, linear = x.shape[1:], self.linear if window else F.linear
        for layer, cache in zip(self.layers, caches, strict=True):
            qkv = layer.qkv(F.rms_norm(x, width, layer.attention_norm, self.eps), linear)
            x = x + layer.output(self.attend(qkv, cache, positions, cos, sin, mask), linear)
            both = layer.gate_up(F.rms_norm(x, width, layer.mlp_norm, self.eps), linear)
            gate, up = both.chunk(2, -1)
            x = x + layer.down(F.silu(gate) * up, linear)
        return F.rms_norm(x, width, self.norm, self.eps)

    def make_room(self, length):
        """Double the cache if need be."""
        if length > self.context:
            raise ValueError(f"{length} tokens are more than the model's limit of {self.context}")
        room = self.cache.shape[-2]
        if length > room:
            larger = max(WINDOW_STEP, 1 << (length - 1).bit_length())
            self.cache, self.window = F.pad(self.cache, (0, 0, 0, larger - room)), None

    @torch.no_grad()
    def feed(self, tokens, every=False):
        """Take in a list of tokens. Return the logits after the last, or a row after each."""
        self.make_room(self.length + len(tokens))
        rows = []
        for start in range(0, len(tokens), PROMPT_CHUNK):
            chunk = torch.tensor(tokens[start : start + PROMPT_CHUNK])
            positions = torch.arange(self.length, self.length + len(chunk))
            self.length += len(chunk)
            x = self.hidden(chunk, positions, self.length + -self.length % WINDOW_STEP)
            x = x if every else x[-1:]
            rows.append(self.linear(x, self.head))
        return torch.cat(rows) if every else rows[-1][0]


def perplexity(model, tokens, window=512):
    """Return the mean surprise at each token after the first of its window, as a perplexity."""
    total = count = 0
    for start in range(0, len(tokens) - 1, window):
        piece, model.length = tokens[start : start + window], 0
        logits = model.feed(piece[:-1], every=True)
        total += F.cross_entropy(logits, torch.tensor(piece[1:]), reduction="sum").item()
        count += len(piece) - 1
    return math.exp(total / count)
