"""Square parts of images. B images, C channels. Places and sizes are shares of an image's side."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class Box(NamedTuple):
    centre: Tensor  # [B, 2], as x and y
    size: Tensor  # [B, 1]

    def crop(self, images: Tensor, pixels: int) -> Tensor:
        """[B, C, H, W] to [B, C, pixels, pixels], in fp32."""
        # Bilinear sampling reads two pixels a side, so a larger image needs more samples.
        samples = math.ceil(int(images.shape[-1]) / (2 * pixels))
        offsets = cell_centres(samples * pixels, images.device) - 0.5
        places = self.centre[:, None, None] + self.size[:, None, None] * offsets
        cut = F.grid_sample(images.float(), 2 * places - 1, "bilinear", "border", False)
        return F.avg_pool2d(cut, samples)

    def holds(self, side: int) -> Tensor:
        """Bool [B, side²]: the cells of that grid whose centres lie inside."""
        offsets = cell_centres(side, self.size.device).flatten(0, 1) - self.centre[:, None]
        return offsets.abs().amax(-1) <= self.size / 2


def cell_centres(side: int, device: torch.device) -> Tensor:
    """[side, side, 2], as x and y."""
    steps = (torch.arange(side, device=device) + 0.5) / side
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)
