"""The names of the files in results/<study>/ that git holds."""

PROVENANCE, RECORD = "provenance.json", ".published.json"
PROBABILITIES = "probabilities.safetensors.xz"
# No report reads these.
UNREPORTED = "summary.csv", "curves.csv", "predictions.csv", "metrics.json", PROBABILITIES
# A study has only the tables that it has rows for.
RESULT_FILES = (
    *("metrics.csv", "differences.csv", "counts.csv", "lesions.csv", "classes.csv"),
    *("contrasts.csv", "strata.csv", "recall.csv", "leakage.csv", "merging_priors.csv"),
    *("claims.csv", "intervals.csv", "roc.csv", "reliability.csv", "training.csv"),
    *("unexplored.csv", *UNREPORTED),
)
# These are there once it has been timed.
TIMINGS = "speed.csv", "frontier.csv", "frontier_leads.csv", "frontier_measures.csv"
SPEED, FRONTIER, LEADS, DEPLOYED = TIMINGS
IN_GIT = PROVENANCE, RECORD, *RESULT_FILES, *TIMINGS
# The frontier's, as its files name them and as a reader does.
RUNTIMES = {"torch": "torch in fp32", "onnx": "ONNX in fp32", "int8": "ONNX in int8"}
