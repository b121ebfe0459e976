"""Which entries answer a question. docs/memory.md explains each step."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from qunyou.features.memory import index
from qunyou.features.memory.index import Entry
from qunyou.features.memory.matching import Matcher, Within
from qunyou.features.memory.query import Question
from qunyou.text.tokens import fold, holds, identifiers, is_character, query_terms
from qunyou.text.vectors import MEANING_SHARE

POOL = 50
SPREADING = 30
"""How many of the best lines lend to their neighbours."""
LEADS, LEAD_TERMS, LEAD_POOL, LEAD_SHARE = 2, 8, 20, 0.25
NEIGHBOUR_SHARE, ANSWER_SHARE, OPENING_SHARE = 0.3, 0.5, 0.6
CONVERSATION_SECONDS = 600
NAMED_PERSON, NAMED_TIME, NOTE, QUESTION, BOT = 3.0, 4.0, 1.3, 0.6, 0.7
TOLD_WITHIN_SECONDS = 86400
"""What happened on one day is often told on the next."""
FLOOR = 0.15

Scores = dict[int, float]


def by_words(matcher: Matcher, question: Question, within: Within, pool: int = POOL) -> Scores:
    """Empty unless something matches by more than a stray character."""
    worth = matcher.weigh(question.terms)
    scores = matcher.best(worth, within, pool, deep=True)
    if len(scores) > pool // 2:
        # What the boosts will favour must not have been crowded out already.
        if within.user_id is None and len(question.people) == 1:
            scores |= matcher.best(worth, within._replace(user_id=min(question.people)), pool // 2)
        if question.span and not within.span:
            scores |= matcher.best(worth, within._replace(span=question.span), pool // 2)
    for entry in matcher.exact(question.identifiers, within, pool):
        scores[entry.id] = matcher.score(entry, worth)
    anchored = any(is_about(matcher, entry, question) for entry in matcher.load(scores))
    return scores if anchored else {}


def is_about(matcher: Matcher, entry: Entry, question: Question) -> bool:
    """It has a whole word of the question, or a third of its characters."""
    wanted = question.topic or question.terms
    shared = wanted.keys() & matcher.terms(entry)
    characters = sum(map(is_character, wanted))
    if characters == 0 or any(wanted[term] == 1 for term in shared):
        return bool(shared)
    return 3 * sum(map(is_character, shared)) >= characters


def rank(
    matcher: Matcher,
    question: Question,
    within: Within,
    words: Scores,
    meaning: Mapping[int, float],
    share: float,
) -> list[Entry]:
    """Best first, down to `share` of the best.

    `words` is from `by_words`; `meaning` is from vectors, from 0 to 1.
    """
    scores = _follow_leads(matcher, question, within, words)
    top = max(scores.values(), default=1)
    for entry in matcher.load(meaning):
        extra = top * meaning[entry.id] * MEANING_SHARE / (1 - MEANING_SHARE)
        scores[entry.id] = scores.get(entry.id, 0) + extra
    scores = _spread(matcher, scores)
    least = FLOOR * max(scores.values(), default=0)
    found = [
        (entry, scores[entry.id] * boost(matcher, entry, question))
        for entry in matcher.load(id_ for id_ in scores if scores[id_] >= least or id_ in words)
        if within.admits(entry)
    ]
    return best_first(found, question, share)


def best_first(
    found: Sequence[tuple[Entry, float]], question: Question, share: float = 0
) -> list[Entry]:
    """Whatever has an identifier of the question comes before all that has not."""
    least = share * max((score for _, score in found), default=0)
    keys = {entry: (exactness(entry, question), score, entry.time) for entry, score in found}
    kept = (entry for entry, (exact, score, _) in keys.items() if exact or score >= least)
    return sorted(kept, key=keys.__getitem__, reverse=True)


def exactness(entry: Entry, question: Question) -> int:
    """2 for each identifier that it has, or 1 where that is only part of one, as 1.2 of 1.2.3."""
    if not question.identifiers:
        return 0
    text = fold(entry.text)
    held = [code for code in question.identifiers if holds(text, code)]
    return len(held) + sum(code in identifiers(text) for code in held)


def boost(matcher: Matcher, entry: Entry, question: Question) -> float:
    factor = NAMED_PERSON if entry.user_id in question.people else 1.0
    if question.span and question.span[0] <= entry.time < question.span[1] + TOLD_WITHIN_SECONDS:
        factor *= NAMED_TIME
    if not matcher.is_line(entry):
        return factor * NOTE
    return factor * (QUESTION if is_question(entry.text) else 1) * (1 if entry.user_id else BOT)


def is_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "？", "吗"))


def _follow_leads(matcher: Matcher, question: Question, within: Within, words: Scores) -> Scores:
    """Search again for the rarest words of the best hits: one names what another describes."""
    scores = dict(words)
    for lead in matcher.load(heapq.nlargest(LEADS, words, key=words.__getitem__)):
        terms = query_terms(lead.text[:200])
        new = {t: weight for t, weight in terms.items() if weight == 1 and t not in question.terms}
        worth = matcher.weigh(new, least=2)
        rarest = dict(heapq.nlargest(LEAD_TERMS, worth.items(), key=lambda item: item[1]))
        for id_, score in matcher.best(rarest, within, LEAD_POOL).items():
            if id_ != lead.id:
                share = LEAD_SHARE * score / sum(rarest.values())
                scores[id_] = scores.get(id_, 0) + share * words[lead.id]
    return scores


def _spread(matcher: Matcher, scores: Scores) -> Scores:
    """Lines lend to those around them, so far as the speakers there are taking turns."""
    best = matcher.load(heapq.nlargest(SPREADING, scores, key=scores.__getitem__))
    lenders = [entry for entry in best if matcher.is_line(entry)]
    around = {entry.id + step for entry in lenders for step in range(-4, 5)}
    said, spread = index.speakers(matcher.connection, around), defaultdict(float, scores)
    for entry in lenders:
        window = [said.get(entry.id + step) for step in range(-4, 5)]
        turns = [a[0] != b[0] if a and b else None for a, b in pairwise(window)]
        asks = "?" in entry.text or "？" in entry.text or is_question(entry.text)
        for step in (-2, -1, 1, 2):
            user_id, time = window[4 + step] or ("", 0)
            if abs(time - entry.time) <= CONVERSATION_SECONDS:
                nearby = turns[2 + min(step, 0) : 6 + max(step, 0)]
                taking_turns = nearby.count(True) / (len(nearby) - nearby.count(None) or 1)
                answers = step == 1 and asks and user_id != entry.user_id
                share = (NEIGHBOUR_SHARE + ANSWER_SHARE * answers) * taking_turns
                spread[entry.id + step] += share * scores[entry.id]
            elif step == -2:
                spread[entry.id] += OPENING_SHARE * scores[entry.id]
    return spread
