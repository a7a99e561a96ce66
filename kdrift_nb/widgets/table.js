// One page of a table. Python cuts the pages and owns the choice; this draws them, and reports keys and clicks.
const MOVES = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -1e9, End: 1e9 };
const FOLDS = { ArrowRight: "open", ArrowLeft: "close", Enter: "toggle", " ": "toggle" };

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

function drawRow(body, row, number, page, send) {
  const line = add(body, "tr");
  line.setAttribute("aria-selected", number === page.chosen);
  line.onclick = () => send({ choose: number, fold: "toggle" });
  for (const [column, { text, style, indent, badge }] of row.entries()) {
    const cell = add(line, "td");
    cell.dataset.label = page.columns[column][0];
    cell.title = text;
    if (indent) cell.style.paddingLeft = `${8 + 16 * indent}px`;
    add(cell, "span", text, style);
    if (badge) add(cell, "span", badge, "kd-tag kd-new");
  }
}

function drawPager(pager, page, send) {
  pager.replaceChildren();
  if (page.caption) add(pager, "b", page.caption);
  if (!page.total) return add(pager, "p", page.empty, "kd-empty");
  if (page.total <= page.size) return;
  const end = page.start + page.rows.length;
  for (const [label, target] of [["Previous", page.start - page.size], ["Next", end]]) {
    const button = add(pager, "button", label, "kd-button");
    button.disabled = target < 0 || target >= page.total;
    button.onclick = () => send({ choose: target });
  }
  add(pager, "span", `rows ${(page.start + 1).toLocaleString("en")} to ${end.toLocaleString("en")}`, "kd-faint");
}

function render({ model, el }) {
  el.classList.add("kd", "kd-table", "tex2jax_ignore", "mathjax_ignore");
  const frame = add(el, "div", "", "kd-frame");
  const pager = add(el, "div", "", "kd-pager");
  const send = (message) => {
    frame.focus({ preventScroll: true });
    model.send(message);
  };
  frame.tabIndex = 0;
  frame.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in MOVES) send({ move: MOVES[event.key] });
    else if (event.key in FOLDS) send({ fold: FOLDS[event.key] });
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  const draw = () => {
    const page = model.get("page");
    const table = document.createElement("table");
    table.setAttribute("role", "grid");
    table.setAttribute("aria-label", page.label);
    const head = add(add(table, "thead"), "tr");
    for (const [title, width] of page.columns) add(head, "th", title).style.width = width;
    const body = add(table, "tbody");
    page.rows.forEach((row, n) => drawRow(body, row, page.start + n, page, send));
    frame.replaceChildren(table);
    drawPager(pager, page, send);
    // Not scrollIntoView, which would move the notebook too.
    const chosen = body.querySelector('[aria-selected="true"]');
    if (chosen) {
      const least = chosen.offsetTop + chosen.offsetHeight - frame.clientHeight;
      frame.scrollTop = Math.min(Math.max(frame.scrollTop, least), chosen.offsetTop - head.offsetHeight);
    }
  };
  const focus = () => frame.focus({ preventScroll: true });
  model.on("change:page", draw);
  model.on("msg:custom", focus);
  draw();
  return () => {
    model.off("change:page", draw);
    model.off("msg:custom", focus);
  };
}

export default { render };
