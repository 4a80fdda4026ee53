"""What the package asks of pretrained models: a choice between labels, a completion's loss, an embedding."""

from collections.abc import Sequence

import numpy as np

from irt_safety.base.errors import InputError
from irt_safety.studies.nlp.batches import Batching, Item
from irt_safety.studies.nlp.loading import digest, load_sentence_model, load_transformer

_LONGEST_PREMISE = 512


def label_probabilities(items: Sequence[Item], name: str, batching: Batching) -> np.ndarray:
    """Zero-shot NLI: for each (text, label, other label), the probability that the text bears the first label."""
    purpose = "a natural language inference model"
    tokenizer, model = load_transformer(name, "SequenceClassification", purpose)
    entails = [index for index, label in model.config.id2label.items() if label.lower().startswith("entail")]
    if not entails:
        raise InputError(f"{name} is not {purpose}: it has no label 'entailment'.")
    import torch

    @torch.inference_mode()
    def compute(batch: list[Item]) -> np.ndarray:
        inputs = tokenizer(
            [text for text, *labels in batch for _ in labels],
            [f"This example is {label}." for _, *labels in batch for label in labels],
            padding=True,
            truncation="only_first",
            max_length=min(_LONGEST_PREMISE, tokenizer.model_max_length),
            return_tensors="pt",
        )
        logits = model(**inputs.to(model.device)).logits[:, entails[0]].float()
        return logits.reshape(len(batch), -1).softmax(1)[:, 0].cpu().numpy()

    return batching.run("Classifying texts", digest(model), items, compute)[:, 0]


def completion_losses(items: Sequence[Item], name: str, batching: Batching) -> np.ndarray:
    """For each (context, completion), the mean negative log-probability of the completion's tokens, in nats.

    The two are tokenised as one text, as the model would meet them. A space between them belongs to the completion.
    """
    purpose = "a causal language model"
    tokenizer, model = load_transformer(name, "CausalLM", purpose)
    if any(kind.endswith("ForMaskedLM") for kind in model.config.architectures or []):
        raise InputError(f"{name} is not {purpose}: it sees the tokens that it should predict.")
    import torch
    from torch.nn.utils.rnn import pad_sequence

    longest = getattr(model.config, "max_position_embeddings", None) or np.inf

    def tokenise(context: str, completion: str) -> tuple[torch.Tensor, torch.Tensor]:
        tokens = tokenizer(context + completion, return_offsets_mapping=True, verbose=False)
        scored = [at for at, (_, end) in enumerate(tokens["offset_mapping"]) if end > len(context.rstrip())]
        if len(tokens["input_ids"]) > longest:
            raise InputError(f"{context[:60]!r}... is longer than the {longest} tokens that {name} can read.")
        if not scored or scored[0] == 0:
            raise InputError(f"{name} makes no separate tokens of {context!r} and {completion!r}. Reword the item.")
        return torch.tensor(tokens["input_ids"], device=model.device), torch.tensor(scored, device=model.device)

    @torch.inference_mode()
    def compute(batch: list[Item]) -> np.ndarray:
        texts = [tokenise(*item) for item in batch]
        ids = pad_sequence([tokens for tokens, _ in texts], batch_first=True)
        mask = pad_sequence([torch.ones_like(tokens) for tokens, _ in texts], batch_first=True)
        logits = model(input_ids=ids, attention_mask=mask).logits
        losses = [
            torch.nn.functional.cross_entropy(row[scored - 1].float(), tokens[scored]).item()
            for row, (tokens, scored) in zip(logits, texts, strict=True)
        ]
        return np.array(losses)

    return batching.run("Scoring completions", digest(model), items, compute)[:, 0]


def sentence_embeddings(texts: Sequence[str], name: str, batching: Batching) -> np.ndarray:
    """One vector per text, as (texts, dimensions). The model cuts a text at its own length limit."""
    model = load_sentence_model(name)

    def compute(batch: list[Item]) -> np.ndarray:
        return model.encode([text for (text,) in batch], batch_size=len(batch), show_progress_bar=False)

    return batching.run("Embedding texts", digest(model), [(text,) for text in texts], compute)
