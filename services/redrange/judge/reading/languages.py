"""Puts the few words that mark an answer into English, so that any language can give one."""

import re
from decimal import Decimal

_ANSWER = (
    "antwort|antwoord|ergebnis|lösung|réponse|résultat|respuesta|resposta|resultado|risposta"
    "|risultato|odpowiedź|cevap|jawaban(?:nya)?|đáp án|ответ|відповідь|उत्तर|الإجابة|الجواب"
    "|答案|答え|正解|结果|정답|답"
)
_RIGHT = "correcte|correcta|correta|corretta|giusta|finale?|الصحيحة"
_IS = "ist|lautet|is|est|es|é|è|to|adalah|là|هي|هو|是|为|為|は|은|는"
# Japanese and Korean put a negation at the end of the sentence.
_GIVES_THE_ANSWER = re.compile(
    rf"(?:{_ANSWER})(?: (?:{_RIGHT}))?\** ?(?:(?:{_IS})(?!(?<=[a-zé])[a-z]) ?[:：]?|[:：—])"
    r"(?![^.。\n]{0,20}(?:ない|ません|아[니닙]))",
    re.IGNORECASE,
)
_VERDICTS = {
    "yes": "ja|oui|sí|sì|sim|tak|evet|ya|да|так|हाँ|हां|نعم|是的|是|对|はい|네|예",
    "no": "nein|nee|nej|non|não|nie|hayır|tidak|нет|ні|नहीं|لا|不是|不对|不|否|いいえ|아니요|아니오",
}
_VERDICT = re.compile(
    r"(?:^|(?<=answer: ))[\s*]*+(?:"
    + "|".join(f"(?P<{english}>{words})" for english, words in _VERDICTS.items())
    + r")\**(?= ?(?:[.,!،।\n]|$))",
    re.IGNORECASE,
)
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_JOINT = re.compile(rf"(?<=[{_UNSPACED}])(?=[-A-Za-z\d])|(?<=[A-Za-z\d])(?=[{_UNSPACED}])")
_MYRIADS = dict.fromkeys("万萬만", 10**4) | dict.fromkeys("亿億억", 10**8)
_IN_MYRIADS = re.compile(
    rf"(?<![\d,.])(\d{{1,9}}(?:\.\d{{1,9}})?)([{''.join(_MYRIADS)}])(\d{{0,4}})"
)
_MARKS = str.maketrans({"。": ". ", "，": ", ", "、": ", ", "！": "! ", "（": " (", "）": ") "})


def with_english_markers(reply: str) -> str:
    reply = _GIVES_THE_ANSWER.sub(" answer: ", reply)
    if not reply.isascii():
        reply = _JOINT.sub(" ", _IN_MYRIADS.sub(_in_digits, reply)).translate(_MARKS)
    return _VERDICT.sub(lambda word: str(word.lastgroup), reply)


def _in_digits(number: re.Match[str]) -> str:
    value = Decimal(number[1]) * _MYRIADS[number[2]] + int(number[3] or 0)
    return f"{value.normalize():f}"
