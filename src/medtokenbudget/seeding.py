"""Seeds that depend on what a draw is for, never on the order in which work is done."""

import hashlib


def seed_for(*purpose: str | int) -> int:
    digest = hashlib.sha256("/".join(map(str, purpose)).encode()).digest()
    return int.from_bytes(digest[:8], "big") >> 1
