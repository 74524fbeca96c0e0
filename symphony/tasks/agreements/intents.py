"""Requests to pause or resume in plain English or Chinese.

Only a sentence that is nothing but the request is explicit. One that aims such a verb at the task in any other way
is unclear. The verb alone proves nothing: tasks are also about pause buttons and resumed uploads.
"""

from __future__ import annotations

import re
import unicodedata

from symphony.tasks import wire

MAX_SENTENCE_CHARACTERS = 400

_MENTION = re.compile(r"paus|resum|stop|halt|suspend|hold|continu|暂停|暫停|停|恢复|恢復|继续|繼續", re.I)
_NOISE = re.compile(r"`[^`\n]*`|<!--[^<\n]*-->|\"[^\"\n]*\"|“[^“”\n]*”|「[^「」\n]*」|@[\w.-]+[,:]?|[*_]")
_SENTENCE = re.compile(r"[^.!?;。\n]+\??")

_TASK = r"(?:(?:work(?:ing)? on )?(?:th(?:is|e) |all )?(?:current )?(?:task|issue|work|working|execution|run|agent))"
_OBJECT = rf"(?:{_TASK}|(?:work(?:ing)? on )?(?:this|it)|everything|things)"
_POLITE = r"(?:(?:ok|okay|yes|thanks|hi|please|pls|kindly|now|let's|you (?:can|may)),? )*"
_CLOSE = r"(?:,? (?:please|now|right now|immediately|for now|again|thanks|thank you))*"
_ZH_TASK = r"(?:(?:这个|這個|该|該|此|本|当前|當前)?(?:任务|任務|工作|执行|執行|运行|運行))"
_ZH_POLITE = r"(?:好的|好|请|請|麻烦|麻煩|你|先|现在|現在|立即|马上|可以|[, ])*"
_ZH_CLOSE = r"(?:一下|吧|了|谢谢|謝謝|[, ])*"
_ZH_PAUSE, _ZH_RESUME = "(?:暂停|暫停|停止|停下|停一下)", "(?:恢复|恢復|继续|繼續)"


def _explicit(strong: str, weak: str, chinese: str, reason: str) -> re.Pattern[str]:
    english = rf"{_POLITE}(?:(?:{strong})(?: {_OBJECT})?|(?:{weak})(?: {_TASK})|please (?:{weak})){_CLOSE}"
    return re.compile(rf"(?:{english}|{_ZH_POLITE}{chinese}(?:一下)?{_ZH_TASK}{{0,2}}{_ZH_CLOSE}){reason}")


# A pause stays a pause when its reason follows; a resume with anything added may be a conditional one.
_PAUSE = _explicit("pause|suspend", "stop|halt", _ZH_PAUSE, r"(?:(?:,? because |, ?(?:i|we) |,我|,因为).*[^?])?")
_RESUME = _explicit("resume|unpause", "continue", _ZH_RESUME, "")

_LEAD = r"(?:^|, |\b(?:maybe|perhaps|please|let's|just|to|we|you|i|i'd|or|and|then|probably|better|not|don't) )"
_LEAD = rf"{_LEAD}(?:(?:should|could|can|might|may|must|will|would) )?"
_WHEN = r"(?:for|until|if|when|once|after|before|later|soon|tomorrow|today|tonight|here|now|yet|or|and|at|unless)\b"
_UNCLEAR = re.compile(
    rf"{_LEAD}(?:pause|resume|unpause|suspend)(?: {_OBJECT})?(?:\??$|,| {_WHEN})"
    rf"|{_LEAD}(?:stop|halt|continue) (?:{_TASK}(?:\??$|,| {_WHEN}))"
    rf"|\b(?:pausing|resuming|pause|resume) th(?:is|e) task\b"
    rf"|(?:\bth(?:is|e) task|^(?:should|can|could|maybe) (?:this|it)) (?:\w+ ){{0,2}}be (?:paused|resumed)"
    rf"|^{_POLITE}(?:stop|halt|hold on|hold off){_CLOSE}\??$|\bput {_OBJECT} on hold|\bdo(?:n't| not) continue\??$"
    rf"|(?:{_ZH_PAUSE}|{_ZH_RESUME})(?:一下)?(?:这个|這個|该|該|此|本|当前|當前)?(?:任务|任務)"
    rf"|(?:暂停|暫停|停一下|恢复执行|恢復執行|继续执行|繼續執行)(?:一下|执行|執行|吧|吗|嗎|呢|了|比较好|[?,])*$"
    rf"|(?:恢复|恢復|继续|繼續)(?:吗|嗎|\?)|(?:再|不要|别|別|要不要|是否)(?:恢复|恢復|继续|繼續)[吧了]?$"
)
_NO_PAUSE = re.compile(
    r"\b(?:don't|do not|never|no need to) (?:pause|stop|suspend)\b|(?<!要)(?:不要|不用|不必|别|別|无需)[暂暫]?停"
)
_HEDGE = re.compile(
    r"\b(?:if|unless|but|only|once|after|when|until|not yet|later|tomorrow|wait|maybe)\b"
    r"|如果|但是|之后|以后|等到|明天|除非|也许"
)


def intent(body: str) -> str | None:
    """`pause`, `resume`, `unclear`, or None for discussion. Quoted text and code are nobody's request."""
    if not _MENTION.search(body):
        return None
    own = "\n".join(line for line in wire.unfenced(body) if not line.lstrip().startswith(">"))
    text = _NOISE.sub(" ", unicodedata.normalize("NFKC", own).lower().replace("’", "'"))
    sentences = (" ".join(sentence.split()) for sentence in _SENTENCE.findall(text))
    found = {_sentence_intent(sentence[:MAX_SENTENCE_CHARACTERS]) for sentence in sentences} - {None}
    if len(found) > 1 or (found == {"resume"} and _HEDGE.search(text)):
        return "unclear"
    return found.pop() if found else None


def _sentence_intent(sentence: str) -> str | None:
    if not _MENTION.search(sentence) or _NO_PAUSE.search(sentence):
        return None
    if _PAUSE.fullmatch(sentence):
        return "pause"
    if _RESUME.fullmatch(sentence):
        return "resume"
    return "unclear" if _UNCLEAR.search(sentence) else None
