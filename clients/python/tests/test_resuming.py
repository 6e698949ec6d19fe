"""Whatever goes through kill -9 must equal what an unbroken server gives."""

import asyncio
import socket
from itertools import islice

import numpy as np
import pytest

import lifestream
import lifestream.aio
from lifestream import LifestreamError, Points, Soup, Soups, Stamp, View
from reference import BRAIN_TABLE, contents, random_boards
from servers import TOKEN


@pytest.mark.parametrize("view", [View(), View(deltas=True), View(encoding="points", deltas=True)])
def test_a_stream_with_a_stride(life, server, remote, view):
    options = {"generations": 1000, "skip": 2, "stride": 3, "view": view}
    soup = {"board": Soup(200, 200), "topology": "infinite"}
    server.crash_after(300_000, 500_000)
    assert contents(remote.simulate(**soup, **options)) == contents(
        life.simulate(**soup, **options)
    )
    assert server.crashes == 2


def test_a_stream_of_deltas_in_parts(life, server, remote):
    # A frame is 4.5 MB, so these crashes come in the first frame and in a delta.
    soup = Soup(6001, 6000)
    server.crash_after(2_500_000, 11_500_000)
    broken = remote.simulate(soup, 7, stride=2, view=View(deltas=True))
    assert contents(broken) == contents(life.simulate(soup, 7, stride=2))
    assert server.crashes == 2


def test_a_stream_of_states_under_a_table(life, server, remote):
    board = random_boards(100, 100, states=3)
    server.crash_after(300_000, 500_000)
    broken = remote.simulate(board, 200, rule_file=BRAIN_TABLE, topology="torus")
    assert contents(broken) == contents(life.simulate(board, 200, rule="/2/3", topology="torus"))
    assert server.crashes == 2


def test_a_stream_with_asyncio(life, server):
    async def broken():
        async with lifestream.aio.connect(server.address, token=TOKEN) as remote:
            await remote.server_info()
            server.crash_after(500_000)
            return [frame async for frame in remote.simulate(Soup(200, 200), 300)]

    assert contents(asyncio.run(broken())) == contents(life.simulate(Soup(200, 200), 300))
    assert server.crashes == 1


@pytest.mark.parametrize("boards", [random_boards(1500, 32, 32), Soups(1500, 32, 32, seed=9)])
def test_a_batch(life, server, remote, boards):
    options = {"generations": 64, "rule": ["B3/S23", "B36/S23", "B0/S8"] * 500, "output": "packed"}
    server.crash_after(4_500_000, 4_500_000)
    assert np.array_equal(remote.batch(boards, **options), life.batch(boards, **options))
    assert server.crashes == 2


def test_a_search(life, server, remote):
    search = remote.search("k_demo", first_index=5)
    total = next(search)
    server.crash_after(0)
    while not server.crashes:
        total += next(search)
    total += next(search)
    assert total == life.census("k_demo", total.soups, first_index=5)


@pytest.mark.parametrize(("rule", "state"), [("B3/S23", 1), ("Star Wars", 3)])
def test_play_keeps_its_edits_its_view_and_its_clock(life, server, remote, rule, state):
    def steer(client, interrupt):
        with client.play("glider", rule=rule) as play:
            play.step(8)
            play.edit(set_cells=Points([(19, 0)], state), stamps=[Stamp("3o$3o!", 20, 0)])
            play.look(View(zoom=1, deltas=True))
            interrupt()
            frames = [play.step(5)]
            for frame in play.run(stride=2, until=30):
                frames.append(frame)
                if frame.generation == 19:
                    interrupt()
            return contents(frames)

    assert steer(remote, server.crash) == steer(life, lambda: None)


def test_a_watcher_sees_one_history(server, remote):
    session = remote.create_session("wall", Soup(64, 64), generations_per_second=500)
    server.crash_after(20_000)
    frames = contents(islice(session.watch(View(deltas=True), start_generation=0), 200))
    assert frames == contents(remote.simulate(Soup(64, 64), 199))
    assert server.crashes == 1


def test_a_change_whose_reply_is_lost_lands_once(server, remote):
    session = remote.create_session("still", "glider", paused=True)
    # Enough for HTTP/2's own small frames, but not for the reply.
    server.crash_after(80)
    assert session.step(4).generation == 4
    assert (server.crashes, session.state().generation) == (1, 4)


def test_a_server_that_stays_down_is_given_up_on():
    with lifestream.local() as life:
        life._link.retry_for = 0.3
        frames = iter(life.simulate("glider", frames_per_second=100))
        next(frames)
        life._link._server.process.kill()
        with pytest.raises(LifestreamError) as caught:
            list(frames)
    assert caught.value.code == "UNAVAILABLE"


def test_a_server_that_never_answered_is_not_waited_for():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with lifestream.connect(address, retry_for=float("inf")) as life:  # noqa: SIM117
            with pytest.raises(LifestreamError, match=address):
                life.server_info()
