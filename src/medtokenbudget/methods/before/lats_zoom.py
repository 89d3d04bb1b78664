"""A glance, and then a second look at a crop around what it takes for the lesion."""

from medtokenbudget.methods.before.boxes import Box, cell_centres
from medtokenbudget.methods.before.lats_glance import GlanceLats
from medtokenbudget.methods.before.looks import Look

MARGIN, SMALLEST = 2.0, 0.25  # the crop's side: times the lesion's, and at least of the image's


class ZoomLats(GlanceLats):
    count = 2

    def aim(self, look: Look) -> Box:
        places = cell_centres(look.side, look.scores.device).flatten(0, 1)
        centre = (look.scores.softmax(1)[..., None] * places).sum(1)
        size = (MARGIN * look.scores.sigmoid().mean(1, keepdim=True).sqrt()).clamp(SMALLEST, 1.0)
        return Box(centre.clamp(size / 2, 1 - size / 2), size)
