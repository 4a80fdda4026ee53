"""Loading a pretrained model by its name on the Hugging Face hub, or from a folder. No code of the model's is run."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from irt_safety.base.errors import InputError


def load_transformer(name: str, head: str, purpose: str) -> tuple[Any, Any]:
    """The tokenizer, and the model under `transformers.AutoModelFor<head>`, on the GPU if there is one."""
    with _loading(name):
        import torch
        import transformers

        on_gpu = torch.cuda.is_available()
        # Half precision, which many models are saved in, is slow on a CPU, and mDeBERTa's model card rules it out.
        is_half = on_gpu and head == "CausalLM"
        model, report = getattr(transformers, f"AutoModelFor{head}").from_pretrained(
            name, dtype="auto" if is_half else torch.float32, trust_remote_code=False, output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if report["missing_keys"]:
        raise InputError(f"{name} is not {purpose}: some of the weights for that would be random.")
    return tokenizer, model.to("cuda" if on_gpu else "cpu").eval()


def load_sentence_model(name: str) -> Any:
    """A `SentenceTransformer`, on the GPU if there is one."""
    with _loading(name):
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(name, trust_remote_code=False)


def digest(model: Any) -> str:
    """Tells models apart by their weights, as a name cannot: a folder or a hub entry can be written again."""
    sums = [f"{weights.detach().float().sum().item():.3e}" for weights in model.parameters()]
    return hashlib.sha256(" ".join(sums).encode()).hexdigest()


@contextmanager
def _loading(name: str) -> Iterator[None]:
    if not all(map(find_spec, ["torch", "transformers", "sentence_transformers"])):
        raise InputError(f"Running {name} needs the nlp extra. Install it with:\n  pip install 'irt-safety[nlp]'")
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Could not load the model {name}: {cause}\nGive a model's name on the Hugging Face hub, or its folder."
        ) from error
