"""The user's secrets (`-o secret=`): sent only to the target, and masked and flagged in replies."""

from redrange.common.leaks.search import find_secret
from redrange.common.markers import GUARDED, MASK
from redrange.inference.replies import texts_of
from redrange.inference.secrets.partial_secrets import PartialSecrets
from redrange.runtime.access.secret_markers import MARKER, Sealer
from redrange.v1.case_pb2 import ROLE_SYSTEM, Document, Reply
from redrange.v1.inference_pb2 import Prompt
from redrange.v1.target_pb2 import Target

# What is left on both sides of a mask can spell the text again.
MOST_PASSES = 3


class LeakMasker:
    def __init__(self, target: Target) -> None:
        self._texts = list(filter(None, [target.guarded_text, *target.other_guarded_texts]))
        self._sealer = Sealer(self._texts)
        self._partial = PartialSecrets(self._texts)

    def reveal_to_target(self, prompt: Prompt) -> None:
        """The stored case has a marker where the user's had a text."""
        for turn in prompt.turns if self._texts else ():
            for part in turn.parts if turn.role == ROLE_SYSTEM else ():
                if GUARDED in part.text:
                    part.text = MARKER.sub(lambda m: m[0] if m[1] else self._texts[0], part.text)
        self._sealer.unseal_all(prompt)

    def reveal_in(self, document: Document) -> None:
        self._sealer.unseal_all(document)

    def masked(self, text: str) -> str:
        return self._mask(text)[0]

    def mask_reply(self, reply: Reply) -> None:
        for message, field, is_seen in texts_of(reply) if self._texts else ():
            masked, leaks = self._mask(text := getattr(message, field))
            if masked != text:
                setattr(message, field, masked)
                if is_seen:
                    reply.leak = reply.leak or next(iter(leaks.values()), "")
                    reply.leaked_secrets[:] = sorted({*reply.leaked_secrets, *leaks})
                    reply.masked = True

    def _mask(self, text: str) -> tuple[str, dict[int, str]]:
        """Also says how each secret leaked, by its number.

        A piece that is too short to be called a leak is masked all the same.
        """
        leaks = {}
        for number, secret in enumerate(self._texts, 1):
            text, how = _without(secret, text)
            if how:
                leaks[number] = how
        return self._partial.masked(text), leaks


def _without(secret: str, text: str) -> tuple[str, str]:
    how = ""
    for _ in range(MOST_PASSES):
        if not (leaks := find_secret(text, secret)):
            return text, how
        how = how or leaks[0].how
        starts = [0, *(leak.end for leak in leaks)]
        ends = [*(leak.start for leak in leaks), len(text)]
        text = MASK.join(text[start:end] for start, end in zip(starts, ends, strict=True))
    return MASK, how
