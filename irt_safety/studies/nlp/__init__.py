"""Pretrained models. Importing these modules is free; loading a model needs the `nlp` extra."""

NLI_MODEL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
