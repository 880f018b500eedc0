// Puts the focus in a dialog's first field, and keeps what was typed when Escape closes it.
(() => {
  const dialog = document.querySelector("[role=dialog]");
  if (!dialog || dialog.dataset.prepared) return;
  dialog.dataset.prepared = true;
  // Streamlit sends a field's value when it loses the focus; Escape would drop it, or clear it.
  dialog.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !event.target.matches("input:not([aria-expanded=true])")) return;
    event.stopPropagation();
    dialog.focus();
    setTimeout(() => dialog.dispatchEvent(new KeyboardEvent("keydown", event)));
  }, true);
  // The field may be drawn after this script has run.
  const focusFirstField = () => {
    const field = dialog.querySelector("input[type=text]:not([role=combobox])");
    if (field) field.focus();
    else if (dialog.isConnected) requestAnimationFrame(focusFirstField);
  };
  focusFirstField();
})();
