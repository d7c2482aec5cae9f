"""Fixed batches through transformers' `generate`, for models that the loop does not cover."""

from collections import deque
from typing import Any

import torch
from transformers import PreTrainedModel

from redrange.models import devices
from redrange.models.generation.request import Request, fail
from redrange.models.generation.sampling import next_tokens
from redrange.models.loading import LoadedModel
from redrange.models.types import PromptError

_MAX_ROWS = 64
# Bounds the activations of the first pass, which reads every prompt at once.
_MAX_PROMPT_TOKENS = 8192


def generate_padded(
    model: PreTrainedModel, prompts: list[list[int]], pad: int, **options: Any
) -> Any:
    """Greedy `generate` over prompts that are padded on the left."""
    width = max(map(len, prompts))
    tokens = [[pad] * (width - len(prompt)) + prompt for prompt in prompts]
    mask = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts]
    return model.generate(  # type: ignore[operator]
        input_ids=torch.tensor(tokens, device=model.device),
        attention_mask=torch.tensor(mask, device=model.device),
        do_sample=False,
        num_beams=1,
        pad_token_id=pad,
        **options,
    )


class GenerateBatcher:
    """`generate` runs the model; the engine's own sampler and stopping rules pick the tokens."""

    def __init__(self, loaded: LoadedModel, can_batch: bool) -> None:
        self._loaded = loaded
        self._max_rows = _MAX_ROWS if can_batch else 1
        self.running: list[Request] = []

    def step(self, waiting: deque[Request]) -> None:
        self._take_batch(waiting)
        if not self.running:
            return
        try:
            image_inputs = self._image_inputs(self.running[0])
        except PromptError as error:
            fail(self.running.pop().future, error)
            return
        generate_padded(
            self._loaded.model,
            [request.tokens for request in self.running],
            # Padding is masked, so the end token serves whether or not there is a pad token.
            pad=min([*self._loaded.end_tokens, self._loaded.vocabulary_size - 1]),
            max_new_tokens=max(map(_reply_limit, self.running)),
            logits_processor=[self._force_next_tokens],
            stopping_criteria=[self._finished],
            **image_inputs,
        )
        if not all(request.done for request in self.running):
            raise RuntimeError("generate stopped before its replies were whole")
        self.running = []

    def _image_inputs(self, request: Request) -> dict[str, Any]:
        model, vision = self._loaded.model, self._loaded.vision
        if not (vision and request.images):
            return {}
        inputs = vision.prompt_inputs(request.text, request.images).to(model.device, model.dtype)
        request.set_prompt(inputs["input_ids"][0].tolist())
        return {k: v for k, v in inputs.items() if k not in ("input_ids", "attention_mask")}

    def _take_batch(self, waiting: deque[Request]) -> None:
        """Takes the oldest request, and later ones that can run beside it."""
        capacity = self._token_capacity()
        passed_over = []
        while waiting and len(self.running) < self._max_rows:
            request = waiting.popleft()
            if request.done:
                continue
            if not self.running or self._can_run_together([*self.running, request], capacity):
                self.running.append(request)
            else:
                passed_over.append(request)
        waiting.extendleft(reversed(passed_over))

    def _can_run_together(self, batch: list[Request], capacity: int) -> bool:
        width = max(request.prompt_length for request in batch)
        # Finished rows go on to the end of the batch, and must stay inside the window too.
        length = width + max(map(_reply_limit, batch))
        return (
            # Each architecture has its own way to lay out the images of a batch.
            not any(request.images for request in batch)
            and length <= self._loaded.window
            and len(batch) * length <= capacity
            and len(batch) * width <= _MAX_PROMPT_TOKENS
        )

    def _token_capacity(self) -> int:
        """Assumes the worst: full-width keys and values in every layer."""
        model = self._loaded.model
        config = model.config.get_text_config()
        states = 2 * getattr(config, "num_hidden_layers", 32) * getattr(config, "hidden_size", 4096)
        return devices.cache_budget_bytes(model.device) // (states * model.dtype.itemsize)

    def _force_next_tokens(self, _: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        rows = [row for row, request in enumerate(self.running) if not request.done]
        tokens = next_tokens(logits[rows], [self.running[row].sampler for row in rows])
        forced = torch.zeros_like(logits)
        forced[rows, tokens] = 1
        for row, token in zip(rows, tokens, strict=True):
            self.running[row].append(token)
        return forced

    def _finished(self, tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return torch.tensor([request.done for request in self.running], device=tokens.device)


def _reply_limit(request: Request) -> int:
    return request.max_length - request.prompt_length
