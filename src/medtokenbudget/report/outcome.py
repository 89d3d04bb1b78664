"""What a run ends with."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from medtokenbudget.data.official.digests import describe_inputs
from medtokenbudget.evaluation.statistics import HEADLINE
from medtokenbudget.report.recommendation import Recommendation
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import ORIGIN_NOTES, REMEDY, Results, files_of
from medtokenbudget.report.table import Column, Table
from medtokenbudget.report.tables.columns import mean

_NEXT = (
    "These images are synthetic. To run the paper's studies from their downloads:\n"
    "  snakemake --cores 8 all --config study=paper"
)


def headline(results: Results) -> Table:
    """Methods go by their names, which are those of their exported models too."""
    columns: list[Column] = [("Method", lambda name, _: name), ("Budget", lambda _, b: f"{b:g}")]
    columns += [mean(results, m) for m in (*HEADLINE, "gflops") if results.summary[m].notna().any()]
    caption = f"Means over {len(results.seeds)} seed(s), in %. {results.source}"
    return Table.of(caption, columns, results.by_stage())


def advice(found: Recommendation, results: Path) -> Iterator[str]:
    """The recommendation, and how to export its model."""
    yield from found.lines()
    yield from filter(None, [ORIGIN_NOTES.get(found.record["origin"])])
    if not found.record["has_record"]:
        yield f"An earlier release made these figures, and kept no checksum of the model. {REMEDY}"
    model = results / "models" / found.model
    flags = ["--int8"] if found.runtime == "int8" else []
    flags += ["--trust-code"] if (model / "method.py").exists() else []
    if found.runtime == "torch":
        trust = ", trust_code=True" if "--trust-code" in flags else ""
        yield f"In Python:\n  mtb.load_model({str(model)!r}, precision='fp32'{trust})"
    if (found.frontier["model"] == found.model).sum() > 1:
        command = ["mtb", "export", str(model), f"{found.model}.onnx", *flags]
        yield f"To export it:\n  {shlex.join(command)}"
    else:
        yield "It cannot be exported to ONNX; logs/convert says why."


def show_outcome(results: Path, replaced: list[Path], has_paper: bool) -> None:
    """`replaced` are the copies of the models that the run has replaced."""
    report = Report(files_of(results))
    for protocol in report.under.values():
        headline(protocol).show()
    if report.recommendation:
        print(*advice(report.recommendation, results.absolute()), "", sep="\n")
    record = report.provenance
    lines = [describe_inputs(record["data"], record["study"]["pinned"])]
    lines += [f"Report: {results.absolute()}/report.html", f"Models: {results.absolute()}/models"]
    if replaced:
        names = ", ".join(folder.name for folder in replaced)
        lines.append(f"Replaced, and kept in {replaced[0].parent.absolute()}: {names}")
    if has_paper and record["origin"] == "synthetic":
        lines.append(_NEXT)
    print(*filter(None, lines), sep="\n")
