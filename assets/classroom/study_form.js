// Runs again whenever `marked`, the number of the line with a mistake or 0, changes.
const editor = () => document.querySelector(".st-key-class-study textarea");
if (marked && editor()) editor().scrollTop = (marked - 5) * parseFloat(getComputedStyle(editor()).lineHeight);

// The file is made here, because the server has not yet heard of the last edit.
window.saveStudy ??= (event) => {
  if (!event.target.closest(".st-key-class-study-save button")) return;
  const href = `data:application/toml;charset=utf-8,${encodeURIComponent(editor().value)}`;
  Object.assign(document.createElement("a"), { href, download: "study.toml" }).click();
};
document.addEventListener("click", window.saveStudy);
