"""The control of `lats_early`: the square grid that is nearest to its number of tokens."""

from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.methods.before.downscale import Downscale
from medtokenbudget.methods.before.lats_early import token_counts
from medtokenbudget.methods.tokens import Tokens


class MatchedDownscale(Downscale):
    def embed(self, vit: VisionTransformer, images: Tensor, keep: float) -> Tokens:
        patches = vit.patch_embed.num_patches
        return super().embed(vit, images, sum(token_counts(patches, keep)) / patches)
