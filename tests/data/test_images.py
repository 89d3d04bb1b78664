import numpy as np
import pytest
from PIL import Image

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import Augmentation, decode, to_lesion_patches, to_pixels
from medtokenbudget.errors import UserError

from support import encoded, save_zip


def corner_mask():
    pixels = np.zeros((450, 600), np.uint8)
    pixels[:225, :150] = 255
    return Image.fromarray(pixels)


@pytest.mark.parametrize("mode", ["L", "1", "P", "RGB", "0 and 1"])
def test_every_kind_of_mask_gives_the_same_patches(mode):
    mask = (
        corner_mask().point(lambda v: v // 255)
        if mode == "0 and 1"
        else corner_mask().convert(mode)
    )
    assert np.flatnonzero(to_lesion_patches(mask, 4)).tolist() == [0, 4]


def test_a_palette_mask_is_averaged_and_not_sampled():
    speck = Image.new("L", (9, 9))
    speck.putpixel((4, 4), 255)
    assert not to_lesion_patches(speck.convert("P"), 1).any()


@pytest.mark.parametrize("view", range(1, 6))
def test_a_view_moves_the_mask_with_its_image(view):
    augmentation = Augmentation.draw("checksum", view)
    moved = Image.fromarray(to_pixels(corner_mask(), 224, augmentation))
    patches = to_lesion_patches(corner_mask(), 16, augmentation)
    assert (patches != to_lesion_patches(moved, 16)).sum() <= 3
    assert augmentation == Augmentation.draw("checksum", view) != Augmentation.draw("other", view)


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "a.jpg").write_bytes(encoded(Image.new("RGB", (20, 10)), "JPEG", exif=exif))
    assert decode(ImageFiles(tmp_path), "a.jpg").size == (10, 20)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (encoded(corner_mask(), "JPEG")[:900], "damaged"),
        (b"text", "not an image"),
        (encoded(Image.new("I;16", (4, 4))), "more than 8 bits"),
    ],
    ids=["truncated", "text", "16-bit"],
)
def test_a_bad_image_is_named(tmp_path, content, message):
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(UserError, match=rf"bad\.png.*{message}"):
        decode(ImageFiles(tmp_path), "bad.png")


def test_litter_is_not_listed(tmp_path):
    names = ["s/b.JPG", "s/a.png", "s/LICENSE.txt", "__MACOSX/s/._a.png", "s/Thumbs.db"]
    assert (
        ImageFiles(save_zip(tmp_path / "s.zip", dict.fromkeys(names, b""))).names() == names[1::-1]
    )
