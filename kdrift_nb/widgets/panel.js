// Shows HTML that Python has escaped, and reports clicks on its buttons and the values of its forms.

// Inside the explorer, plain keys are ours: in a menu, JupyterLab would take Down for "next cell" and "m" for
// "make this Markdown". Keys with Ctrl, Cmd or Alt stay JupyterLab's, so that Ctrl+S saves.
// The attribute must be on the focused element itself, since JupyterLab's shortcuts select `:focus`.
function shareKeys(event, explorer) {
  if (!explorer?.contains(event.target)) return;
  event.target.toggleAttribute("data-lm-suppress-shortcuts", !(event.ctrlKey || event.metaKey || event.altKey));
}

function dataOf(button) {
  const { lmSuppressShortcuts, ...own } = button.dataset;
  return own;
}

async function copy(button, text) {
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = "The browser allows no copy here";
  }
}

function render({ model, el }) {
  el.classList.add("kd", "tex2jax_ignore", "mathjax_ignore");
  // `again` tells one audit's button from the next one's, and the focus stays on it.
  const name = (button) => JSON.stringify({ ...dataOf(button), again: "again" in button.dataset });
  const draw = () => {
    const focused = el.contains(document.activeElement) && name(document.activeElement);
    el.innerHTML = model.get("html");
    const again = [...el.querySelectorAll("button")].find((button) => name(button) === focused);
    (el.querySelector("[data-focus]") ?? again)?.focus();
  };
  el.addEventListener("click", (event) => {
    const button = event.target.closest("button[type=button]");
    if (!button || button.ariaDisabled === "true") return;
    if ("copy" in button.dataset) copy(button, model.get("clipboard"));
    else model.send(dataOf(button));
  });
  el.addEventListener("submit", (event) => {
    event.preventDefault();
    model.send(Object.fromEntries(new FormData(event.target)));
  });
  el.addEventListener("keydown", (event) => {
    if (event.key === "Escape") el.querySelector("[data-cancel]")?.click();
    // JupyterLab cancels the event on which the browser itself would submit.
    if (event.key === "Enter" && event.target.matches("input") && !event.isComposing) {
      event.preventDefault();
      event.target.form.requestSubmit();
    }
  });
  const onKey = (event) => shareKeys(event, el.closest(".kd-explorer"));
  window.addEventListener("keydown", onKey, true);
  model.on("change:html", draw);
  draw();
  return () => {
    model.off("change:html", draw);
    window.removeEventListener("keydown", onKey, true);
  };
}

export default { render };
