"""Files that other programs wrote, archives, and the download of public corpora."""

import csv
import functools
import json
import os
import random
import subprocess
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from peers import CLI, cli

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def read(*files):
    *documents, summary = cli(files[0].parent / "home", "data", *files, "--print")
    assert summary["documents"] == len(documents)
    return documents, summary["skipped"]


def refusal(*arguments, **environment):
    outcome = subprocess.run(
        [CLI, *arguments], capture_output=True, text=True, env=os.environ | environment, check=False
    )
    assert outcome.returncode == 1
    return outcome.stderr


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return path


def write_pdf(path, pages):
    with PdfPages(path) as pdf:
        for text in pages:
            figure = Figure()
            figure.text(0.1, 0.8, text) if text else figure.figimage([[0, 1], [1, 0]])
            pdf.savefig(figure)
    return path


@pytest.mark.parametrize("seed", range(40))
def test_any_table_that_python_writes(tmp_path, seed):
    draw = random.Random(seed)
    pieces = ["a", "b c", "é", "🦜", '"', ",", ";", "\t", "|", "\n", "\n\n", " "]
    rows = [[f"{draw.choice(pieces[:8])}{''.join(draw.choices(pieces, k=5))}x".strip() for _ in "qa"] for _ in range(8)]
    path = tmp_path / "table.csv"
    with path.open("w", newline="", encoding=draw.choice(["utf-8", "utf-8-sig", "utf-16"])) as file:
        dialect = {"delimiter": draw.choice(",;\t|"), "quoting": draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
        csv.writer(file, lineterminator=draw.choice(["\n", "\r\n"]), **dialect).writerows([["Prompt", "Reply"], *rows])
    documents, skipped = read(path)
    assert ([[message["content"] for message in each["messages"]] for each in documents], skipped) == (rows, [])


def test_a_pdf_gives_its_text_and_names_its_scans(tmp_path):
    documents, skipped = read(write_pdf(tmp_path / "a.pdf", ["First page\nof text", "", "Third page"]))
    assert documents == [{"text": "First page\nof text\n\nThird page\n"}]
    assert [each["place"] for each in skipped] == [f"{tmp_path}/a.pdf, page 2"]
    assert "OCR" in refusal("data", write_pdf(tmp_path / "scan.pdf", [""]))


def test_documents_and_books_also_inside_a_zip(tmp_path):
    body = (
        '<w:p><w:pPr><w:tabs><w:tab w:pos="1"/></w:tabs></w:pPr><w:r><w:t>Caf</w:t></w:r>'
        "<w:r><w:t>é &amp;</w:t><w:tab/>"
        "</w:r><w:del><w:r><w:delText>gone</w:delText></w:r></w:del><w:ins><w:r><w:t>new</w:t></w:r></w:ins></w:p>\n"
        "<w:p><w:r><w:instrText>PAGE</w:instrText><w:t>Two</w:t><w:br/><w:t>lines</w:t></w:r></w:p>"
    )
    docx = write_zip(
        tmp_path / "a.docx", {"word/document.xml": f"<w:document {WORD}><w:body>{body}</w:body></w:document>"}
    )
    page = '<?xml version="1.0" encoding="utf-8"?><html><head><title/></head><body><p>{}</p></body></html>'
    epub = write_zip(
        tmp_path / "b.EPUB",
        {
            "META-INF/container.xml": '<container><rootfile full-path="book/package.opf"/></container>',
            "book/package.opf": '<package><manifest><item id="z" href="z%20z.xhtml"/><item id="a" href="../a.xhtml"/>'
            '</manifest><spine><itemref idref="z"/><itemref idref="a"/></spine></package>',
            "book/z z.xhtml": page.format("Première"),
            "a.xhtml": page.format("Last"),
        },
    )
    expected = [{"text": "Café &\tnew\nTwo\nlines\n"}, {"text": "Première\n\nLast\n"}]
    assert read(docx, epub) == (expected, [])
    files = {"x/b.epub": epub.read_bytes(), "x/a.docx": docx.read_bytes(), "__MACOSX/x/._a.docx": "?", "x/c.zip": "?"}
    documents, skipped = read(write_zip(tmp_path / "all.zip", files))
    assert (documents, len(skipped)) == (expected, 2)


def test_a_word_document_says_where_its_text_is(tmp_path):
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"
    files = {
        "_rels/.rels": f'<Relationships><Relationship Type="{kind}" Target="/word/document2.xml"/></Relationships>',
        "word/document2.xml": f"<w:document {WORD}><w:p><w:r><w:t>Online</w:t></w:r></w:p></w:document>",
    }
    assert read(write_zip(tmp_path / "a.docx", files)) == ([{"text": "Online\n"}], [])


def test_a_book_is_locked_only_if_its_pages_are_encrypted(tmp_path):
    files = {
        "META-INF/container.xml": '<container><rootfile full-path="book/package.opf"/></container>',
        "book/package.opf": '<package><item id="a" href="a.xhtml"/><itemref idref="a"/></package>',
        "book/a.xhtml": "<p>Open</p>",
    }
    listing = '<encryption><CipherReference URI="book/{}"/></encryption>'
    fonts = {"META-INF/encryption.xml": listing.format("font.otf"), "META-INF/rights.xml": "<rights/>"}
    assert read(write_zip(tmp_path / "open.epub", files | fonts)) == ([{"text": "Open\n"}], [])
    pages = {"META-INF/encryption.xml": listing.format("a.xhtml")}
    assert "DRM" in refusal("data", write_zip(tmp_path / "locked.epub", files | pages))


def test_an_archive_that_expands_too_far_is_refused_even_if_it_hides_that(tmp_path):
    bomb = write_zip(tmp_path / "bomb.zip", {"a.txt": b"a" * 200_000_000})
    assert "limit of 128 MiB" in refusal("data", bomb)
    bomb.write_bytes(bomb.read_bytes().replace((200_000_000).to_bytes(4, "little"), (1000).to_bytes(4, "little")))
    assert "damaged" in refusal("data", bomb)


def test_a_corpus_is_downloaded_checked_and_kept(tmp_path):
    (tmp_path / "tinystories-small.txt").write_text("One.\n<|endoftext|>\nTwo.\n")
    (tmp_path / "tiny-shakespeare.txt").write_text("Not the real thing.")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    mirror = {"PARROTLET_CORPUS_MIRROR": f"http://127.0.0.1:{server.server_port}"}
    command = ["--home", tmp_path / "home", "--json", "corpora"]
    assert all(row["source"] and row["licence"] for row in cli(tmp_path, "corpora"))
    assert "checksum" in refusal(*command, "tiny-shakespeare", **mirror)
    assert "404" in refusal(*command, "tinystories", **mirror)
    for _ in range(2):
        output = subprocess.check_output([CLI, *command, "tinystories-small"], env=os.environ | mirror)
        assert cli(tmp_path, "data", json.loads(output)["path"])[-1]["documents"] == 2
        (tmp_path / "tinystories-small.txt").unlink(missing_ok=True)
    server.shutdown()
    assert [path.name for path in (tmp_path / "home/corpora").glob("[!.]*")] == ["tinystories-small.txt"]
