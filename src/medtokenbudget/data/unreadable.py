"""Why a file cannot be decoded. Apart from other problems, because every pass imports it."""

from medtokenbudget.data.limits import MAX_PIXELS

DAMAGED = "are truncated, damaged or not images"
TOO_LARGE = f"have more than the limit of {MAX_PIXELS:,} pixels"
NO_IMAGE = "are DICOM without an image"


class Unreadable(Exception):
    """Its text completes "These files ..."."""
