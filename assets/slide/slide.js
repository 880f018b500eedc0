// The slide shows markup made on the server, and sends back which controls were used.

const RESEND_MS = 2500;
const TYPING = "input:not([type=range]), textarea, select, [contenteditable], [role=listbox], [role=option]";

// Changing nodes in place keeps the focus, and lets a boundary glide to where it has moved.
function morph(parent, model) {
  const wanted = [...model.childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((fresh, at) => {
    const node = parent.childNodes[at];
    if (!node) return parent.append(fresh);
    if (node.nodeName !== fresh.nodeName) return node.replaceWith(fresh);
    if (node.nodeType !== Node.ELEMENT_NODE) return (node.nodeValue = fresh.nodeValue);
    for (const name of node.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (node.getAttribute(name) === value) continue;
      node.setAttribute(name, value);
      if (name === "value") node.value = value;
    }
    morph(node, fresh);
  });
}

function toggleFullScreen() {
  const change = document.fullscreenElement
    ? document.exitFullscreen()
    : document.documentElement.requestFullscreen?.();
  change?.catch(() => {}); // a browser may refuse, and the page works as it is
}

class Slide {
  constructor(root) {
    this.root = root;
    this.id = Math.random().toString(36);
    this.count = 0;
    this.pending = [];
    root.addEventListener("click", (event) => this.onClick(event));
    root.addEventListener("change", ({ target }) => target.type === "range" || this.enter(target));
    root.addEventListener("input", ({ target }) => target.type === "range" && this.drag(target));
    // After a drag, the arrows mean what the screen says.
    root.addEventListener("pointerup", ({ target }) => target.type === "range" && target.blur());
    // Keys come here before the grid of images sees them, and fallback keys after.
    this.listen("keys", true);
    this.listen("fallback", false);
    // Otherwise the menu or list that led here would take the first key.
    const active = document.activeElement;
    if (active?.closest("header, nav, [role=combobox]")) active.blur();
  }

  listen(attribute, early) {
    const onKey = (event) =>
      this.root.isConnected
        ? this.onKey(event, attribute)
        : window.removeEventListener("keydown", onKey, early);
    window.addEventListener("keydown", onKey, early);
  }

  update(data, send) {
    this.send = send;
    const template = Object.assign(document.createElement("template"), { innerHTML: data.html });
    const focused = this.root.getRootNode().activeElement;
    const focusedFor = focused?.dataset.do;
    const draggedTo = this.dragged?.value;
    morph(this.root, template.content);
    if (focused?.dataset.do !== focusedFor) focused.blur();
    const [id, done] = data.done;
    if (id === this.id) this.pending = this.pending.filter(({ number }) => number > done);
    if (this.dragged) this.dragged.value = draggedTo; // the server may be a step behind the hand
    if (this.dragged && !this.pending.length) {
      if (draggedTo !== this.sent) return this.drag(this.dragged);
      this.dragged = null;
    }
    this.root.setAttribute("aria-busy", this.pending.length > 0);
    if (!this.pending.length) {
      clearTimeout(this.timer);
      this.root.classList.remove("lost");
      if (data.tickMs) this.timer = setTimeout(() => this.act("tick"), data.tickMs);
    }
  }

  enter(field) {
    this.sent = field.value;
    this.act(field.dataset.field, field.value);
  }

  // One position is on its way at a time, so a quick drag skips those in between.
  drag(slider) {
    this.dragged = slider;
    if (!this.pending.length) this.enter(slider);
  }

  // Everything not yet confirmed goes each time, so presses made during a rerun are not lost.
  act(name, value = "") {
    this.pending.push({ number: ++this.count, name, value });
    this.root.setAttribute("aria-busy", true);
    this.flush(0);
  }

  flush(attempt) {
    clearTimeout(this.timer);
    if (!this.root.isConnected) return;
    this.root.classList.toggle("lost", attempt > 1);
    this.send("action", { id: this.id, actions: [...this.pending], attempt });
    this.timer = setTimeout(() => this.flush(attempt + 1), RESEND_MS);
  }

  use(control) {
    if (control.dataset.do === "Full screen") toggleFullScreen();
    else this.act(control.dataset.do);
  }

  onClick(event) {
    const control = event.target.closest("[data-do]");
    if (!control) return;
    if (event.detail) control.blur(); // after a mouse click, Enter means what the screen says
    this.use(control);
  }

  onKey(event, attribute) {
    const [target] = event.composedPath();
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (target.matches?.(TYPING) && event.key !== "Escape") return;
    if (target.type === "range" && event.key.startsWith("Arrow")) return;
    const key = event.key === " " ? "Space" : event.key;
    const presses = key === "Enter" || key === "Space";
    if (presses && target.matches?.("button, a")) return;
    const control =
      presses && this.root.contains(target) && target.dataset.do
        ? target
        : [...this.root.querySelectorAll(`[data-${attribute}]`)].find(({ dataset }) =>
            dataset[attribute].toLowerCase().split(" ").includes(key.toLowerCase()));
    // While presses are on their way, a control may be about to be enabled.
    if (!control || (control.matches("[aria-disabled]") && !this.pending.length)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (target.matches?.("input")) target.blur(); // what was typed is sent first
    if (!event.repeat) this.use(control);
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".slide");
  (root.slide ??= new Slide(root)).update(data, setTriggerValue);
}
