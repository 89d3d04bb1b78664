import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from medtokenbudget.data.decoding import decode, read_upright, white_on_black
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.images import Augmentation, to_lesion_patches, to_pixels
from medtokenbudget.data.reading.dataset import read_dataset
from medtokenbudget.data.reading.sources import Sources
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
    assert np.flatnonzero(to_lesion_patches(white_on_black(mask), 4)).tolist() == [0, 4]


@pytest.mark.parametrize("mode", ["P", "RGBA"])
@pytest.mark.parametrize(
    "colours",
    [
        [(0, 0, 0, 255), (128, 0, 0, 255)],
        [(68, 1, 84, 255), (253, 231, 37, 255)],
        [(255, 255, 255, 0), (0, 0, 255, 128)],
        [(0, 0, 0, 255), (255, 255, 255, 0)],
    ],
    ids=["dark red", "viridis", "on transparent", "cut out"],
)
def test_a_coloured_mask_gives_the_patches_of_the_white_one(tmp_path, mode, colours):
    noise = np.random.default_rng(0).integers(2, size=(45, 60), dtype=np.uint8)
    mask = Image.fromarray(noise)
    mask.putpalette(np.ravel(colours).tolist(), "RGBA")
    mask.convert(mode).save(tmp_path / "a.png")
    white = to_lesion_patches(Image.fromarray(255 * noise), 16)
    read = white_on_black(read_upright(ImageFiles(tmp_path), "a.png", mask=True))
    assert (to_lesion_patches(read, 16) == white).all()


@pytest.mark.parametrize(("value", "patches"), [(0, 0), (1, 16), (30, 0), (255, 16)])
def test_a_mask_of_one_colour_is_all_or_nothing(value, patches):
    assert to_lesion_patches(white_on_black(Image.new("L", (8, 8), value)), 4).sum() == patches


@pytest.mark.parametrize("colour", ["red", "darkred", "blue", "lime"])
def test_jpeg_does_not_shrink_a_coloured_lesion(colour):
    disc = Image.fromarray(np.hypot(*(np.indices((224, 224)) - 111.5)) < 50).convert("L")
    jpeg = Image.open(io.BytesIO(encoded(ImageOps.colorize(disc, "black", colour), "JPEG")))
    assert to_lesion_patches(white_on_black(jpeg), 112).sum() == pytest.approx(
        to_lesion_patches(disc, 112).sum(), rel=0.01
    )


def test_a_palette_mask_is_averaged_and_not_sampled():
    speck = Image.new("L", (9, 9))
    speck.putpixel((4, 4), 255)
    assert not to_lesion_patches(white_on_black(speck.convert("P")), 1).any()


@pytest.mark.parametrize("view", range(1, 6))
def test_a_view_moves_the_mask_with_its_image(view):
    augmentation = Augmentation.draw("checksum", view)
    moved = Image.fromarray(to_pixels(corner_mask(), 224, augmentation)[..., 0])
    patches = to_lesion_patches(corner_mask(), 16, augmentation)
    assert (patches != to_lesion_patches(moved, 16)).sum() <= 3
    assert augmentation == Augmentation.draw("checksum", view) != Augmentation.draw("other", view)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("tag", range(9))
def test_exif_rotation_is_applied_once(tmp_path, kind, tag):
    exif = Image.Exif()
    exif[0x0112] = tag
    (tmp_path / "a").write_bytes(content := encoded(corner_mask(), kind, exif=exif))
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert np.array_equal(decode(ImageFiles(tmp_path), "a"), shown)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (encoded(corner_mask(), "JPEG")[:900], "damaged"),
        (b"text", "not images"),
        (encoded(Image.new("F", (4, 4)), "TIFF"), "floating-point"),
        (encoded(Image.new("I", (4, 4), -1000), "TIFF"), "negative"),
        (encoded(Image.new("I;16", (4, 4)), "TIFF", tiffinfo={262: 0}), "white as zero"),
    ],
    ids=["truncated", "text", "float", "signed", "negative"],
)
def test_a_bad_image_is_named(tmp_path, content, message):
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(UserError, match=rf"bad\.png.*{message}"):
        decode(ImageFiles(tmp_path), "bad.png")


def test_litter_is_not_listed(tmp_path):
    names = [
        "s/b.JPG",
        "s/a.png",
        "s/LICENSE.txt",
        "__MACOSX/s/._a.png",
        "s/@eaDir/a.png/T.jpg",
        "s/Thumbs.db",
    ]
    assert (
        ImageFiles(save_zip(tmp_path / "s.zip", dict.fromkeys(names, b""))).names() == names[1::-1]
    )


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("bits", [8, 12, 16])
def test_sixteen_bit_files_give_the_pixels_of_the_eight_bit_image(tmp_path, kind, bits):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    deep = (ramp / 255 * (2**bits - 1)).round().astype(np.uint16)
    (tmp_path / "a").write_bytes(encoded(Image.fromarray(deep), kind))
    assert (to_pixels(decode(ImageFiles(tmp_path), "a"), 16) == ramp[..., None]).all()


@pytest.mark.parametrize(("first", "step"), [(32768 - 1024, 16), (29000, 2), (0, 4), (0, 2)])
def test_sixteen_bit_files_that_use_little_of_their_range_keep_their_greys(tmp_path, first, step):
    ramp = np.arange(256, dtype=np.uint16).reshape(16, 16)
    (tmp_path / "a").write_bytes(encoded(Image.fromarray(first + step * ramp)))
    assert abs(np.int16(decode(ImageFiles(tmp_path), "a")) - ramp).max() <= 1


@pytest.mark.parametrize(("padding", "grey"), [(0, 0), (65535, 255)])
def test_padding_does_not_cost_an_offset_ct_its_greys(tmp_path, padding, grey):
    ramp = np.arange(256, dtype=np.uint16).reshape(16, 16)
    padded = np.pad(32768 - 1024 + 8 * ramp, 2, constant_values=padding)
    (tmp_path / "a").write_bytes(encoded(Image.fromarray(padded)))
    shown = np.int16(decode(ImageFiles(tmp_path), "a"))
    assert abs(shown - np.pad(ramp, 2, constant_values=grey)).max() <= 1


def test_a_studys_sixteen_bit_images_share_one_scale_that_a_hot_pixel_does_not_move(tmp_path):
    found = {}
    for number, most in enumerate([300, 4095, 4096, 8192, 9000, 9000]):
        values = np.linspace(0, most, 32 * 32).astype(np.uint16).reshape(32, 32)
        values[0, :2] = 256, 60000 * (number == 5)
        found[f"{number % 2}/{number}.png"] = encoded(Image.fromarray(values))
    archive = save_zip(tmp_path / "a.zip", found)
    assert (scale := read_dataset(Sources(archive)).grey_scale) == (0, 2**14 - 1)
    assert {decode(ImageFiles(archive), n, None, scale).getpixel((0, 0)) for n in found} == {4}


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_lies_under_a_transparent_pixel_is_not_read(tmp_path, mode):
    image = Image.fromarray(np.uint8([[[200, 200, 200, 0], [102, 102, 102, 255]]]))
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / "a.png")
    assert np.asarray(decode(ImageFiles(tmp_path), "a.png"))[0, :, 0].tolist() == [0, 102]


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("RGB", "WEBP"),
        ("P", "GIF"),
        ("RGB", "PPM"),
        ("RGBA", "PNG"),
        ("P", "PNG"),
        ("CMYK", "TIFF"),
    ],
)
def test_every_colour_mode_gives_the_same_pixels(tmp_path, mode, kind):
    colours = 51 * np.random.default_rng(0).integers(6, size=(8, 8, 3), dtype=np.uint8)
    (tmp_path / "a").write_bytes(
        encoded(Image.fromarray(colours).convert(mode), kind, lossless=True)
    )
    assert (to_pixels(decode(ImageFiles(tmp_path), "a"), 8) == colours).all()


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_accents_survive_a_zip_that_does_not_state_its_encoding(tmp_path, encoding):
    name = "lésion.png".encode(encoding)
    stand_in = b"x" * len(name)  # zipfile itself always states it
    archive = save_zip(tmp_path / "a.zip", {stand_in.decode(): b"content"})
    archive.write_bytes(archive.read_bytes().replace(stand_in, name))
    assert ImageFiles(archive).names() == ["lésion.png"]
    assert ImageFiles(archive).read("lésion.png") == b"content"


def test_backslashes_in_a_zip_part_folders(tmp_path):
    files = ImageFiles(save_zip(tmp_path / "a.zip", {"train\\a.png": b"content"}))
    assert (files.names(), files.read("train/a.png")) == (["train/a.png"], b"content")


def test_a_small_lesion_can_mark_the_patch_that_it_covers_most():
    pixels = np.zeros((32, 32), np.uint8)
    assert not to_lesion_patches(Image.fromarray(pixels), 4, small=True).any()
    pixels[9:12, 15:19] = 255
    assert not to_lesion_patches(Image.fromarray(pixels), 4).any()
    assert to_lesion_patches(Image.fromarray(pixels), 4, small=True).nonzero()[0].tolist() == [6]
