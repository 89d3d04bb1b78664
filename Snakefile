# From the downloads to the paper. Everything is built in work/, and copied to results/ at the end.
# params.yaml has the settings; docs/pipeline.md says what reruns when.

import os
import sys
from pathlib import Path

# This checkout's code, not the installed one: a queued DVC experiment runs in a copy.
source = Path(workflow.basedir) / "src"
if (source / "medtokenbudget").is_dir():
    sys.path.insert(0, str(source))
    os.environ.update(PYTHONPATH=str(source))
    for name in [name for name in sys.modules if name.partition(".")[0] == "medtokenbudget"]:
        del sys.modules[name]  # the profile has imported it

from medtokenbudget.config_files import override, read_settings

# So far, `config` has what --configfile and --config gave.
config = override(read_settings("params.yaml"), config)


include: "workflow/rules/common.smk"
include: "workflow/rules/runs.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/heads.smk"
include: "workflow/rules/probes.smk"
include: "workflow/rules/fine_tuning.smk"
include: "workflow/rules/predict.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/bench.smk"
include: "workflow/rules/publish.smk"


rule all:
    """Run what `study` names: one study, or all of the paper's and then the paper."""
    default_target: True
    input:
        "work/paper/typeset" if PARAMS.runs_paper else f"results/{PARAMS.study}/report.html",


onstart:
    plain_errors()(workspace.begin_run)()
