"""Note the colour statistics that a backbone expects, for the exported models' cards."""

import json
from pathlib import Path

from medtokenbudget.backbone.loading import load_backbone


def run(out: Path, backbone: Path, image_size: int) -> None:
    config = load_backbone(backbone, image_size).pretrained_cfg
    statistics = {name: config[name] for name in ("mean", "std")}  # type: ignore[index]
    (out / "normalisation.json").write_text(json.dumps(statistics))
