"""``crfcore train``"""

import time
from argparse import ArgumentParser, Namespace
from typing import Any

from crfcore.cli import arguments, training
from crfcore.cli.console import counted, say
from crfcore.cli.data import labels_of, read_for
from crfcore.cli.retagging import change_scheme
from crfcore.cli.scores import score_estimator, summary
from crfcore.cli.streams import check_output
from crfcore.cli.tuning import tune
from crfcore.features.template import Template
from crfcore.io.corpus import Corpus, input_of
from crfcore.io.text import STANDARD_STREAM
from crfcore.models.hmm.recipe import EMISSIONS
from crfcore.schemes import SCHEMES, detect

_OPTIONS = (
    "n_states",
    "emissions",
    "c1",
    "c2",
    "max_iterations",
    "tokens",
    "template",
    "lexicon",
    "clusters",
    "vectors",
    "encoder",
    "phrases",
)
_FILE_PARAMETERS = ("template", "lexicon", "clusters", "vectors", "phrases")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="labelled data, or - for standard input")
    add("-o", "--output", required=True, metavar="MODEL", help="the model file to write")
    add("--model", choices=training.MODELS, default="crf", help="default: crf")
    add("--scheme", type=_scheme, help=f"learn the tags as {', '.join(SCHEMES)}, or 'none' for no constraint")
    add("--cv", type=arguments.positive, metavar="K", help="also cross-validate, in K folds")
    training.add_arguments(parser)
    training.add_settings(parser, "any parameter")

    add = parser.add_argument_group("outside knowledge, which is saved with the model").add_argument
    add("--lexicon", metavar="FILE", action="append", help="a dictionary of words or names; may be repeated")
    add("--clusters", metavar="FILE", help="word clusters, such as Brown's")
    add("--vectors", metavar="FILE", help="word vectors, in the text format of word2vec or GloVe")
    add("--encoder", metavar="NAME", help="a Hugging Face model, or its folder; it is pinned, not saved")
    add("--phrases", metavar="FILE", help="texts that always come back whole, with their types")

    add = parser.add_argument_group("the HMM").add_argument
    add("--states", dest="n_states", type=arguments.positive, metavar="N", help="to learn without labels")
    add("--emissions", choices=EMISSIONS, help="default: gaussian for numbers, and categorical for tokens")

    add = parser.add_argument_group("the CRF").add_argument
    add("--c1", type=float, help="the L1 penalty, which makes the model smaller")
    add("--c2", type=float, help="the L2 penalty")
    add("--tune", action="store_true", help="choose c1 and c2 on --dev, or on a tenth of DATA")
    add("--max-iterations", type=arguments.positive, metavar="N", help="default: until it converges")
    add("--template", metavar="FILE", help="CRF++ feature templates, in place of the built-in features")
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    if args.output == STANDARD_STREAM:
        raise ValueError("the model must be written to a file")
    settings = _settings(args)
    if args.tune and (args.model != "crf" or settings.get("algorithm", "lbfgs") != "lbfgs"):
        raise ValueError("--tune chooses c1 and c2, which only the CRF has, with its default algorithm")
    if args.tune and args.cv:
        raise ValueError(
            "--cv scores given settings; run --tune first, and pass the --c1 and --c2 that it chose"
        )

    everything = _read(args, has_states="n_states" in settings)
    corpus = training.for_model(args.model, everything)
    if corpus is not everything:
        say(f"the model {args.model} takes only the tokens, not the features")
        args.feature_columns = []  # for the development data
    scheme = None if args.scheme == "none" else args.scheme or detect(corpus.y)
    if scheme and args.scheme:
        change_scheme(corpus, scheme)
    dev = None
    if args.dev:
        dev = read_for(input_of(corpus), labels_of(corpus), args.dev, args, names=corpus.input_names)
        if scheme and args.scheme:
            change_scheme(dev, scheme)

    estimator = training.make(args.model, corpus, args.scheme or scheme, args, settings)
    if args.cv:
        check_output(STANDARD_STREAM, args.data, args.dev)
        training.cross_validate(estimator, corpus, dev, args.cv)
    started = time.perf_counter()
    if args.tune:
        estimator = tune(estimator, corpus, dev, set(settings), args.seed)
    else:
        training.fit(estimator, corpus, dev, "training")
    seconds = time.perf_counter() - started
    model = estimator._fitted()
    model.conventions = model.conventions._replace(columns=corpus.input_names)
    estimator.save(args.output)
    passes = f" and {counted(estimator.n_iter_, 'iteration')}" if estimator.n_iter_ and not args.tune else ""
    say(f"wrote {args.output} after {seconds:.1f} s{passes}")
    if dev is not None:
        say(f"development data: {summary(score_estimator(estimator, dev))}")


def _read(args: Namespace, *, has_states: bool) -> Corpus:
    try:
        corpus = training.read_training(args.data, args, labels_optional=has_states)
    except ValueError as error:
        if args.model == "hmm" and not has_states and "--label-column" in str(error):
            raise ValueError(f"{error}. To learn without labels, add --states N") from None
        raise
    if not corpus.y and (args.model != "hmm" or not has_states or args.dev or args.cv):
        raise ValueError("data with no labels needs --model hmm --states N, and neither --dev nor --cv")
    return corpus


def _settings(args: Namespace) -> dict[str, Any]:
    """The estimator's parameters that the options name. No output may be one of their files."""
    settings = {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}
    settings |= dict(args.set)
    given = [settings.get(name) for name in _FILE_PARAMETERS]
    paths = [path for value in given for path in (value if isinstance(value, list) else [value])]
    for output in (args.output, settings.get("model_filename")):
        check_output(output, args.data, args.dev, *(path for path in paths if isinstance(path, str)))
    if isinstance(settings.get("template"), str):
        settings["template"] = Template.from_file(settings["template"], args.encoding)
        if settings.get("all_possible_states"):  # CRF++'s weights, of which the transitions are all too
            settings.setdefault("all_possible_transitions", True)
    return settings


def _scheme(text: str) -> str:
    return "none" if text.lower() == "none" else arguments.scheme(text)
