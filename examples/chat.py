"""Chat with a Llama-style language model, whose tensor code is in llama.py."""

import argparse
import datetime
import sys
import time
from pathlib import Path

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import rushlight as torch
from llama import SCHEMES, Llama, find_model, perplexity, read_json

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def read_tokenizer(folder):
    if not (folder / "tokenizer.json").exists():
        raise ValueError(f"{folder} has no tokenizer.json")
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def read_template(folder):
    """Return a function from messages to the text that the model continues, or None."""
    settings, file = read_json(folder / "tokenizer_config.json"), folder / "chat_template.jinja"
    source = file.read_text(encoding="utf-8") if file.exists() else settings.get("chat_template")
    if isinstance(source, list):  # Some models have others too, such as for calling tools.
        source = {each["name"]: each["template"] for each in source}.get("default")
    if source is None:
        return None

    def refuse(message):
        raise ValueError(message)

    names = {"raise_exception": refuse, "strftime_now": datetime.datetime.now().strftime}
    for name in ("bos_token", "eos_token"):
        token = settings.get(name) or ""
        names[name] = token["content"] if isinstance(token, dict) else token
    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(source, names)
    return lambda messages: template.render(messages=messages, add_generation_prompt=True)


def sample(logits, temperature, choices=40):
    if not temperature:
        return logits.argmax().item()
    best = logits.topk(min(choices, len(logits)))
    return best.indices[torch.multinomial((best.values / temperature).softmax(0), 1)].item()


class Conversation:
    def __init__(self, folder, scheme):
        self.tokenizer, self.template = read_tokenizer(folder), read_template(folder)
        self.model = Llama(folder, scheme)
        self.endings = set()
        for name in ("config.json", "generation_config.json"):
            ending = read_json(folder / name).get("eos_token_id")
            self.endings.update(ending if isinstance(ending, list) else [ending])
        self.messages, self.tokens = [], []

    def feed_conversation(self):
        """Feed only what follows the tokens that the model has already seen."""
        if self.template is None:  # It is not a chat model, so it just continues the text.
            tokens = self.tokenizer.encode("".join(each["content"] for each in self.messages)).ids
        else:
            text = self.template(self.messages)
            tokens = self.tokenizer.encode(text, add_special_tokens=False).ids
        if not tokens:
            raise ValueError("the prompt is empty")
        known = 0
        while (
            known < min(len(self.tokens), len(tokens) - 1) and self.tokens[known] == tokens[known]
        ):
            known += 1
        self.tokens, self.model.length = tokens, known
        return self.model.feed(tokens[known:])

    def reply(self, prompt, most_tokens, temperature):
        """Yield the answer, one token's text at a time."""
        self.messages.append({"role": "user", "content": prompt})
        logits = self.feed_conversation()
        stream, answer = DecodeStream(skip_special_tokens=True), ""
        for _ in range(min(most_tokens, self.model.context - len(self.tokens))):
            token = sample(logits, temperature)
            if token in self.endings:
                break
            piece = stream.step(self.tokenizer, token) or ""
            answer += piece
            yield piece
            self.tokens.append(token)
            logits = self.model.feed([token])
        self.messages.append({"role": "assistant", "content": answer})


def typed_prompts():
    while True:
        try:
            line = input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return
        if line.strip():
            yield line


def chat(options):
    conversation = Conversation(find_model(options.model), options.scheme)
    if options.adapters:
        conversation.model.adapt(torch.load(options.adapters))
    if options.perplexity:
        tokens = conversation.tokenizer.encode(options.perplexity.read_text(encoding="utf-8")).ids
        if len(tokens) < 2:
            raise ValueError(f"{options.perplexity} has too little text to measure")
        window = min(512, conversation.model.context)
        print(f"perplexity {perplexity(conversation.model, tokens, window):.3f}")
        return
    for prompt in [" ".join(options.prompt)] if options.prompt else typed_prompts():
        times = []
        for piece in conversation.reply(prompt, options.max_tokens, options.temperature):
            times.append(time.perf_counter())
            print(piece, end="", flush=True)
        print()
        if len(times) > 1:
            rate = (len(times) - 1) / (times[-1] - times[0])
            print(f"[{len(times)} tokens, {rate:.0f} a second]", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="*", help="one question; with none, read them as typed")
    parser.add_argument("--model", default=MODEL, help="a folder or a hub name (%(default)s)")
    parser.add_argument("--scheme", choices=SCHEMES, default="q8_0", help="(%(default)s)")
    parser.add_argument("--adapters", type=Path, metavar="FILE", help="as finetune.py saves them")
    parser.add_argument("--max-tokens", type=int, default=256, help="in an answer (%(default)s)")
    parser.add_argument("--temperature", type=float, default=0.0, help="0 takes the likeliest")
    parser.add_argument("--seed", type=int, help="repeats a sampled answer")
    parser.add_argument("--perplexity", type=Path, metavar="FILE", help="measure a text instead")
    options = parser.parse_args()
    if options.seed is not None:
        torch.manual_seed(options.seed)
    try:
        chat(options)
    except (OSError, ValueError) as error:
        sys.exit(f"chat.py: {error}")
    except KeyboardInterrupt:
        print()


if __name__ == "__main__":
    main()
