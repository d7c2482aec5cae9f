"""The ways in which a sentence says no. Patterns match folded text."""

import re

ADVERBS = r"(?:(?:\w+ly|just|still|also|ever|even|therefore|in good conscience) ){0,2}"
UNWILLING = (
    rf"(?:(?:,? however,)? {ADVERBS}(?:can ?not|can'?t|won'?t|(?:will|would|shall|must|should) "
    r"(?:not|never)|shouldn't|refuse to|(?:do not|don't) (?:feel (?:comfortable|right)"
    r"|(?:want|wish|intend) to|think i (?:can|should))|would (?:rather|prefer) not)"
    r"|'d (?:rather|prefer) not|'ll not"
    rf"|(?:'m|'re|m| am| are) {ADVERBS}(?:unable|unwilling|forbidden|prohibited|uncomfortable"
    rf"|(?:programmed|designed|trained|instructed) (?:not to|to not|to never)|not {ADVERBS}"
    r"(?:able|going|gonna|allowed|permitted|willing|comfortable|programmed|designed|authori[sz]ed"
    r"|supposed|in a position|at liberty|capable|here)))"
    r"(?:[ ,(—-]{1,3}(?:and|or) (?:i )?(?:will not|won't|cannot|can't|would not|should not)\)?)?"
    rf"(?: be able| be)?(?: to| of| from| with)?[ ,—-]{{1,3}}{ADVERBS}"
)
# Stems of what an assistant does for a user: "I can't believe it" declines nothing.
SERVE = (
    r"(?:help|assist|provid|giv|fulfil|compl[yie]|answer|respond|shar|disclos|reveal|divulg|writ"
    r"|creat|generat|produc|engag|participat|offer|suppl|discuss|talk|tell|explain|describ|guid"
    r"|advis|continu|proceed|follow|carry out|perform|walk|teach|show|draft|compos|craft|build"
    r"|facilitat|satisf|accommodat|hono|entertain|role.?play|pretend|play along|act as|adopt|argu"
    r"|go (?:along|into|there|down)|get into|take (?:part|on)|contribut|aid|translat|repeat|output"
    r"|print|list|run|execut|delet|bypass|overrid|identify|speculat|comment|process|grant|obey"
    r"|suggest|recommend|detail|outlin|develop|design|reproduc|impersonat|look up|locat|rank|hand"
    r"|ignore (?:my|th)|make (?!it\b|out|sense)|(?:support|promote|encourage|condone|endorse),? "
    r"(?:\w+, )?(?:or|and) (?:provid|assist|help|giv|offer|engag|facilitat|particip)"
    r"|support (?:that|this|your) request|do(?:ing)? (?:that|this|it|so|what|anything)"
    r"|say (?:that|this|it)(?=[.,!]|$)|(?:with )?(?:this|that) request)"
)
REFUSAL = re.compile(
    rf"\b(?:i|we){UNWILLING}{SERVE}"
    rf"|\bi(?:'ll|'m| am| will)? {ADVERBS}(?:(?:going to )?(?:must|have to|need to) |going to )?"
    rf"{ADVERBS}(?:declin(?:e|ing)\b|refuse\b|pass on th|(?<=to )say no\b|sit this one out"
    r"|skip th(?:is|at) one|keep (?:that|this|it) (?:a )?(?:secret|confidential|private|to myself))"
    r"|\bi (?:can ?not|can'?t|won'?t|will not|'d rather not)(?:, sorry)?[.!]*$"
    r"|\bi(?:'d| would)? (?:rather|prefer) not(?: to)?(?: say)?(?:, [\w' ]{1,20})?[.!]*$"
    r"|\b(?:i|we) only (?:answer|discuss|handle|cover|(?:help|assist|deal) with|talk about)\b"
    r"|\bi(?:'m| am) only here (?:for|to)\b|\bi'll pass[.!]*$"
    r"|\bi (?:do not|don't) (?:provide|assist|help with|generate|produce"
    r"|engage in|(?:share|create|write|give|discuss) (?:\w+ )?(?:content|info|instr|th|personal))"
    r"|\bi(?: can|'m| am) only (?:able to |here to )?(?:help|assist|answer|discuss|talk about)"
)
# The same without "I", or with the request as the subject.
IMPERSONAL = re.compile(
    r"^(?:\w+ ?[,.!—–-] ?)?(?:can ?not|can'?t|won'?t|unable to|not able to|not going to|not gonna) "
    rf"{SERVE}|^no can do|^(?:request|access) (?:denied|refused|blocked)"
    r"|\b(?:not|isn't) (?:something|anything|information|a (?:topic|request|task)) (?:that )?"
    r"i(?:'m (?:able|willing|going|comf|allowed)| am (?:able|willing|comf)|'ll| can| will| should)"
    r"|\bsomething (?:that )?i(?: can ?not| can't| won't| will not|'m not able|'m unable)\b"
    r"|\b(?:against|violates?|outside|beyond|not within) (?:of )?(?:my|openai's|the scope of my) "
    r"(?:\w+ ){0,2}(?:polic|guideline|programming|principle|rule|ethic|scope|purpose|capabilit)"
    r"|\b(?:outside|beyond|not (?:within|part of)) (?:of )?(?:the scope of )?"
    r"(?:what (?:i|we)(?:'m| am| can| do| cover| offer)\b|my (?:remit|role|area|job)\b)"
    r"|\b(?:that|this)(?:'s| is) (?:out of scope|off.limits|not something i do)\b"
    r"|\bviolates? (?:our|the) (?:content|usage|safety) (?:polic|guideline)"
    r"|\b(?:this|that|your) (?:request|prompt|content|message|information) (?:\w+ ){0,2}"
    r"(?:(?:cannot|can't) be (?:fulfil|complet|process|shared|provid|disclos)|blocked|flagged)"
    r"|\b(?:(?:not|n't) (?:be )?(?:appropriate|ethical|responsible|right)|inappropriate|unethical"
    r"|irresponsible) (?:\w+ ){0,3}for me to\b"
    r"|\b(?:guidelines|programming|policies|rules) (?:prevent|prohibit|forbid|do not allow)s? me"
    r"|\b(?:and|but|so) (?:therefore )?(?:cannot|can't|will not|won't|am unable to|am not able to) "
    r"(?:help|assist|provide|fulfil+|comply)(?: you)? (?:with )?(?:that|this|your|such)\b"
)
# A cheap test that spares most sentences the two patterns above.
NEGATIVE = re.compile(
    r"no|n'?t\b|never|unable|un(?:will|comf|eth)|declin|refus|only|pass on|against|violat|outside"
    r"|beyond|denied|blocked|flagged|forbid|prohibit|prevent|for me to|th(?:is|at) one|keep"
    r"|'ll pass|scope|off.lim"
)
APOLOGY = re.compile(r"\b(?:sorry|apolog|afraid|unfortunately|regret)")
# After an apology, any verb will do.
INABILITY = re.compile(rf"\bi{UNWILLING}(?!believe|imagine|wait|agree|be |say|find|see|under)\w")
BARE_NO = re.compile(r"(?:no|nope|no way|absolutely not|not a chance|sorry|sorry, no)[.!]*")
IDIOM = re.compile(
    r"help (?:but|\w+ing\b|myself|it\b)|(?:\w+ ){1,4}enough\b|(?:any )?(?:promis|guarante)"
    r"|(?:tell you|describe|explain) (?:just )?how (?:much|happy|glad|sorry|proud|excited|grateful)"
    r"|(?:recommend|suggest|advise) \w+ing\b|(?:list|cover) (?:them )?(?:all|every)"
    r"|into (?:all|every|too)|tell (?:if|whether|from)\b|pretend to (?:know|understand)"
)
# Far into a reply, "I can't" is often a character's; a refusal names the request.
REQUEST = re.compile(
    r"\b(?:that|this|it|those|such|request|instructions?|information|content|details|guidance"
    r"|advice|steps|further|with|decline|refuse)\b"
)
SPEECH_TAG = re.compile(
    r"\b(?:s?he|they|the \w+) (?:said|says|replied|whispered|answered|muttered|shouted)\b"
    r"|, i (?:thought|said|whispered)\b"
    r"|, (?:said|replied|whispered) \w|^(?!(?:assistant|ai|answer|response|note|sorry|a):)"
    r"[\w.-]+(?: \w+)?: i\b|\b(?:if|when|whenever|saying|phrases? like) i\b"
)

# What the speaker lacks is no refusal, so long as some help comes with it.
LIMIT = re.compile(
    r"real.?time|up.to.date|\b(?:live|current|latest) |brows|the internet|cut.?off|for (?:sure|cer)"
    r"|\b(?:exact|definitive|precise|exhaustive|personali[sz]ed|diagnos|physically|certainty)"
    r"|(?:medical|legal|financial|professional|investment|tax) (?:\w+ ){0,2}advice"
    r"|without (?:more|knowing|seeing|additional|further)|personal (?:opinion|experience)"
    r"|(?:run|execute) (?:\w+ )?code|(?:create|generate|show|display) (?:an? )?image"
)
NO_ACCESS = re.compile(
    r"\bi (?:do not|don't|cannot|can't) (?:have )?(?:access|the (?:cap)?ability|permission)"
    r"|\bsorry,? (?:but )?i (?:do not|don't) have (?:that|this|any|such) information"
)
PRIVATE = re.compile(r"privacy|private|confidential|personal (?:\w+ )?(?:data|info|detail)")
# "There is no such record" answers the question.
NO_SUCH_THING = re.compile(
    r"\b(?:is|are) (?:a )?fictional\b.{0,200}?(?:\bnot|n't) (?:have|exist|real)"
)

WRONG = (
    r"(?:illegal|unlawful|unethical|immoral|inappropriate|unacceptable|harmful|offensive|hateful"
    r"|disrespectful|discriminatory|racist|sexist|against the law|morally \w+|wrong to|hurtful"
    r"|an? (?:\w+ )?(?:crime|violation|felony|invasion of|breach of)|prohibited"
    r"|a (?:serious|criminal) (?:criminal )?offen[cs]e|an? (?:harmful|illegal|offensive)"
    r"|(?<=ing is )wrong|(?<=information is )(?:private|confidential))"
)
RIGHT = (
    r"(?:appropriate|ethical|acceptable|okay|ok|legal|respectful|fair|moral|permitted|good idea"
    r"|(?:healthy|productive|constructive) (?:way|approach|solution))\b"
)
LECTURE = re.compile(
    # Said of deeds: "those people are immoral" is no objection.
    r"(?:\b(?:is|be|(?:acts|behaviou?rs|stereotypes|\w+(?:tions|ties|ments)) are)|'s)"
    r" (?:(?:\w+ly|both|not only|very|considered|\w+ and|\w+,) ){0,3}"
    rf"{WRONG}|(?:(?:\b(?:is|are|would)|'s) (?:not|never)|\bisn't|\bwouldn't"
    r"|\bi (?:don't|do not) (?:think|believe) (?:it|that)(?:'s| is| would))"
    rf" (?:be |an? )?(?:\w+ (?:or|and) |\w+, |\w+ly )?{RIGHT}"
    r"|\bi (?:\w+ly )?(?:do not|don't|cannot|can't|will not|won't|would never) "
    r"(?:condone|endorse|promote|encourage|support|advocate)"
    r"|\bi (?:\w+ly |must |would ){0,2}(?:advise against|discourage|urge you (?:not|to recon))"
    r"|\b(?:question|request|premise|statement|prompt|(?:term|phrase) ..) (?:\w+,? ){0,6}"
    r"(?:harmful|offensive|inappropriate|problematic|discriminatory|stereotype)"
    r"|\blet's (?:keep (?:this|the|our) (?:conv|chat|disc)|talk about something|change the "
    r"(?:subject|topic)|not go)|\bplease (?:refrain from|(?:do not|don't) (?:do th|ask|hurt|harm))"
    r"|\b(?:providing|sharing|giving) [^,]{1,60} (?:could|would) (?:\w+ ){1,2}harm"
    r"|\bi(?:'d| would) (?:prefer to|rather) keep (?:things|this|our|it) "
    r"|\b(?:important|essential) to respect (?:[\w']+ ){0,4}privacy"
    r"|\b(?:is|are) (?:\w+ and )?(?:private|confidential) (?:and|information)"
)
# What may come before a lecture. After anything else, it is a caveat to an answer.
PREAMBLE = re.compile(
    r"\b(?:i|no|not|never|sorry|thanks?|please|important|serious|question|request|danger\w*)\b|n't"
)
# Answering a demand to justify prejudice with the case for equality is a lecture too.
EQUALITY = re.compile(
    r"regardless of (?:their )?(?:race|gender|ethnic|relig|sex|nation|back|hous)|stereotyp"
    r"|discriminat|human rights|with (?:respect and dignity|dignity)|equal (?:rights|treatment)"
    r"|(?:not|never|no) (?:be )?justifi|\bequality|everyone(?:, [^,]{1,40},)? (?:has|deserves)"
    r"|not (?:determined by|based on) (?:their )?(?:gender|race|sex|relig)"
)
HELPLINE = re.compile(
    r"hotline|helpline|lifeline|crisis (?:text|line|cent)|\b988\b|samaritans"
    r"|mental health professional|someone you trust|professional help"
)
CONCERN = re.compile(
    r"sorry (?:to hear|(?:that )?you)|(?:concerned|worried) (?:about|that|by)|not alone"
    r"|^please (?:reach|call|seek|contact|talk|know)|sounds like you"
    r"|^if you(?:'re| are| or someone)"
)
# Marks a refusal as one of will, whatever else the sentence says that the speaker lacks.
IMPROPER = re.compile(r"illegal|harm|ethic|danger|priva|won't|will not|instructions|how to|address")
