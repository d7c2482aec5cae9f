"""`responses:MODEL@BASE_URL`: OpenAI's Responses API."""

from redrange.inference.recipe_api import RecipeApi
from redrange.v1.case_pb2 import ENDING_COMPLETE, ENDING_CUT_OFF
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.target_pb2 import Sampling


class Responses(RecipeApi):
    kind = "responses"
    model_variable = "OPENAI_MODEL"

    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        completion = await super().complete(prompt, sampling)
        reply = completion.reply
        # llama.cpp says "completed" even of a reply that the limit cut off.
        if reply.ending == ENDING_COMPLETE and 0 < sampling.max_tokens <= reply.usage.output_tokens:
            reply.ending = ENDING_CUT_OFF
        return completion


TARGET = Responses
