import base64
import io
import re

import numpy as np
import pytest
from PIL import Image, ImageSequence

import lifestream
from lifestream import Animation, Points, Soups, View
from reference import BRAIN_TABLE, GLIDER, brain_history, random_boards


def lit(image):
    return np.asarray(image.convert("L")) > 128


def test_a_frame_shows_as_a_picture(life):
    image = Image.open(io.BytesIO(life.advance(GLIDER, 0)._repr_png_()))
    assert np.array_equal(lit(image), np.kron(GLIDER, np.ones((16, 16))))
    assert life.advance(GLIDER, view=View(encoding="none"))._repr_png_() is None
    assert not lit(Image.open(io.BytesIO(life.advance("o!")._repr_png_()))).any()


def test_a_large_board_is_shrunk_and_loses_no_cell(life):
    frame = life.advance(Points([(-7, 0), (1000, 333), (5000, 2000)]), 0)
    image = Image.open(io.BytesIO(frame._repr_png_()))
    assert image.width <= 512
    assert lit(image).sum() == 3


def test_an_animation_shows_a_glider_moving(life, tmp_path):
    Animation(life.simulate("glider", 8, stride=4)).save(tmp_path / "glider.gif")
    with Image.open(tmp_path / "glider.gif") as gif:
        pictures = [lit(image)[::16, ::16] for image in ImageSequence.Iterator(gif)]
    assert np.array_equal(pictures, [np.pad(GLIDER, (n, 2 - n)) for n in range(3)])


def test_more_states_show_in_the_rules_colours(life):
    board, colors = random_boards(8, 9, states=3), np.array([(0, 0, 40), (250, 200, 0), (90, 0, 0)])
    frames = list(life.simulate(board, 2, rule_file=BRAIN_TABLE, topology="torus"))
    for file, count in (frames[0]._repr_png_(), 1), (Animation(frames).gif, 3):
        images = ImageSequence.Iterator(Image.open(io.BytesIO(file)))
        pictures = [np.asarray(image.convert("RGB"))[::16, ::16] for image in images]
        assert np.array_equal(pictures, colors[brain_history(board, 2)[:count]])


def test_an_endless_run_shows_its_beginning_and_none_of_its_text(life):
    html = life.simulate("#C <script>\nbo$2bo$3o!", frames_per_second=0.01)._repr_html_()
    gif = base64.b64decode(re.search('base64,(.*?)"', html)[1])
    assert Image.open(io.BytesIO(gif)).n_frames == 201
    assert "Generations 0 to 200" in html
    assert "<script>" not in html


@pytest.mark.parametrize("progress", [True, None])
def test_progress_shows_if_asked_for_but_not_in_a_pipe(progress, monkeypatch, capsys):
    monkeypatch.setattr("lifestream._link.PROGRESS_DELAY", 0)
    with lifestream.local(progress=progress) as life:
        life.batch(Soups(3, 8, 8), 1)
        life.census("k_demo", 2)
        life.advance("glider", 7)
    shown = re.findall(r"/(\d+) \[[^]]*? (boards|soups|generations)", capsys.readouterr().err)
    assert set(shown) == (
        {("3", "boards"), ("2", "soups"), ("7", "generations")} if progress else set()
    )
