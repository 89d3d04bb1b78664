import pandas as pd
import pytest


@pytest.fixture(scope="module")
def photos(wide):
    """Those that the pipeline tested on, in its order."""
    manifest = pd.read_csv(wide.work / "manifest/strict.csv")
    return [wide.root / "data/photos" / file for file in manifest.query("split == 'test'")["file"]]
