"""How much of a card's memory a job takes.

Results depend on a batch's shape. So the batch follows from the model alone, and is small enough
for any card. A larger card runs more jobs at once.
"""

ATTENTION_BYTES = 1 << 28  # for the part of the last block's attention that is spelled out at once
_ACTIVATION_BYTES = 1 << 30
_CONTEXT_MB = 1200  # CUDA's own, and what torch's allocator keeps in reserve
_LARGEST_BATCH = 64


def pass_batch(tokens: int, width: int, itemsize: int) -> int:
    """Images in a batch of the backbone.

    An MLP holds about 12 values per token and channel, and the signals a few more in fp32.
    """
    each = tokens * width * (12 * itemsize + 8)
    return max(1, min(_LARGEST_BATCH, _ACTIVATION_BYTES // each))


def pass_mb(weight_bytes: int) -> int:
    """For a pass of the backbone."""
    return _CONTEXT_MB + ((weight_bytes + _ACTIVATION_BYTES + ATTENTION_BYTES) >> 20)


def fine_tuning_mb(weight_bytes: int, tokens: int, width: int, blocks: int) -> int:
    """Weights, gradients and AdamW's two moments; a block keeps 20 values a token and channel."""
    return _CONTEXT_MB + (4 * weight_bytes + 4 * 20 * tokens * width * blocks >> 20)


def head_mb(batch: int, patches: int, width: int) -> int:
    """For training or applying a built-in method: copies of the tokens, and LATS's layers."""
    return _CONTEXT_MB + (max(batch, _LARGEST_BATCH) * patches * (16 * width + 20_000) >> 20)
