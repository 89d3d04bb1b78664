import pytest

from medtokenbudget.errors import UserError
from medtokenbudget.methods import base
from medtokenbudget.methods.loading import resolve
from medtokenbudget.methods.registry import METHODS, UNREDUCED, method_spec

STAGES = {"before": base.Before, "inside": base.Inside, "after": base.Method}


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {UNREDUCED}))
def test_a_spec_agrees_with_its_class_and_names_only_methods(name):
    spec = METHODS[name]
    assert issubclass(resolve(spec.target, object), STAGES[spec.stage])
    assert {*spec.rivals, spec.classifier or name} <= set(METHODS)


@pytest.mark.parametrize(
    ("text", "stage", "classifier"),
    [
        ("class Mine(Selector): ...", "after", None),
        ("class Mine(Inside): ...", "inside", UNREDUCED),
        ("class Mine(Mixin, base.Before): ...", "before", UNREDUCED),
        (
            "from medtokenbudget.methods.base import Before as B\nclass Mine(B): ...",
            "before",
            UNREDUCED,
        ),
        ("class Ours(Inside):\n refit: bool = True\nclass Mine(Ours): ...", "inside", None),
        (
            "class Ours(Inside):\n refit = True\nclass Mine(Ours):\n refit = False",
            "inside",
            UNREDUCED,
        ),
        ("class Inside(Selector): ...\nclass Mine(Inside): ...", "after", None),
    ],
)
def test_a_users_stage_is_read_from_the_files_text(tmp_path, text, stage, classifier):
    (tmp_path / "mine.py").write_text(text)
    spec = method_spec(f"{tmp_path}/mine.py:Mine")
    assert (spec.label, spec.stage, spec.classifier) == ("Mine", stage, classifier)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class Mine(Inside):\n refit = x", "True or False"),
        ("class Mine(Inside):\n def f(self): self.refit = True", "body of the class"),
        ("\nclass Mine(", "mine.py, line 2"),
    ],
)
def test_a_file_that_cannot_be_read_so_is_refused(tmp_path, text, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(UserError, match=message):
        method_spec(f"{tmp_path}/mine.py:Mine")
