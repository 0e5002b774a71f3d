"""Write reference.md from the real commands and docstrings: python docs/make_reference.py."""

import inspect
from importlib import import_module
from pathlib import Path

from typer.main import get_command

from labelsieve.cli.app import app
from labelsieve.cli.data_options import OPTIONS as FILE_OPTIONS

# None stands for the module's `__all__`.
API = {
    "labelsieve": None,
    "labelsieve.baselines": None,
    "labelsieve.metrics": "hamming_loss ranking_loss one_error coverage average_precision "
    "micro_f1 macro_f1 all_metrics precision_at_k ndcg_at_k propensities top_k_scorers",
    "labelsieve.noise": "fill_candidates add_false_tags make_over_tagged",
    "labelsieve.splits": "make_folds TagKFold",
    "labelsieve.auditing": "AuditResult read_verdicts review_sheet write_sheet",
    "labelsieve.report": "write_page",
    "labelsieve.io": "predict_file write_table write_cleaned read_probabilities",
    "labelsieve.stats": "friedman critical_difference",
    "labelsieve.plots": None,
    "labelsieve.distributed": None,
    "labelsieve.errors": "InputError TooLargeError MissingExtraError DataWarning",
}
METHODS_OF_ALL = (
    "fit fit_dataset predict predict_sparse tag decision_function confidence top_scores "
    "weigh_features obey score"
)

INTRODUCTION = """# Reference

This page is made from the code by `python docs/make_reference.py`. `labelsieve COMMAND --help` and
Python's `help()` say more.

## Commands

Results go to stdout, or to `-o`. Notes and progress go to stderr. Every command takes `--verbose`,
which also says how the work is done. The exit code is 0 after success, 1 if `check` fails, 2 after
bad input, 130 after Ctrl-C, and 143 after SIGTERM.
"""


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def options_table(options):
    def row(option):
        words = [", ".join(sorted(option.opts, key=len))]
        words += [] if option.is_flag else [option.metavar or "VALUE"]
        has_default = not option.is_flag and option.default is not None
        default = "required" if option.required else str(option.default) if has_default else ""
        return [f"`{' '.join(words)}`", option.help or "", default]

    return table(["Option", "Meaning", "Default"], map(row, options))


def command_sections():
    commands = get_command(app).commands
    for name, command in commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        options = [p for p in command.params if p not in arguments and p.name != "verbose"]
        usage = " ".join([name, *(p.metavar or p.name.upper() for p in arguments)])
        own = [option for option in options if option.name not in FILE_OPTIONS]
        shared = " It takes the [file options](#file-options)." if len(own) < len(options) else ""
        yield f"### {name}\n\n`labelsieve {usage}`\n\n{summary(command.callback)}{shared}\n"
        yield options_table(own) if own else ""
    yield "### File options\n\n[Files](files.md#options) says what is inferred without them.\n"
    yield options_table(p for p in commands["train"].params if p.name in FILE_OPTIONS)


def summary(thing):
    return " ".join(inspect.getdoc(thing).split("\n\n")[0].split())


def api_row(name, thing):
    if inspect.isclass(thing) and not hasattr(thing, "get_params"):
        return [f"`{name}`", summary(thing)]
    signature = inspect.signature(thing)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return [f"`{name}{inspect.Signature(bare)}`", summary(thing)]


def api_sections():
    yield "## Python\n\n### Every method\n"
    tagger = import_module("labelsieve.base").Tagger
    yield table(["Call", "Job"], (api_row(n, getattr(tagger, n)) for n in METHODS_OF_ALL.split()))
    for path, listed in API.items():
        module = import_module(path)
        names = listed.split() if listed else module.__all__
        yield f"### {path}\n"
        yield table(["Name", "Job"], (api_row(name, getattr(module, name)) for name in names))


def reference():
    return "\n".join(filter(None, [INTRODUCTION, *command_sections(), *api_sections()]))


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference())
