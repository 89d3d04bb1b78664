"""Keeping what we write about patients out of git, and safe from git's cleaning."""

from pathlib import Path


def keep_from_git(folder: Path, *patterns: str) -> None:
    """Its files that match `patterns`. Without any, or if it has to be made, all of it."""
    lines = [f"/{pattern}" for pattern in patterns] if patterns and folder.exists() else ["*"]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".gitignore").open("a+", encoding="utf-8", errors="surrogateescape") as file:
        file.seek(0)
        known = file.read().splitlines()
        if known[-1:] != ["*"] and (missing := [line for line in lines if line not in known]):
            print("", *missing, sep="\n", file=file)


def shield(folder: Path) -> None:
    """`dvc exp apply` deletes a folder that was never committed, with the files that git ignores.

    Its libgit2 spares one that holds a `.git`. Git itself passes over an empty one.
    """
    for parent in (folder, *folder.parents[:-1]):
        (parent / ".git").mkdir(parents=True, exist_ok=True)
