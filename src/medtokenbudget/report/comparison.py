"""Whether the results at hand match those of a git revision."""

import filecmp
import tempfile
from collections.abc import Iterator
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

import pandas as pd

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.checksums import blaming_damage
from medtokenbudget.evaluation.claims import WORTHWHILE
from medtokenbudget.evaluation.measures import MEASURES
from medtokenbudget.evaluation.provenance import find_results, refuse_unfinished
from medtokenbudget.report.prose import HOLDS, TEMPLATES, Prose
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import files_of
from medtokenbudget.report.revisions import copy_results
from medtokenbudget.report.table import counted, number, with_interval
from medtokenbudget.result_files import RECORD, TIMINGS

SHOWN = 3  # of a study's figures that are within or new; all that fail are shown
_FAILING = ("outside", "missing")
_ENDS = ["mean", "low", "high"]


class Comparison(NamedTuple):
    lines: list[str]
    matches: bool = True


def compare(folder: Path, revision: str = "HEAD") -> Comparison:
    """`folder` is a project, or one results/<study>."""
    folder = folder.resolve()
    one_study = folder.parent.name == "results" and folder in find_results(folder.parent.parent)
    project = folder.parent.parent if one_study else folder
    at_hand = {study.name: study for study in find_results(project)}
    if not at_hand:
        raise UserError(f"{folder} has no results. Name a project, or one results/<study>.")
    lines, failed, unchanged = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        copy_results(project, revision, Path(scratch))
        committed = {study.name: study for study in find_results(Path(scratch))}
        names = [folder.name] if one_study else sorted({*at_hand, *committed})
        if not (compared := [name for name in names if name in committed]):
            raise UserError(f"{revision} holds no results of {', '.join(names)} to compare with.")
        for name in names:
            if name not in committed:
                study = Comparison([f"{name}: not in {revision}, so not compared."])
            elif name not in at_hand:
                study = Comparison([f"{name}: in {revision}, but missing here."], matches=False)
            elif _same_files(committed[name], at_hand[name]):
                study = Comparison([f"{name}: unchanged. Its files are those of {revision}."])
                unchanged.append(name)
            else:
                study = _compare_study(name, _untimed(committed[name]), _untimed(at_hand[name]))
            lines += study.lines
            if not study.matches:
                failed.append(name)
    findings = _check_findings(project)
    lines += findings.lines
    if not findings.matches:
        failed.append("the paper's findings")
    return Comparison([*lines, "", _conclusion(revision, compared, failed, unchanged)], not failed)


def _conclusion(revision: str, studies: list[str], failed: list[str], unchanged: list[str]) -> str:
    if failed:
        return f"No match with {revision}: {', '.join(failed)}."
    doubt = "not rerun, or rerun to the same bytes"  # the files cannot tell which
    if unchanged == studies:
        return f"Nothing new to compare: these are the files of {revision}, {doubt}."
    changed = ", ".join(name for name in studies if name not in unchanged)
    rest = f" The rest is unchanged: {doubt}." if unchanged else ""
    return f"A match with {revision}: {changed}.{rest}"


def _same_files(committed: Path, at_hand: Path) -> bool:
    refuse_unfinished(at_hand)
    names = {file.name for file in committed.iterdir()} - {*TIMINGS, RECORD}
    same, _, _ = filecmp.cmpfiles(committed, at_hand, names, shallow=False)
    return set(same) == names


def _untimed(folder: Path) -> Report:
    with blaming_damage(folder):
        return Report([file for file in files_of(folder) if file.name not in TIMINGS])


def _compare_study(name: str, old: Report, new: Report) -> Comparison:
    inputs = _other_inputs(old.provenance, new.provenance)
    details = [f"other inputs: {', '.join(inputs)}"] if inputs else []
    details += _circumstances(old.provenance, new.provenance)
    counts, by_standing = [], _standings(_figures(old), _figures(new))
    for standing, figures in by_standing.items():
        if figures:
            counts.append(f"{len(figures)} {standing}")
        if standing != "identical":
            shown = figures if standing in _FAILING else figures[:SHOWN]
            details += [f"{standing}: {figure}" for figure in shown]
            if len(figures) > len(shown):
                details.append(f"{standing}: {len(figures) - len(shown)} more")
    was, now = (
        report.claims.groupby("claim")["verdict"].first().to_dict() for report in (old, new)
    )
    verdicts = [f"verdict on {change}" for change in _changes(was, now)]
    summary = f"{name}: {'other' if inputs else 'same'} inputs. Figures: {', '.join(counts)}."
    if verdicts:
        summary += f" {counted(len(verdicts), 'verdict')} changed."
    matches = not verdicts and not any(by_standing[standing] for standing in _FAILING)
    return Comparison([summary, *(f"  {line}" for line in details + verdicts)], matches)


def _other_inputs(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Digests of the data are preferred: an archive's checksum changes when it is packed anew."""
    key = "data" if old.get("data") and new.get("data") else "inputs"
    return [name for name in old[key] | new[key] if old[key].get(name) != new[key].get(name)]


def _circumstances(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    """What else may explain a difference."""
    was, now = old["weights"], new["weights"]
    if weights := [name for name in was if name in now and was[name] != now[name]]:
        yield f"other weights: {', '.join(weights)}"
    for part in ("params", "study"):
        yield from (f"other setting {change}" for change in _changes(old[part], new[part]))
    yield from (f"other {change}" for change in _changes(old["compute"], new["compute"]))
    if old["hardware"] != new["hardware"]:
        yield f"other hardware: {'; '.join(old['hardware'])} -> {'; '.join(new['hardware'])}"


def _changes(old: Any, new: Any, name: str = "") -> Iterator[str]:
    """A key that only one side has is another release's, and no change."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                yield from _changes(old[key], new[key], f"{name}.{key}" if name else key)
    elif old != new:
        yield f"{name}: {shorten(str(old), 60)} -> {shorten(str(new), 60)}"


def _figures(report: Report) -> pd.DataFrame:
    """The headline figures by name, with `low` and `high` where there is an interval."""
    figures = {}
    for protocol, results in report.under.items():
        for method in results.specs:
            name = f"{protocol}, {method}, "
            for measure in ("macro_f1", "accuracy", "auroc"):
                figures[name + MEASURES[measure].heading] = results.score(method, measure)
            retention = results.over_seeds(method, results.headline(method))["retention"]
            figures[name + MEASURES["retention"].heading] = pd.Series({"mean": retention})
    for _, row in report.claims.iterrows():
        name = "{protocol}, {method} minus {against} at {budget:g}, ".format_map(row)
        figures[name + MEASURES[row["measure"]].heading] = row[_ENDS]
    return pd.DataFrame(figures, _ENDS, dtype=float).T.dropna(subset="mean")


def _standings(old: pd.DataFrame, new: pd.DataFrame) -> dict[str, list[str]]:
    """A line for each figure, by its standing. Those that moved most come first."""
    lines: dict[str, list[str]] = {key: [] for key in ("identical", "within", *_FAILING, "new")}
    moved = (new["mean"] - old["mean"]).abs().sort_values(ascending=False, kind="stable")
    for name in moved.index:
        if name not in new.index:
            lines["missing"].append(name)
        elif name not in old.index:
            lines["new"].append(name)
        else:
            was, now = old.loc[name], new.loc[name, "mean"]
            close, change = was["low"] <= now <= was["high"], with_interval(was, 2, "-")
            if was.isna().any():
                close = moved[name] <= WORTHWHILE
                change += f" (no interval, so ±{WORTHWHILE:g})"
            standing = "within" if close else "outside"
            line = f"{name}: {change} -> {number(now, 2)}"
            lines[standing if moved[name] else "identical"].append(line)
    return lines


def _check_findings(project: Path) -> Comparison:
    if not (project / TEMPLATES).is_dir():
        return Comparison([])
    prose = Prose(project / TEMPLATES, project / "results", studies=[])
    prose.render_all()
    failed = [f"  {finding}" for finding in prose.findings if finding.standing != HOLDS]
    total = len(prose.findings)
    summary = f"The paper's findings: {total - len(failed)} of {total} hold."
    return Comparison([summary, *failed], matches=not failed)
