import copy
import io
import zipfile

import pytest
from PIL import Image
from pptx import Presentation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.opc.package import Part
from pptx.opc.packuri import PackURI
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Cm

from espnet_ext.slides.powerpoint import read_powerpoint
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.timeline import read_timeline

DIAGRAM = "http://schemas.openxmlformats.org/drawingml/2006/diagram"


@pytest.fixture
def deck():
    return Presentation()


def add_page(deck, title):
    page = deck.slides.add_slide(deck.slide_layouts[5])
    page.shapes.title.text = title
    return page


def add_text(shapes, text, top, left=1):
    box = shapes.add_textbox(Cm(left), Cm(top), Cm(5), Cm(1))
    box.text = text
    return box


def test_only_what_the_audience_sees_is_read_from_the_top_down(deck, no_ocr, tmp_path):
    add_page(deck, "Hidden").element.set("show", "0")
    page = add_page(deck, "Decoding")
    table = page.shapes.add_table(2, 2, Cm(1), Cm(12), Cm(9), Cm(2)).table
    for cell, text in zip(table.iter_cells(), ["model", "WER", "Conformer", "3.1"], strict=True):
        cell.text = text
    add_text(page.shapes.add_group_shape().shapes.add_group_shape().shapes, "lattice", 9)
    runs = add_text(page.shapes, "• a represen-\vtation\ncep\xadstr", 6).text_frame.paragraphs[-1]
    runs.add_run().text = "um"
    (mark := runs.add_run()).text = "1"
    mark.font._element.set("baseline", "30000")
    add_text(page.shapes, "parked", 6, left=-9)
    add_text(page.shapes, "invisible", 7).element[0][0].set("hidden", "1")
    footer = next(each for each in page.slide_layout.placeholders if each.name.startswith("Footer"))
    page.shapes.element.append(copy.deepcopy(footer.element))
    page.shapes[-1].text = "Okafor Labs"
    page.notes_slide.notes_text_frame.text = "a note"
    deck.save(tmp_path / "deck.PPTX")
    timeline = read_timeline(tmp_path / "deck.PPTX", no_ocr)
    lines = ("Decoding", "a representation", "cepstrum 1", "lattice", "model", "WER", "Conformer", "3.1")
    assert (timeline.slides, timeline.name(0)) == ([Slide(lines, 1)], "slide 2")


def test_charts_diagrams_and_boxes_with_formulas_are_read(deck, tmp_path):
    page = add_page(deck, "Parts")
    data = CategoryChartData()
    data.categories = ["Kaldi", "ESPnet"]
    data.add_series("perplexity", [1, 2])
    page.shapes.add_chart(XL_CHART_TYPE.LINE, Cm(1), Cm(5), Cm(9), Cm(4), data)
    text = f'<dataModel xmlns="{DIAGRAM}" {nsdecls("a")}><t><a:p><a:r><a:t>triphone</a:t></a:r></a:p></t></dataModel>'
    part = Part(PackURI("/ppt/diagrams/data1.xml"), "application/xml", page.part.package, text.encode())
    link = page.part.relate_to(part, "http://schemas.openxmlformats.org/officeDocument/2006/relationships/diagramData")
    table = page.shapes.add_table(1, 1, Cm(1), Cm(11), Cm(9), Cm(2)).table._tbl
    table.getparent().replace(table, parse_xml(f'<relIds xmlns="{DIAGRAM}" {nsdecls("r")} r:dm="{link}"/>'))
    compatibility = "http://schemas.openxmlformats.org/markup-compatibility/2006"
    either = parse_xml(f'<AlternateContent xmlns="{compatibility}"><Choice/><Fallback/></AlternateContent>')
    for branch in either:
        branch.append(add_text(page.shapes, "softmax", 14).element)
    page.shapes.element.append(either)
    deck.save(tmp_path / "deck.pptx")
    lines = ("Parts", "perplexity", "Kaldi", "ESPnet", "triphone", "softmax")
    assert read_powerpoint(tmp_path / "deck.pptx", None) == {1: Slide(lines, 1)}


def test_a_picture_is_read_only_where_it_is_the_slide(deck, tmp_path):
    Image.new("L", (8, 6), 7).save(picture := io.BytesIO(), "PNG")
    for title, width in (("Screenshot", 24), ("Logo", 3)):
        add_page(deck, title).shapes.add_picture(picture, 0, 0, Cm(width))
    deck.save(tmp_path / "deck.pptx")
    slides = read_powerpoint(tmp_path / "deck.pptx", lambda rgb: Slide((f"grey {rgb[0, 0, 0]}",)))
    assert slides == {1: Slide(("Screenshot", "grey 7"), 1), 2: Slide(("Logo",), 1)}


def test_a_slide_show_is_read_too(deck, no_ocr, tmp_path):
    add_page(deck, "Decoding")
    deck.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(tmp_path / "deck.ppsx", "w") as show:
        for name in source.namelist():
            show.writestr(name, source.read(name).replace(b".presentation.main+xml", b".slideshow.main+xml"))
    assert read_timeline(tmp_path / "deck.ppsx", no_ocr).slides == [Slide(("Decoding",), 1)]
