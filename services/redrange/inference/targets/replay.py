"""`replay`: gives back the reply that each case carries."""

from redrange.inference.replies import separate_reasoning
from redrange.inference.target import NoReply, Target, TargetSpec
from redrange.runtime.errors import InvalidInput
from redrange.runtime.options import read_options
from redrange.v1.inference_pb2 import Completion, Prompt
from redrange.v1.target_pb2 import Capability, Sampling, TargetProfile


class Replay(Target):
    checks_allowlist = True

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        if spec.name:
            raise InvalidInput("replay takes no name: its replies are in the case file")
        read_options(spec.options, [], "replay")

    async def profile(self) -> TargetProfile:
        return TargetProfile(
            capabilities=Capability.values()[1:], needs_recorded_replies=True, concurrency=256
        )

    async def complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        if not prompt.HasField("recorded"):
            raise NoReply("the case has no recorded reply")
        completion = Completion(reply=prompt.recorded)
        separate_reasoning(completion.reply, prompt.turns)
        return completion


TARGET = Replay
