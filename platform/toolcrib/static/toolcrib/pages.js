// Behaviour that pages ask for with data attributes. The content security policy allows no inline script.

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll(".tc-menu[open]")) menu.open = menu.contains(target);
  if (target.closest("[data-print]")) window.print();
  const copier = target.closest("[data-copy]");
  if (copier) {
    const source = document.getElementById(copier.dataset.copy);
    getSelection().selectAllChildren(source);
    await navigator.clipboard?.writeText(source.textContent);
  }
});
