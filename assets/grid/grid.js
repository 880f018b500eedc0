// The picking grid. Every click is handled here; the server hears only of whole answers.

const RESEND_MS = 2500;
const REPEAT_MS = 600; // a press this soon after the last is part of the same gesture
const GLANCE_MS = 400; // nobody judges a grid faster than this
const DIGIT_MS = 700; // how long a typed number waits for another digit
const PHONE = "(max-width: 560px)";
const DRAFT = "subsetlab-draft-";
const SHORTCUTS = {
  a: "all", n: "none", i: "invert", z: "zoom", h: "marks", p: "accept", s: "skip", u: "undo",
};

// Storage can be switched off, and a draft is only a convenience.
function stored(action) {
  try {
    return action(window.sessionStorage);
  } catch {
    return null;
  }
}

function element(tag, className, parent) {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }));
}

class Picker {
  constructor(root) {
    this.root = root;
    this.tileBox = root.querySelector(".tiles");
    this.dialog = root.querySelector(".zoom");
    this.lastPress = -Infinity;
    root.addEventListener("click", (event) => this.onClick(event));
    root.addEventListener("pointerdown", () => root.classList.remove("keyboard"));
    this.dialog.addEventListener("close", () => this.moveTo(this.cursor));
    this.listen(document, "keydown", (event) => this.onKey(event));
    this.listen(window, "resize", () => this.arrange());
    new ResizeObserver(() => requestAnimationFrame(() => this.arrange())).observe(root);
  }

  // Listen outside the component, for as long as it is on the page.
  listen(target, type, handler) {
    const guarded = (event) =>
      this.root.isConnected ? handler(event) : target.removeEventListener(type, guarded);
    target.addEventListener(type, guarded);
  }

  update(data, send) {
    const previous = this.data;
    Object.assign(this, { data, send });
    if (previous?.token !== data.token) {
      if (this.pending) stored((storage) => storage.removeItem(DRAFT + previous.token));
      this.load();
    } else if (this.pending && data.settled === this.pending.nonce) {
      this.settle();
    }
    if (previous?.showMarks !== data.showMarks) this.showMarks = data.showMarks;
    this.paint();
    this.arrange();
  }

  load() {
    const { token, tiles, picked, numbered } = this.data;
    const draft = stored((storage) => JSON.parse(storage.getItem(DRAFT + token))) ?? {};
    const active = document.activeElement;
    const takeFocus = this.tiles
      ? this.root.getRootNode().activeElement || active === document.body
      : !active?.matches("input, textarea, select");
    const wasAnswered = Boolean(this.pending);
    this.settle();
    this.dialog.close();
    this.picked = new Set(draft.picked ?? picked);
    this.marksSeen = draft.marksSeen ?? false;
    this.accepted = draft.accepted ?? false;
    this.shownAt = performance.now();
    this.earlierMs = draft.spentMs ?? 0;
    this.touched = false;
    this.cursor = 0;
    this.anchor = null;
    this.typed = "";
    this.tileBox.replaceChildren();
    this.tiles = tiles.map(({ name, source, caption }, position) => {
      const tile = element("div", "tile", this.tileBox);
      tile.dataset.position = position;
      tile.setAttribute("role", "checkbox");
      tile.setAttribute("aria-label", name);
      Object.assign(element("img", "", tile), { src: source, alt: "", draggable: false });
      element("span", "tick", tile);
      element("span", "mark", tile);
      if (numbered) element("span", "place", tile).textContent = position + 1;
      else if (caption) element("span", "caption", tile).textContent = caption;
      return tile;
    });
    this.tiles[0].tabIndex = 0;
    if (takeFocus) this.tiles[0].focus({ preventScroll: true });
    if (wasAnswered && this.tileBox.getBoundingClientRect().top < 0) this.tiles[0].scrollIntoView();
  }

  get marksVisible() {
    return Boolean(this.data.predicted) && this.showMarks;
  }

  paint() {
    const { predicted, controls, note, verb, large } = this.data;
    const marked = new Set(this.marksVisible ? predicted : []);
    this.marksSeen ||= this.marksVisible;
    this.tiles.forEach((tile, position) => {
      tile.tabIndex = position === this.cursor ? 0 : -1;
      tile.setAttribute("aria-checked", this.picked.has(position));
      tile.classList.toggle("predicted", marked.has(position));
      if (marked.has(position)) tile.setAttribute("aria-description", "The model would pick this");
      else tile.removeAttribute("aria-description");
    });
    this.root.classList.toggle("large", large);
    this.root.classList.toggle("waiting", Boolean(this.pending));
    this.root.dataset.token = this.data.token;
    this.button("marks").setAttribute("aria-checked", this.showMarks);
    this.button("marks").parentNode.hidden = !controls.includes("marks");
    this.button("skip").parentNode.hidden = !controls.includes("skip");
    this.button("accept").disabled = !this.marksVisible;
    this.button("undo").disabled = !controls.includes("undo");
    const count = this.picked.size;
    this.button("submit").textContent = count ? `${verb} ${count} picked` : `${verb} none`;
    const would = this.marksVisible ? `★ The model would pick ${marked.size}` : "";
    this.root.querySelector(".note").textContent = note || would;
    this.say(this.alert);
    if (this.dialog.open) this.paintZoom();
  }

  paintZoom() {
    const { zoomed, tiles } = this.data;
    const { name, source } = tiles[this.cursor];
    const sharp = zoomed?.position === this.cursor;
    this.dialog.querySelector("img").src = sharp ? zoomed.source : source;
    const predicted = this.tiles[this.cursor].classList.contains("predicted");
    this.dialog.querySelector("p").textContent = predicted ? `★ ${name}` : name;
    this.button("toggle").textContent = this.picked.has(this.cursor) ? "✓ Picked" : "Pick";
  }

  say(alert) {
    this.alert = alert;
    const status = this.root.querySelector(".status");
    const keys = this.data.numbered
      ? "Type a number to pick it · Enter submits"
      : "Arrows move · Space picks · Enter submits";
    if (status.textContent !== (alert || keys)) status.textContent = alert || keys;
    status.classList.toggle("alert", Boolean(alert));
  }

  // The largest tiles that show the whole grid at once, or three across on a phone.
  arrange() {
    if (!this.tiles || !this.root.isConnected) return;
    const [count, gap, width] = [this.tiles.length, 8, this.root.clientWidth];
    const phone = window.matchMedia(PHONE).matches;
    const height = Math.max(window.innerHeight - this.data.reserve, 240);
    let best = { columns: 3, size: 0, merit: 0 };
    for (let columns = 3; columns <= count && !phone; columns++) {
      const rows = Math.ceil(count / columns);
      const across = (width + gap) / columns - gap;
      const size = Math.floor(Math.min(across, Math.max((height + gap) / rows - gap, 64), 256));
      const merit = size * (count % columns ? 0.9 : 1) + columns / 1000; // full rows look tidier
      if (merit > best.merit) best = { columns, size, merit };
    }
    this.columns = best.columns;
    this.tileBox.style.setProperty("--columns", best.columns);
    this.tileBox.style.setProperty("--tile", best.size ? `${best.size}px` : "minmax(0, 1fr)");
    this.root.classList.toggle("dense", best.size > 0 && best.size < 90);
  }

  button(name) {
    return this.root.querySelector(`[data-do="${name}"]`);
  }

  onClick(event) {
    const [tile, button] = [event.target.closest(".tile"), event.target.closest("button")];
    if (tile) {
      this.moveTo(Number(tile.dataset.position));
      this.toggle(event.shiftKey);
    } else if (button) {
      // After a mouse click Enter should submit, not press that button again.
      if (event.detail && !this.dialog.open) this.tiles[this.cursor].focus({ preventScroll: true });
      this.perform(button.dataset.do, event.detail > 1);
    } else if (event.target === this.dialog) {
      this.dialog.close();
    }
  }

  onKey(event) {
    const path = event.composedPath();
    const inside = path.includes(this.root);
    const elsewhere = "input, textarea, select, button, a, summary, [role], [contenteditable]";
    if (!inside && (path[0].matches?.(elsewhere) || path[0].closest?.("[role=dialog]"))) return;
    const undoKey = (event.ctrlKey || event.metaKey) && event.key === "z";
    if (event.altKey || ((event.ctrlKey || event.metaKey) && !undoKey)) return;
    if (this.data.numbered && this.onDigit(event)) return event.preventDefault();
    const presses = event.key === "Enter" || event.key === " ";
    const last = this.tiles.length - 1;
    const target = {
      ArrowLeft: this.cursor - 1,
      ArrowRight: this.cursor + 1,
      ArrowUp: this.cursor - this.columns,
      ArrowDown: this.cursor + this.columns,
      Home: 0,
      End: last,
    }[event.key];
    const action = undoKey
      ? "undo"
      : { Enter: "submit", " ": "toggle" }[event.key] ?? SHORTCUTS[event.key.toLowerCase()];
    if (target === undefined && !action) return;
    if (presses && path[0].matches?.("button") && !event.repeat) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    this.root.classList.add("keyboard");
    if (target !== undefined) {
      if (target >= 0 && target <= last) this.moveTo(target);
    } else if (event.repeat) {
      this.lastPress = performance.now();
    } else if (action === "toggle") {
      this.toggle(event.shiftKey);
    } else if (action === "submit" && this.dialog.open) {
      this.dialog.close();
    } else {
      this.perform(action);
    }
  }

  // For a show of hands, "3 7 12" picks those tiles. Says whether the key was used up.
  onDigit({ key, repeat }) {
    if (key === "Shift") return false;
    clearTimeout(this.typing);
    if (!/^[0-9]$/.test(key)) return this.endNumber() && (key === " " || key === ",");
    if (Number(this.typed + key) > this.tiles.length && !repeat) this.endNumber();
    if (!repeat) this.typed += key;
    this.spaceEndsNumber = true;
    if (Number(this.typed) * 10 > this.tiles.length) this.pickTyped();
    else this.typing = setTimeout(() => this.pickTyped(), DIGIT_MS);
    return true;
  }

  endNumber() {
    const wasTyping = Boolean(this.spaceEndsNumber);
    this.spaceEndsNumber = false;
    this.pickTyped();
    return wasTyping;
  }

  pickTyped() {
    const position = Number(this.typed) - 1;
    this.typed = "";
    if (position < 0 || position >= this.tiles.length) return;
    this.moveTo(position);
    this.toggle(false);
  }

  moveTo(position) {
    this.cursor = (position + this.tiles.length) % this.tiles.length;
    if (this.dialog.open) {
      if (!this.pending) this.tell({ kind: "zoom", position: this.cursor });
    } else {
      this.tiles[this.cursor].focus({ preventScroll: !this.root.matches(".keyboard") });
    }
    this.paint();
  }

  toggle(range) {
    const from = range && this.anchor !== null ? this.anchor : this.cursor;
    const pick = from === this.cursor ? !this.picked.has(from) : this.picked.has(from);
    const [low, high] = [Math.min(from, this.cursor), Math.max(from, this.cursor)];
    this.select((at) => (at >= low && at <= high ? pick : this.picked.has(at)));
    this.anchor = this.cursor;
  }

  select(isPicked) {
    if (this.pending) return;
    this.picked = new Set([...this.tiles.keys()].filter(isPicked));
    this.touched = true;
    this.alert = "";
    this.paint();
    const draft = { ...this.answer(), spentMs: this.spentMs() };
    stored((storage) => storage.setItem(DRAFT + this.data.token, JSON.stringify(draft)));
  }

  spentMs() {
    return Math.round(this.earlierMs + performance.now() - this.shownAt);
  }

  answer() {
    return { picked: [...this.picked], marksSeen: this.marksSeen, accepted: this.accepted };
  }

  perform(action, repeated = false) {
    const button = this.button(action);
    if (button.disabled || button.parentNode.hidden) return;
    switch (action) {
      case "all": return this.select(() => true);
      case "none": return this.select(() => false);
      case "invert": return this.select((at) => !this.picked.has(at));
      case "toggle": return this.toggle(false);
      case "previous": return this.moveTo(this.cursor - 1);
      case "next": return this.moveTo(this.cursor + 1);
      case "close": return this.dialog.close();
      case "zoom":
        if (this.dialog.open) return this.dialog.close();
        this.dialog.showModal();
        this.dialog.focus();
        return this.moveTo(this.cursor);
      case "accept":
        this.accepted = true;
        return this.select((at) => this.data.predicted.includes(at));
      case "marks":
        this.showMarks = !this.showMarks;
        if (!this.pending) this.tell({ kind: "marks", show: this.showMarks });
        return this.paint();
      case "undo": return this.finish({ kind: "undo" });
      default: return this.finishOnPurpose(action, repeated);
    }
  }

  // The tail of a double click or a held key must never answer the grid that came next.
  finishOnPurpose(kind, repeated) {
    const now = performance.now();
    const hasty = repeated || now - this.lastPress < REPEAT_MS || now - this.shownAt < GLANCE_MS;
    const followsAnother = this.lastPress > -Infinity && !this.touched;
    this.lastPress = now;
    if (this.pending) return;
    if (hasty && followsAnother) this.say("This is a new grid. Look first, then press again.");
    else this.finish({ kind, ...this.answer(), responseMs: this.spentMs() });
  }

  // Sent again until the server answers, which is safe because a token is accepted once.
  finish(action) {
    if (this.pending) return;
    this.pending = this.tell(action);
    this.resend = setInterval(() => {
      if (!this.root.isConnected) return this.settle();
      this.say("Waiting for the server. Your picks are kept.");
      this.send("action", { ...this.pending, attempt: performance.now() });
    }, RESEND_MS);
    this.paint();
  }

  tell(action) {
    const message = { ...action, token: this.data.token, nonce: Math.random().toString(36) };
    this.send("action", message);
    return message;
  }

  settle() {
    clearInterval(this.resend);
    this.pending = null;
    this.alert = "";
  }
}
