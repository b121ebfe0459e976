// Pages work as plain forms. This script sends them in the background and patches the
// answer into the page, so routes need no second, scripted variant. See docs/webui.md.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// Patching keeps focus, scrolling, open panels and whatever is typed in other forms.

const id = (node) => node.getAttribute?.("id");

/** Nodes that differ in this are never patched into each other, or typing would change places. */
function identity(node) {
  const choice = node.type === "checkbox" || node.type === "radio";
  const form = node.nodeName === "FORM" && one("[name=_form]", node)?.value;
  return [node.nodeName, id(node), node.getAttribute?.("name"), choice && node.value, form].join();
}

function patch(old, fresh) {
  if (identity(old) !== identity(fresh)) return old.replaceWith(fresh);
  if (old.edited) return; // Its baselines must stay those that the owner's edit began from.
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const children = [...fresh.childNodes];
  const wanted = new Set(children.map(id));
  for (const child of [...old.children]) if (id(child) && !wanted.has(id(child))) child.remove();
  children.forEach((child, index) => {
    const here = old.childNodes[index];
    const twin = id(child) ? [...old.children].find((node) => id(node) === id(child)) : here;
    if (!twin || (!id(child) && id(twin))) return old.insertBefore(child, here ?? null);
    if (twin !== here) old.insertBefore(twin, here);
    patch(twin, child);
  });
  while (old.childNodes.length > children.length) old.lastChild.remove();
}

/** Scroll its own bar, and never the page. */
function centre(link) {
  if (!link) return;
  const [inner, outer] = [link, link.parentElement].map((node) => node.getBoundingClientRect());
  const apart = (start, size) => inner[start] - outer[start] + (inner[size] - outer[size]) / 2;
  if (inner.left < outer.left || inner.right > outer.right) link.parentElement.scrollLeft += apart("left", "width");
  if (inner.top < outer.top || inner.bottom > outer.bottom) link.parentElement.scrollTop += apart("top", "height");
}

function decorate() {
  for (const link of all(":is(.tabs, #nav) [aria-current]")) {
    if (link.centredAt !== link.href) centre(link);
    link.centredAt = link.href;
  }
  for (const table of all(".table table")) {
    const headings = all("th", table.tHead ?? table).map((heading) => heading.textContent);
    for (const cell of all("td", table)) cell.dataset.label = headings[cell.cellIndex] ?? "";
  }
  all("[data-filter]").forEach(filter);
  for (const log of all("[data-follow]")) {
    if (!log.scrolledUp) log.scrollTop = log.scrollHeight;
    for (const picture of all("img", log)) picture.onload = decorate;
    log.onscroll = () => (log.scrolledUp = log.scrollHeight - log.scrollTop - log.clientHeight > 40);
  }
}

function revealError() {
  const error = one("main .error");
  if (!error) return;
  for (const panel of all("details:has(.error)")) panel.open = true;
  const dialog = error.closest("dialog");
  if (dialog && !dialog.open) dialog.showModal();
  one(".invalid :is(input:not([type=hidden]), textarea, select)")?.focus();
  error.scrollIntoView({ block: "center" });
}

function toast(text, tone) {
  const box = one("#toasts");
  const note = Object.assign(document.createElement("div"), { textContent: text });
  note.className = `toast ${tone}`;
  note.role = tone === "bad" ? "alert" : "status";
  for (const old of [...box.children]) if (old.matches(".ok") || old.textContent === text) old.remove();
  box.append(note);
  box.togglePopover(false); // Showing it afresh lifts it above an open dialog.
  box.togglePopover(true);
  if (tone === "ok") setTimeout(() => note.remove(), 3500);
}

function takeToasts(source) {
  for (const note of all("#toasts .toast", source)) {
    note.remove();
    toast(note.textContent, note.classList[1]);
  }
}

function confirmed(question) {
  const dialog = one("#confirm");
  one("#question").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

// Forms

let sent = 0;
let switching = Promise.resolve();
let switches = 0;

function post(href, body) {
  const headers = { "X-Scripted": "form", "X-CSRF": one("#nav").dataset.csrf };
  return fetch(href, { method: "POST", body, headers }).catch(
    () => new Response("连不上机器人，它还在运行吗？", { status: 503 }),
  );
}

/** Show what the server sent, except in the fields that `keep` picks. */
function clear(form, keep) {
  const fields = all("input:not([type=file], [type=hidden]), textarea, select", form);
  const kept = fields.filter(keep).map((input) => [input, input.value, input.checked]);
  HTMLFormElement.prototype.reset.call(form);
  for (const [input, value, checked] of kept) Object.assign(input, { value, checked });
}

async function send(form, href, body) {
  sent += 1;
  const began = performance.now();
  const typedSince = (input) => input.typedAt > began;
  const response = await post(href, body);
  const text = await response.text();
  sent += 1;
  const fresh = response.headers.get("content-type")?.includes("html") && parse(text);
  if (!fresh || !one("#main", fresh)) {
    toast(fresh ? `请求失败（${response.status}）` : text, "bad");
    return false;
  }
  if (response.redirected) all("dialog[open]").forEach((dialog) => dialog.close());
  for (const note of all("#toasts .bad")) note.remove();
  takeToasts(fresh);
  document.title = fresh.title;
  patch(one("#nav"), one("#nav", fresh));
  if (response.redirected && response.url !== location.href.split("#")[0]) {
    history.pushState(null, "", response.url);
    onpopstate = () => location.reload();
    one("#main").replaceWith(one("#main", fresh));
    scrollTo(0, 0);
  } else if (switches <= 1) {
    const wasEdited = form.edited;
    form.edited = false;
    patch(one("#main"), one("#main", fresh));
    const unknown = (input) => !form.elements[`_was.${input.name}`];
    if (response.redirected) clear(form, (input) => typedSince(input) || "keep" in input.dataset);
    else if (!response.ok) clear(form, (input) => typedSince(input) || unknown(input));
    form.edited = (!response.ok && wasEdited) || [...form.elements].some(typedSince);
    form.classList.toggle("dirty", form.edited);
  }
  decorate();
  revealError();
  return true;
}

function flip(form, href, body, button) {
  const show = (state) => {
    button.ariaChecked = state;
    button.value = !state;
  };
  const wanted = button.value === "true";
  show(wanted);
  switches += 1;
  switching = switching.then(async () => {
    if (!(await send(form, href, body).catch(() => false))) show(!wanted);
    switches -= 1;
  });
}

/** The question for a limit that is being lowered, or set where 0 meant none. */
function erasing(form) {
  for (const input of all("[data-erases]", form)) {
    const own = one("[data-own]", input.closest(".setting"))?.checked ?? true;
    const typed = input.value.normalize("NFKC").trim();
    const limit = Number((own && typed) || input.dataset.otherwise);
    const was = Number(form.elements[`_was.${input.name}`].value) || Infinity;
    if (limit > 0 && limit < was) return input.dataset.erases.replace("{}", limit);
  }
}

on("submit", "form[method=post]", async (form, event) => {
  const button = event.submitter;
  const question = button?.dataset.confirm ?? form.dataset.confirm ?? erasing(form);
  const plain = "plain" in form.dataset;
  if (plain && !question) return;
  event.preventDefault();
  if (form.ariaBusy || (question && !(await confirmed(question)))) return;
  if (plain) return HTMLFormElement.prototype.submit.call(form);
  const href = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const data = new FormData(form, button);
  const body = form.enctype.startsWith("multipart") ? data : new URLSearchParams(data);
  if (button?.role === "switch") return flip(form, href, body, button);
  form.ariaBusy = true;
  button?.classList.add("busy");
  try {
    await send(form, href, body);
  } finally {
    form.ariaBusy = null;
    button?.classList.remove("busy");
    for (const input of all("[type=file]", form)) if ("auto" in form.dataset) input.value = "";
  }
});

on("change", "input, select", (input) => {
  if (input.files) {
    const small = new DataTransfer();
    for (const file of input.files) {
      if (file.size > input.dataset.limit) toast(`${file.name} 太大，没有上传：最多 ${input.dataset.limit / 2 ** 20} MB`, "warn");
      else small.items.add(file);
    }
    if (small.files.length < input.files.length) input.files = small.files;
    if (!input.files.length) return;
  }
  if (input.form && "auto" in input.form.dataset) input.form.requestSubmit();
});
on("input", "form[method=post]", (form, { target }) => {
  target.typedAt = performance.now();
  form.edited = true;
  form.classList.add("dirty");
});
on("input", ".setting .control", (control) => {
  const own = one("[data-own]", control.parentElement);
  if (own) own.checked = true;
});
on("keydown", "[data-enter-sends]", (input, event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  input.form.requestSubmit();
});
on("input", "[data-preview]", (input) => {
  clearTimeout(input.timer);
  input.timer = setTimeout(async () => {
    const text = input.value;
    const response = await post(input.dataset.preview, new URLSearchParams({ text }));
    const { body } = parse(await response.text());
    const current = input.isConnected && input.value === text;
    if (response.ok && current) one(input.dataset.into).replaceChildren(...body.childNodes);
  }, 200);
});

// Small things

function filter(input) {
  const words = input.value.toLowerCase().split(/\s+/);
  const root = one(input.dataset.filter);
  if (!root) return;
  const items = all(one("[data-item]", root) ? "[data-item]" : "tbody tr", root);
  for (const item of items) item.hidden = !words.every((word) => item.textContent.toLowerCase().includes(word));
  for (const group of all("[data-group]", root)) group.hidden = !one("[data-item]:not([hidden])", group);
  root.classList.toggle("no-match", items.length > 0 && items.every((item) => item.hidden));
}

on("input", "[data-filter]", filter);
on("keydown", "body", (_, event) => {
  if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  (one("[type=search]") ?? one("#sidebar input")).focus();
});
on("click", ".toast", (note) => getSelection().isCollapsed && note.remove());
on("click", "[data-open]", (button) => document.getElementById(button.dataset.open).showModal());
on("click", "[data-close]", (button) => button.closest("dialog").close());
on("click", "a[data-confirm]", async (link, event) => {
  event.preventDefault();
  if (await confirmed(link.dataset.confirm)) location.assign(link.href);
});
on("click", "[data-copy]", (button) => {
  getSelection().selectAllChildren(button.previousElementSibling);
  // The clipboard API is missing on plain HTTP, which is how a LAN reaches the console.
  if (document.execCommand("copy")) toast("已复制", "ok");
});
on("click", "[data-theme-toggle]", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
  document.cookie = `qunyou_theme=${root.theme}; path=/webui; max-age=31536000; samesite=lax`;
});
for (const type of ["dragenter", "dragleave", "drop"]) {
  on(type, ".drop", (zone) => zone.classList.toggle("over", type === "dragenter"));
}

// Reordering, by dragging the grip or with the arrow keys on it

const saveOrder = (item) => document.getElementById(item.parentElement.dataset.sortable).requestSubmit();

on("pointerdown", ".grip", (grip) => {
  const item = grip.closest("li");
  const before = item.previousElementSibling;
  item.classList.add("dragging");
  document.onpointermove = ({ clientY }) => {
    const { previousElementSibling: above, nextElementSibling: below } = item;
    if (above && clientY < above.getBoundingClientRect().bottom - 8) item.after(above);
    else if (below && clientY > below.getBoundingClientRect().top + 8) item.before(below);
  };
  document.onpointerup = document.onpointercancel = () => {
    document.onpointermove = document.onpointerup = document.onpointercancel = null;
    item.classList.remove("dragging");
    if (item.previousElementSibling !== before) saveOrder(item);
  };
});
on("keydown", ".grip", (grip, event) => {
  const item = grip.closest("li");
  const other = { ArrowUp: item.previousElementSibling, ArrowDown: item.nextElementSibling }[event.key];
  if (!other) return;
  event.preventDefault();
  item[event.key === "ArrowUp" ? "after" : "before"](other);
  saveOrder(item);
});

// An element with an id and data-live="seconds" follows the server for as long as it says so.

async function refresh(element) {
  const began = sent;
  const response = await fetch(element.dataset.src ?? location.href, { headers: { "X-Scripted": "live" } });
  if (response.status === 401) return element.removeAttribute("data-live");
  const fresh = response.ok && parse(await response.text()).getElementById(element.id);
  if (!fresh || began !== sent || switches || one("[aria-busy], .dragging", element)) return;
  patch(element, fresh);
  decorate();
}

setInterval(() => {
  for (const element of document.hidden ? [] : all("[data-live]")) {
    element.fetched ??= Date.now();
    if (Date.now() < element.fetched + element.dataset.live * 1000) continue;
    element.fetched = Infinity;
    refresh(element)
      .then(() => true, () => false)
      .then((reached) => {
        document.body.classList.toggle("offline", !reached);
        element.fetched = null;
      });
  }
}, 100);

one("#sidebar")?.addEventListener("toggle", () => centre(one("#nav [aria-current]")));
takeToasts(document);
decorate();
revealError();
