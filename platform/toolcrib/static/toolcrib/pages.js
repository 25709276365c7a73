// Behaviour that pages ask for with data attributes. The content security policy allows no inline script.

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll(".tc-menu[open]")) menu.open = menu.contains(target);
  if (target.closest("[data-print]")) window.print();
  const copier = target.closest("[data-copy]");
  if (copier) {
    const source = document.getElementById(copier.dataset.copy);
    getSelection().selectAllChildren(source);
    // Over plain HTTP there is no clipboard to write to, and the text is left selected.
    const copied = await navigator.clipboard?.writeText(source.textContent).then(() => true, () => false);
    copier.textContent = copied ? "Copied" : "Selected: copy it with the keyboard";
  }
});

// unfold opens its filters and menus from elements that a keyboard can't reach.
document.addEventListener("DOMContentLoaded", () => {
  for (const opener of document.querySelectorAll("#main :is(a:not([href]), span, div, li)[x-on\\:click]")) {
    if (!opener.textContent.trim() || opener.querySelector("a[href], button, input")) continue;
    Object.assign(opener, { tabIndex: 0, role: "button" });
    opener.addEventListener("keydown", (event) => {
      if (!["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      opener.click();
    });
  }
});
window.addEventListener("load", () => document.querySelector(".tc-sidebar-links [aria-current]")?.scrollIntoView({ block: "nearest" }));

// While the page has a part marked data-poll, fetch it again (or the address given there), and put in place those
// parts marked data-live that have changed. Fields are never inside such a part.
document.addEventListener("DOMContentLoaded", async () => {
  const parts = (page) => new Map([...page.querySelectorAll("[data-live]")].map((part) => [part.id, part]));
  const shown = new Map([...parts(document)].map(([id, part]) => [id, part.outerHTML]));

  async function update(address) {
    const response = await fetch(address, { headers: { "X-Live": "1" }, redirect: "error", signal: AbortSignal.timeout(15000) });
    if (!response.ok) throw new Error(response.statusText);
    for (const [id, fresh] of parts(new DOMParser().parseFromString(await response.text(), "text/html"))) {
      const part = document.getElementById(id);
      if (!part || shown.get(id) === fresh.outerHTML) continue;
      shown.set(id, fresh.outerHTML);
      const focused = part.contains(document.activeElement) && document.activeElement.id;
      if (!("poll" in fresh.dataset)) delete part.dataset.poll;
      part.replaceChildren(...fresh.childNodes);
      if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    }
  }

  for (let pause = 250, asker; (asker = document.querySelector("[data-poll]")); pause = Math.min(2 * pause, 2000)) {
    await new Promise((resume) => setTimeout(resume, pause));
    if (document.hidden) continue;
    document.getElementById("stale").hidden = await update(asker.dataset.poll || location.href).then(() => true, () => false);
  }
});
