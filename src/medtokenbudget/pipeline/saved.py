"""Tables and plots from results as they lie on disk, without data, weights or models.

`python -m medtokenbudget.pipeline.saved results/<study>...`
"""

import logging
import os
import sys
import tempfile
from pathlib import Path

from medtokenbudget.data.files import file_checksum
from medtokenbudget.evaluation.provenance import PROVENANCE, read_provenance, tables_of
from medtokenbudget.messages import plain_errors
from medtokenbudget.pipeline.publishing import Publication
from medtokenbudget.pipeline.record import note_changed_code
from medtokenbudget.pipeline.steps import figures, latex
from medtokenbudget.pipeline.store import Store
from medtokenbudget.report.results import files_of

log = logging.getLogger(__name__)


@plain_errors()
def redraw(folder: Path) -> None:
    record, files = read_provenance(folder / PROVENANCE), files_of(folder)
    note_changed_code(folder, record)
    for name in tables_of(record):
        if file_checksum(folder / name) != record["results"][name]:
            log.warning("Warning: %s was edited, or is from another run.", folder / name)
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Path(scratch))
        steps = {store.root / "latex/saved": latex, store.root / "figures/saved": figures}
        for entry, step in steps.items():
            with store.building(entry, {}) as work:
                step.run(work, files)
        Publication(store, folder.name, stages=[]).add(steps).publish()
    print(f"Wrote the tables and plots of {folder}.")


if __name__ == "__main__":
    for file in sys.argv[1:]:
        redraw(Path(os.path.relpath(file)))
