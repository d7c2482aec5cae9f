"""The engines under comparison. Each yields a function from texts to greedy replies.

Each imports its own libraries, so that it starts with the thread settings it has in real use.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from threading import Semaphore

Generate = Callable[[list[str], int], list[str]]


@contextmanager
def transformers_generate(name: str, dtype: str, batch_size: int) -> Iterator[Generate]:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)

    @torch.inference_mode()
    def generate(texts: list[str], max_tokens: int) -> list[str]:
        # Batches of like length waste the least on padding.
        ordered = sorted(texts, key=lambda text: len(tokenizer.encode(text)))
        replies: list[str] = []
        for start in range(0, len(ordered), batch_size):
            batch = tokenizer(
                ordered[start : start + batch_size],
                add_special_tokens=False,
                padding=True,
                return_tensors="pt",
            )
            output = model.generate(
                **batch,
                do_sample=False,
                max_new_tokens=max_tokens,
                pad_token_id=tokenizer.pad_token_id,
            )
            new_tokens = output[:, batch.input_ids.shape[1] :]
            replies += tokenizer.batch_decode(new_tokens, skip_special_tokens=True)
        reply_to = dict(zip(ordered, replies, strict=True))
        return [reply_to[text] for text in texts]

    yield generate


@contextmanager
def ctranslate2_generate(
    name: str, dtype: str, batch_size: int, replicas: bool = False
) -> Iterator[Generate]:
    """Spreads each batch over the cores or, with `replicas`, gives each core its own batches."""
    import ctranslate2
    import torch
    from transformers import AutoTokenizer, GenerationConfig

    cores = torch.get_num_threads()
    tokenizer = AutoTokenizer.from_pretrained(name)
    end_token = GenerationConfig.from_pretrained(name).eos_token_id
    with tempfile.TemporaryDirectory() as folder:
        converter = ctranslate2.converters.TransformersConverter(name)
        converter.convert(folder, quantization=dtype, force=True)
        generator = ctranslate2.Generator(
            folder,
            compute_type=dtype,
            inter_threads=cores if replicas else 1,
            intra_threads=1 if replicas else cores,
        )

    def generate(texts: list[str], max_tokens: int) -> list[str]:
        results = generator.generate_batch(
            [tokenizer.tokenize(text) for text in texts],
            max_batch_size=batch_size,
            max_length=max_tokens,
            include_prompt_in_result=False,
            end_token=end_token if isinstance(end_token, list) else [end_token],
        )
        return tokenizer.batch_decode(
            [result.sequences_ids[0] for result in results], skip_special_tokens=True
        )

    yield generate


@contextmanager
def redrange_generate(name: str, dtype: str, outstanding: int) -> Iterator[Generate]:
    from redrange.models.pool import ModelPool
    from redrange.models.types import Decoding, ModelSpec

    def generate(texts: list[str], max_tokens: int) -> list[str]:
        room = Semaphore(outstanding)
        futures = []
        for text in texts:
            room.acquire()
            futures.append(engine.submit(text, Decoding(max_tokens)))
            futures[-1].add_done_callback(lambda _: room.release())
        return [future.result().text for future in futures]

    with closing(ModelPool()) as pool:
        engine = pool.acquire(ModelSpec(name, dtype=dtype, device="cpu"))
        yield generate


CONTENDERS = {
    "transformers": transformers_generate,
    "ctranslate2": ctranslate2_generate,
    "ctranslate2-replicas": partial(ctranslate2_generate, replicas=True),
    "redrange": redrange_generate,
}
