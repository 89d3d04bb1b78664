# From downloads to LaTeX. params.yaml has the settings; docs/pipeline.md says what reruns when.

import os
import sys
from pathlib import Path

# This checkout's code, not the installed one: a queued DVC experiment runs in a copy.
source = Path(workflow.basedir) / "src"
if (source / "medtokenbudget").is_dir():
    sys.path.insert(0, str(source))
    os.environ["PYTHONPATH"] = str(source)

from medtokenbudget.pipeline.graph import Graph, marker
from medtokenbudget.project import params_file


configfile: params_file()


graph = Graph(
    config,
    forced=lambda: bool(workflow.dag_settings.forceall or workflow.dag_settings.forcerun),
    plans=workflow.is_main_process,
)
STEP = "{sys.executable:q} -P -m medtokenbudget.pipeline.worker {output:q} {log:q}"


def results(wildcards):
    return graph.results(checkpoints.manifest.get)


rule all:
    """Run the study, and publish it to results/ and paper/generated/."""
    input:
        results,


rule tables:
    """Regenerate tables and plots from the saved results alone."""
    input:
        lambda wildcards: graph.saved_results(),


rule reclaim:
    """Free the store of features, which can be extracted again."""
    localrule: True
    run:
        graph.reclaim()


include: "workflow/rules/data.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/merging.smk"
include: "workflow/rules/report.smk"
