"""Takes a folder and a scale, and writes a file of each kind there. At scale 1 they are of a usual size."""

import csv
import itertools
import json
import random
import sys
import zipfile
from pathlib import Path

import matplotlib
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def invent_sentences(count: int) -> list[str]:
    """Of about 100 bytes, from made-up words that are as unevenly common as real ones."""
    chance = random.Random(count)
    syllables = [start + end for start in "bdfghklmnprstvz" for end in ("a", "e", "in", "o", "ur", "é")]
    words = ["".join(chance.choices(syllables, k=chance.randint(1, 4))) for _ in range(60_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    return [" ".join(chance.choices(words, cum_weights=weights, k=15)).capitalize() + "." for _ in range(count)]


def write_zip(path: Path, files: dict[str, str]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)


def write_texts(folder: Path, sentences: list[str]) -> None:
    (folder / "text.txt").write_text("\n".join(sentences))
    (folder / "excerpt.txt").write_text("\n".join(sentences[: len(sentences) // 20]))
    (folder / "unbroken.txt").write_text("".join(filter(str.isalpha, "".join(sentences))).lower())
    notes = {f"{at // 2000}/{at}.md": " ".join(sentences[at : at + 20]) for at in range(0, len(sentences), 20)}
    write_zip(folder / "notes.zip", notes)
    zipfile.ZipFile(folder / "notes.zip").extractall(folder / "notes")


def write_records(folder: Path, sentences: list[str]) -> None:
    pairs = list(zip(sentences[::2], sentences[1::2], strict=True))
    with (folder / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("question", "answer"), *pairs])
    talks = [{"messages": [{"role": "user", "content": q}, {"role": "assistant", "content": a}]} for q, a in pairs]
    (folder / "talks.json").write_text(json.dumps(talks))
    (folder / "talks.jsonl").write_text("\n".join(map(json.dumps, talks)))


def write_documents(folder: Path, sentences: list[str]) -> None:
    paragraphs = [f"<p><b>{sentence}</b></p>" for sentence in sentences]
    (folder / "page.html").write_text("".join(paragraphs))
    body = "".join(f"<w:p><w:r><w:t>{sentence}</w:t></w:r></w:p>" for sentence in sentences)
    write_zip(folder / "report.docx", {"word/document.xml": f'<w:document xmlns:w="{WORD}">{body}</w:document>'})
    chapters = {f"c{at}.xhtml": "".join(paragraphs[at : at + 200]) for at in range(0, len(paragraphs), 200)}
    items = "".join(f'<item id="{name}" href="{name}"/><itemref idref="{name}"/>' for name in chapters)
    listings = {
        "META-INF/container.xml": '<container><rootfile full-path="book.opf"/></container>',
        "book.opf": f"<package>{items}</package>",
    }
    write_zip(folder / "book.epub", listings | chapters)

    matplotlib.rcParams.update({"pdf.use14corefonts": True, "font.size": 6, "font.weight": "medium"})
    with PdfPages(folder / "paper.pdf") as pdf:
        for at in range(0, len(sentences) // 20, 25):
            page = Figure()
            page.text(0, 0, "\n".join(sentences[at : at + 25]))
            pdf.savefig(page)


def main() -> None:
    folder, sentences = Path(sys.argv[1]), invent_sentences(20_000 * int(sys.argv[2]))
    write_texts(folder, sentences)
    write_records(folder, sentences)
    write_documents(folder, sentences)


if __name__ == "__main__":
    main()
