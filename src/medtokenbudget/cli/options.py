"""The options that describe a data set, which several commands take."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from medtokenbudget.data.reading.omissions import Reason
from medtokenbudget.data.reading.sources import Columns, Sources
from medtokenbudget.errors import UserError

_IMAGES = "A folder or zip of images (repeatable), or a MedMNIST npz."
_LABELS = "A CSV, TSV or xlsx table. Without it, folders name the classes."
_LAYOUT = "How the images' paths end, such as '{class}/{group}/*'. Other files are left out."
_MASK_LAYOUT = "How the paths of the masks to read end, such as '{image}_lesion.png'."
_MASK_VALUE = "In masks that mark several things, a value that is lesion. Repeatable."
_RESPLIT = "Ignore the split that came with the data."
_METADATA = "A table of lesion or patient ids."
_MASKS = "A folder or zip of masks, which may be that of the images. Repeatable."
_LEAVE_OUT = f"Go on without, and count, images that are: {', '.join(Reason)}. Repeatable."
_CLASS = "Go on without this class. Repeatable."
_SUBGROUP = "A column of the tables to break the results down by. Repeatable."
Paths = list[Path] | None
Text = str | None


def _sources(
    images: Annotated[Paths, Option(metavar="PATH", help=_IMAGES)] = None,
    labels: Annotated[Paths, Option(metavar="FILE", help=_LABELS)] = None,
    metadata: Annotated[Paths, Option(metavar="FILE", help=_METADATA)] = None,
    masks: Annotated[Paths, Option(metavar="PATH", help=_MASKS)] = None,
    layout: Annotated[Text, Option(help=_LAYOUT)] = None,
    mask_layout: Annotated[Text, Option(help=_MASK_LAYOUT)] = None,
    image_column: Annotated[Text, Option(help="The header over the images' names.")] = None,
    label_column: Annotated[Text, Option(help="The header over the classes.")] = None,
    group_column: Annotated[Text, Option(help="The header over lesion or patient ids.")] = None,
    split_column: Annotated[Text, Option(help="The header over train, val and test.")] = None,
    sheet: Annotated[Text, Option(help="The workbook's sheet with the labels.")] = None,
    mask_value: Annotated[list[int] | None, Option(metavar="N", help=_MASK_VALUE)] = None,
    resplit: Annotated[bool, Option("--resplit", help=_RESPLIT)] = False,
    leave_out: Annotated[list[Reason] | None, Option(metavar="REASON", help=_LEAVE_OUT)] = None,
    leave_out_class: Annotated[list[str] | None, Option(metavar="NAME", help=_CLASS)] = None,
    subgroup: Annotated[list[str] | None, Option(metavar="COLUMN", help=_SUBGROUP)] = None,
) -> Sources:
    return Sources(
        images=images,
        labels=_only(labels, "--labels"),
        metadata=_only(metadata, "--metadata"),
        masks=masks or [],
        columns=Columns(image_column, label_column, group_column, split_column),
        sheet=sheet,
        layout=layout,
        mask_layout=mask_layout,
        mask_values=mask_value or [],
        resplit=resplit,
        leave_out=leave_out or [],
        leave_out_classes=leave_out_class or [],
        subgroups=[*dict.fromkeys(subgroup or [])],
    )


def _only(tables: Paths, option: str) -> Path | None:
    """Declared as a list, or a second table would replace the first without a word."""
    if len(set(tables or [])) > 1:
        raise UserError(f"{option} takes one table. Join yours; a column `split` keeps them apart.")
    return tables[0] if tables else None


def class_pairs(pairs: list[str] | None, example: str) -> dict[str, list[str]]:
    """The names after the = of each `--class`, by the name before it."""
    from medtokenbudget.data.reading.names import class_name  # so that help is quick

    found: dict[str, list[str]] = {}
    for pair in dict.fromkeys(pairs or []):
        first, _, second = map(class_name, pair.partition("="))
        if not (first and second):
            raise UserError(f"--class takes two names around an =, as in {example}, not {pair}.")
        found.setdefault(first, []).append(second)
    return found


def with_data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offers the options above in place of the command's first parameter, `sources`."""
    shared, (_, *own) = signature(_sources).parameters, signature(command).parameters.values()

    def with_options(**given: Any) -> None:
        command(_sources(**{name: given.pop(name) for name in shared}), **given)

    parameters = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in [*shared.values(), *own]]
    with_options.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    with_options.__name__, with_options.__doc__ = command.__name__, command.__doc__
    return with_options
