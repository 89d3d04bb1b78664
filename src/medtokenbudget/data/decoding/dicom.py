"""A single-frame DICOM image, as a viewer shows it."""

import io
import warnings
import zlib
from contextlib import suppress
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import filereader, pixels, uid

from medtokenbudget.data.decoding.unreadable import DAMAGED, NO_IMAGE, TOO_LARGE, Unreadable
from medtokenbudget.data.limits import MAX_IMAGE_BYTES, MAX_PIXELS

# It warns of every header that strays from the standard, and quotes the field.
warnings.filterwarnings("ignore", module="pydicom")

_IDS = {"header_id": "PatientID", "study": "StudyInstanceUID", "series": "SeriesInstanceUID"}
_FRAME_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
_FRAME_LUTS = ("PixelValueTransformationSequence", "FrameVOILUTSequence")
_CHUNK = 2**16  # bytes, which inflate a thousandfold at most


def render(content: bytes, mask: bool = False) -> Image.Image:
    """In 8 bits. A mask keeps its stored values, since its header is often its image's."""
    try:
        data = _read(content)
        stored = _stored_values(data)
        if not data.PhotometricInterpretation.startswith("MONOCHROME"):
            return Image.fromarray(_colour(stored, data))
        return Image.fromarray(stored.round().astype(np.int32) if mask else _grey(stored, data))
    except Unreadable:
        raise
    except Exception as error:  # pydicom raises whatever the damage happens to cause
        raise Unreadable(DAMAGED) from error


def header(content: bytes) -> dict[str, Any]:
    """All that is kept of it: the ids that join images, and whether a name is in the pixels."""
    with suppress(Exception):  # damage is reported when the pixels are read
        data = _read(content, specific_tags=[*_IDS.values(), "BurnedInAnnotation"])
        ids = {name: str(data.get(field) or "").strip() for name, field in _IDS.items()}
        return ids | {"burnt_in": str(data.get("BurnedInAnnotation")).upper() == "YES"}
    return {}


def _read(content: bytes, **options: Any) -> pydicom.Dataset:
    """pydicom would inflate a deflated file whole, whatever it comes to."""
    stream = io.BytesIO(content)
    filereader.read_preamble(stream, force=True)
    meta = filereader.read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while chunk := stream.read(_CHUNK):
            if (size := size + len(inflater.decompress(chunk))) > MAX_IMAGE_BYTES:
                raise Unreadable(f"unpack to more than the limit of {MAX_IMAGE_BYTES:,} bytes")
    return pydicom.dcmread(io.BytesIO(content), force=True, **options)


def _stored_values(data: pydicom.Dataset) -> NDArray[Any]:
    if "Rows" not in data:
        kind = data.get("SOPClassUID") or data.file_meta.get("MediaStorageSOPClassUID")
        raise Unreadable(NO_IMAGE if kind and "Image" not in kind.name else DAMAGED)
    if int(data.get("NumberOfFrames") or 1) > 1:
        raise Unreadable("are DICOM with several frames; save the frame that you want on its own")
    if data.Rows * data.Columns > MAX_PIXELS:
        raise Unreadable(TOO_LARGE)
    if "TransferSyntaxUID" not in data.file_meta:  # an old file, which is never compressed
        implicit, _ = data.original_encoding
        syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        data.file_meta.TransferSyntaxUID = syntax
    syntax = data.file_meta.TransferSyntaxUID
    try:
        return pixels.pixel_array(data, index=0)
    except NotImplementedError as error:
        raise Unreadable(f"are DICOM in {syntax.name}, which is not read") from error
    except RuntimeError as error:
        decoder = pixels.get_decoder(syntax)
        doubt = "are damaged, or " if decoder.is_available else ""
        lacking = "; or ".join(decoder.missing_dependencies)
        raise Unreadable(f"{doubt}need another decoder for {syntax.name} ({lacking})") from error


def _colour(stored: NDArray[Any], data: pydicom.Dataset) -> NDArray[np.uint8]:
    bits = data.BitsStored
    if data.PhotometricInterpretation == "PALETTE COLOR":
        stored = pixels.apply_color_lut(stored, data)
        bits = 16 if stored.max() > 255 else 8
    return (stored >> (bits - 8)).astype(np.uint8)


def _grey(stored: NDArray[Any], data: pydicom.Dataset) -> NDArray[np.uint8]:
    """Rescaled, then through the first window or, without one, from darkest to brightest."""
    for groups in filter(None, map(data.get, _FRAME_GROUPS)):  # where enhanced files keep these
        for lut in filter(None, map(groups[0].get, _FRAME_LUTS)):
            data.update(lut[0])
    if stored.dtype.kind == "f":  # pydicom's windows ask for these
        data.BitsStored, data.PixelRepresentation = 16, 0
    # Scanners leave these empty, or write 0, to say that there is none.
    data.RescaleSlope = data.get("RescaleSlope") or 1
    data.RescaleIntercept = data.get("RescaleIntercept") or 0
    padding = _padding(stored, data)
    values = pixels.apply_modality_lut(np.where(padding, 0, stored), data)
    if data.get("VOILUTSequence"):
        entries, first, bits = data.VOILUTSequence[0].LUTDescriptor
        data.VOILUTSequence[0].LUTDescriptor = [entries, first, 16]  # pydicom indexes in this type
        within = values.astype(float).round().clip(first, first + (entries or 2**16) - 1)
        values, ends = pixels.apply_voi(within.astype(int), data), np.array([0, 2**bits - 1])
    elif function := _window_function(stored, data):
        data.VOILUTFunction = function
        with np.errstate(over="ignore"):
            ends = pixels.apply_windowing(np.array([-np.inf, np.inf]), data)
            values = pixels.apply_windowing(values, data)
    elif data.BitsStored == 8 and values.min() >= 0 and values.max() <= 255:
        ends = np.array([0, 255])
    else:
        body = values[~padding]
        ends = np.array([body.min(), body.max()] if body.size else [0, 1])
    low, high = ends.astype(float)
    shown = (255 * ((values - low) / ((high - low) or 1)).clip(0, 1)).round().astype(np.uint8)
    fields = data.PhotometricInterpretation, data.get("PresentationLUTShape")
    return np.where(padding, 0, 255 - shown if {"MONOCHROME1", "INVERSE"} & {*fields} else shown)


def _padding(stored: NDArray[Any], data: pydicom.Dataset) -> NDArray[np.bool_]:
    """The pixels outside the scan, which are shown black."""
    padding = ~np.isfinite(stored)
    for kind in ("", "Float", "DoubleFloat"):
        ends = [data.get(f"{kind}PixelPadding{end}") for end in ("Value", "RangeLimit")]
        # Some files give them unsigned beside signed pixels.
        if given := [np.array(e).astype(stored.dtype) for e in ends if isinstance(e, int | float)]:
            padding |= (min(given) <= stored) & (stored <= max(given))
    return padding


def _window_function(stored: NDArray[Any], data: pydicom.Dataset) -> str | None:
    """None unless the first window can be used."""
    centre, width = (np.ravel(data.get(name))[0] for name in ("WindowCenter", "WindowWidth"))
    step = 0 if stored.dtype.kind == "f" else min(1, abs(data.RescaleSlope))
    if centre in (None, "") or not width or width < step:
        return None
    if (function := str(data.get("VOILUTFunction")).upper()) in ("SIGMOID", "LINEAR_EXACT"):
        return function
    return "LINEAR" if width >= 1 and step else "LINEAR_EXACT"  # the first is for whole numbers
