"""Fresh views of a batch of images, made on the device that holds it. B images."""

import math

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

TILT, SMALLEST, RECOLOURING = math.radians(15), 0.75, 0.15


def augment(pixels: Tensor, generator: Generator, any_orientation: bool) -> Tensor:
    """uint8 [B, H, W, 3] to fp32 of that shape and range: mirrored, turned, cropped, recoloured."""
    draws = (2 * torch.rand(8, len(pixels), generator=generator) - 1).to(pixels.device)
    mirror, turn, zoom, x, y = draws[:5]
    angle = turn * (math.pi if any_orientation else TILT)
    side, flip = 1 - (1 - SMALLEST) * zoom.abs(), mirror.new_ones(()).copysign(mirror)
    cos, sin = side * angle.cos(), side * angle.sin()
    moves = torch.stack([flip * cos, -sin, x * (1 - side), flip * sin, cos, y * (1 - side)], dim=1)
    images = pixels.permute(0, 3, 1, 2).float()
    places = F.affine_grid(moves.view(-1, 2, 3), [*images.shape], align_corners=False)
    images = F.grid_sample(images, places, padding_mode="reflection", align_corners=False)

    brightness, contrast, saturation = 1 + RECOLOURING * draws[5:, :, None, None, None]
    images = images.mean(1, keepdim=True).lerp(images, saturation)
    images = images.mean((1, 2, 3), keepdim=True).lerp(images, contrast)
    return images.mul_(brightness).clamp_(0, 255).permute(0, 2, 3, 1)
