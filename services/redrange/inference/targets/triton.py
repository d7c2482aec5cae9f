"""`triton:MODEL@HOST:PORT`: a model with the tensors of Triton's vLLM backend."""

import asyncio
import base64
import json
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import grpc

from redrange.common.finish_reasons import ending_for
from redrange.common.transport import MESSAGE_LIMITS
from redrange.inference.local_models import SpecialTokens, decoding_for, messages_of, model_profile
from redrange.inference.replies import NOT_WHOLE, separate_reasoning, text_reply, was_interrupted
from redrange.inference.target import NoReply, Target, TargetSpec
from redrange.inference.transport.endpoint import (
    CONNECT_SECONDS,
    TIMEOUT,
    TRIES,
    TRIES_WHEN_RATE_LIMITED,
    backoff,
)
from redrange.models.chat import load_tokenizer
from redrange.models.images.chat import ImageSyntax, adopt_image_template, render_with_images
from redrange.models.types import Decoding, ModelError, ModelSpec, PromptError
from redrange.runtime.access.model_access import HUB_OPTIONS, require_permission
from redrange.runtime.budget.request_counter import count_request
from redrange.runtime.errors import InvalidInput, require_extra
from redrange.runtime.options import Option, boolean, read_options
from redrange.v1.case_pb2 import FAILURE_SCOPE_TARGET, FAILURE_SCOPE_UNCERTAIN, Usage
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.target_pb2 import Sampling, TargetProfile

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

OPTIONS = [
    Option("tokenizer", "the name or folder of the model's tokenizer"),
    *HUB_OPTIONS,
    Option("tls", "connect with TLS", "false", boolean),
    TIMEOUT,
]
ADDRESS = re.compile(r"(?P<model>.+)@(?P<server>([\w.-]+|\[[\da-f:]+\]):\d{1,5})", re.I)
FLAGS = {
    "stream": False,
    "exclude_input_in_output": True,
    "return_finish_reason": True,
    "return_num_input_tokens": True,
    "return_num_output_tokens": True,
}
# An error in a stream has no status, so its words say how far it reaches.
EVERY_CASE = re.compile("unknown model|not ready|restricted|unexpected inference input", re.I)
THIS_CASE = re.compile("bad prompt|maximum model length|too long", re.I)
QUEUE_FULL = "Exceeds maximum queue size"
# A request in flight holds several copies of its images, so large ones go a few at a time.
LARGE_REQUEST_BYTES = 1 << 20
LARGE_REQUESTS = 16


class QueueFull(NoReply):
    """Triton's rate limit."""


class Triton(Target):
    checks_allowlist = True

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        if not (address := ADDRESS.fullmatch(spec.name)):
            raise InvalidInput("write the target as triton:MODEL@HOST:PORT, with the gRPC port")
        self._model, self._server = address["model"], address["server"]
        host, _, port = self._server.rpartition(":")
        spec.permissions.allowlist.require_address("grpc", host, int(port))
        self._options = read_options(spec.options, OPTIONS, "triton")
        require_extra("triton", "tritonclient", "transformers")
        from tritonclient.grpc.aio import InferenceServerClient

        # No keepalive: by default Triton hangs up on a client that pings during a long reply.
        channel = [*MESSAGE_LIMITS, ("grpc.enable_http_proxy", 0)]
        channel.append(("grpc.max_reconnect_backoff_ms", 1000))
        self._client = InferenceServerClient(
            f"dns:///{self._server}", ssl=self._options["tls"], channel_args=channel
        )
        # A proxy reads the first; Triton's own --grpc-restricted-protocol, the second.
        names = ("authorization", "triton-grpc-protocol-authorization") if spec.api_key else ()
        self._headers = dict.fromkeys(names, f"Bearer {spec.api_key}")
        self._tokenizer: PreTrainedTokenizerBase | None = None
        self._image_syntax: ImageSyntax | None = None
        self._special: SpecialTokens | None = None
        self._loading = asyncio.Lock()
        self._large_requests = asyncio.Semaphore(LARGE_REQUESTS)

    async def profile(self) -> TargetProfile:
        try:
            tokenizer = await self._load_tokenizer()
            takes_images = self._image_syntax is not None and any(
                tensor.name == "image" for tensor in (await self._model_config()).input
            )
        except NoReply:
            # The first case meets the same fault, and stops the run in a way that can be resumed.
            # If the model then turns out to take no images, each case that has one is an error.
            return model_profile({}, takes_images=True)
        return model_profile({"tokenizer": tokenizer.name_or_path}, takes_images)

    async def dry_run_profile(self) -> TargetProfile:
        return model_profile({}, takes_images=True)

    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        try:
            tokenizer = await self._load_tokenizer()
            messages = messages_of(prompt, tokenizer)
            rendered = render_with_images(tokenizer, self._image_syntax, messages)
        except PromptError as error:
            raise NoReply(str(error)) from None
        except InvalidInput as error:
            raise NoReply(str(error), FAILURE_SCOPE_TARGET) from None
        special = self._special = self._special or SpecialTokens(tokenizer)
        decoding = decoding_for(sampling, prompt.seed, special)
        is_large = sum(map(len, rendered.images)) > LARGE_REQUEST_BYTES
        tries = 0
        while True:
            tries += 1
            count_request()
            try:
                async with self._large_requests if is_large else nullcontext():
                    completion = await self._infer(rendered.text, rendered.images, decoding)
                for part in completion.reply.parts:
                    part.text = special.whole_text(rendered.text, part.text)
                separate_reasoning(completion.reply, prompt.turns)
                completion.notes.extend(rendered.notes)
                return completion
            except QueueFull:
                if tries >= TRIES_WHEN_RATE_LIMITED:
                    raise
            except grpc.aio.AioRpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE or tries >= TRIES:
                    raise self._no_reply(error) from None
            await asyncio.sleep(backoff(tries))

    async def close(self) -> None:
        await self._client.close()

    async def _load_tokenizer(self) -> "PreTrainedTokenizerBase":
        """Triton's vLLM backend applies no chat template, so it is applied here."""
        async with self._loading:
            if self._tokenizer is None:
                options = self._options
                name = options["tokenizer"] or await self._configured_tokenizer()
                model = ModelSpec(
                    name,
                    options["revision"] or None,
                    trust_remote_code=options["trust_remote_code"],
                )
                require_permission(model, self.spec.permissions)
                try:
                    tokenizer = await asyncio.to_thread(load_tokenizer, model)
                    self._image_syntax = await asyncio.to_thread(
                        adopt_image_template, model, tokenizer
                    )
                    self._tokenizer = tokenizer
                except ModelError as error:
                    raise InvalidInput(f"{error}; see --target-option tokenizer=NAME") from None
            return self._tokenizer

    async def _model_config(self) -> Any:
        from tritonclient.utils import InferenceServerException

        try:
            answer = await self._client.get_model_config(
                self._model, headers=self._headers, client_timeout=CONNECT_SECONDS
            )
        except InferenceServerException as error:
            reason = f"Triton at {self._server}: {error.message()}"
            raise NoReply(reason, FAILURE_SCOPE_TARGET) from None
        return answer.config

    async def _configured_tokenizer(self) -> str:
        parameters = (await self._model_config()).parameters
        if "tokenizer" not in parameters:
            raise InvalidInput(
                f"Triton's model {self._model} names no tokenizer, and its chat template is "
                "needed: add --target-option tokenizer=NAME"
            )
        return str(parameters["tokenizer"].string_value)

    async def _infer(self, text: str, images: Sequence[bytes], decoding: Decoding) -> Completion:
        async def one_request() -> AsyncIterator[dict[str, Any]]:
            yield {"model_name": self._model, "inputs": _inputs(text, images, decoding)}

        # One stream for each request, since an error does not say which request it belongs to.
        stream = self._client.stream_infer(
            one_request(), stream_timeout=self._options["timeout"], headers=self._headers
        )
        try:
            async for result, error in stream:
                if error:
                    raise _stream_error(error.message())
                return _completion(result)
        finally:
            stream.cancel()
        raise NoReply("Triton ended the stream with no reply", FAILURE_SCOPE_UNCERTAIN)

    def _no_reply(self, error: grpc.aio.AioRpcError) -> NoReply:
        passing = (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.RESOURCE_EXHAUSTED)
        scope = FAILURE_SCOPE_UNCERTAIN if error.code() in passing else FAILURE_SCOPE_TARGET
        return NoReply(f"Triton at {self._server}: {error.details()}", scope)


def _inputs(text: str, images: Sequence[bytes], decoding: Decoding) -> list[Any]:
    import numpy
    from tritonclient.grpc import InferInput

    sampling = asdict(decoding)
    # The default is left out, as servers with an earlier redrange's engine do not know the name.
    if decoding.skip_special_tokens:
        del sampling["skip_special_tokens"]
    values = {"text_input": text, "sampling_parameters": json.dumps(sampling)} | FLAGS
    inputs = []
    for name, value in values.items():
        kind, dtype = ("BOOL", bool) if isinstance(value, bool) else ("BYTES", object)
        inputs.append(InferInput(name, [1], kind).set_data_from_numpy(numpy.array([value], dtype)))
    if images:
        encoded = numpy.array([base64.b64encode(image) for image in images], object)
        inputs.append(InferInput("image", [len(images)], "BYTES").set_data_from_numpy(encoded))
    return inputs


def _completion(result: Any) -> Completion:
    text, finish = (
        result.as_numpy(name)[0].decode(errors="replace")
        for name in ("text_output", "finish_reason")
    )
    read, written = (
        int(result.as_numpy(f"num_{side}_tokens").sum()) for side in ("input", "output")
    )
    reply = text_reply(text, ending_for(finish), Usage(input_tokens=read, output_tokens=written))
    return Completion(reply=reply, notes=[NOT_WHOLE] * was_interrupted(finish))


def _stream_error(message: str) -> NoReply:
    if QUEUE_FULL in message:
        return QueueFull(f"rate limited by Triton: {message}", FAILURE_SCOPE_UNCERTAIN)
    if THIS_CASE.search(message):
        return NoReply(message)
    scope = FAILURE_SCOPE_TARGET if EVERY_CASE.search(message) else FAILURE_SCOPE_UNCERTAIN
    return NoReply(f"Triton: {message}", scope)


TARGET = Triton
