"""The examples, and the docs' snippets as they are written."""

import os
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import distributed
import numpy as np
import pytest

from lifestream import Stamp
from reference import random_boards
from servers import TOKEN

REPOSITORY = Path(__file__).resolve().parents[3]
EXAMPLES = REPOSITORY / "examples/python"


def output_of(*arguments, **options):
    return subprocess.check_output([sys.executable, *arguments], text=True, **options)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_snippets_print_what_they_say(page, tmp_path):
    script = "\n".join(re.findall(r"```python\n(.*?)```", (REPOSITORY / page).read_text(), re.S))
    expected = re.findall(r"# prints: (.*)", script)
    assert expected
    assert output_of("-c", script, cwd=tmp_path).splitlines() == expected


def test_main_follows_a_pattern(server, tmp_path, monkeypatch):
    assert output_of(EXAMPLES / "main.py").endswith("generation 1103: 116 alive in 501x525\n")
    monkeypatch.setenv("LIFESTREAM_TOKEN", TOKEN)
    (file := tmp_path / "blinker.rle").write_text("3o!")
    output = output_of(EXAMPLES / "main.py", file, "--until", "1", "--server", server.address)
    assert output == "generation 0: 3 alive in 3x1\ngeneration 1: 3 alive in 1x3\n"


def test_the_wall_stays_current_through_a_crash(server, remote, monkeypatch):
    monkeypatch.setenv("LIFESTREAM_TOKEN", TOKEN)
    command = [sys.executable, EXAMPLES / "wall.py", "--server", server.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as display:

        def picture():
            lines = [display.stdout.readline() for _ in range(17)]
            assert lines[16].startswith("generation")
            return [line.removeprefix("\x1b[H").removesuffix("\n") for line in lines[:16]]

        try:
            assert {len(row) for row in picture()} == {64}
            server.crash()
            wall = remote.session("wall")
            wall.update(paused=True)
            wall.edit(clear_all=True, stamps=[Stamp("glider", 61, 28)])
            while [row.strip() for row in picture()] != [""] * 14 + ["▀▄", "▀▀▀"]:
                pass
        finally:
            display.kill()


def test_the_wall_lights_every_state(life, capsys):
    runpy.run_path(EXAMPLES / "wall.py")["draw"](life.advance([[2, 0], [3, 1]], 0, rule="345/2/4"))
    assert "█▄\n" in capsys.readouterr().out


class DieInOneTask(distributed.WorkerPlugin):
    """Kills the first worker that begins a third task of each kind, so results are lost too."""

    def __init__(self, folder):
        self.folder, self.begun = folder, []

    def transition(self, key, start, finish, **details):
        if finish == "executing":
            self.begun.append(kind := key.partition("-")[0])
            if self.begun.count(kind) == 3:
                try:
                    (self.folder / kind).touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)


def test_a_cluster_gives_the_same_results_when_workers_are_killed(life, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (deaths := tmp_path / "deaths").mkdir()
    example, boards = runpy.run_path(EXAMPLES / "cluster.py"), random_boards(200, 32, 32)
    shape = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(**shape) as dask:
        dask.register_plugin(DieInOneTask(deaths))
        census, batch = example["census"](dask, life, 200), example["batch"](dask, life, boards)
        flags = ["--scheduler", dask.scheduler.address, "--count", "200"]
        assert f"{census.objects['xs4_33']} block" in output_of(EXAMPLES / "cluster.py", *flags)
    assert {death.name for death in deaths.iterdir()} == {"census", "batch"}
    assert census == life.census("k_demo", 200)
    assert np.array_equal(batch, life.batch(boards, 64, topology="torus", output="populations"))
