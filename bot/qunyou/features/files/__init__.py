"""Reading the files that the owner has put out for the bot."""

from qunyou import FunctionPlugin
from qunyou.agent.feature import Feature, Host
from qunyou.config.paths import made
from qunyou.features.files.folder import ReadableFolder
from qunyou.tools.paging import page

GUIDE = """
    主人在一个文件夹里放了些文本文件，所有会话都能读。
    有 search_documents 的话，查资料先用它：这里只能按文件名从头读。

    1. call(function="get_dir_tree") 列出有哪些文件；args={"path": "子文件夹"} 只看一部分。
    2. call(function="read_file", args={"path": "群规.txt"}) 读一个文本文件。
       很长时按提示传 start 接着读。

    只能读，不能写，也读不到这个文件夹以外的东西。资料里没有就直说没有。
"""


def setup(bot: Host) -> None:
    plugin = FunctionPlugin("file_ops", "读主人放在 data/plugins/agent/files/ 里的资料")
    plugin.skill("查资料文件", GUIDE, description="怎么按文件名读主人放好的文本文件")
    made(bot.config.paths.agent / "files")
    folder = ReadableFolder(bot.config.paths)

    @plugin.function(rare=True, effect="read")
    def get_dir_tree(path: str = "") -> str:
        """列出资料文件"""
        return folder.tree(path)

    @plugin.function(rare=True, effect="read")
    def read_file(path: str, start: int = 0) -> str:
        """读资料文件"""
        return page(folder.read(path), start)

    bot.functions(plugin)


FEATURE = Feature("files", setup)
