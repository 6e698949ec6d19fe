"""Adds the protobuf stubs and the server's binary to the wheel."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

REPOSITORY = Path(__file__).resolve().parents[2]
PACKAGE = Path(__file__).resolve().parent / "src/lifestream"
PROGRAM = "lifestream.exe" if sys.platform == "win32" else "lifestream"


class BuildHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        protobuf_version = generate_stubs(emptied(PACKAGE / "_proto"))
        shutil.copy(server_binary(), emptied(PACKAGE / "_bin") / PROGRAM)
        build_data["dependencies"].append(f"protobuf>={protobuf_version}")
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def generate_stubs(folder: Path) -> str:
    """Returns the oldest version of protobuf that can load them."""
    root = REPOSITORY / "proto"
    protos = sorted(root.glob("life/v1/*.proto"))
    with tempfile.TemporaryDirectory() as output:
        flags = [f"--proto_path={root}", f"--python_out={output}", f"--pyi_out={output}"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags, *protos], check=True)
        for stub in Path(output).glob("life/v1/*"):
            # protoc has no option for the package that its modules are in.
            text = re.sub(r"life\.v1(?= import |\.\w+_pb2)", "lifestream._proto", stub.read_text())
            (folder / stub.name).write_text(text)
    imports = (f"from .{proto.stem}_pb2 import *\n" for proto in protos)
    (folder / "__init__.py").write_text("".join(imports))
    [version] = re.findall(r"Protobuf Python Version: (\S+)", (folder / "board_pb2.py").read_text())
    return str(version)


def server_binary() -> Path:
    if given := os.environ.get("LIFESTREAM_BINARY"):
        return Path(given)
    command = ["cargo", "build", "--release", "--locked", "--target-dir", "target"]
    subprocess.run(command, cwd=REPOSITORY, check=True)
    return REPOSITORY / "target/release" / PROGRAM
