import asyncio

import numpy as np
import pytest

import lifestream.aio
from lifestream import LifestreamError, Soup, Stamp, View
from reference import GLIDER, contents


def test_play_steps_edits_and_goes_back(life):
    with life.play("glider") as play:
        assert play.frame.generation == 0
        assert play.step(8).x == play.seek(4).x + 1
        assert play.edit(set_cells=[(50, 0), (51, 0), (52, 0)]).population == 8
        assert (play.seek(3).population, play.seek(100).population) == (5, 8)
        assert [frame.generation for frame in play.run(stride=2, until=105)] == [100, 102, 104, 105]
        assert next(f for f in play.run(1000) if f.generation > 110).population == 8
        assert play.pause().generation == play.step(0).generation


def test_a_refused_command_changes_nothing(life):
    with life.play(GLIDER, width=8, height=8) as play:
        before = play.step(2)
        with pytest.raises(LifestreamError) as caught:
            play.edit(clear_all=True, set_cells=[(8, 0)])
        assert caught.value.reason == "OFF_BOARD"
        assert contents([play.step(0)]) == contents([before])


def test_a_cancelled_command_changes_nothing():
    async def steer():
        async with lifestream.aio.local() as life, life.play(Soup(2000, 2000)) as play:
            await play.step(3)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(play.step(10**15), 0.05)
            return await play.step()

    assert asyncio.run(steer()).generation == 4


def test_a_sessions_life(life):
    session = life.create_session("one", GLIDER, width=9, height=9, paused=True)
    frames = session.watch()
    assert next(frames).population == 5
    assert session.edit(stamps=[Stamp("2o$2o!", 7, 7)], expected_revision=0).revision == 1
    assert session.step(2).generation == 2
    state = session.update(sharing="draw")
    assert (state.sharing, state.paused, state.info.width, state.error) == ("draw", True, 9, None)
    assert state in life.sessions()
    copy = life.import_session(session.export(), session_id="two")
    assert contents([copy.frame()]) == contents([life.session("one").frame()])
    session.delete()
    assert [(f.generation, f.revision, f.population) for f in frames] == [(0, 1, 9), (2, 1, 9)]


def test_a_new_session_is_not_taken_for_an_old_one_of_its_name(life):
    old = life.create_session("again", "glider")
    old.delete()
    life.create_session("again", "acorn")
    with pytest.raises(LifestreamError) as caught:
        old.frame()
    assert caught.value.reason == "SESSION_NOT_FOUND"


def test_a_sessions_frame_may_be_larger_than_a_message(life):
    session = life.create_session("wide", GLIDER, topology="infinite", paused=True)
    array = session.frame(View(viewport=(0, 0, 6000, 6000))).array
    assert array.shape == (6000, 6000)
    assert np.array_equal(array[:3, :3], GLIDER)


def test_asyncio_calls_run_side_by_side(life):
    async def gather():
        async with lifestream.aio.local() as life:
            session = await life.create_session("one", "glider", paused=True)
            await asyncio.gather(*(session.step() for _ in range(4)))
            calls = session.frame(), life.batch([GLIDER], 2), life.census("k_demo", 5)
            return await asyncio.gather(*calls)

    frame, batch, census = asyncio.run(gather())
    assert frame.generation == 4
    assert np.array_equal(batch, life.batch([GLIDER], 2))
    assert census == life.census("k_demo", 5)


def test_blocking_calls_work_inside_an_event_loop_as_in_a_notebook(life):
    async def cell():
        with life.play("glider") as play:
            return play.step(2).generation, len(list(life.simulate("glider", 2)))

    assert asyncio.run(cell()) == (2, 3)
