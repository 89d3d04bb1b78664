"""How well cutting tokens preserves space, attention and the lesion.

R images, each a square grid of N patches. `owners` [R, N] is a trace in which no patch is dropped,
unless a function says otherwise. Results are [R], but for retention.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from medtokenbudget.evaluation.classification import Floats, percent, ranks

Owners = NDArray[np.integer]
SALIENT_SHARE = 0.1


def retention_metrics(kept: NDArray[np.bool_], lesion: NDArray[np.bool_]) -> dict[str, float]:
    """Pooled over the patches of [R, N] masked images. Enrichment is a ratio, the rest percent."""
    hits = (kept & lesion).sum()
    ceiling = np.minimum(kept.sum(1), lesion.sum(1)).sum()
    precision = percent(hits, kept.sum())
    return {
        "retention": float(percent(hits, lesion.sum())),
        "precision": float(precision),
        "enrichment": float(precision * percent(lesion.size, lesion.sum()) / 100**2),
        "retention_of_oracle": float(percent(hits, ceiling)),
    }


def spread(owners: Owners) -> Floats:
    """The root mean square distance of a patch from its token's centroid, in image sides."""
    side = math.isqrt(owners.shape[1])
    axes = np.indices((side, side)).reshape(2, 1, -1) / side
    return np.sqrt(sum((axis - _token_mean(owners, axis)) ** 2 for axis in axes).mean(1))  # type: ignore[union-attr]


def connectedness(owners: Owners) -> Floats:
    """The percentage of merged tokens whose patches are 4-connected; NaN if none is merged."""
    side, tokens = math.isqrt(owners.shape[1]), _numbered(owners).ravel()
    grid = np.arange(owners.size).reshape(-1, side, side)
    ends = [(grid[:, 1:], grid[:, :-1]), (grid[:, :, 1:], grid[:, :, :-1])]
    edges = np.concatenate([np.reshape(pair, (2, -1)) for pair in ends], axis=1)
    edges = edges[:, tokens[edges[0]] == tokens[edges[1]]]
    _, piece = connected_components(coo_array((np.ones(edges.shape[1]), edges), [owners.size] * 2))
    one_patch_per_piece = np.unique(piece, return_index=True)[1]
    pieces = np.bincount(tokens[one_patch_per_piece], minlength=owners.size).reshape(owners.shape)
    merged = np.bincount(tokens, minlength=owners.size).reshape(owners.shape) > 1
    return percent((merged & (pieces == 1)).sum(1), merged.sum(1))


def attention_agreement(attention: Floats, unreduced: Floats) -> Floats:
    """Spearman's correlation of two [R, N] maps; NaN if either is flat."""
    first, second = (ranks(m.T).T - (m.shape[1] + 1) / 2 for m in (attention, unreduced))
    return percent((first * second).sum(1), np.sqrt((first**2).sum(1) * (second**2).sum(1))) / 100


def salient_resolution(owners: Owners, unreduced: Floats) -> Floats:
    """The mean of 100 / token size, over the patches that `unreduced` [R, N] attends to most."""
    count = max(1, round(SALIENT_SHARE * owners.shape[1]))
    salient = np.argsort(-unreduced, axis=1, kind="stable")[:, :count]
    return (100 / np.take_along_axis(_token_size(owners), salient, axis=1)).mean(1)


def lesion_share(owners: Owners, lesion: NDArray[np.bool_]) -> Floats:
    """The percentage of the final tokens that is spent on the lesion. Patches may be dropped."""
    held = owners >= 0
    part = held / _token_size(np.where(held, owners, owners.shape[1] - 1))
    return percent((part * lesion).sum(1), part.sum(1))


def lesion_purity(owners: Owners, lesion: NDArray[np.bool_]) -> Floats:
    """The mean, over lesion patches, of the percentage of lesion in their token."""
    return percent((_token_mean(owners, lesion) * lesion).sum(1), lesion.sum(1))


def _numbered(owners: Owners) -> NDArray[np.int64]:
    """[R, N]: tokens numbered through all the images."""
    return owners + owners.shape[1] * np.arange(len(owners))[:, None]


def _token_size(owners: Owners) -> NDArray[np.int64]:
    """[R, N]: the size of each patch's token."""
    tokens = _numbered(owners)
    return np.bincount(tokens.ravel())[tokens]


def _token_mean(owners: Owners, values: NDArray[np.floating | np.bool_]) -> Floats:
    """[R, N]: the mean of `values` over each patch's token."""
    tokens = _numbered(owners)
    sums = np.bincount(tokens.ravel(), np.broadcast_to(values, owners.shape).ravel())
    return sums[tokens] / _token_size(owners)
