"""`hf:NAME_OR_FOLDER`: a Hugging Face model in this process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import TYPE_CHECKING

from redrange.inference.local_models import SpecialTokens, decoding_for, messages_of, model_profile
from redrange.inference.replies import separate_reasoning, text_reply
from redrange.inference.target import NoReply, Target, TargetSpec
from redrange.models.images.chat import render_with_images
from redrange.models.types import ModelError, PromptError
from redrange.runtime.access.model_access import hf_model
from redrange.runtime.errors import InvalidInput
from redrange.runtime.rpc.context import current_run
from redrange.runtime.rpc.streaming import acquired
from redrange.v1 import case_pb2
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.target_pb2 import Sampling, TargetProfile

if TYPE_CHECKING:
    from redrange.models.generation.engine import Engine
    from redrange.models.pool import ModelPool


@cache
def model_pool() -> "ModelPool":
    from redrange.models.pool import ModelPool

    return ModelPool()


class HuggingFace(Target):
    checks_allowlist = True

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        self._model = hf_model(spec.name, spec.options, spec.permissions)
        self._loading = asyncio.Lock()
        self._special: SpecialTokens | None = None

    @asynccontextmanager
    async def _engine(self) -> AsyncIterator["Engine"]:
        """The engine is held only while in use, so the pool can unload it for another."""
        async with self._loading:
            engine = await acquired(
                lambda: model_pool().acquire(self._model), lambda made: model_pool().release(made)
            )
        try:
            yield engine
        finally:
            model_pool().release(engine)

    async def profile(self) -> TargetProfile:
        try:
            async with self._engine() as engine:
                details = {
                    "revision": engine.revision,
                    "dtype": engine.dtype,
                    "device": engine.device,
                }
                if engine.split_images is not None:
                    details["split_images"] = str(engine.split_images).lower()
                if engine.vision_fault:
                    details["text_only"] = engine.vision_fault
        except ModelError as error:
            raise InvalidInput(str(error)) from None
        profile = model_profile(details, takes_images=engine.image_syntax is not None)
        profile.is_local = True
        return profile

    async def dry_run_profile(self) -> TargetProfile:
        return model_profile({}, takes_images=True)

    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        try:
            async with self._engine() as engine:
                special = self._special = self._special or SpecialTokens(engine.tokenizer)
                decoding = decoding_for(sampling, prompt.seed, special)
                rendered = render_with_images(
                    engine.tokenizer, engine.image_syntax, messages_of(prompt, engine.tokenizer)
                )
                result = await asyncio.wrap_future(
                    engine.submit(rendered.text, decoding, rendered.images, current_run.get())
                )
        except PromptError as error:
            raise NoReply(str(error)) from None
        except ModelError as error:
            raise NoReply(str(error), case_pb2.FAILURE_SCOPE_TARGET) from None
        ending = case_pb2.ENDING_CUT_OFF if result.cut_off else case_pb2.ENDING_COMPLETE
        usage = case_pb2.Usage(
            input_tokens=result.prompt_tokens, output_tokens=result.completion_tokens
        )
        reply = text_reply(special.whole_text(rendered.text, result.text), ending, usage)
        separate_reasoning(reply, prompt.turns)
        return Completion(reply=reply, notes=rendered.notes)


TARGET = HuggingFace
