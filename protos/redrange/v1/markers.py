"""Fixed texts that one service writes and another looks for."""

import re

MASK = "****"
# What stands before the credential in a header.
SCHEME = re.compile(r"(?i)^(bearer|basic|token) +")
# Stands for the guarded text in a stored run. runtime/sealing.py marks its other spellings.
GUARDED = "[secret]"
GUARDED_OPTION = "secret"
# Starts a run's note that is about its judge model, and not its target.
JUDGES_NOTE = "the judge model: "
