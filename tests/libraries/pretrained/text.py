"""Pipelines, generation, embeddings and reranking, with published weights."""

import sentence_transformers as S
import transformers as T
from reporting import report

sentences = ["The film was a delight from start to end.", "I want those two hours back."]
sentiment = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
report("sentiment", T.pipeline("text-classification", sentiment)(sentences))

write = T.pipeline("text-generation", "distilbert/distilgpt2", do_sample=False, max_new_tokens=16)
report("greedy", write("The capital of France is"))
report("beams", write("The capital of France is", num_beams=3))

tokenizer = T.AutoTokenizer.from_pretrained("google-t5/t5-small")
model = T.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
prompt = tokenizer(f"translate English to German: {sentences[0]}", return_tensors="pt")
report("translation", tokenizer.batch_decode(model.generate(**prompt, max_new_tokens=20)))

report("encoded", S.SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(sentences))
reranker = S.CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")
report("ranked", reranker.rank("Which review is kind?", sentences))
