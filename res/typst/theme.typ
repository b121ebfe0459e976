// The colours and fonts of every picture.

#let (ink, muted, accent) = (rgb("#1f2430"), rgb("#687082"), rgb("#3d63dd"))
#let (rule, wash) = (rgb("#dfe3eb"), rgb("#f5f7fa"))
#let chinese = (
  "Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "PingFang SC", "Microsoft YaHei",
  "Hiragino Sans GB", "WenQuanYi Micro Hei",
)
#let emoji = ("Noto Color Emoji", "Apple Color Emoji", "Segoe UI Emoji").map(name => (
  name: name,
  covers: regex("[\p{Emoji_Presentation}\u{2600}-\u{27BF}\u{FE0F}\u{200D}]"),
))
