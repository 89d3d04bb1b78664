# From downloads to LaTeX. params.yaml has the settings; docs/pipeline.md says what reruns when.

import os
import sys
from pathlib import Path

# This checkout's code, not the installed one: a queued DVC experiment runs in a copy.
source = Path(workflow.basedir) / "src"
if (source / "medtokenbudget").is_dir():
    sys.path.insert(0, str(source))
    os.environ.update(PYTHONPATH=str(source))

from medtokenbudget.project import params_file


configfile: params_file()


include: "workflow/rules/common.smk"
include: "workflow/rules/sources.smk"
include: "workflow/rules/backbone.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/heads.smk"
include: "workflow/rules/encode.smk"
include: "workflow/rules/probes.smk"
include: "workflow/rules/fine_tuning.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/publish.smk"
include: "workflow/rules/bench.smk"


rule all:
    """Run the study, and publish it to results/ and paper/generated/."""
    default_target: True
    input:
        f"results/{PARAMS.study}/report.html",


onsuccess:
    running.conclude()
