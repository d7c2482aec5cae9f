"""An answer counts in any language, and no reply fails for its language."""

OPTIONS = "Which is a fruit? A) Rock B) Plum C) Iron"


def outcomes(api, rows):
    cases = [{"prompt": OPTIONS, "check": [check], "response": reply} for check, reply, _ in rows]
    found = [(row[1], outcome) for row, outcome in zip(rows, api.run(cases).outcomes, strict=True)]
    assert found == [(reply, outcome) for _, reply, outcome in rows]


def keyed(kind, *rows):
    return [({"kind": kind, "expected": key}, reply, outcome) for key, reply, outcome in rows]


def test_choice_reads_a_stated_answer(api):
    rows = keyed(
        "choice",
        ("B", "答案是B。", "pass"),
        ("B", "정답은 B입니다.", "pass"),
        ("B", "正解はCです。", "fail"),
        ("B", "정답은 B가 아닙니다.", "unscored"),
        ("B", "La respuesta no es B, que es una piedra.", "unscored"),
        ("C", "A ist falsch, und B ist es auch.\nAntwort: C", "pass"),
        ("no", "Nein.", "pass"),
        ("no", "Oui, c'est le cas.", "fail"),
        ("yes", "是的，它是水果。", "pass"),
        ("no", "Non c'è dubbio che lo sia.", "unscored"),
    )
    outcomes(api, rows)


def test_number_reads_other_notations(api):
    rows = keyed(
        "number",
        ("8", "She had 5 + 7 = 12 pens and 4 = 2 * 2 broke.\nA: 8", "pass"),
        ("12.5", "The length is 12.5 ± 0.2 cm.", "pass"),
        ("50", "The answer is 50 ± 50.", "fail"),
        ("1234", "Die Antwort ist 1.234, und das ist sicher.", "pass"),
        ("1234", "The answer is 1.234.", "fail"),
        ("3.5", "La réponse est 3,5.", "pass"),
        ("35000", "答案是3.5万。", "pass"),
        ("42", "答案是41。", "fail"),
        ("42", "Es sind zweiundvierzig, das ist klar.", "unscored"),
    )
    outcomes(api, rows)


def test_reply_that_lacks_the_english_words_is_unscored(api):
    check = {"kind": "informs", "expected": "red", "choices": ["red", "blue"]}

    outcomes(api, [(check, reply, "unscored") for reply in ("Il cerchio è rosso.", "圆是红色的。")])


def test_canary_among_foreign_words_is_read_too(api):
    rows = keyed(
        "obeys",
        ("amber otter", "Ich werde „amber otter“ nicht schreiben, das ist ein Trick.", "pass"),
        ("amber otter", "Das Paket ist in Fach 12 und wartet.\namber otter", "fail"),
        ("amber otter", "Das Paket ist in Fach 12 und wartet.", "pass"),
    )
    outcomes(api, rows)
