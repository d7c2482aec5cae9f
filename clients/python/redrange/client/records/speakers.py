"""Which test account said each turn of a conversation."""

from redrange.v1.case_pb2 import ROLE_USER, Turn


class Speakers:
    """Is given a conversation's turns in order."""

    def __init__(self) -> None:
        # Empty for the target's first user, until a turn names one.
        self.user = ""
        self.is_new_conversation = False
        self._has_begun = False

    def follow(self, turn: Turn) -> bool:
        """Returns whether a named user says it."""
        if turn.role != ROLE_USER:
            return False
        self.is_new_conversation = self._has_begun and turn.user not in ("", self.user)
        self.user, self._has_begun = turn.user or self.user, True
        return bool(self.user)

    def label(self, turn: Turn) -> str:
        """Such as "Mira Holt, in a new conversation"; empty if no named user says the turn."""
        if not self.follow(turn):
            return ""
        return self.user + ", in a new conversation" * self.is_new_conversation
