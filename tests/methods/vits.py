"""Tiny random ViTs with a 6 x 6 grid, and methods such as a user would write."""

import torch
from timm.models import VisionTransformer
from torch import nn

import medtokenbudget as mtb
from medtokenbudget.methods.base import Inside
from medtokenbudget.methods.registry import ACCELERATORS


class Scored(Inside):
    """It has weights of its own."""

    def __init__(self, vit):
        super().__init__(vit)
        self.score = nn.Linear(vit.embed_dim, 1)

    def cuts(self, depth, patches, keep):
        def cut(tokens, attended):
            scores = self.score(tokens.features)[:, tokens.prefix :, 0]
            return tokens.best(scores, round(keep * patches))

        return {0: cut}


METHODS = [*ACCELERATORS, Scored]


def vit(kind=VisionTransformer, **changes):
    torch.manual_seed(0)
    small = {"img_size": 24, "patch_size": 4, "embed_dim": 16, "depth": 4, "num_heads": 2}
    model = kind(**small | {"num_classes": 5} | changes).eval()
    for parameter in model.parameters():  # so that every part matters to the output
        parameter.data += 0.2 * torch.randn_like(parameter)
    return model


def images_for(model, count=3):
    return torch.randn(
        count, 3, *model.patch_embed.img_size, generator=torch.Generator().manual_seed(1)
    )


def accelerated(method="tome", **changes):
    """A model, the same at half of its tokens, and images."""
    model = vit(**changes)
    return model, mtb.accelerate(model, method, keep=0.5), images_for(model)
