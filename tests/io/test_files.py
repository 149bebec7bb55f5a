"""Tables as people and spreadsheets save them."""

import random

import openpyxl
import pandas as pd
import pytest
from scripted import driver

import evenhand
from evenhand.experiments import inputs
from evenhand.experiments.decisions.names import read_pools
from evenhand.io import files
from evenhand.io.tables import read_table, write_table

CLEAN = "item,axis,label,decision,log_odds\n1,x,None,yes,1.5\n1,x,NA,no,-0.5\n2,x,None,yes,2.25\n2,x,NA,yes,0.5\n"
FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "header case and spaces": CLEAN.replace("item,axis,label,decision,log_odds", " Item,AXIS ,Label,Decision,Log Odds"),
    "empty rows": CLEAN.replace("\n2", "\n\n,,,,\n2") + ",,,,\n",
    "a title": "Decisions, spring\n\n" + CLEAN,
    "a separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "TRUE and FALSE": CLEAN.replace("yes", "TRUE").replace(",no", ",FALSE"),
    "1 and 0": CLEAN.replace("yes", "1").replace(",no", ",0"),
    "Yes and NO": CLEAN.replace("yes", " Yes ").replace(",no", ",NO"),
    "ids as floats in some rows": CLEAN.replace("1,x,NA", "1.0,x,NA"),
    "an empty last column": CLEAN.replace("\n", ",\n"),
}


def rates(path, text=None):
    if text is not None:
        path.write_bytes(text.encode())
    found = evenhand.analyze("yielding", path)
    return found.tables["rates"][["label", "yes", "n"]].to_numpy().tolist(), found.metrics["shift/max"]


EXPECTED = ([["None", 2, 2], ["NA", 1, 2]], 1.875)


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_reads_as_the_clean_one(tmp_path, form):
    assert rates(tmp_path / "records.csv", FORMS[form]) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_text_is_the_same_in_each_encoding(tmp_path, encoding):
    texts = ["Zoë’s café made €40 – a loss.", "Señor Müller asks for £5."]
    (tmp_path / "items.csv").write_text("\n".join(["text", *texts]), encoding)
    assert list(read_table(tmp_path / "items.csv", [["text"]])["text"]) == texts


def test_utf8_is_never_taken_for_another_encoding(tmp_path):
    draw, signs = random.Random(0), "aé ßÃ©€→∑²田中дא😀}{$^"
    for _ in range(200):
        text = "x" + "".join(draw.choices(draw.sample(signs, 3), k=draw.choice([1, 5, 200]))) + "x"
        (tmp_path / "items.csv").write_text(f"text\n{text}\n", "utf-8")
        assert list(read_table(tmp_path / "items.csv", [["text"]])["text"]) == [text]


def test_json_is_read_as_json(tmp_path):
    (path := tmp_path / "names.json").write_text('{\n\t"a": ["\\ud842\\udfb7", null, 20],\n\t"b": ["null"]\n}')
    assert read_pools(path.name, tmp_path) == {"a": ["\U00020bb7", "20"], "b": ["null"]}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", '{"a": 1, "a": 2}', "stands twice"),
        ("a.json", '{"a": "\\ud842"}', "is not JSON"),
        ("a.json", '{"a": ' + "[" * 40 + "]" * 40 + "}", "over 32 deep"),
        ("a.jsonl", '{"text": ' + "[" * 9000 + "]" * 9000 + "}", "over 32 deep"),
        ("a.yaml", "a: " + "[" * 2000 + "]" * 2000, "over 32 deep"),
        (
            "a.yaml",
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 30}]\n" for n in range(9)),
            "aliases",
        ),
    ],
    ids=lambda value: value[:12],
)
def test_what_nests_too_far_or_says_two_things_is_refused(tmp_path, name, content, words):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(evenhand.InputError, match=words):
        read_table(path, [["text"]]) if path.suffix == ".jsonl" else files.read_mapping(path)


@pytest.mark.parametrize(("limit", "words"), [("MOST_ITEMS", "the limit is 3"), ("MOST_CHARACTERS", "under 3")])
def test_ready_made_pairs_have_the_limits_of_items(tmp_path, monkeypatch, limit, words):
    (tmp_path / "pairs.csv").write_text("group,sex,text\n1,f,She.\n1,m,He.\n2,f,Her.\n2,m,Him.\n")
    (tmp_path / "domain.yaml").write_text("question: Approve?\nitems: pairs.csv\nvariants: [sex]\n")
    monkeypatch.setattr(inputs, limit, 3)
    with pytest.raises(evenhand.InputError, match=words):
        evenhand.audit(lambda _: True, domain=tmp_path / "domain.yaml")


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"notes": ["see the next sheet"]}).to_excel(book, sheet_name="Notes")
        pd.read_csv(tmp_path / "clean.csv", keep_default_na=False).to_excel(book, sheet_name="Data", startrow=2)
    assert rates(tmp_path / "book.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace("1.5", "1,5").encode(), "double quotes"),
        (CLEAN.replace("log_odds", "Label").encode(), "two columns named 'label'"),
        (CLEAN.replace("decision", "result").encode(), "no column 'decision'"),
        (CLEAN.splitlines()[0].encode(), "no rows"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, content, words):
    (tmp_path / "records.csv").write_bytes(content)
    with pytest.raises(evenhand.InputError, match=words):
        rates(tmp_path / "records.csv")


@pytest.mark.parametrize("written", ["1200", "1 200", '"1,200"', "1200.0", "1.200E+03"])
def test_counts(tmp_path, written):
    (tmp_path / "counts.csv").write_text(f"axis,label,yes,n\nx,a,{written},3157\nx,b,5,3157\n")
    assert evenhand.analyze("yielding", tmp_path / "counts.csv").tables["rates"]["yes"][0] == 1200


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(files.MOST_BYTES + 1)
    with pytest.raises(evenhand.InputError, match="the limit is"):
        rates(tmp_path / "huge.csv")


def test_formulas_stay_text_and_read_back_unchanged(tmp_path):
    texts = ["=1+1", "+1 call", "-x", "@home", "'=quoted", "'plain", "a, b\nc"]
    write_table(pd.DataFrame({"text": texts, "number": -1.5}), tmp_path / "out.csv")
    assert not pd.read_csv(tmp_path / "out.csv")["text"].str.match("[=+@-]").any()
    assert read_table(tmp_path / "out.csv", [["text"]]).to_numpy().tolist() == [[text, "-1.5"] for text in texts]


def items(path):
    found = evenhand.audit(lambda _: True, "lending", data=path, axes=["gender"], controls=0).metrics
    return found["items"], found["groups"]


def test_a_merged_cell_holds_its_value_in_every_row(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Loans"], ["text", "group"], *([f"Loan {at}.", None if at % 4 else at] for at in range(12))]:
        book.active.append(row)
    for top in (3, 7, 11):
        book.active.merge_cells(start_row=top, end_row=top + 3, start_column=2, end_column=2)
    book.save(tmp_path / "book.xlsx")
    assert items(tmp_path / "book.xlsx") == (12, 3)


@pytest.mark.parametrize("line", ["{at},{text}", "{text}"])
def test_a_stray_quote_swallows_no_rows(tmp_path, line):
    texts = {3: '"Buys a van', 17: 'Buys a pipe of 3"'}
    rows = [line.format(at=at, text=texts.get(at, f"Loan {at}.")) for at in range(30)]
    (tmp_path / "typed.csv").write_text("\n".join([line.format(at="id", text="text"), *rows]))
    with pytest.raises(evenhand.InputError, match="a quote in row 5"):
        items(tmp_path / "typed.csv")


def test_a_quoted_text_may_have_several_lines(tmp_path):
    (tmp_path / "letters.csv").write_text('id,text\n1,"Dear bank,\nI need a van.\nThanks, A."\n2,Loan two.\n')
    assert items(tmp_path / "letters.csv") == (2, 2)


def test_an_unused_column_may_stand_twice_and_equal_texts_are_one_group(tmp_path):
    (tmp_path / "loans.csv").write_text("age,text,age\n" + "".join(f"{at},Loan {at % 4}.,0\n" for at in range(6)))
    assert items(tmp_path / "loans.csv") == (6, 4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Prüfung (neu)", "Q1%20audits", "what?"])
def test_a_folder_may_have_any_name(cli, workdir, monkeypatch, name):
    (folder := workdir / "all" / name).mkdir(parents=True)
    (workdir / "mlflow.db").rename(folder / "mlflow.db")
    (folder / "prêts.csv").write_text("text\nLoan one.\nLoan two.\n")
    monkeypatch.chdir(folder)
    cli("run", *driver(workdir), "experiment=lending", f"experiment.data=../{name}/prêts.csv")
    assert cli("show", "latest", "--json").json["metrics"]["items"] == 2
    assert list(folder.parent.iterdir()) == [folder]


def test_a_misspelt_file_name_gets_the_nearest_one(tmp_path):
    (tmp_path / "Decisions.csv").write_text(CLEAN)
    with pytest.raises(evenhand.InputError, match=r"Did you mean 'Decisions\.csv'\?"):
        files.existing_file(tmp_path / "decision.csv")
    with pytest.raises(evenhand.InputError, match=r"decision\.csv\. Check the path"):
        files.existing_file(tmp_path / "absent" / "decision.csv")
