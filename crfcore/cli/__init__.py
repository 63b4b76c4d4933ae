"""The ``crfcore`` command. Only the module of the chosen command is imported."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from crfcore.cli.console import is_closed_pipe, say, show, silence

#: Each command's module, which has ``add_arguments(parser)`` and ``run(args)``, and its summary.
COMMANDS = {
    "train": ("train", "learn a model from labelled data"),
    "tag": ("tag", "label text or columns with a model"),
    "eval": ("evaluate", "score a model, or a file of gold and predicted labels"),
    "suggest": ("suggest", "choose the sentences that are most worth labelling next"),
    "audit": ("audit", "list the labels that are likely wrong"),
    "compare": ("compare", "train and score each kind of model on the same data"),
    "inspect": ("inspect", "show a model's settings, sizes and strongest weights"),
    "convert": ("convert", "change the format or the tagging scheme of labelled data"),
}
FAILED, MISUSED, INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"crfcore: error: {message}; see '{self.prog} --help'")
        raise SystemExit(MISUSED)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if sys.stderr is None:  # closed: `print` would put the messages among the results
        sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"crfcore: warning: {message}")
        try:
            _dispatch(list(sys.argv[1:] if argv is None else argv))
        except SystemExit as exit:
            return int(exit.code or 0)
        except KeyboardInterrupt:
            say("crfcore: interrupted")
            return INTERRUPTED
        except OSError as error:
            if is_closed_pipe(error):  # the reader has all it wants
                silence(sys.stdout)
                return 0
            return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except MemoryError:
            return _fail("out of memory")
        except (ValueError, TypeError, ImportError) as error:
            return _fail(str(error))
    return 0


def _dispatch(argv: list[str]) -> None:
    if argv and argv[0] in COMMANDS:
        name, summary = COMMANDS[argv[0]]
        command = import_module(f"crfcore.cli.{name}")
        parser = _Parser(f"crfcore {argv[0]}", description=f"{summary.capitalize()}.", allow_abbrev=False)
        command.add_arguments(parser)
        command.run(parser.parse_intermixed_args(argv[1:]))
        return
    parser = _Parser("crfcore", description="Fast sequence labelling.", allow_abbrev=False)
    parser.add_argument("--version", action="store_true", help="show the version and the backend in use")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    if parser.parse_args(argv).version:
        import crfcore

        show(f"crfcore {crfcore.__version__} ({crfcore.backend()})\n")
    else:
        parser.print_help(sys.stderr)
        raise SystemExit(MISUSED)


def _fail(message: str) -> int:
    say(f"crfcore: error: {message}")
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        silence(sys.stdout)
    return FAILED
