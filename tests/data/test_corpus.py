import gzip
import json

import pandas as pd
import pytest

from attnviz import InputError
from attnviz.data.columns import ColumnChoiceError, Expectation
from attnviz.data.reader import read_corpus

PAIRS = [
    ("Hi, Tom.", "Hola, Tom."),
    ('Say "no".', 'Di "no".'),
    ("One; two", "Uno; dos"),
    ("NA", "007"),
]
TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
COMMAS = '"Hi, Tom.","Hola, Tom."\n"Say ""no"".","Di ""no""."\nOne; two,Uno; dos\nNA,007\n'
SEMICOLONS = 'Hi, Tom.;Hola, Tom.\n"Say ""no"".";"Di ""no""."\n"One; two";"Uno; dos"\nNA;007\n'
SAVED = {
    "tabs": TSV,
    "tabs with a header": "English\tSpanish\n" + TSV,
    "tabs from a spreadsheet": TSV.replace('Say "no".\tDi "no".', '"Say ""no""."\t"Di ""no""."'),
    "commas": COMMAS,
    "semicolons": SEMICOLONS,
    "a mark and Windows line ends": "\ufeff"
    + ("source;target\n" + SEMICOLONS).replace("\n", "\r\n"),
    "Excel's hint": "sep=;\n" + SEMICOLONS,
    "a title": "My phrases,\n,\nSource text,Target text\n" + COMMAS,
    "empty rows": "\n" + TSV.replace("\n", "\n\t\n \n"),
    "empty columns": "".join(f"\t{line}\t\n" for line in TSV.splitlines()),
    "the target first": "target\tsource\n" + "".join(f"{t}\t{s}\n" for s, t in PAIRS),
    "a column of notes": "en\tes\tnotes\n" + TSV.replace("\n", "\tchecked\n"),
    "a repeated header": "en\tes\n" + TSV + "en\tes\n",
    "a line break in a cell": COMMAS.replace("Hola, ", "Hola,\n"),
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, *options):
        path = tmp_path / "pairs.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(path, *options)

    return write_and_read


@pytest.mark.parametrize("form", SAVED)
def test_every_encoding_and_delimiter_gives_the_same_pairs(read, form):
    assert read(SAVED[form]).pairs == PAIRS


def test_quotes_in_a_plain_tsv_are_text(read):
    pairs = [('"Go," he said.', '"Ve", dijo.'), ('"Open', "Abre"), ('"Hi."', '"Hola."')]
    assert read("".join(f"{a}\t{b}\n" for a, b in pairs)).pairs == pairs


def test_gzip(tmp_path):
    (tmp_path / "pairs.tsv.gz").write_bytes(gzip.compress(TSV.encode()))
    assert read_corpus(tmp_path / "pairs.tsv.gz").pairs == PAIRS


def test_columns_with_no_header_are_chosen_by_number(tmp_path):
    path = tmp_path / "credited.txt"
    path.write_text(TSV.replace("\n", "\tCC BY 2.0, #17\n").replace("17", "18", 1))
    assert read_corpus(path, ["1", "2"]).pairs == PAIRS
    assert read_corpus(path, ["2", " 1"]).pairs == [pair[::-1] for pair in PAIRS]
    with pytest.raises(InputError, match=r"columns are 1 .*, 2 .*, 3"):
        read_corpus(path)
    for columns in (["0", "1"], ["1", "4"], ["1"], ["en", "2"]):
        with pytest.raises(InputError, match=r"has no column|two columns"):
            read_corpus(path, columns)


def test_columns_are_chosen_by_name(read):
    content = "doc\ten\tes\tfr\n1\tcat\tgato\tchat\n"
    assert read(content, ["fr", "en"]).pairs == [("chat", "cat")]
    assert read(content, [], Expectation(("en", "es"))).pairs == [("cat", "gato")]


def test_unusable_rows_are_reported_by_line(read, caplog):
    corpus = read(TSV + "\nalone\n" + "a\tb\tc\n" + TSV * 2)
    assert corpus.pairs == PAIRS * 3
    assert "line 6: it has no target" in caplog.text
    assert "line 7: it has 3 cells" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("just one column\nof text\n", "only one column of text"),
        ("en\tes\tfr\ncat\tgato\tchat\n", "columns are en, es, fr"),
        ("a, b;c\nd, e;f\n", "commas as at semicolons"),
        ('a,b\n"open,c\nd,e\nf,g\n', "line 2"),
        ("niño\tchild\n".encode("cp1252"), "UTF-8"),
        (TSV.encode("utf-16-le"), "UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


SENTENCES = [
    ("I like coffee.", "Me gusta el café."),
    ("Yes, I know.", "Sí, lo sé."),
    ("Where is the station?", "¿Dónde está la estación?"),
    ("The cat sleeps in the kitchen.", "El gato duerme en la cocina."),
]
SOURCES = [source for source, _ in SENTENCES]
EN_ES = Expectation(("en", "es"), ("en", "es"))
SOURCES_ONLY = Expectation(("en", "es"), ("en", "es"), needs_target=False)


def format_table(header, template):
    rows = (
        template.format(n=n, en=f'"{en}"', es=f'"{es}"') for n, (en, es) in enumerate(SENTENCES)
    )
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("Spanish,English", "{es},{en}"),
        ("Inglés,Español", "{en},{es}"),
        ("Spanisch,Englisch", "{es},{en}"),
        ("es-ES,en-US", "{es},{en}"),
        ("spa_Latn,eng_Latn", "{es},{en}"),
        ("English (US),Spanish (Mexico)", "{en},{es}"),
        ("target_text,input_text", "{es},{en}"),
        ("targetText,sourceText", "{es},{en}"),
        ("prompt,completion", "{en},{es}"),
        ("highlights,article", "{es},{en}"),
        ("translation,text", "{es},{en}"),
        ("foo,bar", "{en},{es}"),
        ("Front,Back", "{en},{es}"),
        (",0,1", "{n},{en},{es}"),
        ("Frase en español,Frase en inglés", "{es},{en}"),
        ("ES (target),EN (source)", "{es},{en}"),
        ("", "{es},{en}"),
        ("", "{n},{en},10{n},{es}"),
        ("sentence_id,english,spanish", "s{n},{en},{es}"),
        ("source,target,source_text,target_text", "en,es,{en},{es}"),
        ("english,translation,source", "{en},{es},tatoeba"),
        ("en,es,score", "{en},{es},0.{n}"),
        ("Spanish 101, week 3\nen,es", "{en},{es}"),
        ("Spanish 101, week 3", "{en},{es}"),
        (",en,es", "{n},{en},{es}"),
        ('"","en","es"', '"{n}",{en},{es}'),
    ],
)
def test_every_header_gives_the_pairs_in_the_models_direction(read, header, template):
    assert read(format_table(header, template), (), EN_ES).pairs == SENTENCES


@pytest.mark.parametrize(
    ("header", "template", "message"),
    [
        ("sentence_id,english,hindi", "{n},{en},{es}", "hindi, and the model is for English to Sp"),
        ("source,target", "{es},{en}", "has Spanish sources"),
        ("english,translation,source", "{en},{es},book number {n}", "several ways"),
        ("original,translation,reference", "{en},{es},{es}", "several ways"),
        ("id,sentence", "{n},{en}", "only one column of text"),
    ],
)
def test_an_ambiguous_table_lists_its_columns(read, header, template, message):
    with pytest.raises(ColumnChoiceError, match=message) as error:
        read(format_table(header, template), (), EN_ES)
    assert header.replace(",", ", ") in str(error.value)
    assert "--" not in str(error.value)


@pytest.mark.parametrize(
    "pairs",
    [
        [("English", "inglés"), ("Spanish", "español"), ("no", "no"), ("cat", "gato")],
        [("abc", "cba"), ("de", "ed"), ("is", "si"), ("it", "ti")],
        [("1+1", "2"), ("2+2", "4"), ("3+3", "6"), ("4+4", "8")],
    ],
)
def test_rows_that_resemble_a_header_stay_data(read, pairs):
    assert read("".join(f"{s},{t}\n" for s, t in pairs)).pairs == pairs


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", format_table("id,sentence", "{n},{en}")),
        ("a.csv", format_table(",text", "{n},{en}")),
        ("a.csv", format_table("language,sentence", "en,{en}")),
        ("a.csv", format_table("es,en", "{es},{en}")),
        ("a.csv", format_table("sentence", "{en}")),
        ("a.csv", "\n".join(SOURCES)),
        ("a.csv", "\n".join(["sentence", *SOURCES])),
        ("a.csv", format_table("Week 3\n# Source: class\nsentence", "{en}")),
        ("a.txt", "\n".join(SOURCES)),
        ("a.txt", "\n".join(f"{n}. {text}" for n, text in enumerate(SOURCES, start=1))),
        ("a.txt", format_table("en,es", "{en},{es}")),
        ("a.txt", "\n".join(json.dumps({"text": [text]}) for text in SOURCES)),
        ("a.txt", "\n".join(f"{n}.\t{text}" for n, text in enumerate(SOURCES))),
        ("a.jsonl", "\n".join(json.dumps({"id": n, "text": t}) for n, t in enumerate(SOURCES))),
        ("a.json", json.dumps(SOURCES)),
    ],
)
def test_sources_are_read_without_their_ids_and_header(tmp_path, name, content):
    (tmp_path / name).write_text(content, "utf-8")
    assert [row.source for row in read_corpus(tmp_path / name, (), SOURCES_ONLY).rows] == SOURCES


def test_commas_in_sentences_are_not_delimiters(read):
    expected = [("Yes, I know.", ""), ("No, thanks.", "")]
    assert read("Yes, I know.\nNo, thanks.", (), SOURCES_ONLY).pairs == expected
    with pytest.raises(ColumnChoiceError, match="in sentences"):
        read("Yes, I know.\nNo, thanks.")
    with pytest.raises(ColumnChoiceError, match="one text, or several columns"):
        read("yes, I know\nno, thanks", (), SOURCES_ONLY)
    assert read("text\nA&nbsp;\nb;c", (), SOURCES_ONLY).pairs == [("A&nbsp;", ""), ("b;c", "")]
    assert read("yes, I know", ["line"], SOURCES_ONLY).pairs == [("yes, I know", "")]


@pytest.mark.parametrize("name", ["a.xlsx", "a.jsonl", "a.json", "a.parquet", "a.csv.gz"])
@pytest.mark.parametrize("is_nested", [False, True])
def test_every_format_gives_the_same_pairs(tmp_path, name, is_nested):
    frame = pd.DataFrame(SENTENCES, columns=["en", "es"])[["es", "en"]]
    if is_nested and name.endswith(("jsonl", "json", "parquet")):
        frame = pd.DataFrame({"id": range(4), "translation": frame.to_dict("records")})
    path = tmp_path / name
    {
        ".xlsx": lambda: frame.to_excel(path, index=is_nested),
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".json": lambda: frame.to_json(path, orient="records", indent=2),
        ".parquet": lambda: frame.to_parquet(path),
        ".gz": lambda: frame.to_csv(path, index=is_nested),
    }[path.suffix]()
    corpus = read_corpus(path, (), EN_ES)
    assert corpus.pairs == SENTENCES
    assert "4 rows" in corpus.describe()
    assert "“I like coffee.” → “Me gusta el café.”" in corpus.describe()
    content = path.read_bytes()
    path.write_bytes(content[:40] + bytes(b ^ 0x55 for b in content[40:-8]))
    with pytest.raises(InputError, match=name):
        read_corpus(path)


def test_parallel_files_are_read_from_either_name_or_both(tmp_path):
    english, spanish = tmp_path / "train.en", tmp_path / "train.es"
    for path, lines in zip((english, spanish), zip(*SENTENCES, strict=True), strict=True):
        path.write_text("\n".join(lines) + "\n", "utf-8")
    for paths in (english, spanish, [spanish, english]):
        assert read_corpus(paths, (), EN_ES).pairs == SENTENCES
    assert read_corpus([spanish, english]).languages == ("es", "en")
    spanish.write_text("Hola.\n")
    with pytest.raises(InputError, match=r"train\.en has 4 lines and .*train\.es has 1"):
        read_corpus(english)


def test_a_huge_cell_is_only_one_row(read):
    assert read(f"{COMMAS}{'a' * 140_000},b\n").pairs == [*PAIRS, ("a" * 140_000, "b")]
