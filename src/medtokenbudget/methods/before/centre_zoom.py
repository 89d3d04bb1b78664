"""The control of `lats_zoom` that needs no masks: its second look is always at the centre."""

import torch

from medtokenbudget.methods.before.boxes import Box
from medtokenbudget.methods.before.downscale_refitted import RefittedDownscale
from medtokenbudget.methods.before.looks import Look

SIZE = 0.5  # the crop's side, as a share of the image's


class CentreZoom(RefittedDownscale):
    count = 2

    def aim(self, look: Look) -> Box:
        one = torch.ones_like(look.scores[:, :1])
        return Box(one.repeat(1, 2) / 2, SIZE * one)
