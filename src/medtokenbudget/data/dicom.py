"""A single-frame DICOM image, as a viewer shows it."""

import io
import warnings
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import pixels
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from medtokenbudget.data.limits import MAX_PIXELS
from medtokenbudget.data.unreadable import DAMAGED, NO_IMAGE, TOO_LARGE, Unreadable

# It warns of every header that strays from the standard, and quotes the field.
warnings.filterwarnings("ignore", module="pydicom")

_FRAME_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
_FRAME_LUTS = ("PixelValueTransformationSequence", "FrameVOILUTSequence")
_NO_DECODER = (
    "are DICOM in a compression that needs `pip install pylibjpeg pylibjpeg-libjpeg`, or damaged"
)


def render(content: bytes) -> Image.Image:
    """In 8 bits. Of the header, `info` keeps only `patient_id` and `burnt_in`."""
    try:
        data = pydicom.dcmread(io.BytesIO(content), force=True)
        stored = _stored_values(data)
        image = Image.fromarray(_grey(stored, data) if _is_grey(data) else _colour(stored, data))
        image.info["patient_id"] = _patient_id(data)
        image.info["burnt_in"] = data.get("BurnedInAnnotation") == "YES"
    except Unreadable:
        raise
    except Exception as error:  # pydicom raises whatever the damage happens to cause
        raise Unreadable(DAMAGED) from error
    return image


def patient_id(content: bytes) -> str:
    """Without decoding the pixels. Empty if the header is damaged."""
    try:
        data = pydicom.dcmread(
            io.BytesIO(content), force=True, stop_before_pixels=True, specific_tags=["PatientID"]
        )
        return _patient_id(data)
    except Exception:
        return ""


def _patient_id(data: pydicom.Dataset) -> str:
    return str(data.get("PatientID") or "").strip()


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
        syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        data.file_meta.TransferSyntaxUID = syntax
    try:
        return pixels.pixel_array(data, index=0)
    except RuntimeError as error:
        is_jpeg = data.file_meta.TransferSyntaxUID.name.startswith("JPEG")
        raise Unreadable(_NO_DECODER if is_jpeg else DAMAGED) from error


def _is_grey(data: pydicom.Dataset) -> bool:
    return data.PhotometricInterpretation.startswith("MONOCHROME")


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
    # Scanners leave these empty, or write 0, to say that there is none.
    data.RescaleSlope = data.get("RescaleSlope") or 1
    data.RescaleIntercept = data.get("RescaleIntercept") or 0
    values = pixels.apply_modality_lut(stored, data)
    if data.get("VOILUTSequence"):
        entries, first, _ = data.VOILUTSequence[0].LUTDescriptor
        ends = np.array([first, first + (entries or 2**16) - 1])
        data.VOILUTSequence[0].LUTDescriptor = [entries, first, 16]  # pydicom indexes in this type
        within = values.astype(float).round().clip(*ends).astype(int)
        values, ends = pixels.apply_voi(within, data), np.sort(pixels.apply_voi(ends, data))
    elif function := _window_function(data):
        data.VOILUTFunction = function
        with np.errstate(over="ignore"):
            ends = pixels.apply_windowing(np.array([-np.inf, np.inf]), data)
            values = pixels.apply_windowing(values, data)
    elif _is_eight_bit(stored, values, data):
        ends = np.array([0, 255])
    else:
        body = values[stored != data.get("PixelPaddingValue")]
        ends = np.array([body.min(), body.max()] if body.size else [0, 1])
    low, high = ends.astype(float)
    shown = (255 * ((values - low) / ((high - low) or 1)).clip(0, 1)).round().astype(np.uint8)
    return 255 - shown if data.PhotometricInterpretation == "MONOCHROME1" else shown


def _window_function(data: pydicom.Dataset) -> str | None:
    """None unless the first window can be used."""
    centre, width = (np.ravel(data.get(name))[0] for name in ("WindowCenter", "WindowWidth"))
    if centre in (None, "") or not width or width < min(1, abs(data.RescaleSlope)):
        return None
    if (function := str(data.get("VOILUTFunction")).upper()) in ("SIGMOID", "LINEAR_EXACT"):
        return function
    return "LINEAR" if width >= 1 else "LINEAR_EXACT"  # the first is not defined below 1


def _is_eight_bit(stored: NDArray[Any], values: NDArray[Any], data: pydicom.Dataset) -> bool:
    """Also after a rescale that changes nothing."""
    return data.BitsStored == 8 and (
        values.dtype == np.uint8 or (stored.dtype == np.uint8 and np.array_equal(values, stored))
    )
