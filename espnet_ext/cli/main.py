"""Recognise speech from faces, sound and slides."""

import argparse
import atexit
import gc
import importlib
import io
import keyword
import logging
import os
import signal
import sys
from collections.abc import Iterable, Sequence

from espnet_ext.allocator import keep_freed_memory
from espnet_ext.errors import UserError

# Each is a module of this package with add_arguments(parser) and run(args), which makes the heavy imports.
VERBS = (
    "transcribe",
    "subtitles",
    "align",
    "decode",
    "slides",
    "crop",
    "distort",
    "score",
    "rover",
    "submit",
    "report",
    "status",
    "import",
    "label",
    "validate",
    "new",
    "adapt",
    "convert",
    "doctor",
)

# What a shell reports for a program that the signal ended.
INTERRUPTED = 128 + signal.SIGINT
PIPE_CLOSED = 128 + signal.SIGPIPE


def module_of(verb: str) -> str:
    return f"espnet_ext.cli.{verb}{'_' if keyword.iskeyword(verb) else ''}"


def build_parser(verbs: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="avsr", description=__doc__, epilog="avsr VERB --help lists a verb's options."
    )
    verb_parsers = parser.add_subparsers(metavar="VERB", required=True)
    for verb in verbs:
        module = importlib.import_module(module_of(verb))
        description = (module.__doc__ or "").strip()
        verb_parser = verb_parsers.add_parser(
            verb,
            help=description.partition("\n")[0].replace("%", "%%"),  # argparse formats help with %
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(verb_parser)
        verb_parser.set_defaults(run_verb=module.run)
    return parser


def run_verb(argv: Sequence[str]) -> int:
    verbs = argv[:1] if argv and argv[0] in VERBS else VERBS
    args = build_parser(verbs).parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results are read back as tables, which are UTF-8 whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # Our progress is shown; other libraries are heard only when they warn.
    logging.basicConfig(stream=sys.stderr, level=logging.WARNING, format="%(message)s")
    logging.getLogger("espnet_ext").setLevel(logging.INFO)
    keep_freed_memory()
    atexit.register(gc.freeze)  # or Python spends half a second at exit on collecting torch's objects
    return args.run_verb(args)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one verb and return the exit status."""
    try:
        try:
            return run_verb(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain about the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        print("avsr: interrupted", file=sys.stderr)
        return INTERRUPTED
    except (UserError, OSError) as error:
        print(f"avsr: {error}", file=sys.stderr)
        return 1
