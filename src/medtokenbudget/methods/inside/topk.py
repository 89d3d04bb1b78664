"""Top-K: three times, keeping what the class token attends to most."""

import math
from functools import partial

from timm.models import VisionTransformer
from torch import Tensor

from medtokenbudget.methods.base import Cut, Inside, need_class_token
from medtokenbudget.methods.tokens import Attended, Tokens


class TopK(Inside):
    def __init__(self, vit: VisionTransformer) -> None:
        super().__init__(vit)
        need_class_token(vit, "Dropping by attention, as topk and evit do,")

    def cuts(self, depth: int, patches: int, keep: float) -> dict[int, Cut]:
        blocks = [depth * quarter // 4 for quarter in (1, 2, 3)]
        return {block: partial(self._cut, keep, blocks.count(block)) for block in blocks}

    def drop(self, tokens: Tokens, attention: Tensor, count: int) -> Tokens:
        """Keep `count` patch tokens by `attention` [B, n]."""
        return tokens.best(attention[:, tokens.prefix :], count)

    def _cut(self, keep: float, times: int, tokens: Tokens, attended: Attended) -> Tokens:
        count = tokens.patch_count
        for _ in range(times):  # more than once only in a model of one or two blocks
            count = math.ceil(round(keep ** (1 / 3) * count, 9))
        if count == tokens.patch_count:
            return tokens
        return self.drop(tokens, attended.class_attention(), count)
