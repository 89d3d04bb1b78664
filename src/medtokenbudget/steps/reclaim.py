"""Free the store of what can be made again."""

from rich.filesize import decimal

from medtokenbudget.pipeline import store


def run() -> None:
    print(f"Freed {decimal(store.reclaim())} in {store.cache_folder().parent}.")
