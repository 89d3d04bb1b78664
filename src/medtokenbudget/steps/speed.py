"""Time the methods that save the backbone's work."""

from pathlib import Path

from medtokenbudget.evaluation.provenance import SPEED, read_provenance
from medtokenbudget.folders import Folder
from medtokenbudget.serving.timing import at_keep, latencies, throughputs
from medtokenbudget.spreadsheets import read_csv, write_csv


def run(
    out: Path, provenance: Path, evaluation: Folder, backbone: Folder, models: list[Path]
) -> None:
    record, exported = read_provenance(provenance), {folder.name: folder for folder in models}
    rows = read_csv(evaluation / "merging.csv")[["method", "budget", "gflops"]].drop_duplicates()
    in_batches = throughputs(rows, record, backbone, exported)
    one_by_one = ([at_keep(exported[name], keep, backbone)] for name, keep, _ in rows.to_numpy())
    one_image = latencies(one_by_one, backbone, record["compute"]["threads"])
    one_image = one_image.assign(device="cpu", precision="fp32").add_prefix("latency_")
    table = rows.join([timings.set_axis(rows.index) for timings in (in_batches, one_image)])
    write_csv(table.assign(models=record["models"]), out / SPEED)
