"""run.py with a real venv and pip, on a stand-in project whose one dependency lies in a folder."""

import ast
import os
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

LAUNCHER = Path(__file__).parents[2] / "run.py"
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import shutil
def build_editable(folder, *_, **__):
    shutil.copy("qunyou-1-py3-none-any.whl", folder)
    return "qunyou-1-py3-none-any.whl"
"""
PROGRAM = "import sys, part; print(part.VERSION, *sys.argv[1:], sys.stdin.read()); sys.exit(7)"


def make_wheel(folder, name, version, file, text, needs=""):
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
        wheel.writestr(file, text)
        wheel.writestr(f"{info}/METADATA", metadata)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


def make_index(folder, version):
    make_wheel(folder / "part", "part", version, "part.py", f"VERSION = {version}")
    link = f'<a href="part-{version}-py3-none-any.whl">part</a>'
    (folder / "part" / "index.html").write_text(f"<!DOCTYPE html>{link}", encoding="utf-8")
    return folder.as_uri()


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "我的 机器人"
    # As hatchling's builders/wheel.py makes an editable one: the source's path, in UTF-8.
    pth = "_editable_impl_qunyou.pth"
    make_wheel(root, "qunyou", 1, pth, str(root / "bot"), "Requires-Dist: part\n")
    (root / "bot").mkdir()
    (root / "bot" / "qunyou.py").write_text(PROGRAM, encoding="utf-8")
    shutil.copy(LAUNCHER, root)
    for name, text in (("pyproject.toml", PYPROJECT), ("backend.py", BACKEND)):
        (root / name).write_text(text, encoding="utf-8")
    return root


@pytest.fixture
def gbk(tmp_path):
    """Chinese Windows' locale, where one can be built. Python 3.11's `site` reads .pth in it."""
    build = ["localedef", "-i", "C", "-f", "GBK", tmp_path / "C.GBK"]
    if not shutil.which("localedef") or subprocess.run(build, capture_output=True).returncode:
        return {}
    return {"LOCPATH": str(tmp_path), "LC_ALL": "C.GBK"}


def launch(project, *arguments, **variables):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("PIP_", "PYTHON"))}
    env = kept | {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_CACHE_DIR": "1", "PYTHONUTF8": "1"}
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=project.parent,
        env=env | variables,
        input="piped",
        capture_output=True,
        encoding="utf-8",
    )


def test_it_installs_once_and_again_when_the_pins_change(project, tmp_path, gbk):
    script, pins = project / "run.py", project / "constraints.txt"
    usual, mirror = make_index(tmp_path / "usual", 1), make_index(tmp_path / "mirror", 2)
    pins.write_text("part==1", encoding="utf-8")
    first = launch(project, script, PIP_INDEX_URL=usual, **gbk)
    assert (first.stdout, first.returncode) == ("1 run piped\n", 7), first.stderr
    assert [line[:2] for line in first.stderr.splitlines()] == ["正在", "正在", "太慢", "正在"]
    assert "Successfully installed" in (project / "install.log").read_text(encoding="utf-8")
    assert next(project.rglob("*qunyou.pth")).read_bytes().isascii()

    again = launch(project, script, "--port", "9", PIP_INDEX_URL=usual, **gbk)
    assert (again.stdout, again.stderr) == ("1 run --port 9 piped\n", "")

    pins.write_text("part==2", encoding="utf-8")
    failed = launch(project, script, PIP_INDEX_URL=usual)
    assert (failed.stdout, failed.returncode) == ("", 1)
    assert "缺少需要的版本" in failed.stderr and "ERROR: " in failed.stderr

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{closed.getsockname()[1]}/simple"
        offline = launch(project, script, "-i", dead, PIP_RETRIES="1", no_proxy="*")
    assert "网络不通。请检查网络和代理，或者换一个镜像：py" in offline.stderr
    assert "Retrying" not in offline.stderr and "install.log" in offline.stderr

    mirrored = launch(project, script, "-i", mirror, "doctor", PIP_INDEX_URL=usual)
    assert mirrored.stdout == "2 doctor piped\n"


def test_an_old_python_gets_an_explanation(project):
    ast.parse(LAUNCHER.read_text(encoding="utf-8"), feature_version=(3, 5))
    start = "runpy.run_path(sys.argv.pop(), run_name='__main__')"
    simulated = f"import runpy, sys; sys.version_info = (3, 8); {start}"
    refused = launch(project, "-c", simulated, project / "run.py")
    assert refused.returncode == 1
    assert "需要 Python 3.11" in refused.stderr
    assert "needs Python 3.11" in refused.stderr


def test_a_missing_venv_module_gets_an_explanation(project, tmp_path):
    (tmp_path / "ensurepip.py").write_text("raise ImportError", encoding="utf-8")
    refused = launch(project, project / "run.py", PYTHONPATH=str(tmp_path))
    assert refused.returncode == 1
    assert "缺少 venv" in refused.stderr
    assert "lacks the venv module" in refused.stderr
    assert not (project / ".venv").exists()
