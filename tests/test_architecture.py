import re

from medtokenbudget.pipeline import fingerprints

# A module may import those of its own line and of the lines above.
LAYERS = [
    "errors messages seeding progress hardware runtime folders privacy disk result_files",
    "spreadsheets config_files",
    "data",
    "backbone",
    "methods",
    "migrate config networks",
    "project training",
    "settings places",
    "evaluation",
    "prediction",
    "report",
    "serving",
    "pipeline",
    "steps",
    "__init__ cli",
]


def test_no_import_runs_upward():
    height = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
    for file in fingerprints.PACKAGE.rglob("*.py"):
        own = file.relative_to(fingerprints.PACKAGE).with_suffix("").parts[0]
        for module in fingerprints._read(file)[1]:
            if found := re.match(r"medtokenbudget\.(\w+)", module):
                assert height.get(found[1], height["cli"]) <= height[own], f"{file}: {module}"
