"""Whether published files are as a run left them.

provenance.json has the checksums of the tables. A hidden record beside it, which git holds too, has
those of provenance.json itself, of the models, the timings and the page, and of the artifacts' own
record. So files of two runs never pass as those of one.
"""

import json
import os
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from medtokenbudget.data.files import file_checksum
from medtokenbudget.disk import write_atomically
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import read_provenance
from medtokenbudget.result_files import PROVENANCE, RECORD, TIMINGS

MODELS_RECORD = "models/.export.json"
PAPER_RECORD = Path("paper/generated", RECORD)
_IN_DVC = ("artifacts", "models", "report.html")  # a clone may lack each of these as a whole
_DAMAGED = (ValueError, KeyError, TypeError)


def vouch(record: Path, files: Iterable[Path]) -> None:
    """Add the checksums of `files` to the record, and forget the files that are gone."""
    listed, folder = {}, record.parent
    with suppress(FileNotFoundError, *_DAMAGED):
        listed = {name: old for name, old in _listed(record).items() if (folder / name).exists()}
    listed |= {os.path.relpath(file, folder): file_checksum(file) for file in files}
    text = json.dumps({"format": 1, "files": listed}, indent=1, sort_keys=True)
    write_atomically(record, text + "\n")


def vouch_for_run(results: Path, tables: Container[str], models: Iterable[Path]) -> None:
    """Once it has published these. A first record also adopts the timings that it finds."""
    is_first = not (results / RECORD).exists()
    timings = [n for n in TIMINGS if n in tables or (is_first and (results / n).exists())]
    names = [PROVENANCE, "report.html", MODELS_RECORD, f"artifacts/{RECORD}", *timings]
    names += [f"models/{name}" for name in models]
    vouch(results / RECORD, [results / name for name in names])


def study_faults(results: Path, provenance: Mapping[str, Any]) -> list[str]:
    """A line for each file of the study that is missing or altered."""
    records = [results / RECORD, results / MODELS_RECORD, results / "artifacts" / RECORD]
    if (folder := results.resolve()).parent.name == "results":
        generated = Path(os.path.relpath(folder.parents[1] / "paper/generated" / folder.name))
        records += [generated / f".{kind}.json" for kind in ("latex", "figures", "pictures")]
    found = [*faults(results, provenance["results"]), *run_faults(results, provenance)]
    return [*dict.fromkeys([*found, *(line for record in records for line in faults_by(record))])]


def run_faults(results: Path, provenance: Mapping[str, Any]) -> Iterator[str]:
    """Of what ties the models to the tables. Without a record, the artifacts' names do that."""
    if not (results / RECORD).exists():
        artifacts = [f"artifacts/{place}" for place in provenance["artifacts"]]
        needed = [RECORD] if provenance["has_record"] else artifacts
        yield from faults(results, {name: "" for name in needed if not (results / name).exists()})


def paper_faults(project: Path) -> list[str]:
    """Of the files that are made from several studies."""
    records = [project / PAPER_RECORD, project / "results/paper" / MODELS_RECORD]
    records.append(project / "results/paper/artifacts" / RECORD)
    return [line for record in records for line in faults_by(record)]


def faults_by(record: Path, *starts: str) -> Iterator[str]:
    """Of the files that the record lists, if there is one, or of those whose names start so."""
    if record.exists():
        # A timing that the record lacks was never written to its end.
        listed = {name: "" for name in TIMINGS if record.with_name(name).exists()}
        try:
            listed |= _listed(record)
        except _DAMAGED:
            yield f"{record} is damaged"
        chosen = {name: listed[name] for name in listed if name.startswith(starts or "")}
        yield from faults(record.parent, chosen)


def faults(folder: Path, checksums: Mapping[str, str]) -> Iterator[str]:
    for name, checksum in checksums.items():
        file, top = folder / name, name.partition("/")[0]
        if file.is_file():
            if file_checksum(file) != checksum:
                yield f"{file} was edited, is damaged, or is from another run"
        elif top not in _IN_DVC or (folder / top).exists():
            yield f"{file} is missing"


@contextmanager
def blaming_damage(results: Path) -> Iterator[None]:
    """A damaged table can make its reader fail in any way. Then the error names the table."""
    try:
        yield
    except Exception as error:
        if found := [*faults(results, read_provenance(results / PROVENANCE)["results"])]:
            raise UserError(f"{'. '.join(found)}. Run the study again.") from error
        raise


def _listed(record: Path) -> dict[str, str]:
    return dict(json.loads(record.read_bytes())["files"])
