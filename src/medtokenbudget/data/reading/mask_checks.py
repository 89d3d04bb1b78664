"""Whether each mask fits its image, and marks one thing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from medtokenbudget.data.decoding import read_upright
from medtokenbudget.data.decoding.masks import numbered
from medtokenbudget.data.reading.problems import Problems, some, warn
from medtokenbudget.data.reading.survey import Survey

ASPECT_TOLERANCE = 0.05


def checked(
    pairs: pd.DataFrame, images: Survey, masks: Survey, values: Sequence[int], problems: Problems
) -> pd.DataFrame:
    """Of a `row`, `mask` and `file`, the distinct masks with their `checksum` and `orientation`."""
    names = pairs["mask"]
    mask, image = masks.check(names, problems), images.inspect(pairs["file"])
    copies = (mask["checksum"] == image["checksum"]) & (mask["checksum"] != "")
    problems.error("Masks are copies of their images", names[copies])
    if not values and (found := some(sorted(set().union(*mask["values"])), limit=20)):
        problem = f"Masks mark several things, by the values {found}, so give --mask-value for each"
        problems.error(f"{problem} that is lesion", names[mask["values"].map(bool)])
    if values and (held := _held_instead(masks, names[mask["fault"] == ""], values)):
        problems.add(f"No mask has a value that --mask-value names. They have {some(held, 20)}.")

    other_shape = (mask["aspect"] / image["aspect"] - 1).abs() > ASPECT_TOLERANCE
    fits_turned = (mask["aspect"] * image["aspect"] - 1).abs() <= ASPECT_TOLERANCE
    sideways = other_shape & fits_turned
    # Some tools draw on the pixels as stored. Only a quarter turn shows in the mask's shape.
    untagged = (mask["orientation"] == 1) & (image["orientation"] > 1)
    quarter_turn = image["orientation"] > 4
    as_stored = untagged & quarter_turn & sideways
    problem = "Masks lie sideways to their images, as a viewer shows those"
    problems.error(problem, names[sideways & ~as_stored])
    warn(
        "images are turned by an EXIF tag that their masks lack; these are taken to match the "
        "images as a viewer shows them",
        names[untagged & (fits_turned | other_shape | ~quarter_turn) & ~sideways],
    )
    problem = "masks have another shape than their images, and are stretched"
    warn(problem, names[other_shape & ~sideways])
    orientation = image["orientation"].where(as_stored, 1)
    pairs = pairs.assign(checksum=mask["checksum"], orientation=orientation)
    return pairs.drop_duplicates(["row", "checksum"])


def _held_instead(masks: Survey, names: pd.Series, values: Sequence[int]) -> list[int]:
    """The masks' values, unless one of `values` is among them."""
    held: set[int] = set()
    for name in names:
        held.update(np.unique(numbered(read_upright(masks.files, name, mask=True))).tolist())
        if held.intersection(values):
            return []
    return sorted(held)
