"""What a tokenizer knows. scanner.pyx applies these rules, and learning.py chooses them."""

from typing import NamedTuple

KINDS = ("characters", "words", "whitespace")

# What a sign (a punctuation mark or a symbol) can do. In a role, 0 is a digit, a is a lower-case letter and
# A any other letter; but before the sign, which _ stands for, a is any letter. The scanner has this order.
JOINING = ("a_a", "a_A", "a_0", "0_a", "0_A", "0_0")
LEADING = ("_a", "_0")
TRAILING = ("a_", "0_")
ROLES = (*JOINING, *LEADING, *TRAILING, "repeats", "mixes", "ends_sentence")

SWITCHES = (
    "plain",  # the letters and numbers of version-1 models, and no folding
    "urls",
    "emails",
    "acronyms",  # U.S.A.
    "final_stops",  # the last full stop of a line is cut from an acronym
    "initials",  # the F. of John F. Kennedy
    "unspaced",  # words: Chinese and the like are cut into the longest tokens that are kept whole
    "spaces",  # characters: a space is a token
    "numbers",  # characters: a number is one token
    "latin",  # characters: so is a word in an alphabet with case
)

# Where a token is kept whole.
ANYWHERE = 0
NOT_LAST = 1  # in its line
BEFORE_SPACE = 2  # and not last

ENGLISH_CLITICS = ("n't", "'s", "'m", "'d", "'re", "'ve", "'ll")
TITLES = ("Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St.", "Jr.", "Inc.", "Corp.", "Co.", "Ltd.")


class Rules(NamedTuple):
    kind: str
    switches: list[str]
    signs: dict[str, list[str]]  # each one's roles
    whole: dict[str, int]  # tokens that the other rules would cut
    clitics: list[str]  # endings that are tokens of their own, as 's is; these three are in lower case
    prefixes: list[str]  # beginnings that join what follows, as e- does
    units: list[str]  # words that are cut from a number before them, as pm is


def check_kind(kind: object) -> str:
    if not isinstance(kind, str) or kind not in KINDS:
        raise ValueError(f"tokens must be one of {', '.join(KINDS)}, not {kind!r}")
    return kind


def plain_rules(kind: str) -> Rules:
    """The rules of version-1 models, which must never change."""
    if check_kind(kind) != "words":
        return Rules(kind, ["plain", "spaces"] if kind == "characters" else ["plain"], {}, {}, [], [], [])
    signs = {sign: list(JOINING) for sign in "'’&-"}
    signs |= {"@": list(LEADING), "#": list(LEADING), ".": ["repeats"]}
    signs["-"].append("repeats")
    whole = dict.fromkeys(TITLES, BEFORE_SPACE) | {"``": ANYWHERE, "''": ANYWHERE}
    clitics = [clitic.replace("'", mark) for clitic in (*ENGLISH_CLITICS, "'ſ") for mark in "'’"]
    return Rules(kind, ["plain", "urls", "emails", "acronyms"], signs, whole, clitics, [], [])


def check_rules(rules: Rules) -> None:
    """Refuse rules from a model file that are not as learning makes them."""
    check_kind(rules.kind)
    lists = [rules.switches, rules.clitics, rules.prefixes, rules.units]
    if type(rules.signs) is not dict or type(rules.whole) is not dict:
        raise ValueError("the tokenizer's signs or whole tokens are not a mapping")
    for strings in [*lists, *rules.signs.values()]:
        if type(strings) is not list or not all(type(string) is str and string for string in strings):
            raise ValueError("a part of the tokenizer is not a list of strings")
    if not set(rules.switches) <= set(SWITCHES):
        raise ValueError("the tokenizer has an unknown switch")
    if not all(len(sign) == 1 and set(roles) <= set(ROLES) for sign, roles in rules.signs.items()):
        raise ValueError("the tokenizer has an unknown rule for a sign")
    if not all(type(place) is int and ANYWHERE <= place <= BEFORE_SPACE for place in rules.whole.values()):
        raise ValueError("the tokenizer has an unknown rule for a whole token")
