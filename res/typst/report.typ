// Draws what report/content.py makes, for a phone's width. Strings in it are only ever shown.

#import "theme.typ": *

#let day = json(bytes(sys.inputs.document))
#let (warm, paper) = (rgb("#e8852b"), rgb("#eef1f7"))

#set page(width: 390pt, height: auto, margin: 0pt, fill: paper)
#set text(font: emoji + chinese, size: 14pt, fill: ink, lang: "zh")
#set text(top-edge: 0.8em, bottom-edge: -0.1em, cjk-latin-spacing: none)
#set par(leading: 0.6em, spacing: 0pt)
#set block(spacing: 0pt)
#show regex("[!-~]{16,}"): it => it.text.clusters().join(sym.zws)

#let small(body) = text(size: 12pt, fill: muted, body)

// As much as fits on one line, never cutting an emoji in two.
#let fitted(words, width) = context {
  let (kept, shown) = (words.clusters(), words)
  while kept.len() > 1 and measure(shown).width > width {
    kept = kept.slice(0, -1)
    shown = kept.join() + "…"
  }
  box(shown)
}

#let card(title, items, gap: 14pt) = if items.len() > 0 {
  block(width: 100%, fill: white, radius: 12pt, inset: 16pt, stack(
    spacing: gap,
    text(size: 16pt, weight: "bold", fill: accent, title),
    ..items,
  ))
}

#let figure-of(value, name) = stack(
  spacing: 7pt,
  text(size: 25pt, weight: "bold", str(value)),
  text(size: 12pt, name),
)

#let chart = {
  let most = calc.max(..day.hours.map(one => one.lines))
  let few = day.hours.len() < 10
  let peak = day.hours.position(one => one.lines == most)
  let caption(body) = box(width: 0pt, align(center, box(width: 40pt, text(size: 11pt, body))))
  let bar((place, one)) = stack(
    spacing: 4pt,
    if place == peak { caption(text(fill: warm, weight: "bold", str(most))) },
    rect(
      width: 100%,
      height: if one.lines == 0 { 1.5pt } else { 3pt + 62pt * one.lines / most },
      radius: (top: 2.5pt),
      fill: if place == peak { warm } else if one.lines == 0 { rule } else { accent.lighten(35%) },
    ),
  )
  let mark(one) = if few or calc.rem(int(one.hour), 3) == 0 {
    caption(text(fill: muted, str(int(one.hour)) + "点"))
  }
  grid(
    columns: day.hours.map(_ => if few { 32pt } else { 1fr }),
    column-gutter: 3pt, row-gutter: 7pt, align: center + bottom,
    ..day.hours.enumerate().map(bar), ..day.hours.map(mark),
  )
}

#let chip(body) = box(fill: accent.lighten(91%), radius: 8pt, inset: (x: 7pt, y: 4pt), body)

#let topic(one) = stack(
  spacing: 8pt,
  grid(
    columns: (1fr, auto), column-gutter: 10pt,
    text(size: 15pt, weight: "bold", one.title), pad(top: 2pt, small(one.time)),
  ),
  ..if one.text != "" { (block(one.text),) },
  ..if one.names.len() > 0 {
    let chips = one.names.map(name => chip(fitted(name, 112pt))) + if one.more { (chip("等"),) }
    (text(size: 11.5pt, fill: accent.darken(15%), par(leading: 4pt, chips.join(" "))),)
  },
)

#let said(one, tint) = block(width: 100%, fill: tint.lighten(92%), radius: 8pt, inset: 11pt, stack(
  spacing: 9pt,
  block(one.text),
  align(right, small[#fitted(one.name, 230pt) · #one.time]),
))

#let member((place, one)) = grid(
  columns: (14pt, 138pt, 1fr, 52pt), column-gutter: 6pt, align: horizon,
  text(weight: "bold", fill: if place == 0 { warm } else { muted }, str(place + 1)),
  fitted(one.name, 136pt),
  rect(
    width: 4pt + (100% - 4pt) * one.lines / day.members.first().lines, height: 7pt, radius: 3.5pt,
    fill: if place == 0 { warm } else { accent.lighten(35%) },
  ),
  align(right, small(str(one.lines) + " 条")),
)

#block(width: 100%, inset: (x: 28pt, top: 28pt, bottom: 24pt), fill: gradient.linear(accent, rgb("#6a4fd6"), angle: 30deg), {
  set text(fill: white)
  grid(
    columns: (1fr, auto), align: bottom,
    text(size: 27pt, weight: "bold", "群聊日报"), text(size: 15pt, day.date),
  )
  if day.group != "" { v(12pt); fitted(day.group, 334pt) }
  v(22pt)
  grid(
    columns: (1fr, 1fr, 1fr),
    figure-of(day.lines, "条消息"), figure-of(day.speakers, "人发言"), figure-of(day.busiest, "最热闹的一小时"),
  )
})

#let divided(items) = items.intersperse(line(length: 100%, stroke: 0.6pt + rule))

#pad(12pt, stack(spacing: 12pt, ..(
  card("聊了什么", divided(day.topics.map(topic))),
  card("好像还没人回答", day.questions.map(one => said(one, warm)), gap: 11pt),
  card("群友语录", day.quotes.map(one => said(one, accent)), gap: 11pt),
  card("发言最多", day.members.enumerate().map(member)),
  card("每小时的消息", (chart,)),
  pad(y: 4pt, align(center, block(width: 100%, text(size: 11pt, fill: muted)[
    #day.span#if day.topics.len() > 0 [ \ 话题由模型总结，可能有误]
  ]))),
).filter(part => part != none)))
