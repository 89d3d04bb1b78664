"""One pass of the frozen backbone: tokens, and signals. B images, N patches, D channels."""

import copy
import math
import sys
from typing import Literal

import torch
import torch.nn.functional as F
from timm.layers import LayerScale
from timm.models import VisionTransformer
from torch import Tensor, nn

from medtokenbudget.backbone.features import Features
from medtokenbudget.backbone.loading import normalise
from medtokenbudget.errors import UserError
from medtokenbudget.hardware.footprint import ATTENTION_BYTES, pass_batch
from medtokenbudget.runtime import Compute

Neighbours = Literal["raster", "grid"]
Attention = Literal["applied", "authors"]  # the author's skips the last block's first LayerNorm


class Extractor:
    def __init__(
        self,
        model: VisionTransformer,
        compute: Compute,
        neighbours: Neighbours = "raster",
        attention: Attention = "applied",
    ) -> None:
        if model.cls_token is None:
            raise UserError("The backbone has no class token, which the teacher signal needs.")
        if not hasattr(last := model.blocks[-1], "attn"):
            raise UserError(f"A study cannot read the attention of a {type(last).__name__}.")
        self.compute, self.neighbours = compute, neighbours
        self.batch_size = batch_size(model, compute, per_thread=4)
        self.model = _for_inference(model, compute)
        # Reading the last block's own queries and keys leaves every block's attention fused.
        self._last: dict[str, Tensor] = {}
        block = self.model.get_submodule("blocks")[-1]  # type: ignore[index]
        self._layer = layer = block.attn
        layer.q_norm.register_forward_hook(lambda *call: self._last.update(queries=call[2]))
        layer.k_norm.register_forward_hook(lambda *call: self._last.update(keys=call[2]))
        if attention == "authors":
            block.register_forward_pre_hook(lambda _, given: self._last.update(unnormed=given[0]))

    @torch.inference_mode()
    def __call__(self, pixels: Tensor) -> Features:
        """Features in fp32 from uint8 images [B, H, W, 3]."""
        images = normalise(pixels.to(self.compute.device), self.model)
        output = self.model.forward_features(images.to(self.compute.dtype)).float()
        if "unnormed" in self._last:
            self._layer(self._last.pop("unnormed"))  # its hooks replace the queries and keys
        queries, keys = self._last.pop("queries").float(), self._last.pop("keys").float()
        prefix = self.model.num_prefix_tokens
        # A CPU's few images are taken whole, as its released results were: parts round differently.
        limit = ATTENTION_BYTES if self.compute.device == "cuda" else sys.maxsize
        scaled = self._layer.scale * queries
        entropy, from_class, received = attention_signals(scaled, keys, prefix, limit)
        tokens = output[:, prefix:]
        return Features(
            tokens=tokens,
            class_token=output[:, 0],
            entropy=entropy,
            norm=over_largest(tokens.norm(dim=-1)),
            contrast=local_contrast(tokens, self.neighbours),
            teacher=over_largest(from_class),
            received=received,
        )


def batch_size(model: VisionTransformer, compute: Compute, per_thread: int) -> int:
    """Of a pass. Small batches keep activations in a CPU's cache."""
    if compute.device == "cpu":
        return per_thread * compute.threads
    tokens = model.patch_embed.num_patches + model.num_prefix_tokens
    return pass_batch(tokens, model.embed_dim, compute.dtype.itemsize)


def _for_inference(model: VisionTransformer, compute: Compute) -> VisionTransformer:
    """A copy with LayerScale folded into the layer before it, and weights cast once."""
    model = copy.deepcopy(model).eval().requires_grad_(False)
    for block in model.blocks:
        for scale_name, linear_name in (("ls1", "attn.proj"), ("ls2", "mlp.fc2")):
            scale = getattr(block, scale_name, None)
            if isinstance(scale, LayerScale):
                for parameter in block.get_submodule(linear_name).parameters():
                    parameter.movedim(0, -1).mul_(scale.gamma)
                setattr(block, scale_name, nn.Identity())
    return model.to(compute.device, compute.dtype)


def attention_signals(
    queries: Tensor, keys: Tensor, prefix: int, limit: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Each patch's entropy, the class token's attention to it, and all tokens' sum: each [B, N].

    Scaled `queries` and `keys` are [B, heads, prefix + N, D / heads]. Their whole product can be
    gigabytes, so it is taken in rows, `limit` bytes at a time.
    """
    row_bytes = 2 * keys[..., 0].numel() * keys.itemsize  # before and after the softmax
    entropies, from_class, received = [], [], []
    for rows in queries.split(max(1, limit // row_bytes), dim=2):
        attention = (rows @ keys.mT).softmax(-1).mean(1)[..., prefix:]
        entropies.append(attention_entropy(attention))
        from_class.append(attention[:, 0].clone())
        received.append(attention.sum(1))
    return torch.cat(entropies, dim=1)[:, prefix:], from_class[0], torch.stack(received).sum(0)


def attention_entropy(attention: Tensor) -> Tensor:
    """How focused each token's attention is: [B, n, N], not renormalised, to [B, n]."""
    return 1 - torch.special.entr(attention).sum(-1) / math.log(attention.shape[-1])


def over_largest(values: Tensor) -> Tensor:
    """[B, N] scaled so that each image's largest is 1."""
    return values / values.amax(-1, keepdim=True).clamp_min(torch.finfo(values.dtype).tiny)


def local_contrast(tokens: Tensor, neighbours: Neighbours) -> Tensor:
    """Mean cosine distance to the neighbours that exist: [B, N, D] to [B, N].

    `raster` takes the previous and next token, across row ends; `grid` the four adjacent patches.
    """
    batch, patches, width = tokens.shape
    rows = 1 if neighbours == "raster" else math.isqrt(patches)
    unit = F.normalize(tokens, dim=-1).reshape(batch, rows, -1, width)
    across = 1 - (unit[:, :, 1:] * unit[:, :, :-1]).sum(-1)
    down = 1 - (unit[:, 1:] * unit[:, :-1]).sum(-1)
    count = _sum_at_patches(torch.ones_like(across), torch.ones_like(down))
    return (_sum_at_patches(across, down) / count).flatten(1)


def _sum_at_patches(across: Tensor, down: Tensor) -> Tensor:
    """Add each edge's value to the two patches that it joins."""
    sideways = F.pad(across, (1, 0)) + F.pad(across, (0, 1))
    return sideways + F.pad(down, (0, 0, 1, 0)) + F.pad(down, (0, 0, 0, 1))
