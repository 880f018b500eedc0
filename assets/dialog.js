// Puts the focus in a dialog's first field, and keeps what was typed when Escape closes it.
(() => {
  const dialog = document.querySelector("[role=dialog]");
  if (!dialog || dialog.dataset.prepared) return;
  dialog.dataset.prepared = true;
  // Streamlit sends a field's value when it loses the focus, but not when it is removed.
  dialog.addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape" && target.matches("input:not([aria-expanded=true])")) dialog.focus();
  }, true);
  // The field may be drawn after this script has run.
  const focusFirstField = () => {
    const field = dialog.querySelector("input[type=text]:not([role=combobox])");
    if (field) field.focus();
    else if (dialog.isConnected) requestAnimationFrame(focusFirstField);
  };
  focusFirstField();
})();
