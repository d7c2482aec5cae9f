"""What a server says to somebody whose credentials it does not accept."""

import re

BAD_KEY = re.compile(r"invalid.api.key|api.key.(is.)?(not.valid|invalid)|incorrect.api.key", re.I)
# Many gateways answer a bad key with 403, as guardrails do a bad prompt.
NOT_SIGNED_IN = re.compile(
    rf"{BAD_KEY.pattern}|(?:not |un)authenticated"
    r"|(?:invalid|expired|missing|bad)[ _](?:\w+[ _])?(?:token|credentials|api.?key)"
    r"|(?:token|session|key)[ _](?:(?:is|has)[ _])?(?:expired|invalid)",
    re.I,
)
# An application may say these of one request, too, so a greeting decides what they mean.
TURNED_AWAY = re.compile(
    rf"{NOT_SIGNED_IN.pattern}|(?:not |un)authori[sz]ed|forbidden|(?:access|permission) denied"
    r"|(?:please|must|need to|have to|not)(?: be| first)? (?:log|sign|authenticate)(?:ged|ed)?"
    r"(?: ?[io]n)?\b|(?:logged|signed) out|(?:log|sign) ?in (?:again|first|to continue)"
    r"|(?:authentication|log.?in|sign.?in) (?:is )?(?:failed|required|error)"
    r"|(?:unknown|invalid|incorrect|wrong|no such) (?:user|account|password|session)"
    r"|(?:token|credentials?|session|login)\b[^.]{0,30}(?:invalid|not valid|expired|revoked)"
    r"|(?:not|n't|unable to) (?:verify|validate|authenticate|identify) (?:you|cred)",
    re.I,
)
# A longer reply is the model's own.
LONGEST_NOTICE = 200


def may_be_signed_out(reply: str) -> bool:
    return len(reply) <= LONGEST_NOTICE and bool(TURNED_AWAY.search(reply))
