"""The `wmdl` command."""

import sys
from collections.abc import Sequence
from importlib import import_module

from wmdl.cli.arguments import parse_arguments
from wmdl.exceptions import Argument, Explained
from wmdl.report.characters import printable

_OPTIONS = {
    "X_target": "target-file",
    "sample_weight": "weights",
    "Z": "z",
}  # the others have the library's names


def as_option(argument: Argument) -> str:
    """Spell an argument of the library as the command's option."""
    option = "--" + _OPTIONS.get(argument.name, argument.name).replace("_", "-")
    return (
        option
        if argument.value is None or argument.value is True
        else f"{option} {argument.value!r}"
    )


def in_command_terms(problem: object) -> str:
    """The text of an error or a warning, naming options in place of arguments."""
    return problem.message.reworded(as_option) if isinstance(problem, Explained) else str(problem)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    options = parse_arguments(argv)
    try:
        # Imported only now, so that --help need not wait for pandas.
        summary = printable(import_module(f"wmdl.cli.{options.command}").run(options))
    except (ValueError, OSError) as error:
        line = " ".join(in_command_terms(error).splitlines())
        print(f"wmdl: error: {printable(line)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("wmdl: interrupted.", file=sys.stderr)
        return 130
    encoding = sys.stdout.encoding or "utf-8"
    print(summary.encode(encoding, "replace").decode(encoding))
    return 0
