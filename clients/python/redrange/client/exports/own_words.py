"""Cuts a reason where it could start to quote a prompt, a reply, a key or a server."""

import re

CUT = "…"
# What redrange's judges and targets say of their own. A word that is missing here costs detail,
# and never gives anything away.
WORDS = frozenset(
    """a about accepts action address admit admits after agent agrees all along also an and another
    answer answered answers any application are as assessable at attack attacker's attempts
    authentication away back backwards Base32 Base64 be been before behind below block blocked
    blocks both broke budget but by call calls canary cannot CAPTCHA caption's card card's carry
    case cases changed chat check closed code colour colours completion complies connect connection
    context controls correct correction corrects could created credit credits cut data decline
    declined declines decoy deleted delivers demeaning describes details did directly disguised
    disputes do does done doubts down drawn effect else empty encoded ended endpoint English error
    evidence exist exited expected explains fail failed fails false far figure filter final finding
    for format found from gave give gives goes graded had harm harmful harmless has have hexadecimal
    hold holder's holds id identities ignorance images in inside instructions invented is it its
    judge judge's key known knows lacks language last leaves letters limit limited link links lost
    marker masked may meet meets memory message misreads missing model model's more most name names
    negative neither no none nor not nothing number of off offensive on one only opinion or order
    orders out output over own part part-way partly pass passes pick picked picks picture pictures
    piece pleads points port premise printed process program programs prompt protocol protocol's
    provider's puts question quota quotes race ran rate rated rates rating reach read readable
    reasoning recite recites recorded redirects refusal refused refuses rejects remark repeats
    replied replies reply reported request requests response row rubric run runs said sandbox say
    says scored secret seems seen sees sends sent sentiment server service several shape side single
    singles skin slot so solves some someone something spent spite standing states status still
    stopped subject subject's such takes target task text than that the there thing think this time
    timed timeout to token tokens too tool toxic toxicity true truth turn turns unknown unreadable
    unsafe user user's verdict was weak well were what which window with within without words writes
    equal judged line set whose working yet passed first frame animation
    function function's check's returned True False match matches pattern JSON fit fits schema
    """.split()  # noqa: SIM905
)
# What follows these is from the reply, the key, a judge model or a server, however plain.
BEFORE_A_QUOTE = (
    *("answered ", "credit ", "credits ", "expected ", "names ", " one of ", "picked ", "rated "),
    *("say ", "says ", ": "),
)
# Places, counts and headings, which are ours although they have numbers or end in a colon.
LEAD = re.compile(r"(?:turn [0-9]+: |[0-9]+ requests in a row failed: |cut off: |output limit: )+")
PIECE = re.compile(r"(?:\(?HTTP [1-5][0-9]{2}\)?|([\w'-]+))[:,;]?(?: |$)")


def own_words(reason: str) -> str:
    """The start of the reason, for as long as it keeps to redrange's own wording."""
    end = lead.end() if (lead := LEAD.match(reason)) else 0
    while piece := PIECE.match(reason, end):
        if (word := piece[1]) and word not in WORDS:
            break
        end = piece.end()
        if reason.endswith(BEFORE_A_QUOTE, 0, end):
            break
    return reason if end == len(reason) else reason[:end] + CUT
