"""What a run ends with."""

from pathlib import Path

from medtokenbudget.data.official.digests import describe_inputs
from medtokenbudget.evaluation.statistics import HEADLINE
from medtokenbudget.report.results import Results, files_of, load_results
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


def show_outcome(results: Path, replaced: list[Path], has_paper: bool) -> None:
    """`replaced` are the copies of the models that the run has replaced."""
    for protocol in load_results(files_of(results)):
        headline(protocol).show()
    record = protocol.provenance
    lines = [describe_inputs(record["data"], record["study"]["pinned"])]
    lines += [f"Report: {results.absolute()}/report.html", f"Models: {results.absolute()}/models"]
    if replaced:
        names = ", ".join(folder.name for folder in replaced)
        lines.append(f"Replaced, and kept in {replaced[0].parent.absolute()}: {names}")
    if has_paper and record["origin"] == "synthetic":
        lines.append(_NEXT)
    print(*filter(None, lines), sep="\n")
