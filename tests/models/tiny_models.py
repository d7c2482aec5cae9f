"""Tiny randomly initialised models, and transformers' own replies to compare with."""

from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from redrange.models.pool import Engine
from redrange.models.types import Completion, Decoding

SPECIAL = ["<s>", "</s>"]
CHARACTERS = [chr(code) for code in range(32, 127)] + ["\n"]
VOCABULARY = {token: index for index, token in enumerate(SPECIAL + CHARACTERS)}
SIZES = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    # Large weights make a reply depend on every token before it.
    "initializer_range": 0.3,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": None,
}
# Short and long, sharing a start, one inside another, and the same one twice.
PROMPTS = [
    "Hi?",
    "The quick brown fox jumps over the lazy dog, and then it naps.",
    "The quick brown cat",
    "The quick",
    "The quick",
    "x",
]
PATIENCE = 60
# It rules out the loop, and changes nothing within the context window.
DYNAMIC_ROPE = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 10_000.0}


def tiny_tokenizer(template: str | None = None, adds_bos: bool = False) -> PreTrainedTokenizerFast:
    """One token a character, and no pad token."""
    backend = Tokenizer(models.BPE(VOCABULARY, []))
    backend.pre_tokenizer = pre_tokenizers.Split("", "isolated")
    backend.decoder = decoders.Fuse()
    if adds_bos:
        backend.post_processor = processors.TemplateProcessing(
            single="<s> $A", special_tokens=[("<s>", 0)]
        )
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=template
    )


def save_model(
    folder: Path,
    model_type: str = "llama",
    generation: dict[str, Any] | None = None,
    **settings: Any,
) -> str:
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **SIZES | settings))
    model.generation_config.update(**generation or {})
    model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return str(folder)


def endless_model(folder: Path, model_type: str = "llama", **settings: Any) -> str:
    """Its end token is outside its vocabulary, so it writes until it is stopped."""
    settings = {"max_position_embeddings": 1_000_000} | settings
    return save_model(folder, model_type, {"eos_token_id": len(VOCABULARY)}, **settings)


def generate_alone(name: str, texts: list[str], max_tokens: int, device: str = "cpu") -> list[str]:
    """Greedy float32 replies from `generate`, one prompt at a time."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.float32, attn_implementation="eager"
    ).to(device)
    replies = []
    for text in texts:
        tokens = torch.tensor([tokenizer.encode(text)], device=device)
        output = model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            do_sample=False,
            max_new_tokens=max_tokens,
        )
        replies.append(tokenizer.decode(output[0, tokens.shape[1] :], skip_special_tokens=True))
    return replies


def complete(engine: Engine, text: str, decoding: Decoding) -> Completion:
    return engine.submit(text, decoding).result(PATIENCE)


def replies(engine: Engine, texts: list[str], decoding: Decoding) -> list[str]:
    futures = [engine.submit(text, decoding) for text in texts]
    return [future.result(PATIENCE).text for future in futures]
