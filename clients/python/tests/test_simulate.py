import gzip
import pickle
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from lifestream import HashSoup, LifestreamError, Points, Soup, Stamp, View
from reference import GLIDER, contents, history, random_boards


@pytest.mark.parametrize("topology", ["torus", "bounded"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, int, float])
def test_frames_equal_numpys(life, topology, dtype):
    board = random_boards(21, 13).T
    frames = list(life.simulate(board.astype(dtype), 30, topology=topology))
    expected = history(board, 30, topology=topology)
    np.testing.assert_array_equal([frame.array for frame in frames], expected, strict=True)
    assert [frame.population for frame in frames] == expected.sum((1, 2)).tolist()
    assert frames[0].info.topology == topology


def test_skip_and_stride_count_from_the_boards_own_generation(life):
    text = life.advance("glider", 100, view=View(encoding="rle")).text
    assert [f.generation for f in life.simulate(text, 9, skip=2, stride=3)] == [102, 105, 108, 109]


def test_an_endless_run_starts_again_for_each_loop(life):
    run = life.simulate("acorn")
    assert (
        contents(islice(run, 5)) == contents(islice(run, 5)) == contents(life.simulate("acorn", 4))
    )


def test_coordinates_keep_64_bits(life):
    frame = life.advance(GLIDER, 2**60 + 4, topology="infinite")
    assert (frame.x, frame.y) == (2**58 + 1, 2**58 + 1)
    assert frame.points[0].tolist() == [2**58 + 2, 2**58 + 1]
    np.testing.assert_array_equal(frame.array, GLIDER)


def test_every_kind_of_board_is_read(life, tmp_path):
    (file := tmp_path / "glider.rle").write_text("bo$2bo$3o!")
    points = Points([(1, 0), (2, 1), (0, 2), (1, 2), (2, 2)])
    for board in "glider", file, gzip.compress(file.read_bytes()), points, GLIDER.tolist():
        np.testing.assert_array_equal(life.advance(board, 0).array, GLIDER)
    assert life.advance(Soup(5, 3, density=1), 0).array.tolist() == [[1] * 5] * 3
    assert life.advance(HashSoup("k_demo17"), 0).array.shape == (16, 16)


@pytest.mark.parametrize(
    "view",
    [View(), View(encoding="points"), View(zoom=2), View(viewport=(-9, -5, 30, 20))],
)
@pytest.mark.parametrize("board", ["r-pentomino", "diehard", Soup(70, 50, density=0.1)])
def test_deltas_change_no_frame(life, board, view):
    with_deltas = life.simulate(board, 200, view=replace(view, deltas=True))
    assert contents(with_deltas) == contents(life.simulate(board, 200, view=view))


def test_writing_to_an_array_does_not_spoil_later_frames(life):
    for frame in life.simulate("gosper-gun", 40, view=View(deltas=True)):
        assert frame.array.sum() == frame.population
        frame.array[:] = 0


@pytest.mark.parametrize("shape", [(6000, 6001), (2, 17_000_001)])
def test_parts_are_joined(life, shape):
    board = random_boards(*shape)
    assert np.array_equal(life.advance(board, 0).array, board)


def test_a_settled_run_has_a_fate(life):
    run = life.simulate("diehard", stop_when_settled=True)
    assert list(run)[-1].array.shape == (0, 0)
    assert (run.fate.kind, run.fate.generation) == ("extinct", 130)


def test_fates_and_objects(life):
    fate = life.analyze("glider")
    assert (fate.kind, fate.period, fate.dx, fate.dy) == ("moving", 4, 1, 1)
    assert life.identify("glider").cycle.speed == "c/4 diagonal"
    ash = life.identify("r-pentomino")
    assert (ash.objects["xs4_33"], ash.names["xs4_33"], ash.cycle) == (8, "block", None)
    assert life.identify("gosper-gun").growth.emits == {"xq4_153": 1}


def test_censuses_add_up_in_any_order(life):
    whole = life.census("k_demo", 60, each_soup=True)
    late = life.census("k_demo", 35, first_index=25, each_soup=True)
    assert sum(life.search("k_demo", 25, each_soup=True), late) == whole
    assert whole.soups == 60
    longest = life.identify(HashSoup(f"k_demo{whole.longest_soup}"))
    assert longest.fate.generation == whole.longest_lifespan
    assert longest.objects == whole.by_soup[whole.longest_soup]


def test_an_error_has_its_reason_and_field_even_when_pickled(life):
    with pytest.raises(LifestreamError) as caught:
        life.advance("x = 3, y = 3\nbo$2b?o!")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.code, error.reason) == ("INVALID_ARGUMENT", "PARSE_ERROR")
    assert (error.field, error.line, error.column) == ("board.pattern", 2, 6)
    assert str(error) == str(caught.value)


def test_the_servers_warnings_are_passed_on(life):
    with life.play("glider") as play, pytest.warns(UserWarning, match="B36/S23"):
        play.edit(stamps=[Stamp("x = 3, y = 1, rule = B36/S23\n3o!", 9, 9)])


@pytest.mark.parametrize(
    ("board", "options", "message"),
    [
        ([[0, 256]], {}, r"0 to 255, but \[0, 1\] is 256"),
        ([[0], [-1]], {}, r"\[1, 0\] is -1"),
        ([[0.5]], {}, "is 0.5"),
        ([[np.nan]], {}, "is nan"),
        ([0, 1], {}, r"shape must be \(height, width\), not \(2,\)"),
        ([[]], {}, "shape must be"),
        ([[0, 1], [1]], {}, "rows differ"),
        ([["0", "1"]], {}, "numbers or booleans"),
        (np.ma.masked_equal(GLIDER, 0), {}, "masked"),
        (Points([(0.5, 1)]), {}, "pairs of integers"),
        (Points([(0, 1)], states=257), {}, "is 257"),
        (Soup(-1, 1), {}, "width"),
        ("glider", {"topology": "donut"}, "'donut' is none of bounded, torus"),
        ("glider", {"generations": -1}, "generations: it must be at least 0"),
        ("glider", {"generations": 1e6}, "generations: it must be an integer"),
        ("glider", {"generation": 5}, "unexpected keyword argument 'generation'"),
        ("glider", {"stride": 0}, "stride"),
        ("glider", {"view": View(viewport=(1, 2))}, "viewport"),
    ],
)
def test_bad_input_is_named(life, board, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        life.simulate(board, **options)
