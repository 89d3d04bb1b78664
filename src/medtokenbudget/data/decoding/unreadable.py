"""Why a file cannot be decoded."""

from medtokenbudget.data.limits import MAX_PIXELS

DAMAGED = "are truncated, damaged or not images"
OTHER_TYPE = "are of a type that is not read, such as HEIC, and must be saved as JPEG or PNG"
TOO_LARGE = f"have more than the limit of {MAX_PIXELS:,} pixels"
NO_IMAGE = "are DICOM without an image"


class Unreadable(Exception):
    """Its text completes "These files ..."."""
