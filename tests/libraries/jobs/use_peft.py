"""LoRA with a loop of accelerate's, saving and merging; then encoding and reranking."""

import accelerate
import peft
import sentence_transformers as S
import torch
import transformers as T
from reporting import filled, randint, report

words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefg"]
sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
config = T.BertConfig(vocab_size=len(words), num_hidden_layers=1, num_labels=1, **sizes)
filled(T.BertForSequenceClassification(config)).save_pretrained("bert")
T.BertTokenizer({word: n for n, word in enumerate(words)}).save_pretrained("bert")
load = T.AutoModelForSequenceClassification.from_pretrained

tokens = randint(len(words), 4, 5)
model = filled(peft.get_peft_model(load("bert"), peft.LoraConfig(r=2, lora_alpha=2))).eval()
optimizer = torch.optim.SGD([each for each in model.parameters() if each.requires_grad], 0.05)
accelerator = accelerate.Accelerator(gradient_accumulation_steps=2)
loader = torch.utils.data.DataLoader(tokens, 2)
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
for batch in [*loader] * 2:
    with accelerator.accumulate(model):
        accelerator.backward(model(batch).logits.square().mean())
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
report("adapters", peft.get_peft_model_state_dict(model))
model.save_pretrained("lora")
merged = peft.PeftModel.from_pretrained(load("bert"), "lora").merge_and_unload()
report("merged", merged(tokens).logits)

report("encoded", S.SentenceTransformer("bert").encode(["a b c", "d e"], normalize_embeddings=True))
S.CrossEncoder("bert", activation_fn=torch.nn.Tanh()).save("ranker")
report("ranked", S.CrossEncoder("ranker").predict([("a b", "c"), ("a b", "g f")]))
report("piped", T.pipeline("text-classification", "bert")("a b c"))
