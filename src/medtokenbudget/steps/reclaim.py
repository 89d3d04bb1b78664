"""Free the store of features, which can be extracted again."""

from medtokenbudget.pipeline import store


def run() -> None:
    print(f"Freed {store.reclaim() / 1e9:.1f} GB in {store.cache_folder().parent}.")
