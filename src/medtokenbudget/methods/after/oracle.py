"""A ceiling on retention, which reads the mask."""

from torch import Generator, Tensor

from medtokenbudget.backbone.features import Features
from medtokenbudget.methods.after.centre import Centre


class Oracle(Centre):
    """Lesion patches first, each group from the centre outwards."""

    def score(self, features: Features, generator: Generator) -> Tensor:
        assert features.lesion is not None
        return super().score(features, generator) + features.side**2 * features.lesion
