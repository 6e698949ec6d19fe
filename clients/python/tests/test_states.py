"""Rules with more than two states."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lifestream
from lifestream import HashSoup, LifestreamError, Points, Soup, View
from reference import BRAIN_TABLE, brain_history, contents, random_boards

BRAIN = "Brian's Brain"
BOARD = random_boards(13, 21, states=3)


@pytest.mark.parametrize("topology", ["torus", "bounded"])
@pytest.mark.parametrize("view", [View(), View(deltas=True)])
@pytest.mark.parametrize("board", [BOARD, BOARD.T.astype(int), BOARD.astype(float), BOARD == 1])
def test_frames_equal_numpys(life, board, view, topology):
    frames = life.simulate(board, 20, rule=BRAIN, topology=topology, view=view)
    expected = brain_history(board, 20, topology)
    assert_array_equal([frame.array for frame in frames], expected, strict=True)


@pytest.mark.parametrize("topology", ["infinite", "torus"])
@pytest.mark.parametrize(
    "board", [Soup(9, 9), HashSoup("k_demo17"), Points([(3, 3), (3, 4)]), "2o!", BOARD]
)
def test_every_kind_of_board_gives_states(life, board, topology):
    size = {"width": 30, "height": 30} if topology == "torus" else {}
    start, after = life.simulate(board, 1, rule=BRAIN, topology=topology, **size)
    assert_array_equal(after.points[after.states == 2], start.points[start.states == 1])
    assert after.array.max() == 2


def test_the_rule_may_come_from_the_file(life):
    frame = life.advance("x = 3, y = 1, rule = 345/2/4\nABC!", 0)
    assert (frame.info.states, frame.array.tolist()) == (4, [[1, 2, 3]])


@pytest.mark.parametrize("deltas", [False, True])
def test_points_have_their_states(life, deltas):
    view = View(encoding="points", deltas=deltas)
    board = Points(np.argwhere(BOARD)[:, ::-1], BOARD[BOARD != 0])
    frames = life.simulate(board, 5, rule="/2/3:T42,26", view=view)
    expected = brain_history(np.pad(BOARD, ((0, 13), (0, 21))), 5)
    for frame, cells in zip(frames, expected, strict=True):
        assert_array_equal(frame.points, np.argwhere(cells)[:, ::-1])
        assert_array_equal(frame.states, cells[cells != 0], strict=True)
    assert life.advance("glider", view=view).states.tolist() == [1] * 5


@pytest.mark.parametrize("shape", [(2100, 2101), (2, 2_200_001)])
def test_parts_are_joined(life, shape):
    board = random_boards(*shape, states=3)
    assert np.array_equal(life.advance(board, 0, rule=BRAIN).array, board)
    listed = life.advance(board, 0, rule=BRAIN, view=View(encoding="points"))
    assert np.array_equal(listed.states, board[board != 0])


def test_a_state_that_the_rule_lacks_is_refused(life):
    for board in [[0, 3]], Points([(0, 0)], 3):
        for options in {}, {"rule": BRAIN}:
            with pytest.raises(LifestreamError, match="state 3"):
                life.advance(board, **options)
    with pytest.raises(LifestreamError, match="states"):
        life.advance(Points([(0, 0), (1, 0)], [2]), rule=BRAIN)


def test_a_table_is_text_a_path_or_in_a_folder(life, tmp_path):
    (file := tmp_path / "Spark.rule").write_text(BRAIN_TABLE)
    expected = brain_history(BOARD, 9, "bounded")[-1]
    for table in BRAIN_TABLE, file:
        assert_array_equal(life.advance(BOARD, 9, rule_file=table).array, expected)
    assert life.analyze([[2]], rule_file=file).generation == 1
    text = life.advance(BOARD, 4, rule_file=file, view=View(encoding="rle")).text
    assert_array_equal(life.advance(text, 5, rule_file=file).array, expected)
    with lifestream.local(rules=tmp_path) as own:
        assert_array_equal(own.advance(BOARD, 9, rule="Spark").array, expected)


def test_play_shows_and_takes_states(life):
    with life.play([[2, 1, 1]], rule_file=BRAIN_TABLE) as play:
        assert play.frame.array.tolist() == [[2, 1, 1]]
        edited = play.edit(set_cells=Points([(0, 0), (2, 0)], [0, 2]))
        assert edited.array.tolist() == [[0, 1, 2]]
        assert play.look(View(viewport=(1, 0, 2, 1))).array.tolist() == [[1, 2]]
        assert play.step().array.tolist() == [[2, 0]]
    assert life.play([[2]], rule=BRAIN).look(View()).array.tolist() == [[2]]


def test_a_session_shows_and_takes_states(life):
    life.create_session("spark", np.zeros_like(BOARD), rule_file=BRAIN_TABLE, paused=True)
    session = life.session("spark")
    session.edit(set_cells=Points(np.argwhere(BOARD)[:, ::-1], BOARD[BOARD != 0]))
    assert session.step(3).info.colors == (0x000028, 0xFAC800, 0x5A0000)
    assert_array_equal(session.frame().array, brain_history(BOARD, 3, "bounded")[-1])
    assert contents([next(session.watch(View(deltas=True)))]) == contents([session.frame()])
    session.delete()
