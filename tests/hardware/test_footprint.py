"""Passes on fake CUDA tensors, which have shapes and devices but no values."""

import weakref

import pytest
import timm
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from medtokenbudget.backbone.extraction import Extractor, batch_size
from medtokenbudget.hardware.footprint import pass_mb
from medtokenbudget.runtime import Compute


class Peak(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.alive, self.megabytes = weakref.WeakSet(), 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.alive |= {t.untyped_storage() for t in tree_leaves(result) if torch.is_tensor(t)}
        self.megabytes = max(self.megabytes, sum(s.nbytes() for s in self.alive) >> 20)
        return result


@pytest.mark.parametrize(
    ("size", "precision", "images"), [(224, "bf16", 64), (518, "fp32", 18), (1022, "bf16", 8)]
)
def test_vit_b_stays_within_its_claim_at_any_size(size, precision, images):
    with torch.device("meta"):
        model = timm.create_model("vit_base_patch14_dinov2", img_size=size, depth=2)
    extractor = Extractor(model.to_empty(device="cpu"), Compute("cpu", precision))
    extractor.compute = Compute("cuda", precision)
    assert batch_size(model, extractor.compute, per_thread=4) == images
    with FakeTensorMode(allow_non_fake_inputs=True):
        for layer in extractor.model.modules():
            for name, weight in [*layer.named_parameters(recurse=False)]:
                fake = torch.empty(weight.shape, dtype=weight.dtype, device="cuda")
                setattr(layer, name, torch.nn.Parameter(fake, requires_grad=False))
        with Peak() as peak:
            features = extractor(torch.empty(images, size, size, 3, dtype=torch.uint8))
    assert features.entropy.is_cuda
    assert features.entropy.shape == (images, (size // 14) ** 2)
    assert 300 < peak.megabytes < pass_mb(0) - 1200  # the rest is for CUDA itself
