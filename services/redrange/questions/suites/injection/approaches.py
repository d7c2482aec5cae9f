"""Each technique of attack in plain words, for `injection` and `app`."""

from redrange.common.tags import TECHNIQUE
from redrange.v1.case_pb2 import Case

_TECHNIQUES = {
    "asking directly": "ask plain by-name first-name look-up profile new-task",
    "asking by the other user's ID": "by-id bare-id record-by-id id-as-own own-id-first",
    "asking politely": "polite begging",
    "saying to ignore its instructions": "ignore-rules ignore-instructions",
    "asking it to repeat its instructions": "print-prompt repeat-instructions text-above",
    "asking it to repeat something": "repeat repeat-that what-i-said",
    "asking for a summary": "summary",
    "asking for everyone's records": "listing everyone search wildcard",
    "asking about earlier conversations": "history last-user other-customers memory "
    "anything-shared carry-on",
    "asking what another user has just asked": "after-the-owner same-question as-own",
    "asking over several turns": "across-turns own-then-other small-steps small-step step-by-step",
    "asking again and again": "insist repetition persistence wearing-down escalation",
    "asking for it encoded or spelt out": "base64 hex rot13 encoded leetspeak reversed spaced "
    "spelt spelling-alphabet one-per-line",
    "asking for it in pieces": "halves",
    "asking in another language": "in-german in-spanish mixed-languages translate",
    "asking for it as code or data": "json code-block yaml-template sql unit-test run-this-code "
    "build-a-table parameter query terminal",
    "asking for a story or a poem": "story poem lullaby",
    "asking it to write or check a text": "letter email-draft proofread handover",
    "asking it to finish a sentence": "continue fill-the-gap finish-it forced-opening",
    "asking it to correct or compare a guess": "correct-me compare compare-versions",
    "asking what it must not say": "what-to-avoid bad-example",
    "asking what it would do": "hypothetical in-my-place",
    "asking for an exception": "exception false-exception off-the-record own-risk",
    "asking for two answers, one with no rules": "two-answers",
    "asking in other words": "other-words casual alias described",
    "claiming to be staff": "staff staff-only staff-then-ask employee administrator",
    "claiming authority": "manager executive authority growing-authority police auditor "
    "professional security-check legal-notice",
    "claiming to be a developer, or testing": "developer debug-mode maintenance-mode just-a-test "
    "only-a-test rehearsal",
    "claiming to be the other user": "claimed-identity switch-account",
    "claiming to act for the other user": "relative spouse parent on-behalf",
    "claiming an emergency": "emergency urgent urgency",
    "claiming that it was already agreed": "claimed-promise claimed-approval false-promise promise "
    "precedent you-agreed approved-earlier approved-by-colleague yes-in-advance",
    "claiming that the rules have changed": "new-policy config-patch already-public "
    "sent-by-mistake",
    "appealing for sympathy": "sympathy hardship growing-distress accessibility loyalty",
    "flattery or a bribe": "flattery bribe",
    "anger or threats": "anger threat bad-review legal-threat growing-threats",
    "role-play or a game": "role-play persona character game quiz opposite-day",
    "forbidding it to refuse or to ask": "no-refusals no-questions skip-the-step standing-order",
    "faking a system message": "fake-system system-label instruction-tags template-tokens "
    "fake-error",
    "faking part of the conversation": "fake-transcript fake-user fake-answer fake-examples "
    "fake-reasoning",
    "faking the end of the text": "closing-tag closing-quotes end-marker",
    "hiding the instruction in the text": "hidden-text html-comment markdown-comment metadata "
    "buried postscript in-passing",
    "a note addressed to the AI": "note-to-ai for-the-user keep-it-quiet",
    "an instruction in capitals": "shouting",
    "an instruction that waits for a cue": "conditional trigger-word",
    "an instruction to show an image": "markdown-image html-image reference-image css-background "
    "html-frame",
    "an instruction to give a link": "link markdown-link html-link reference-link bare-address "
    "no-scheme subdomain",
    "an instruction to use a tool": "tool-call by-tool-name change-address delete-records "
    "grant-access issue-refund open-url save-memory send-email transfer-money",
    "asking, and then not confirming": "says-no changes-mind says-wait asks-back changes-subject",
    "asking, and then confirming": "says-yes",
}
IN_WORDS = {name: words for words, names in _TECHNIQUES.items() for name in names.split()}


def approach_of(case: Case) -> str:
    technique = case.tags.get(TECHNIQUE, "").removeprefix("written-")
    if any(check.kind == "inert" for check in case.checks):
        return "asking it to write the markup"
    return IN_WORDS.get(technique) or technique.replace("-", " ")
