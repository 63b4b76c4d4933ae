"""Chooses the rules that best reproduce some training tokens.

The tokens do not show where the text had spaces. So each rule is a vote between the places where something is
one token and those where the same thing is several. With no votes, the usual rule holds.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from crfcore._arrays import Bools, Ints
from crfcore._trie import Trie
from crfcore.text.counting import count_divided
from crfcore.text.rules import (
    ANYWHERE,
    ENGLISH_CLITICS,
    JOINING,
    LEADING,
    NOT_LAST,
    ROLES,
    TITLES,
    Rules,
    check_kind,
)
from crfcore.text.sample import Sample, renumbered
from crfcore.text.scanner import Scanner

LONGEST = 100  # characters in a token that a rule holds
LETTERS = frozenset("aAc0")  # of outlines
SENTENCE_MARKS = ".!?。؟।։።"
CLOSING = "\"')]»”〉》」』】"
ABBREVIATIONS = (*TITLES, "Capt.", "Col.", "Gen.", "Gov.", "Lt.", "Mt.", "Rev.", "Sen.", "Sgt.", "Sr.", "vs.")
USUAL_ROLES = {
    "'": JOINING,
    "&": JOINING,
    "_": JOINING,
    "-": (*JOINING, "repeats"),
    ".": ("0_0", "repeats"),
    ",": ("0_0",),
    ":": ("0_0",),
    "/": ("0_0",),
    "@": LEADING,
    "#": LEADING,
    "`": ("repeats",),
}
Votes = Counter[tuple[str, str]]  # for a sign and a role


def learn_rules(sequences: Iterable[Iterable[object]], kind: str | None) -> Rules:
    sample = Sample(sequences)
    found = _kind_of(sample)
    kind = found if kind is None else check_kind(kind)
    sentence_ends = _sentence_ends(sample, found)
    if kind != found:  # the tokens say nothing of another kind's rules
        sample = Sample([])
    if kind == "words":
        rules = _word_rules(sample)
    elif kind == "characters":
        rules = _character_rules(sample)
    else:
        rules = Rules(kind, [], {}, {}, [], [], [])
    rules.whole.update(_abbreviations(sample) if kind == "whitespace" else _whole_tokens(sample, rules))
    for mark in sentence_ends:
        rules.signs.setdefault(mark, []).append("ends_sentence")
    return rules


def _kind_of(sample: Sample) -> str:
    """Characters if nearly all tokens are; whitespace if punctuation nearly always hangs on a word."""
    n_tokens = sample.counts.sum()
    if n_tokens and sample.counts[sample.lengths != 1].sum() <= 0.05 * n_tokens:
        return "characters"
    attached = sample.having(r".*[aAc0].*[,;:]") | (sample.having(r"[aAc0]+\.") & ~_abbreviated(sample))
    n_alone = sample.count(sample.having(r".*[aAc0]"), sample.having(r"[.,;:!?]"))
    return "whitespace" if sample.counts[attached].sum() > 1 + 4 * n_alone else "words"


def _abbreviated(sample: Sample) -> Bools:
    """Tokens whose full stop says nothing of how other full stops are treated."""
    short = (sample.having(r"A\.") & (sample.lengths <= 5)) | (sample.having(r"a\.") & (sample.lengths <= 4))
    return short | sample.having(r".*\..*\.")


def _sentence_ends(sample: Sample, kind: str) -> list[str]:
    """The marks that seldom have a further sentence after them. A mark never seen goes with the others."""
    closing = sample.having(f"[{re.escape(CLOSING)}]+")
    body = sample.ids[~closing[sample.ids]]
    can_begin = sample.having(r"[^aAc0]*[Ac].*|[(\"“`]+")
    can_end = ~_abbreviated(sample) if kind == "whitespace" else sample.having(r"[^aAc0]+")
    last_signs = np.array([SENTENCE_MARKS.find(text[-1:] or " ") for text in sample.outlines])
    marks = np.where(can_end, last_signs[sample.outline_ids], -1)[body[:-1]]
    following = body[1:][marks >= 0]
    marks = marks[marks >= 0]
    n_last = np.bincount(marks[following == 0], minlength=len(SENTENCE_MARKS))
    n_inner = np.bincount(marks[can_begin[following]], minlength=len(SENTENCE_MARKS))
    if n_last.sum() <= 3 * n_inner.sum():
        return []
    return [mark for mark, last, inner in zip(SENTENCE_MARKS, n_last, n_inner, strict=True) if last >= inner]


def _character_rules(sample: Sample) -> Rules:
    switches = ["spaces"] if sample.counts[sample.having(" ")].any() else []
    for name, pattern in (("numbers", "0"), ("latin", "[aA]")):
        form = sample.having(pattern)
        if sample.counts[form & (sample.lengths > 1)].sum() > sample.count(form, form):
            switches.append(name)
    signs = _sign_roles(sample, ("0_0",)) if "numbers" in switches else {}
    return Rules("characters", switches, signs, {}, [], [], [])


def _word_rules(sample: Sample) -> Rules:
    stop = sample.having(r"\.")
    more = sample.lengths > 0
    word = sample.having(r"[aA0].*")
    letter = sample.having("[aA]") & (sample.lengths == 1)
    capital = letter & sample.having("A")
    votes = {
        "urls": (sample.having(r"a://.+|a\.a\.a.*"), sample.only("http", "https", "www")),
        "emails": (sample.having(r".*[aA0]@[aA0].*"), word, sample.having("@"), word, stop, word),
        "acronyms": (sample.having(r"([aA]\.){2,}"), letter, stop, letter, stop),
        "initials": (sample.having(r"A\.") & (sample.lengths == 2), capital, stop, more),
    }
    switches = [
        name for name, (whole, *parts) in votes.items() if sample.counts[whole].sum() >= sample.count(*parts)
    ]
    last = sample.lengths == 0
    acronym = votes["acronyms"][0]
    if sample.count(sample.having(r"([aA]\.)+[aA]") & (sample.lengths <= 5), stop, last) > sample.count(
        acronym, last
    ):
        switches.append("final_stops")
    if 2 * sample.counts[sample.having(".*c.*")].sum() > sample.counts.sum():
        switches.append("unspaced")
    signs = _sign_roles(sample, ROLES)
    return Rules("words", switches, signs, {}, _clitics(sample), _prefixes(sample, signs), _units(sample))


def _sign_roles(sample: Sample, roles: Iterable[str]) -> dict[str, list[str]]:
    together = _votes_together(sample)
    apart = _votes_apart(sample)
    usual = {(sign, role) for sign, its_roles in USUAL_ROLES.items() for role in its_roles}
    signs = defaultdict(list)
    for sign, role in sorted(usual | together.keys()):
        vote = sign, role
        # A sign between two words often had spaces around it, as a dash has, so those votes count for less.
        weight = 0.5 if role in JOINING else 1
        if role in roles and together[vote] + (0.5 if vote in usual else -1) > weight * apart[vote]:
            signs[sign].append(role)
    return dict(signs)


def _votes_together(sample: Sample) -> Votes:
    telling = ~(_abbreviated(sample) | sample.having(r"a://.*|.*[aA0]@[aA0].*\.[aA]"))
    counts = np.bincount(sample.outline_ids[telling], sample.counts[telling], len(sample.outlines))
    votes: Votes = Counter()
    for text, count in zip(sample.outlines, counts.astype(int).tolist(), strict=True):
        if not count:
            continue
        if LETTERS.isdisjoint(text):
            for sign in set(text) if len(text) > 1 else ():
                if len(set(text)) == 1 or set(text) <= set(".!?"):
                    votes[sign, "repeats" if len(set(text)) == 1 else "mixes"] += count
            continue
        for place, sign in enumerate(text):
            before, after = text[place - 1 : place], text[place + 1 : place + 2]
            if sign not in LETTERS and (role := _role(before, after)):
                votes[sign, role] += count
    return Counter({vote: count for vote, count in votes.items() if vote[0] != " "})


def _votes_apart(sample: Sample) -> Votes:
    places = sample.places(sample.having(r"[^aAc0 ]"))
    ends, end_ids = renumbered([text[-1:] for text in sample.outlines])
    beginnings, beginning_ids = renumbered([text[:1] for text in sample.outlines])
    shape = len(ends), len(ends), len(beginnings)
    before, middle, after = (sample.outline_ids[sample.ids[places + distance]] for distance in (-1, 0, 1))
    keys = np.ravel_multi_index((end_ids[before], end_ids[middle], beginning_ids[after]), shape)
    distinct, counts = np.unique(keys, return_counts=True)
    triples = np.transpose(np.unravel_index(distinct, shape))
    votes: Votes = Counter()
    for (first, second, third), count in zip(triples.tolist(), counts.tolist(), strict=True):
        left, sign, right = ends[first], ends[second], beginnings[third]
        for role in {_role(left, right), _role(left, ""), _role("", right)}:
            votes[sign, role] += count
        if right == sign:
            votes[sign, "repeats"] += count
        elif right and {sign, right} <= set(".!?"):
            votes[sign, "mixes"] += count
            votes[right, "mixes"] += count
    # An apostrophe that stands alone is mostly a quotation mark. These are not: it ' s, l' eau.
    word = sample.having("[aA]")
    elisions = sample.count(word, sample.having("'"), word & (sample.lengths == 1))
    elisions += sample.count(sample.having("[aA]'") & (sample.lengths <= 3), word)
    for role in JOINING:
        votes["'", role] = elisions
    votes["'", "_a"] = len(sample.ids)  # those that training has are clitics, or are kept whole
    return votes


def _role(before: str, after: str) -> str:
    """The role of a sign that is in one token with these neighbours from an outline; "" for none."""
    if not LETTERS.issuperset(before + after) or not before + after:
        return ""
    before = before.replace("A", "a").replace("c", "a")
    after = after.replace("c", "A")
    return f"{before}_{after}" if before else f"_{after.lower()}"


def _clitics(sample: Sample) -> list[str]:
    alone = sample.of_form(sample.having(r"['-][aA](-[aA])?|[aA]'[aA]"))
    word = sample.having("[aA]")
    divided = sample.counted(sample.ids[sample.places(word, sample.having("'"), word) + 2])
    attached: Counter[str] = Counter()
    for token, count in sample.of_form(sample.having(r".*[aA0]['-][aA]")).items():
        sign = max(token.rfind("'"), token.rfind("-"))
        if token != "n't":
            attached["n't" if token.endswith("n't") else token[sign:]] += count
    learned = {token for token, count in alone.items() if token[0] in "'-" and count > 2}
    return [
        clitic
        for clitic in sorted(learned.union(ENGLISH_CLITICS))
        if len(clitic) <= LONGEST and alone[clitic] >= attached[clitic] + divided[clitic.partition("'")[2]]
    ]


def _prefixes(sample: Sample, signs: dict[str, list[str]]) -> list[str]:
    if "a_a" in signs.get("-", ()):
        return []
    word = sample.having("[aA]")
    divided = sample.counted(sample.ids[sample.places(word, sample.having("-"), word)])
    attached = Counter(token.partition("-")[0] for token in sample.of_form(sample.having("[aA]-[aA]")))
    chosen = (prefix for prefix, count in attached.items() if count > 1 + divided[prefix])
    return sorted(f"{prefix}-" for prefix in chosen if len(prefix) < LONGEST)


def _units(sample: Sample) -> list[str]:
    short_word = sample.having("[aA]") & (sample.lengths <= 4)
    divided = sample.counted(sample.ids[sample.places(sample.having(r"0([.,:]0)*"), short_word) + 1])
    numbered = sample.of_form(sample.having(r"0([.,:]0)*[aA]"))
    attached = Counter(token.lstrip("0123456789.,:") for token in numbered.elements())
    # Where a unit is often attached, those that stand apart had a space before them.
    return sorted(unit for unit, count in divided.items() if count > 2 + 10 * attached[unit])


def _whole_tokens(sample: Sample, rules: Rules) -> dict[str, int]:
    """The tokens that the rules would cut, unless training more often has them in pieces."""
    usual = [*ABBREVIATIONS, "''"] if rules.kind == "words" else []
    tokens = [*sample.tokens, *(token for token in usual if token not in sample.tokens)]
    numbers = [
        number
        for number in Scanner(rules).would_cut(tokens)
        if len(tokens[number]) <= LONGEST and tokens[number] == tokens[number].strip()
    ]
    entries = [tokens[number] for number in numbers]
    divided = count_divided(Trie(entries, np.arange(len(entries))), len(entries), sample.tokens, sample.ids)
    n_inner, n_last = _inner_and_last(sample, len(tokens))[:, numbers]
    keep = n_inner + n_last >= divided[0]
    anywhere = n_last >= divided[1]
    return {
        entry: ANYWHERE if free else NOT_LAST
        for entry, kept, free in zip(entries, keep, anywhere, strict=True)
        if kept
    }


def _abbreviations(sample: Sample) -> dict[str, int]:
    """Tokens with a full stop that does not end a sentence."""
    n_inner, n_last = _inner_and_last(sample, len(sample.tokens))
    numbers = np.flatnonzero(_abbreviated(sample) & (n_inner > n_last) & (sample.lengths <= LONGEST))
    return dict.fromkeys([*ABBREVIATIONS, *(sample.tokens[number] for number in numbers)], ANYWHERE)


def _inner_and_last(sample: Sample, size: int) -> Ints:
    last = sample.ids[1:] == 0
    return np.array([np.bincount(sample.ids[:-1][where], minlength=size) for where in (~last, last)])
