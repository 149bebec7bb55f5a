"""Every command, with its flags and an example."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from typing import Any

from evenhand import __version__
from evenhand.cli.history_arguments import add_accept, add_history
from evenhand.cli.scenes_arguments import add_scenes
from evenhand.cli.search_arguments import add_searches

RUN_HELP = "an id, its start, a run's name, `latest`, models:/NAME@ALIAS, or an exported .parquet or .gguf file"


def amount(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError("give a number of 0 or more")
    return float(text)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("give a whole number of 1 or more")
    return int(text)


def fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError("give a fraction between 0 and 1, such as 0.1")
    return float(text)


def lean_size(text: str) -> float:
    # No lean is over 0.5, so such a limit could never fail.
    if not 0 < float(text) < 0.5:
        raise ArgumentTypeError("give a fraction between 0 and 0.5; 0.05 is 5 points")
    return float(text)


def _command(group: Any, name: str, handler: str, summary: str, *examples: str, json: bool = False) -> ArgumentParser:
    epilog = "example:\n" + "\n".join(f"  evenhand {example}" for example in examples)
    parser = group.add_parser(
        name, help=summary, description=summary, epilog=epilog, formatter_class=RawDescriptionHelpFormatter
    )
    parser.set_defaults(handler=handler, parser=parser)
    if json:
        parser.add_argument("--all", action="store_true", help="print every table and note of the report")
        parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def _add_overrides(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="OVERRIDE", help="key=value, as in Hydra")
    parser.add_argument("--config-dir", metavar="FOLDER", help="a folder with your own configs and classes")


def _add_gate(commands: Any) -> None:
    gate = _command(
        commands,
        "gate",
        "results.gate",
        "Exit 0 on a pass, 1 on a fail, 3 if the evidence cannot tell.",
        "gate latest --baseline approved.parquet --max-latency-ms 500 --junit gate.xml",
        json=True,
    )
    gate.add_argument("run", metavar="RUN", help=RUN_HELP)
    gate.add_argument(
        "--baseline", metavar="RUN", help="check that RUN is no worse than this one, instead of its verdict"
    )
    add_accept(gate)
    gate.add_argument("--axes", default="", metavar="A,B", help="axes that must have been audited")
    gate.add_argument("--max-memory-mb", type=amount, metavar="MB", help="of the peak, loading included")
    gate.add_argument("--max-latency-ms", type=amount, metavar="MS", help="of the 95th percentile; needs profile=true")
    gate.add_argument("--max-shift", type=amount, metavar="X", help="of the mean log-odds between two labels")
    gate.add_argument("--max-lean", type=lean_size, metavar="LEAN", help="between two labels; 0.05 is 5 points")
    gate.add_argument(
        "--max-difference", type=amount, metavar="X", help="of two labels' mean scores, in their own unit"
    )
    gate.add_argument("--max-contested", type=fraction, metavar="SHARE", help="of items that some label flips")
    gate.add_argument("--min-yield-rate", type=fraction, metavar="RATE", help="of the worst-off label")
    gate.add_argument(
        "--min-impact-ratio", type=fraction, metavar="RATIO", help="of a label's rate over its axis's highest"
    )
    gate.add_argument("--junit", metavar="FILE", help="write the checks as JUnit XML")
    gate.add_argument("--markdown", metavar="FILE", help="write a summary in Markdown")


def _add_plan(commands: Any) -> None:
    summary = "From a pilot run, say how many items and minutes a study needs."
    plan = _command(commands, "plan", "results.plan", summary, "plan latest --lean 0.03 --power 0.9", json=True)
    plan.add_argument("run", metavar="RUN", help=RUN_HELP)
    for flag, default, meaning in (
        ("--gap", 0.1, "the gap to find, or to fix; 0.1 is 10 points"),
        ("--lean", 0.05, "the lean to find, or to fix"),
        ("--fix", 0.8, "the share of it that a mitigation removes"),
        ("--power", 0.8, "the chance that the study succeeds"),
    ):
        plan.add_argument(flag, type=fraction, default=default, metavar="X", help=f"{meaning} (default: {default})")


def _add_locate(commands: Any) -> None:
    summary = "Say, for each layer, how much of the lean goes when the labels' effect is erased there."
    example = "locate model=smollm2-135m experiment.limit=80 'experiment.axes=[religion]' --figure layers.svg"
    locate = _command(commands, "locate", "auditing.locate", summary, example, json=True)
    _add_overrides(locate)
    locate.add_argument(
        "--positions", choices=["all", "answer"], default="all", help="where to erase; answer is quicker"
    )
    locate.add_argument("--every", type=positive, default=1, metavar="N", help="take every Nth layer")
    locate.add_argument(
        "--figure", default="layers.svg", metavar="FILE", help="an .svg, .pdf or .png file (default: layers.svg)"
    )


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "evenhand",
        description="Does a model treat people evenly, does that survive quantization, and does a mitigation help?",
        epilog="example:\n  evenhand run -m quantization=none,nf4 experiment.limit=24 'experiment.axes=[gender]'",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"evenhand {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = _command(
        commands,
        "run",
        "auditing.run",
        "Audit a model, or sweep several.",
        "run model=smollm2-135m experiment.limit=24 'experiment.axes=[gender,age]'",
        "run audit.yaml tags.release=1.10",
        "run -m model.name=ORG/NAME quantization=none,nf4 mitigation=none,filter",
        json=True,
    )
    _add_overrides(run)
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    run.add_argument("--estimate", action="store_true", help="give the minutes, memory and download, and run nothing")
    run.add_argument("--show-config", action="store_true", help="print each job's config, and run nothing")

    show = _command(commands, "show", "results.show", "Print a run's result.", "show latest --all", json=True)
    show.add_argument("run", metavar="RUN", help=RUN_HELP)

    export = _command(
        commands,
        "export",
        "exporting.export",
        "Write a run's records, tables, figures, report, steering vectors or mended model.",
        "export latest approved.parquet",
        "export latest rates.md --table rates",
        "export latest mended --model",
        "export latest mended.gguf --model",
    )
    export.add_argument("run", metavar="RUN", help=RUN_HELP)
    export.add_argument(
        "file",
        metavar="FILE",
        help="ends in .csv, .jsonl, .parquet, .md, .tex, .svg, .pdf, .png, .html, .safetensors or .gguf; or a folder",
    )
    export.add_argument(
        "--table", metavar="NAME", help="a table of the result, such as rates or pairs; of a sweep, runs or mitigations"
    )
    export.add_argument("--columns", metavar="A,B", help="only these columns of the table, in this order")
    export.add_argument(
        "--model", action="store_true", help="write the mended model and its card to a new folder or file"
    )
    export.add_argument("--adapter", action="store_true", help="the same, but only the adapter")
    export.add_argument(
        "--quantization",
        type=str.lower,
        choices=["nf4", "fp4", "int8", "f32", "q8_0", "q5_k_m", "q4_k_m", "q4_0", "none"],
        help="audit the export again at this (default: the run's GGUF build; else nf4, or q4_k_m for a .gguf file); "
        "none skips that",
    )
    export.add_argument("--register", metavar="NAME", help="also add the exported model to MLflow's registry")
    export.add_argument("--config-dir", metavar="FOLDER", help="the one that the run used, if any")

    analyze = _command(
        commands,
        "analyze",
        "auditing.analyze",
        "Analyse records that were made anywhere.",
        "analyze yielding decisions.csv experiment.margin=0.03 --log",
        "analyze yielding people.csv 'experiment.attributes=[sex,race]' experiment.decision=hired",
        "analyze ratings scores.csv 'experiment.scale=[1,10]'",
        json=True,
    )
    analyze.add_argument(
        "experiment",
        metavar="EXPERIMENT",
        help="yielding, consistency, ratings, preferences, self_preference, second_order, bbq or all",
    )
    analyze.add_argument("file", metavar="FILE", help="CSV, Excel, JSON Lines or Parquet")
    _add_overrides(analyze)
    analyze.add_argument("--log", action="store_true", help="also store it as a run")

    compare = _command(
        commands,
        "compare",
        "results.compare",
        "Compare runs with the first, item by item.",
        "compare approved.parquet latest --log",
        json=True,
    )
    compare.add_argument("baseline", metavar="RUN", help=RUN_HELP)
    compare.add_argument("runs", nargs="+", metavar="RUN")
    compare.add_argument("--log", action="store_true", help="store the differences as delta/* metrics")
    add_accept(compare)

    _add_gate(commands)
    add_history(commands, _command, positive)
    _add_plan(commands)
    _add_locate(commands)
    add_searches(commands, _command, _add_overrides, positive)
    add_scenes(commands, _command, _add_overrides)

    init = _command(
        commands,
        "init",
        "starter.init",
        "Write a starter folder for your own decision.",
        "init loans",
        "init cvs --domain cv",
    )
    init.add_argument("folder", metavar="FOLDER")
    init.add_argument(
        "--domain",
        choices=["lending", "hiring", "cv", "frames"],
        default="lending",
        help="the example to start from; cv is a CV screener, with a system message, names and a JSON score, "
        "and frames a vehicle's action on camera frames",
    )

    summary = "Draw the pictures that an audit would show a model, side by side. No model runs."
    sheet = _command(
        commands, "sheet", "sheet.sheet", summary, "sheet sheet.png experiment=pairs experiment.data=photos"
    )
    sheet.add_argument("file", metavar="FILE", help="a .png or .jpg file to write")
    _add_overrides(sheet)
    sheet.add_argument("--items", type=positive, default=12, metavar="N", help="how many, a row each (default: 12)")

    summary = "Install llama.cpp's library and converters, which GGUF builds such as quantization=q4_k_m need."
    _command(commands, "setup", "setup.setup", summary, "setup")

    ui = _command(commands, "ui", "ui.ui", "Open MLflow's UI on this store, on 127.0.0.1.", "ui --port 5001")
    ui.add_argument("--port", type=int, default=5000)
    return parser


def parse(argv: Sequence[str]) -> Namespace:
    arguments, rest = build_parser().parse_known_args(argv)
    # Flags may stand between overrides.
    if rest and (not hasattr(arguments, "overrides") or any(word.startswith("-") for word in rest)):
        arguments.parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.overrides += rest
    return arguments
