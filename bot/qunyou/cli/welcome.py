"""What the owner is told at start: where the WebUI is, and what to type into NapCat."""

import getpass
import os
import sys

from qunyou.agent.runtime import Runtime
from qunyou.config.paths import command
from qunyou_webui.password import ensure_password


def welcome(runtime: Runtime) -> str:
    """It holds the token and perhaps the first password, so it is printed and never logged."""
    config, (host, port) = runtime.config, runtime.accounts.address
    everywhere = host in ("0.0.0.0", "::")
    here = "127.0.0.1" if everywhere else f"[{host}]" if ":" in host else host
    password, reset = ensure_password(config), command("password", config.paths)
    token = (
        "（环境变量 ONEBOT_ACCESS_TOKEN 的值）" if config.env.onebot_token else config.onebot_token
    )
    lines = [
        f"群友已启动，数据在 {config.paths.data}",
        "",
        f"1. 打开 WebUI：http://{here}:{port}/webui/",
        f"   密码：{password}（只显示这一次）" if password else f"   忘了密码就运行 {reset}",
    ]
    if _is_headless():
        lines += [
            "   这台机器没有桌面？先在你自己的电脑上运行下面这行，再打开上面的地址：",
            f"   ssh -L {port}:{here}:{port} {_user()}@服务器地址",
        ]
    lines += [
        "2. 在 NapCat 的“网络配置”里新建“WebSocket 客户端”（LLOneBot 叫“反向 WebSocket”）：",
        f"   URL：ws://{here}:{port}/onebot/v11/ws",
        f"   Token：{token}",
    ]
    if everywhere:
        lines.append("   NapCat 在别的机器或容器里时，把 127.0.0.1 换成这台机器的地址。")
    if not runtime.models.has("think"):
        lines.append("3. 还没有配置模型：WebUI 里的引导会带你完成。")
    return "\n".join(lines)


def _is_headless() -> bool:
    desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    return "SSH_CONNECTION" in os.environ or not desktop


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "用户名"
