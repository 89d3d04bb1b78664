"""Fresh views of a batch of images, made on the device that holds it. B images."""

import math

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

TILT, SMALLEST, RECOLOURING = math.radians(15), 0.75, 0.15


class Views:
    """One for each image: turned, cropped and recoloured. With `any_orientation`, mirrored too."""

    def __init__(self, images: int, generator: Generator, any_orientation: bool) -> None:
        draws = 2 * torch.rand(8, images, generator=generator) - 1
        mirror, turn, zoom, x, y = draws[:5]
        angle, side = turn * (math.pi if any_orientation else TILT), 1 - (1 - SMALLEST) * zoom.abs()
        flip = torch.ones(()).copysign(mirror) if any_orientation else 1
        cos, sin = side * angle.cos(), side * angle.sin()
        moves = [flip * cos, -sin, x * (1 - side), flip * sin, cos, y * (1 - side)]
        self._moves = torch.stack(moves, dim=1).view(-1, 2, 3)
        self._colours = 1 + RECOLOURING * draws[5:, :, None, None, None]

    def of_images(self, pixels: Tensor) -> Tensor:
        """uint8 [B, H, W, 3] to fp32 of that shape and range."""
        images = self._moved(pixels.permute(0, 3, 1, 2).float(), pixels.shape[1])
        brightness, contrast, saturation = self._colours.to(pixels.device)
        images = images.mean(1, keepdim=True).lerp(images, saturation)
        images = images.mean((1, 2, 3), keepdim=True).lerp(images, contrast)
        return images.mul_(brightness).clamp_(0, 255).permute(0, 2, 3, 1)

    def of_masks(self, masks: Tensor, side: int) -> Tensor:
        """From bool [B, H, W]: the lesion's share of each of the view's cells, [B, side²]."""
        return F.avg_pool2d(self._moved(masks[:, None].float(), 8 * side), 8).flatten(1)

    def _moved(self, images: Tensor, size: int) -> Tensor:
        shape = [*images.shape[:2], size, size]
        places = F.affine_grid(self._moves.to(images.device), shape, align_corners=False)
        return F.grid_sample(images, places, padding_mode="reflection", align_corners=False)
