// Draws the tree that markdown/typesetter.py makes. Strings in it are only ever shown.

#import "theme.typ": *

#set page(width: 460pt, height: auto, margin: 26pt, fill: white)
#set text(font: emoji + chinese, size: 14pt, fill: ink, lang: "zh")
#set par(leading: 0.8em, spacing: 1.2em)
#set list(marker: text(fill: accent, weight: "bold", "•"), body-indent: 0.6em)
#set enum(numbering: n => text(fill: accent, weight: "medium", str(n) + "."))
#show heading: set block(above: 1.4em, below: 0.9em)
#show raw: set text(font: ("DejaVu Sans Mono",) + emoji + chinese, size: 11.5pt)

// A long word or address has nowhere to break, and would run off the page.
#show regex("[!-~]{24,}"): it => it.text.clusters().join(sym.zws)

#let code(node) = block(width: 100%, fill: wash, stroke: 0.6pt + rule, radius: 6pt, inset: 12pt, {
  let language = lower(node.info.trim().split(" ").first())
  raw(node.text.trim("\n", at: end), block: true, lang: if language != "" { language })
})

#let grid-of(node, draw) = {
  let rows = node.children.map(part => part.children).flatten()
  let heads = rows.first().children
  let sides = ("text-align:center": center, "text-align:right": right)
  let cells = rows.map(row => row.children).flatten().map(draw)
  set text(size: if heads.len() > 5 { 10pt } else { 12.5pt })
  set par(leading: 0.6em)
  show table.cell.where(y: 0): set text(weight: "bold")
  // Columns share the full width in proportion to their text, none starved by a long neighbour.
  layout(size => {
    let widths = range(heads.len()).map(x => {
      let column = range(x, cells.len(), step: heads.len()).map(at => measure(cells.at(at)).width)
      calc.min(calc.max(..column) + 22pt, size.width * 0.55).pt() * 1fr
    })
    block(radius: 6pt, stroke: 0.6pt + rule, clip: true, table(
      columns: widths,
      inset: (x: if heads.len() > 5 { 4pt } else { 8pt }, y: 9pt),
      align: heads.map(head => horizon + sides.at(head.at("style", default: ""), default: left)),
      stroke: (_, y) => if y > 0 { (top: 0.6pt + rule) },
      fill: (_, y) => if y == 0 { accent.lighten(90%) } else if calc.even(y) { wash },
      ..cells,
    ))
  })
}

#let draw(node) = {
  let kind = node.type
  if kind == "table" { return grid-of(node, draw) }
  let parts = node.children.map(draw)
  let body = parts.sum(default: [])
  if kind == "text" {
    let boxed = node.text.replace(regex("^\[[xX]\] "), "✅ ").replace(regex("^\[ \] "), "⬜ ")
    text(boxed.replace(regex("<br ?/?>"), "\n"))
  } else if kind in ("softbreak", "hardbreak") {
    linebreak()
  } else if kind == "paragraph" {
    block(spacing: 1em, body)
  } else if kind == "heading" {
    let level = int(node.tag.last())
    heading(level: level, text(size: (22pt, 17pt, 15pt).at(level - 1, default: 14pt), body))
    if level == 1 { block(above: 0pt, line(length: 100%, stroke: 1.5pt + accent)) }
  } else if kind == "strong" {
    strong(body)
  } else if kind == "em" {
    text(fill: muted, emph(body))
  } else if kind == "s" {
    text(fill: muted, strike(body))
  } else if kind == "code_inline" {
    highlight(fill: wash, radius: 3pt, extent: 1.5pt, text(fill: rgb("#b4236b"), raw(node.text)))
  } else if kind in ("fence", "code_block") {
    code(node)
  } else if kind == "link" {
    text(fill: accent, body)
    if node.info != "auto" { text(fill: muted, size: 0.8em, " " + node.href + " ") }
  } else if kind == "image" {
    text(fill: muted, "[图片" + if node.text != "" { "：" + node.text } + "]")
  } else if kind == "bullet_list" {
    list(spacing: 0.9em, ..parts)
  } else if kind == "ordered_list" {
    enum(start: node.at("start", default: 1), spacing: 0.9em, ..parts)
  } else if kind == "blockquote" {
    let bar = (left: 3pt + accent.lighten(50%))
    block(width: 100%, stroke: bar, inset: (left: 12pt, y: 5pt), text(fill: muted, body))
  } else if kind == "hr" {
    line(length: 100%, stroke: 0.6pt + rule)
  } else {
    body
  }
}

#draw(json(bytes(sys.inputs.document)))
