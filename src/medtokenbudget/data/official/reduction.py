"""From a published HAM10000 image to the one in the paper's copy, byte for byte."""

import io

import cv2
import numpy as np
from PIL import Image

SIZE = 224, 224


def reduce_image(content: bytes) -> bytes:
    """The paper's copy was saved twice, so both qualities are needed to reach its bytes."""
    image = Image.open(io.BytesIO(content))
    if image.size == SIZE:
        return content
    pixels = cv2.resize(np.asarray(image.convert("RGB")), SIZE, interpolation=cv2.INTER_AREA)
    Image.fromarray(pixels).save(first := io.BytesIO(), "JPEG", quality=95)
    Image.open(first).save(second := io.BytesIO(), "JPEG", quality=85, optimize=True)
    return second.getvalue()
