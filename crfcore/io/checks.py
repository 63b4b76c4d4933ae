"""The checks on labels and on segmentation, which the corpus of every format goes through."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from crfcore.io.corpus import Corpus, Options, tokens_of
from crfcore.io.dialect import advice
from crfcore.io.text import excerpt, fault, place
from crfcore.io.tokens import UNSPACED
from crfcore.schemes.spelling import spelling_of, split_tag

# Below these sizes, real labels can be all alike or all different.
_FEW_TOKENS = 10
_FEW_LABELS = 30


def settle_labels(name: str, corpus: Corpus, given: Options, is_sample: bool = True) -> None:
    """Name numbered labels, and refuse what cannot be labels. `given` is the user's part of the dialect."""

    def refusal(label: object, problem: str) -> ValueError:
        return fault(name, _line_of(corpus, label), problem)

    if given.label_names is not None:
        # A label that is a name already, and no such number, stays.
        names: dict[str | int, str] = {label: label for label in given.label_names}
        names |= {key: label for n, label in enumerate(given.label_names) for key in (n, str(n))}
        try:
            corpus.y = [[names[label] for label in labels] for labels in corpus.y]
        except KeyError as error:
            problem = f"is not among the {len(given.label_names)} label names, which count from 0"
            raise refusal(error.args[0], f"the label {excerpt(error.args[0])} {problem}") from None
    counts = Counter(chain.from_iterable(corpus.y))
    for label in counts:
        if label == "" or type(label) is not type(next(iter(counts))):
            raise refusal(label, "the label is missing" if label == "" else "numbers and strings are mixed")

    spelling = spelling_of(counts)
    tags = {label: tag for label, _ in counts.most_common() if (tag := split_tag(label, spelling))}
    strays = [label for label in counts if label not in tags]
    typed = sum(counts[label] for label in tags if tags[label][1])
    # One `0` or `b-PER` among tags would turn them all into plain labels that mark no entities.
    if given.label_column is None and strays and typed >= 2 * sum(map(counts.__getitem__, strays)):
        remedy = f"If it is meant, add {advice('label_column', corpus.label_key or corpus.label_column or 0)}"
        problem = f"the label {excerpt(strays[0])} is not a tag like the others (O, B-X, I-X)"
        raise refusal(strays[0], f"{problem}. {remedy}")
    usual: dict[str, str] = {}
    for label, _ in counts.most_common():
        kind = tags[label][1] if label in tags else str(label)
        other = usual.setdefault(unicodedata.normalize("NFKC", kind).casefold().rstrip("."), kind)
        if other != kind and (label in tags or len(other) > 3):  # case matters in short tags, such as Ng
            twins = f"{kind!r} and {other!r} count as two {'entity types' if label in tags else 'labels'}"
            warnings.warn(f"{name}, {place(_line_of(corpus, label))}: {twins}", stacklevel=2)
            break
    chosen = corpus.label_key is not None or corpus.label_column is not None
    are_known = set(map(str, strays)) <= set(given.known_labels)
    if chosen and is_sample and not given.predictions and not are_known:
        _check_variety(name, corpus, len(counts), guessed=given.label_column is None)


def _line_of(corpus: Corpus, label: object) -> int:
    return corpus.line_of(list(chain.from_iterable(corpus.y)).index(label))


def _check_variety(name: str, corpus: Corpus, n_labels: int, guessed: bool) -> None:
    n_tokens = sum(map(len, corpus.y))
    n_words = len(set(chain.from_iterable(map(tokens_of, corpus.X)))) if n_labels > _FEW_LABELS else n_tokens
    if n_tokens >= _FEW_TOKENS and n_labels in (1, n_tokens):
        problem = "has a single value" if n_labels == 1 else "has as many values as there are tokens"
    elif guessed and n_labels > max(_FEW_LABELS, 0.8 * n_words):
        problem = f"has {n_labels} values for {n_words} distinct tokens"
    else:
        return
    where = corpus.taken.rpartition("labels from ")[2]
    raise ValueError(
        f"{name}: {where} {problem}, so it does not hold labels. "
        "Choose them with --label-column (label_column= in Python)"
    )


def is_unsegmented(texts: Sequence[str]) -> bool:
    """Whether most of these texts are runs of Chinese, or the like, with no spaces between their words."""
    lines = [words for text in texts[:200] if (words := text.split())]
    runs = [words for words in lines if len(words) == 1 and re.search(f"[{UNSPACED}]{{5}}", words[0])]
    return 2 * len(runs) > len(lines)


def check_segmentation(name: str, corpus: Corpus, options: Options) -> None:
    """Text that is split at its spaces must have some."""
    is_text = corpus.table is None and (options.token_column is None or not options.labelled)
    if is_text and options.tokens in ("words", "whitespace") and is_unsegmented(corpus.texts or ()):
        remedy = "segment the text first, or train with --tokens characters"
        warnings.warn(f"words are wanted, but {name} has no spaces between them; {remedy}", stacklevel=2)
