import pytest

from medtokenbudget.data.labels import read_labels
from medtokenbudget.errors import UserError

CLEAN = "image,label,lesion_id\n007,NA,a\n008,é,\n"


def read(tmp_path, content):
    (path := tmp_path / "labels.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return read_labels(path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("lesion_id", "Lesion ID"),
        CLEAN.replace(",", "\t").replace("é", "e\N{COMBINING ACUTE ACCENT}"),
        '"image","label","lesion_id"\n"007","NA","a"\n"008","é",NA\n',
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        " Image_ID , DX ,Lesion_ID,\n\n007.JPG, NA ,a,\n,,,\n008.png,é\n",
        "image,NA,é,UNK,lesion_id\n007,1.0,0.0,0.0,a\n008,0,1,0,\n",
    ],
)
def test_tables_as_people_save_them_read_alike(tmp_path, content):
    table = read(tmp_path, content)
    assert table.to_dict("list") == {
        "image": ["007", "008"],
        "lesion_id": ["a", ""],
        "label": ["NA", "é"],
    }
    assert list(table["label"].cat.categories) == ["NA", "é"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,label\na,x\n\na,y\n", "line 2, 4: an image listed twice"),
        ("image,label\na,x\nb,\n", "line 3: no class"),
        ("image,label\na,x\n,y\n", "line 3: no image name"),
        ("image,label\na,x,y\n", "line 2: a cell under no column name"),
        ("image,A,B\na,1,1\nb,0,1\nc,0,0\n", "line 2, 4: no class or more than one"),
        ("image,A,age\na,1,55\n", "other values: age"),
        ("image,label,Label\na,x,y\n", "two columns named label"),
        ("image,label,split\na,x,dev\n", "line 2: split is not"),
        ("name,label\na,x\n", "column named image"),
        ("image,label\n", "at least one row"),
        (CLEAN.encode("utf-16"), "not a UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)
