import os
import pickle
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import lifestream
from lifestream import LifestreamError
from servers import TOKEN, Server

# No test calls it: a client connects only at its first call.
ELSEWHERE = "life.invalid:50051"


def python(script, folder, **options):
    environment = os.environ | {"TMPDIR": str(folder)}
    command = [sys.executable, "-u", "-c", f"import lifestream, sys\n{script}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, text=True, **pipes, **options)


def test_the_local_server_ends_when_python_is_killed(tmp_path):
    script = "life = lifestream.local(); print(life._link._server.process.pid); input()"
    with python(script, tmp_path) as parent:
        # It becomes readable when the process ends.
        server = os.pidfd_open(int(parent.stdout.readline()))
        assert select.select([server], [], [], 0)[0] == []
        parent.kill()
    assert select.select([server], [], [], 60)[0] == [server]
    os.close(server)


def test_ctrl_c_ends_the_call_and_not_the_server(tmp_path):
    script = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
life = lifestream.local()
try:
    for frame in life.simulate("glider", frames_per_second=0.01):
        print("waiting")
except KeyboardInterrupt:
    print(life.advance("acorn", 5206).population)
"""
    with python(script, tmp_path, start_new_session=True) as parent:
        parent.stdout.readline()
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.stdout.read().strip() == "633"
    assert parent.returncode == 0
    assert list(tmp_path.iterdir()) == []


def test_closing_ends_the_server_and_the_client():
    with lifestream.local() as life:
        process = life._link._server.process
    assert process.returncode == 0
    with pytest.raises(ValueError, match="closed"):
        life.server_info()


def test_a_local_server_is_private(life):
    with lifestream.connect(life._link._server._endpoint.address) as stranger:  # noqa: SIM117
        with pytest.raises(LifestreamError) as caught:
            stranger.server_info()
    assert caught.value.reason == "BAD_TOKEN"


def test_a_local_server_ignores_the_environment_and_keeps_a_given_store(monkeypatch, tmp_path):
    monkeypatch.setenv("LIFESTREAM_KERNEL", "nonsense")
    with lifestream.local(store=tmp_path) as life:
        life.create_session("kept", "glider")
        with pytest.raises(TypeError, match="store"):
            pickle.dumps(life)
    with lifestream.local(store=tmp_path) as life:
        assert life.session("kept").frame().population == 5


def test_a_server_that_cannot_start_says_why():
    with pytest.raises(LifestreamError, match="--kernel"):
        lifestream.local(flags=["--kernel", "nonsense"])


def test_threads_share_a_client(life):
    with ThreadPoolExecutor(4) as pool:
        frames = pool.map(lambda n: life.advance("glider", n), range(20))
    assert [frame.generation for frame in frames] == list(range(20))


def test_an_unpickled_local_client_has_a_server_of_its_own():
    with lifestream.local(flags=["--max-streams", "77"]) as life:
        pickled = pickle.dumps(life)
        assert life._link._server._endpoint.token.encode() not in pickled
    for _ in range(2):
        with pickle.loads(pickled) as copy:
            assert copy.server_info().limits["max_streams"] == 77


def test_a_pickle_has_a_token_only_if_it_was_given(server, remote, monkeypatch):
    session = remote.create_session("shared", "glider")
    assert pickle.loads(pickle.dumps(session)).state().uid == session.uid
    monkeypatch.setenv("LIFESTREAM_TOKEN", TOKEN)
    pickled = pickle.dumps(lifestream.connect(server.address))
    assert TOKEN.encode() not in pickled
    assert pickle.loads(pickled).server_info().role == "admin"


def test_a_token_leaves_the_machine_in_the_clear_only_if_allowed(monkeypatch):
    monkeypatch.setenv("LIFESTREAM_ALLOW_PLAINTEXT", "0")
    with pytest.raises(ValueError, match="in the clear"):
        lifestream.connect(ELSEWHERE, token=TOKEN)
    lifestream.connect(ELSEWHERE, token=TOKEN, allow_plaintext=True)
    lifestream.connect(f"https://{ELSEWHERE}", token=TOKEN)
    without_token = pickle.dumps(lifestream.connect(ELSEWHERE))
    monkeypatch.setenv("LIFESTREAM_TOKEN", TOKEN)
    with pytest.raises(ValueError, match="in the clear"):
        pickle.loads(without_token)._link._server.route()
    monkeypatch.setenv("LIFESTREAM_ALLOW_PLAINTEXT", "1")
    lifestream.connect(ELSEWHERE)


@pytest.mark.parametrize(
    ("address", "options", "message"),
    [
        ("localhost", {}, "HOST:PORT"),
        (f"http://{ELSEWHERE}", {"ca_cert": __file__}, "need https"),
        (ELSEWHERE, {"client_cert": __file__}, "go together"),
        (ELSEWHERE, {"ca_cert": __file__}, "not a PEM file"),
        (ELSEWHERE, {"token": "two\nlines"}, "one line"),
    ],
)
def test_bad_settings_are_named(address, options, message):
    with pytest.raises(ValueError, match=message):
        lifestream.connect(address, **options)


def test_tls_with_a_client_certificate(tmp_path):
    def certify(name, *flags):
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name}".split()
        command += ["-keyout", f"{name}.key", "-out", f"{name}.pem", *flags]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    certify("ca")
    leaf = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certify("server", *leaf, "-addext", "subjectAltName=IP:127.0.0.1")
    certify("client", *leaf)
    flags = ["--tls-cert", "server.pem", "--tls-key", "server.key", "--tls-client-ca", "ca.pem"]
    identity = {"client_cert": tmp_path / "client.pem", "client_key": tmp_path / "client.key"}
    with Server(tmp_path, *flags) as server:
        address, trust = f"https://127.0.0.1:{server.port}", {"ca_cert": tmp_path / "ca.pem"}
        with lifestream.connect(address, token=TOKEN, **trust, **identity) as life:
            assert life.advance("glider").population == 5
            assert b"PRIVATE KEY" not in pickle.dumps(life)
        for half in trust, identity:
            with pytest.raises(LifestreamError):
                lifestream.connect(address, token=TOKEN, **half).server_info()


def test_the_wheel_carries_the_program():
    command = [sys.executable, "-m", "lifestream", "analyze", "r-pentomino"]
    assert "1103" in subprocess.check_output(command, text=True).replace(",", "")
