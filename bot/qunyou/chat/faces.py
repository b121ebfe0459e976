"""QQ's built-in faces. Their ids are sparse, so a model chooses by name."""

# Each row starts with an id, and the names after it count up from there.
_RUNS = """
0 惊讶 撇嘴 色 发呆 得意 流泪 害羞 闭嘴 睡 大哭 尴尬 发怒 调皮 呲牙 微笑 难过 酷
18 抓狂 吐 偷笑 可爱 白眼 傲慢 饥饿 困 惊恐 流汗 憨笑 悠闲 奋斗 咒骂 疑问 嘘 晕 折磨 衰 骷髅
38 敲打 再见 | 41 发抖 爱情 跳跳 | 46 猪头 | 49 拥抱 | 53 蛋糕 | 56 刀 | 59 便便 咖啡
63 玫瑰 凋谢 | 66 爱心 心碎 | 74 太阳 月亮 赞 踩 握手 胜利 | 85 飞吻 怄火 | 89 西瓜
96 冷汗 擦汗 抠鼻 鼓掌 糗大了 坏笑 左哼哼 右哼哼 哈欠 鄙视 委屈 快哭了 阴险 左亲亲 吓 可怜 菜刀
116 示爱 | 118 抱拳 勾引 拳头 差劲 | 123 NO OK 转圈 | 129 挥手 | 137 鞭炮 | 144 喝彩
146 爆筋 棒棒糖 | 171 茶 眨眼睛 泪奔 无奈 卖萌 小纠结 喷血 斜眼笑 doge | 182 笑哭 我最美
185 羊驼 | 187 幽灵 | 201 点赞 | 212 托腮
262 脑阔疼 沧桑 捂脸 辣眼睛 哦哟 头秃 问号脸 暗中观察 emm 吃瓜 呵呵哒 我酸了 | 277 汪汪
281 无眼笑 敬礼 狂笑 面无表情 摸鱼 魔鬼笑 哦 | 289 睁眼 | 293 摸锦鲤 期待 | 297 拜谢 元宝 牛啊
305 右亲亲 牛气冲天 喵喵 | 311 打call 变形 | 314 仔细分析 | 317 菜汪 崇拜 比心 庆祝
323 嫌弃 吃糖 惊吓 生气 | 332 举牌牌 烟花 | 337 花朵脸 我想开了 舔屏 | 341 打招呼 酸Q 我方了 大怨种
346 你真棒棒 | 349 坚强 贴贴 敲敲 咦 拜托 尊嘟假嘟 耶 666 裂开 | 395 略略略
"""
FACES = {
    number: name
    for first, *names in map(str.split, _RUNS.strip().replace("|", "\n").splitlines())
    for number, name in enumerate(names, int(first))
}
SYNONYMS = {
    "狗头": "doge",
    "滑稽": "斜眼笑",
    "开心": "呲牙",
    "高兴": "呲牙",
    "大笑": "呲牙",
    "哈哈": "笑哭",
    "哭": "大哭",
    "伤心": "难过",
    "无语": "擦汗",
    "加油": "奋斗",
    "抱抱": "拥抱",
    "谢谢": "抱拳",
    "晚安": "月亮",
    "思考": "托腮",
    "好的": "OK",
}
_IDS = {name.casefold(): number for number, name in FACES.items()}


def face_id(name: str) -> int | None:
    return _IDS.get(SYNONYMS.get(name, name).casefold())
