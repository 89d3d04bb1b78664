"""An exported model or an ONNX file, behind one interface. B images, N patches, C classes."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medtokenbudget import migrate
from medtokenbudget.data.decoding import as_shown, read_upright, upright
from medtokenbudget.data.decoding.greys import Scale, in_eight_bits
from medtokenbudget.data.decoding.unreadable import Unreadable
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import to_pixels
from medtokenbudget.errors import UserError
from medtokenbudget.serving.card import Card

BATCH = 4  # larger batches leave a CPU's cache, and gain nothing

Picture = str | os.PathLike[str] | Image.Image | NDArray[np.uint8]
# From uint8 images [B, H, W, 3]: probabilities [B, C] and, if the method has one, a trace [B, N].
Run = Callable[[NDArray[np.uint8]], tuple[NDArray[np.float32], NDArray[np.int64] | None]]


class Model:
    """A classifier of images. Several threads may call it at once."""

    def __init__(self, card: Card, run: Run) -> None:
        self.classes, self.image_size = list(card.classes), card.preprocessing.image_size
        self.threshold = card.threshold
        self._run, self._scale = run, card.preprocessing.grey_scale

    def _shown(self, image: Image.Image, otherwise: Scale | None = None) -> Image.Image:
        """As its training images were. `otherwise` is the scale, if those had none."""
        if isinstance(self._scale, str):
            return as_shown(image, migrate.greys_by_depth)
        return as_shown(image, partial(in_eight_bits, scale=self._scale or otherwise))

    def predict(self, images: Iterable[Picture]) -> NDArray[np.float32]:
        """Probabilities [images, classes], in the order of `classes`.

        An image is a path, a PIL image, or a uint8 array [H, W], [H, W, 3] or [H, W, 4] in the
        order RGB, of any size. Only a few are held at a time.
        """
        is_batch = isinstance(images, np.ndarray) and images.ndim == 4
        single = isinstance(images, str | bytes | np.ndarray) or not isinstance(images, Iterable)
        if single and not is_batch:
            raise UserError("predict takes a list of images. For one, write predict([image]).")
        shown = (self._shown(_opened(*each)) for each in enumerate(images))
        pixels = (to_pixels(image, self.image_size) for image in shown)
        found = [np.empty((0, len(self.classes)), np.float32)]
        while batch := [*islice(pixels, BATCH)]:
            found.append(np.array(self._run(np.stack(batch))[0]))
        return np.concatenate(found)

    def flagged(self, probabilities: NDArray[np.floating]) -> NDArray[np.bool_]:
        """[images]: which of those that `predict` gave reach the model's threshold."""
        if not self.threshold:
            raise UserError("This model has no threshold. Give its study an operating_point.")
        scores = probabilities[:, self.classes.index(self.threshold.positive)]
        return scores >= self.threshold.probability


def load_model(
    folder: str | os.PathLike[str],
    *,
    backbone: str | os.PathLike[str] | None = None,
    trust_code: bool = False,
    precision: Literal["fp32", "bf16"] | None = None,
) -> Model:
    """Load results/<study>/models/<method>, or a file made by `mtb export`, onto the CPU.

    `backbone` is a local copy of the model's backbone. `trust_code` allows running the method.py
    that a user's method comes with. `precision` is by default the one that the model was made in.
    """
    if (path := Path(folder).expanduser()).is_file():
        from medtokenbudget.serving.onnx_file import open_onnx

        if backbone or precision:
            raise UserError("An ONNX file holds its own backbone and precision. Name neither.")
        return Model(*open_onnx(path))
    # Only here, because an ONNX file needs no torch.
    from medtokenbudget.serving.predictor import finished_card, load_predictor

    if precision not in (None, "fp32", "bf16"):
        raise UserError(f"precision must be fp32 or bf16, not {precision!r}.")
    card = finished_card(path)
    if card.threshold and precision == "bf16":
        raise UserError("This model's threshold was chosen in fp32. Leave `precision` out.")
    card.precision = precision or card.precision
    given = Path(backbone) if backbone else None
    return Model(card, load_predictor(path, card, given, trust_code).run)


def _opened(index: int, image: Any) -> Image.Image:
    if isinstance(image, str | os.PathLike):
        if not (path := Path(image).expanduser()).is_file():
            raise UserError(f"{path} is not a file.")
        return read_upright(ImageFiles(path.parent), path.name)
    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8:
            raise UserError(f"Image {index} is of {image.dtype}. Give uint8, from 0 to 255.")
        if image.ndim < 2 or not image.size or image.shape[2:] not in [(), (1,), (3,), (4,)]:
            raise UserError(
                f"Image {index} has the shape {image.shape}. "
                "Give [height, width] or [height, width, 3]."
            )
        return Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
    if not isinstance(image, Image.Image):
        raise UserError(
            f"Image {index} is a {type(image).__name__}. Give a path, a PIL image or a NumPy array."
        )
    try:
        return upright(image)
    except Unreadable as fault:
        raise UserError(f"Image {index} is among the images that {fault}.") from fault
