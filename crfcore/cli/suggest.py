"""``crfcore suggest``"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from crfcore.annotation import suggest
from crfcore.cli import arguments
from crfcore.cli.console import counted, say
from crfcore.cli.data import check_format, options_for, read_for
from crfcore.cli.labellings import each_token, entities_in
from crfcore.cli.streams import check_output
from crfcore.io import formats, json_writer
from crfcore.io.corpus import Corpus, texts_of
from crfcore.io.json_records import Record, dig
from crfcore.io.splitting import as_taken_by
from crfcore.io.text import STANDARD_STREAM, name_of
from crfcore.models.tagging import Entity
from crfcore.schemes import marks_entities, to_spans
from crfcore.tagger import Tagger


class Candidate(NamedTuple):
    sequence: Any  # as the model takes it, or raw text
    text: str
    record: Record  # the input's own, or else its line


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add(
        "data",
        metavar="DATA",
        help="unlabelled data, such as text with a sentence a line; - for standard input",
    )
    add("-n", type=arguments.positive, default=50, metavar="N", help="how many to choose (default: 50)")
    add(
        "--labelled",
        action="append",
        default=[],
        metavar="DATA",
        help="labelled data, whose sentences are left out; may be repeated",
    )
    add("-o", "--output", default=STANDARD_STREAM, metavar="FILE", help="default: standard output")
    add(
        "--to",
        choices=json_writer.TOOLS,
        default="doccano",
        help="the tool that will import it (default: doccano)",
    )
    arguments.add_jobs(parser)
    arguments.add_reading(parser, labelled=False)


def run(args: Namespace) -> None:
    check_output(args.output, args.model, args.data, *args.labelled)
    tagger = Tagger(args.model, n_jobs=args.jobs)
    model = tagger._fitted()
    if model.input.name == "attributes":
        raise ValueError(f"{args.model} takes attributes, so there is no text to label")
    names = model.conventions.columns
    wanted = options_for(model.input, model.labels, args.tokens, model.tokenizer)
    format, corpora = formats.scan(
        args.data, args.format, arguments.reading_options(args, labelled=False, input_names=names, **wanted)
    )
    check_format(model.input, format)

    pool, labelled = [], []
    for corpus in as_taken_by(model.input, corpora, name_of(args.data)):
        for candidate in _candidates(corpus):
            if corpus.label_key is not None and dig(candidate.record, corpus.label_key):
                labelled.append(candidate.sequence)
            else:
                pool.append(candidate)
    # The options describe DATA. These files are read by what they show of themselves.
    unaided = Namespace(format=None, tokens=args.tokens, encoding=args.encoding)
    for path in args.labelled:
        labelled += read_for(model.input, model.labels, path, unaided, model.tokenizer, names).X

    chosen = suggest(tagger, [candidate.sequence for candidate in pool], args.n, labelled=labelled)
    records = [_with_guesses(tagger, pool[index], args.to) for index in chosen]
    json_writer.write_records(args.output, records, args.to)
    say(f"{name_of(args.data)}: chose {len(chosen):,} of {counted(len(pool), 'sequence')}")


def _candidates(corpus: Corpus) -> Iterator[Candidate]:
    records = corpus.records or [{"line": line} for line in corpus.lines]
    sequences = corpus.X if corpus.raw else map(list, corpus.X)
    return map(Candidate, sequences, texts_of(corpus), records)


def _with_guesses(tagger: Tagger, candidate: Candidate, tool: str) -> Record:
    sequence, text, record = candidate
    if isinstance(sequence, str):
        entities: Iterable[Entity] = tagger.tag(text, probabilities=False)
    else:
        labels = list(map(str, tagger.predict_single(sequence)))
        read = to_spans if marks_entities(tagger.classes_) else each_token
        entities = entities_in(text, sequence, read(labels))
    spans = [entity[:3] for entity in entities]
    return json_writer.merged(record, json_writer.span_record(tool, text, spans, guessed=True))
