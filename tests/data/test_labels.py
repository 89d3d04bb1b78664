import openpyxl
import pytest

from medtokenbudget.data.reading.sources import Columns
from medtokenbudget.errors import UserError

from shipped import read_labels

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
        "File name;NA;é;lesion id\n007;1,0;0,0;a\n008;;TRUE;\n",
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Images, exported on Monday\n\n" + CLEAN.replace(",", ";"),
        "sep=,\r" + CLEAN.replace("\n", "\r"),
        "Name,Skin study\n," + CLEAN.replace("\n0", "\n1,0"),
        "id," + CLEAN.replace("\n0", "\n1,0"),
        CLEAN + "007.png,NA,a\n",
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        CLEAN + ",,\nLegend,,\nNA,not assessed,,by us\n",
        CLEAN + "Exported on Monday\n",
        "image,NA,é,lesion_id\n007,X,,a\n008,,x,\n",
        'image,label,lesion_id\n007,"{""choices"": [""NA""]}",a\n008,[é],\n',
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


def test_unseen_characters_make_no_new_class(tmp_path):
    table = read(
        tmp_path, "image,label\na,x y\nb,x\N{NO-BREAK SPACE}y\nc,x  y\N{ZERO WIDTH SPACE}\n"
    )
    assert list(table["label"].cat.categories) == ["x y"]


def test_a_class_may_hold_a_separator(tmp_path, caplog):
    labels = ["nv", "mel", "mel+nv", "nv, atypical", "0", "1", "5", "1,0", "1,5"]
    table = read(tmp_path, "image;label\n" + "".join(f"{i};{c}\n" for i, c in enumerate(labels)))
    assert table["label"].tolist() == [*labels[:-2], "1", "1.5"]
    assert "classes of their own: mel+nv." in caplog.text
    assert "not as two classes: 1,5." in caplog.text


def test_a_cell_may_list_its_findings(tmp_path):
    cells = ["['normal']", "['mass', 'effusion']", "[]", "[' mass', 'mass', '']"]
    text = "image;label\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells))
    with pytest.raises(UserError, match=r"(?s)row 4: no class.*row 3: more than one class"):
        read(tmp_path, text)
    table = read_labels(tmp_path / "labels.csv", leave_out=["unlabelled", "multilabel"])
    assert table["label"].dropna().to_dict() == {2: "normal", 5: "mass"}


def test_a_formulas_error_is_no_lesion(tmp_path):
    table = read(tmp_path, "image,label,lesion_id\na,x,#REF!\nb,x,#N/A\nc,x,#7\nd,x,#n/a\n")
    assert table["lesion_id"].tolist() == ["", "", "#7", ""]


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        sheet["B4"].number_format = "000"
    book.save(path)
    return path


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    rows = [["Our study"], [], [None, "Image", "Class"], [None, 7, "NA"], [None, "008", 2.0]]
    table = read_labels(save_workbook(tmp_path / "a.xlsx", Notes=[["by", "me"]], Labels=rows))
    assert table.to_dict("list") == {"image": ["007", "008"], "label": ["NA", "2"]}
    with pytest.raises(UserError, match="tables in the sheets Old, New"):
        read_labels(save_workbook(tmp_path / "b.xlsx", Old=rows[:-1], New=rows))
    assert read_labels(tmp_path / "b.xlsx", sheet="New").equals(table)
    legend = [["Name", "Meaning"], ["NA", "not assessed"]]
    assert read_labels(save_workbook(tmp_path / "b.xlsx", Key=legend, Labels=rows)).equals(table)
    (tmp_path / "c.xlsx").write_text(CLEAN)
    with pytest.raises(UserError, match="not xlsx"):
        read_labels(tmp_path / "c.xlsx")


def test_merged_cells_hold_for_each_of_their_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["image", "label", "patient"], ["a", 1, "p"], ["b", "1.0"], ["c", 2, "q"]]:
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.save(tmp_path / "a.xlsx")
    table = read_labels(tmp_path / "a.xlsx")
    assert (table["patient_id"].tolist(), table["label"].tolist()) == ([*"ppq"], [*"112"])


def test_formatting_far_from_the_table_is_passed_over(tmp_path):
    book = openpyxl.Workbook()
    for row in [["image", None, "label"], ["a", None, "x"]]:
        book.active.append(row)
    book.active["XFD1048576"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert read_labels(tmp_path / "a.xlsx").to_dict("list") == {"image": ["a"], "label": ["x"]}


@pytest.mark.parametrize(
    "header", ["id_code,diagnosis", "img_id,diagnostic", "Image Index,Finding Labels"]
)
def test_the_headers_of_public_tables_are_known(tmp_path, header):
    assert read(tmp_path, f"{header}\na.png,x\n").to_dict("list") == {
        "image": ["a"],
        "label": ["x"],
    }


def test_a_rarer_header_yields_to_a_usual_one(tmp_path):
    table = read(tmp_path, "img_id,id,diagnostic,label\n1,2,3,4\n")
    assert table.to_dict("list") == {"image": ["2"], "label": ["4"]}


def test_named_columns_take_the_place_of_the_usual_ones(tmp_path):
    (path := tmp_path / "t.csv").write_text("image,Foto,label,Befund,Fall,Teil\nx,a,y,b,c,Valid\n")
    table = read_labels(path, columns=Columns("foto", "Befund", "Fall", "Teil"))
    assert table.iloc[0].to_dict() == {"image": "a", "lesion_id": "c", "split": "val", "label": "b"}
    with pytest.raises(UserError, match="no column named Klasse"):
        read_labels(path, columns=Columns(label="Klasse"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,label\na,x\n\na,y\n", "row 2, 4: an image listed twice"),
        ("image,label\na,x\nb,\n", "row 3: no class"),
        ("image,label\na,x\nb,y\nc,x|y\nd,y; x\n", "row 4, 5: more than one class"),
        ("image,label\na,#N/A\nb,#REF!\nc,#NV\nd,#1\n", "row 2, 3, 4: a formula's error"),
        ("image,label\na,x\n,y\n", "row 3: no image name"),
        ("image,label\na,x,y\n", "row 2: a cell under no column name"),
        ("image,A,B\na,1,1\nb,0,1\nc,0,0\n", r"(?s)row 4: no class.*row 2: more than one class"),
        ("image,A,B\na,1,0\nb,0,0\n", "row 3: no class; if .* give that class a column"),
        ("patient_id,label\np,x\n", "a row for each image, not for each patient"),
        ("image,A,age\na,1,55\n", r"other values: age \(row 2"),
        ("image,diagnosis,target\na,x,1\n", "diagnosis, target. Name the label column"),
        ('image,label\na,x\nb,"y\nc,x\n', "row 3: a quotation mark is never closed"),
        ("image,diagnostic,class_name\na,x,y\n", "diagnostic, class_name. Name the label column"),
        ("image,malignant\na,0\nb,1\n", "If malignant is the class"),
        ("image,label\n,x\n", "names no image"),
        ("image,label,split\na,x,dev\n", "row 2: split is not"),
        ("Our study\nfoto,label\na,x\n", "--image-column.* It starts with: foto, label."),
        ("image,level,eye\na,2,left\n", "--label-column.* Its headers are image, level, eye."),
        ("image,label\na,x\nb,x|rare\n", "row 3: more than one class.*--leave-out multilabel"),
        ("image,label\n", "at least one row"),
        ('image,label\na,"{""choices"": [""x"", ""y""]}"\n', "row 2: more than one class"),
        ("image,label,patient\na,x,7.40001E+11\n", "row 2: a spreadsheet has rounded"),
        ("image,label\na1,x\n\nb2,\n", "row 4: no class"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["€", "Größe", "naevus \N{EN DASH} atypisch", "ÄÖÜ"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_accents_survive_each_encoding(tmp_path, name, encoding):
    text = "image;label\n" + "".join(f"{n};{name if n % 2 else 'x'}\n" for n in range(60))
    assert set(read(tmp_path, text.encode(encoding))["label"]) == {"x", name}


def test_another_code_page_is_shown_as_it_was_read(tmp_path, caplog):
    read(tmp_path, "image,label\na,łagodny\n".encode("cp1250"))
    assert "it has: ³agodny. If that is wrong, save it as CSV UTF-8." in caplog.text


def test_a_sign_tells_two_headers_apart(tmp_path):
    (path := tmp_path / "t.csv").write_text("image,ER+,ER-\na,1,0\n")
    assert read_labels(path, columns=Columns(label="ER-"))["label"].tolist() == ["0"]
