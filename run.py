#!/usr/bin/env python3
"""群友的启动器：建好 .venv，装好依赖，再启动。 Sets up .venv, installs, then starts qunyou.

    python3 run.py [--port 8080]   启动机器人            start the bot
    python3 run.py test [...]      运行测试              run the tests
    python3 run.py COMMAND [...]   doctor、backup 等命令  any other qunyou command
    python3 run.py -i URL ...      从这个镜像安装        install from this package index

Only the standard library, and only syntax that Python 3.5 reads, so that an old Python
gets as far as the explanation.
"""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
STAMP = VENV / "qunyou-installed.txt"
LOG = ROOT / "install.log"
OLDEST = (3, 11)
MIRROR = "https://pypi.tuna.tsinghua.edu.cn/simple"
OFFLINE = r"connection broken|ConnectionError|timed out|TimeoutError|SSLError|HTTP error|incomplete"
AT_START = "qunyou.cli.server, qunyou.app, nonebot.drivers.fastapi, aiohttp, jinja2"
"""Imported once after installing, so that they are compiled whatever the environment says."""
BROWSERS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "microsoft-edge",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def tell(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def fail(chinese: str, english: str) -> None:
    tell(chinese + "\n" + english)
    sys.exit(1)


def succeeds(*command: object, quiet: bool = False) -> bool:
    """Set-up speaks on stderr and reads nothing, which leaves pipes to the command itself."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    try:
        words = [str(word) for word in command]
        return not subprocess.call(
            words, cwd=str(ROOT), stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    except OSError:
        return False


def take_index(arguments: "list[str]") -> "tuple[str, list[str]]":
    """Split off `-i URL`, `--index-url URL` or `--index-url=URL`."""
    for place, word in enumerate(arguments):
        before, after = arguments[:place], arguments[place + 1 :]
        if word.startswith("--index-url="):
            return word.partition("=")[2], before + after
        if word in ("-i", "--index-url"):
            if not after:
                fail(word + " 后面要写镜像地址，比如 " + MIRROR, word + " needs a URL.")
            return after[0], before + after[1:]
    return "", arguments


def make_venv() -> None:
    if sys.version_info < OLDEST:
        found = sys.version.split()[0]
        fail(
            "群友需要 Python 3.11 或更新的版本，这个是 " + found + "。"
            "请从 https://www.python.org/downloads/ 安装新版，再用它运行 run.py。",
            "qunyou needs Python 3.11 or newer, and this is " + found + ". "
            "Install a newer one and start run.py with it.",
        )
    if not succeeds(sys.executable, "-c", "import ensurepip, venv", quiet=True):
        package = "python3." + str(sys.version_info[1]) + "-venv"
        fail(
            "这个 Python 缺少 venv 模块。Debian 和 Ubuntu 请先运行：sudo apt install " + package,
            "This Python lacks the venv module. On Debian or Ubuntu: sudo apt install " + package,
        )
    tell("正在建立 .venv…… Making .venv")
    if not succeeds(sys.executable, "-m", "venv", "--clear", VENV):
        fail(
            "没能建立 .venv。请确认这个文件夹可以写入，磁盘也没有满。",
            "Could not make .venv. Check that this folder is writable and the disk is not full.",
        )
    if sys.version_info[:2] == (3, 11):  # Only its venv brings these 10 MiB, which nothing uses.
        succeeds(PYTHON, "-m", "pip", "uninstall", "-y", "setuptools", quiet=True)


def fingerprint() -> str:
    """Changes with the dependencies, and when the folder moves."""
    digest = hashlib.sha256(os.fsencode(str(ROOT)))
    for name in ("pyproject.toml", "constraints.txt"):
        digest.update((ROOT / name).read_bytes())
    return digest.hexdigest()


def follow(line: str, count: int) -> None:
    """What the owner sees of one of pip's lines, when `count` packages have been found."""
    if line.startswith("Installing collected"):
        tell("正在安装，快好了…… Installing".ljust(50))
    elif line.startswith("Collecting") and sys.stderr.isatty():
        name = re.split(r"[^\w.-]", line.split()[1])[0]
        tell("  第 {} 个：{}".format(count, name).ljust(50), end="\r")  # noqa: UP032


def install(target: str, index: str) -> None:
    """pip's output goes to the log. Compiling every module would add 50 MiB that is never read."""
    command = [str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check", "--no-input"]
    command += ["--no-compile"] if target == "." else []
    command += ["--index-url", index] if index else []
    command += ["-c", "constraints.txt", "-e", target]
    other = "https://pypi.org/simple" if index.rstrip("/") == MIRROR else MIRROR
    switch = ("py" if os.name == "nt" else "python3") + " run.py -i " + other
    tell("正在下载依赖，第一次需要几分钟…… Downloading; the first time takes a few minutes")
    tell("太慢的话，按 Ctrl+C 停下，换一个镜像：" + switch)
    variables = dict(os.environ, PYTHONIOENCODING="utf-8", PYTHONUNBUFFERED="1")
    count = 0
    with LOG.open("w", encoding="utf-8", buffering=1) as log, subprocess.Popen(
        command,
        cwd=str(ROOT),
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as pip:  # fmt: skip
        for line in pip.stdout or ():
            log.write(line)
            count += line.startswith("Collecting")
            follow(line, count)
    if pip.returncode:
        explain(LOG.read_text(encoding="utf-8"), switch)


def explain(output: str, switch: str) -> None:
    tell("\n".join(["", *re.findall(r"(?m)^\s*(ERROR.{0,200})", output)[:2]]))
    if "OSError" in output and re.search(r"Errno (13|28)|WinError (5|32|112)\b", output):
        cause = "写不进 .venv。请确认磁盘没有满、文件夹可以写入，也没有另一个群友正在运行。"
    elif re.search(OFFLINE, output):
        cause = "网络不通。请检查网络和代理，或者换一个镜像：" + switch
    else:
        cause = "可能是这个镜像缺少需要的版本，可以换一个：" + switch
    fail(
        "依赖没有装好：" + cause + "\n完整的记录在 " + str(LOG),
        "Installing failed; see install.log. To use another index: run.py -i URL",
    )


def make_paths_relative() -> None:
    """Keep the folder's name, which may be Chinese, out of the checkout's .pth file.

    It is written in UTF-8, and older Pythons read it in the locale's encoding, such as GBK.
    """
    for pattern in ("Lib/site-packages/*qunyou.pth", "lib/*/site-packages/*qunyou.pth"):
        for file in VENV.glob(pattern):
            home = file.parent.resolve()
            paths = file.read_text(encoding="utf-8").splitlines()
            file.write_bytes(os.fsencode("\n".join(os.path.relpath(home / p, home) for p in paths)))


def set_up(target: str, index: str) -> None:
    """Install `target` unless it is there already. pip's own settings choose the default index."""
    stamp = STAMP.read_text(encoding="utf-8").split() if STAMP.is_file() else []
    usable = "import sys, pip; sys.exit(sys.version_info < " + str(OLDEST) + ")"
    if not succeeds(PYTHON, "-c", usable, quiet=True):
        make_venv()
        stamp = []
    if stamp[:1] == [fingerprint()] and target in (".", stamp[-1]):
        return
    install(target, index)
    make_paths_relative()
    succeeds(PYTHON, "-E", "-c", "import " + AT_START, quiet=True)
    STAMP.write_text(fingerprint() + " " + target, encoding="utf-8")


def ensure_browser() -> None:
    """The page tests use the system's browser if there is one, else Playwright's own."""
    if os.environ.get("QUNYOU_BROWSER") or any(map(shutil.which, BROWSERS)):
        return
    if not succeeds(PYTHON, "-m", "playwright", "install", "chromium"):
        fail(
            "网页测试需要 Chromium，但没能下载。请安装它（比如 sudo apt install chromium），"
            "或者把环境变量 QUNYOU_BROWSER 设为 Chrome 或 Edge 的路径。",
            "The page tests need Chromium, and it could not be downloaded. Install it (such as "
            "with sudo apt install chromium), or set QUNYOU_BROWSER to Chrome's or Edge's path.",
        )


def hand_over(*arguments: str) -> None:
    """Become the command, so that signals reach it. Windows cannot, so there we wait for it."""
    command = [str(PYTHON), "-m", *arguments]
    if os.name != "nt":
        os.execv(command[0], command)
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(command))


def main(arguments: "list[str]") -> None:
    index, arguments = take_index(arguments)
    if arguments[:1] == ["test"]:
        set_up(".[dev]", index)
        ensure_browser()
        os.chdir(str(ROOT))
        hand_over("pytest", "-n", "4", "--dist", "loadfile", *arguments[1:])
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__.rsplit("\n\n", 1)[0], flush=True)
        arguments = ["--help"]
    elif not arguments or arguments[0].startswith("-"):
        arguments = ["run", *arguments]
    set_up(".", index)
    hand_over("qunyou", *arguments)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
