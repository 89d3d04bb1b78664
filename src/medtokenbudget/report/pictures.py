"""A study's images and masks, for the outputs that show them. N patches."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medtokenbudget.data.decoding import decode
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import to_pixels
from medtokenbudget.data.targets import Targets


@dataclass(frozen=True)
class Stored:
    images: Path
    manifest: Path
    masks: Path | None


class Pictures:
    """Of one protocol's reported images, by their position among them."""

    def __init__(self, stored: Stored, protocol: str, size: int) -> None:
        manifest, masks = stored.manifest, stored.masks
        targets = Targets.load(manifest / f"{protocol}.safetensors")
        shards = sorted(manifest.glob("shard-*.json"))
        listed = [image for shard in shards for image in json.loads(shard.read_bytes())]
        self._listed = [listed[row] for row in targets.reported]
        self._files, self._size = ImageFiles(stored.images), size
        self._has_mask = targets.has_mask[targets.reported]
        self._lesion = np.load(masks / "lesion.npy")[0, targets.reported] if masks else None

    def name(self, index: int) -> str:
        return self._listed[index][0]

    def pixels(self, index: int) -> NDArray[np.uint8]:
        return to_pixels(decode(self._files, *self._listed[index]), self._size)

    def lesion(self, index: int) -> NDArray[np.bool_] | None:
        """[N], if the image has a mask."""
        return self._lesion[index] if self._lesion is not None and self._has_mask[index] else None

    def lesions(self, patches: int) -> NDArray[np.bool_]:
        """[images, N]; empty where there is no mask."""
        if self._lesion is None:
            return np.zeros((len(self._listed), patches), bool)
        return self._lesion & self._has_mask[:, None]
