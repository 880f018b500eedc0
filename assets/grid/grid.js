// The picking grid. Every click is handled here, and only a whole answer is stored.
// It needs no Streamlit, and nothing newer than Safari 15.0.

const RESEND_MS = 2500;
const REPEAT_MS = 600; // a press this soon after the last is part of the same gesture
const GLANCE_MS = 400; // nobody judges a grid faster than this
const DIGIT_MS = 700; // how long a typed number waits for another digit
const ESCAPE_MS = 1000; // how long a panel may take to close and hand back the focus
const OUTCOME_MS = 4000; // how long the last grid's hits and misses stay in view
const OUTCOME_TILES = 3;
const MOST_CLICKS = 1000;
const LIKELY = 0.1; // a smaller probability is written out only under the pointer
const PHONE = "(max-width: 560px)";
const DRAFT = "subsetlab-draft-";
const OWN_KEYS = // these use letters and arrows themselves
  "input, textarea, select, [contenteditable], [role=dialog], [role=menu], [role=listbox], " +
  "[role=tab], [role=radio], [role=slider], [role=grid]";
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

// Never 0% or 100%: no model is that sure.
function percent(probability) {
  return `${Math.min(Math.max(Math.round(100 * probability), 1), 99)}%`;
}

class Picker {
  constructor(root) {
    this.root = root;
    this.tileBox = root.querySelector(".tiles");
    this.backdrop = root.querySelector(".backdrop");
    this.dialog = root.querySelector(".zoom");
    this.lastPress = this.lastEscape = this.lastOutsidePress = this.lastFocus = -Infinity;
    root.addEventListener("focusin", () => (this.lastFocus = performance.now()));
    root.addEventListener("click", (event) => this.onClick(event));
    root.addEventListener("pointerdown", () => root.classList.remove("keyboard"));
    this.listen(window, "keydown", ({ key }) => {
      this.lastEscape = key === "Escape" ? performance.now() : -Infinity;
    }, true);
    this.listen(document, "keydown", (event) => this.onKey(event));
    this.listen(document, "keyup", () => this.takeFocusAfterEscape());
    this.listen(document, "focusin", () => this.takeFocusAfterEscape());
    this.listen(window, "resize", () => this.arrange());
    new ResizeObserver(() => requestAnimationFrame(() => this.arrange())).observe(root);
  }

  // Listen outside the component, for as long as it is on the page.
  listen(target, type, handler, capture = false) {
    const guarded = (event) =>
      this.root.isConnected ? handler(event) : target.removeEventListener(type, guarded, capture);
    target.addEventListener(type, guarded, capture);
  }

  update(data, send) {
    const previous = this.data;
    // Stars that the grid fetched itself stand until the page brings its own.
    const sameModel = previous?.token === data.token && previous.model === data.model;
    if (!sameModel) this.fetched = this.completion = null;
    this.data = data.awaiting ? { ...data, ...this.fetched } : data;
    this.send = send;
    if (previous?.showMarks !== data.showMarks) this.showMarks = data.showMarks;
    if (previous?.token !== data.token) {
      // After an undo the same grid comes again, and its ticks with it.
      const closed = this.pending && this.pending.kind !== "undo";
      this.showOutcome(this.pending?.kind === "submit" && this.pending, previous?.tiles);
      if (closed) stored((storage) => storage.removeItem(DRAFT + previous.token));
      this.load();
    } else if (this.pending && data.settled === this.pending.nonce) {
      this.settle();
    }
    if (data.notice) this.alert = data.notice;
    if (!sameModel || previous.suggestAt !== data.suggestAt) {
      this.awaitStars();
      this.askForSuggestions();
    }
    this.paint();
    this.arrange();
  }

  // What the stars on the grid just submitted got right and wrong. It holds nothing up.
  showOutcome(answer, tiles) {
    const box = this.root.querySelector(".outcome");
    clearTimeout(this.outcomeTimer);
    box.replaceChildren();
    if (!answer?.stars || !this.showMarks) return;
    const { stars, picked } = answer;
    for (const [tone, words, positions] of [
      ["right", "★ right", stars.filter((at) => picked.includes(at))],
      ["wrong", "★ wrong", stars.filter((at) => !picked.includes(at))],
      ["missed", "missed", picked.filter((at) => !stars.includes(at))],
    ].filter((group) => group[2].length)) {
      const group = element("span", tone, box);
      group.append(`${positions.length} ${words} `);
      for (const at of positions.slice(0, OUTCOME_TILES)) {
        Object.assign(element("img", "", group), { src: tiles[at].source, alt: "" });
      }
    }
    this.outcomeTimer = setTimeout(() => box.replaceChildren(), OUTCOME_MS);
  }

  load() {
    const { tiles, numbered } = this.data;
    const active = document.activeElement;
    const hadFocus = this.tiles
      ? this.root.getRootNode().activeElement || active === document.body
      : !active?.matches("input, textarea, select");
    const takeFocus = hadFocus && !this.panelOpen;
    const wasAnswered = Boolean(this.pending);
    this.settle();
    this.backdrop.hidden = true;
    this.touched = false;
    this.cursor = 0;
    this.anchor = null;
    this.typed = "";
    this.typingNumbers = false;
    this.tileBox.replaceChildren();
    this.tiles = tiles.map(({ name, source }, position) => {
      const tile = element("div", "tile", this.tileBox);
      tile.dataset.position = position;
      tile.setAttribute("role", "checkbox");
      tile.setAttribute("aria-label", name ?? `Image ${position + 1}`);
      Object.assign(element("img", "", tile), { src: source, alt: "", draggable: false });
      element("span", "tick", tile);
      element("b", "", element("span", "mark", tile));
      if (numbered) element("span", "place", tile).textContent = position + 1;
      return tile;
    });
    this.loadDraft();
    this.tiles[0].tabIndex = 0;
    if (takeFocus) this.tiles[0].focus({ preventScroll: true });
    if (wasAnswered && this.tileBox.getBoundingClientRect().top < 0) this.tiles[0].scrollIntoView();
  }

  // A draft names images, not positions, so that it can pass to a grid that replaces this one.
  loadDraft() {
    const { token, tiles, picked, replaces = [], spentMs = 0 } = this.data;
    const read = (key) => stored((storage) => JSON.parse(storage.getItem(DRAFT + key)));
    const own = read(token);
    const draft = own ?? replaces.map(read).find(Boolean) ?? {};
    const ids = tiles.map(({ id }) => id);
    const positions = (wanted) => wanted.map((id) => ids.indexOf(id)).filter((at) => at >= 0);
    this.picked = new Set(draft.ticked ? positions(draft.ticked) : picked);
    this.accepted = new Set(positions(draft.accepted ?? []));
    this.rejected = new Set();
    this.absent = (draft.ticked ?? []).filter((id) => !ids.includes(id));
    this.stars = own?.stars ?? (draft.stars ? [] : null);
    this.clicks = own?.clicks ?? [];
    // The wall clock, because performance.now() stops on a locked phone.
    this.loadedAt = Date.now();
    this.earlierMs = Math.max(own?.spentMs ?? 0, spentMs ?? 0);
    this.shownAt = own?.shownAt ?? this.loadedAt - this.earlierMs;
    if (!own && this.absent.length) {
      const lost = this.absent.length === 1 ? "1 image" : `${this.absent.length} images`;
      this.alert = `This is a new grid. It does not hold ${lost} that you had ticked.`;
    }
  }

  saveDraft() {
    const ids = (positions) => [...positions].map((at) => this.data.tiles[at].id);
    const draft = {
      ...this.answer(),
      ticked: [...ids(this.picked), ...this.absent],
      accepted: ids(this.accepted),
      spentMs: this.spentMs(),
    };
    stored((storage) => storage.setItem(DRAFT + this.data.token, JSON.stringify(draft)));
  }

  get marksVisible() {
    return Boolean(this.data.predicted) && this.showMarks;
  }

  // Such as Settings. The grid's own zoom does not count.
  get panelOpen() {
    return [...document.querySelectorAll("[role=dialog]")].some((one) => !this.root.contains(one));
  }

  get zoomed() {
    return !this.backdrop.hidden;
  }

  // The model's set: as it was dealt, or its completion of what is picked so far.
  get starred() {
    if (!this.marksVisible) return [];
    const isChoice = (at) => !this.picked.has(at) || this.data.predicted.includes(at);
    const stars = [...this.accepted, ...(this.completion?.suggested ?? this.data.predicted)];
    return [...new Set(stars)].filter(
      (at) => !this.rejected.has(at) && (this.accepted.has(at) || isChoice(at)),
    );
  }

  get suggestions() {
    const rest = this.starred.filter((at) => !this.picked.has(at));
    return this.data.exactly && rest.length + this.picked.size > this.data.exactly ? [] : rest;
  }

  // Null if there is no answer.
  ask(question) {
    const headers = { "Content-Type": "application/json" };
    return fetch(this.data.suggestAt, { method: "POST", headers, body: JSON.stringify(question) })
      .then((response) => (response.status === 200 ? response.json() : null))
      .catch(() => null);
  }

  // The grid is shown before its model is fitted. The server replies as soon as that is done.
  async awaitStars() {
    const question = (this.wanted = { token: this.data.token, picked: [], awaiting: true });
    const current = () => question === this.wanted && this.data.awaiting && this.root.isConnected;
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))); // once drawn
    while (this.data.suggestAt && current()) {
      const reply = await this.ask(question);
      if (!reply) await new Promise((resolve) => setTimeout(resolve, RESEND_MS));
      if (reply && !reply.awaiting && current()) {
        this.data = { ...this.data, ...(this.fetched = reply) };
        this.paint();
        this.askForSuggestions();
      }
    }
  }

  // Replies can overtake each other, so only the one to the latest question is used.
  async askForSuggestions() {
    const { suggestAt, token, probabilities } = this.data;
    const question = (this.question = { token, picked: [...this.picked] });
    let completion = null; // without one, the grid's first stars will do
    // A model without probabilities judges each image alone, so its stars would never move.
    if (suggestAt && probabilities && this.marksVisible && this.picked.size) {
      this.tileBox.setAttribute("aria-busy", true);
      completion = await this.ask(question);
    }
    if (question !== this.question) return;
    this.completion = completion?.probabilities ? completion : null;
    this.tileBox.setAttribute("aria-busy", false);
    this.paint();
  }

  paint() {
    const { controls, note, verb, large, exactly, numbered, token } = this.data;
    const [starred, rest, count] = [new Set(this.starred), this.suggestions.length, this.picked.size];
    const probabilities = this.marksVisible && (this.completion ?? this.data).probabilities;
    if (this.marksVisible && !this.pending) this.stars = this.data.predicted;
    this.tiles.forEach((tile, at) => {
      const known = probabilities && !this.picked.has(at) && !this.rejected.has(at);
      this.paintTile(tile, at, starred.has(at), known ? probabilities[at] : null);
    });
    this.root.classList.toggle("large", large);
    this.root.classList.toggle("waiting", Boolean(this.pending));
    this.root.classList.toggle("awaiting", Boolean(this.data.awaiting));
    this.root.dataset.token = token;
    this.button("marks").setAttribute("aria-checked", this.showMarks);
    this.button("marks").parentNode.hidden = !controls.includes("marks");
    this.button("skip").parentNode.hidden = !controls.includes("skip");
    this.button("all").hidden = this.button("invert").hidden = Boolean(exactly);
    this.button("accept").disabled = !rest;
    this.button("undo").disabled = !controls.includes("undo");
    const ready = !exactly || count === exactly;
    this.button("submit").disabled = !ready;
    const asked = `Pick ${exactly} (${count} picked)`;
    const submit = count ? `${verb} ${count} picked` : `${verb} none`;
    this.write("[data-do=submit]", ready ? submit : asked);
    this.write(".words", rest ? `Accept ${rest}` : "Accept");
    this.write(".note", note || this.aboutStars(rest, Boolean(probabilities)));
    const picking = numbered ? "Type a number to pick it" : "Arrows move · Space picks";
    this.write(".keys", `${picking}${rest ? " · P accepts the stars" : ""} · Enter submits`);
    this.write(".status", this.alert ?? "");
    if (this.zoomed) this.paintZoom();
  }

  paintTile(tile, at, starred, probability) {
    const estimate = probability === null ? "" : percent(probability);
    tile.tabIndex = at === this.cursor ? 0 : -1;
    tile.setAttribute("aria-checked", this.picked.has(at));
    tile.classList.toggle("predicted", starred);
    tile.classList.toggle("estimated", Boolean(estimate));
    tile.classList.toggle("likely", probability >= LIKELY);
    tile.querySelector("b").textContent = estimate;
    tile.style.setProperty("--probability", `${100 * (probability ?? Number(starred))}%`);
    const words = [starred && "The model would pick this", estimate && `${estimate} likely`];
    tile.setAttribute("aria-description", words.filter(Boolean).join(", "));
  }

  aboutStars(rest, withProbabilities) {
    if (!this.marksVisible) return this.data.awaiting && this.showMarks ? "Learning…" : "";
    const key = withProbabilities ? " · % is the chance" : "";
    if (this.picked.size) return (rest ? `★ It would add ${rest}` : "It would add no more") + key;
    return `★ The model would pick ${rest || "none"}${key}`;
  }

  paintZoom() {
    const { zoomed, tiles } = this.data;
    const { name, source } = tiles[this.cursor];
    const sharp = zoomed?.position === this.cursor;
    this.dialog.querySelector("img").src = sharp ? zoomed.source : source;
    this.write(".zoom p", `${this.starred.includes(this.cursor) ? "★ " : ""}${name ?? ""}`);
    this.write("[data-do=toggle]", this.picked.has(this.cursor) ? "✓ Picked" : "Pick");
  }

  // Only a change is written, or a screen reader would repeat it.
  write(selector, text) {
    const node = this.root.querySelector(selector);
    if (node.textContent !== text) node.textContent = text;
  }

  say(alert) {
    this.alert = alert;
    this.paint();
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
    this.typingNumbers = false;
    if (tile) {
      this.moveTo(Number(tile.dataset.position));
      this.toggle(event.shiftKey);
    } else if (button) {
      // After a mouse click Enter should submit, not press that button again.
      if (event.detail && !this.zoomed) this.tiles[this.cursor].focus({ preventScroll: true });
      this.perform(button.dataset.do, event.detail > 1);
    } else if (event.target === this.backdrop) {
      this.perform("close");
    }
  }

  // A panel closed with Escape gives the focus to its own button, where Enter would reopen it.
  takeFocusAfterEscape() {
    const opener = document.activeElement?.matches("button");
    if (opener && performance.now() - this.lastEscape < ESCAPE_MS) {
      this.tiles[this.cursor].focus({ preventScroll: true });
    }
  }

  onKey(event) {
    const path = event.composedPath();
    if (this.panelOpen || (!path.includes(this.root) && path[0].closest?.(OWN_KEYS))) return;
    // Keys typed just after pressing a button outside the grid are for the panel that it opens.
    if (!path.includes(this.root) && path[0].matches?.("button")) {
      if (event.key === "Enter" || event.key === " ") this.lastOutsidePress = performance.now();
      if (this.lastOutsidePress > this.lastFocus) return;
    }
    const undoKey = (event.ctrlKey || event.metaKey) && event.key === "z";
    if (event.altKey || ((event.ctrlKey || event.metaKey) && !undoKey)) return;
    if (this.zoomed && event.key === "Tab") return this.keepFocusInZoom(event, path[0]);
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
    const named = { Enter: "submit", " ": "toggle", Escape: this.zoomed && "close" }[event.key];
    const action = undoKey ? "undo" : named ?? SHORTCUTS[event.key.toLowerCase()];
    if (target === undefined && !action) return;
    if (presses && path[0].matches?.("button, a, summary, [role=button]") && !event.repeat) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    this.root.classList.add("keyboard");
    if (target !== undefined) {
      if (target >= 0 && target <= last) this.moveTo(target);
    } else if (event.repeat) {
      this.lastPress = performance.now();
    } else if (action === "toggle") {
      this.toggle(event.shiftKey);
    } else if (action === "submit" && this.zoomed) {
      this.perform("close");
    } else if (action === "submit" && event.shiftKey) {
      this.finishOnPurpose("submit", false, true);
    } else {
      this.perform(action);
    }
  }

  keepFocusInZoom(event, focused) {
    const buttons = [...this.dialog.querySelectorAll("button")];
    if (event.shiftKey) buttons.reverse();
    buttons[(buttons.indexOf(focused) + 1) % buttons.length].focus();
    event.preventDefault();
  }

  // For a show of hands, "3, 7, 12" picks those tiles. Says whether the key was used up.
  onDigit({ key, repeat }) {
    if (key === "Shift") return false;
    clearTimeout(this.typing);
    if (!/^[0-9]$/.test(key)) {
      this.pickTyped();
      this.typingNumbers &&= /^[ ,;.]$/.test(key);
      return this.typingNumbers;
    }
    if (!repeat) this.typed += key;
    this.typingNumbers = true;
    // Digits typed together are one number, even if no tile has it.
    this.typing = setTimeout(() => this.pickTyped(), DIGIT_MS);
    return true;
  }

  pickTyped() {
    const [typed, position, count] = [this.typed, Number(this.typed) - 1, this.tiles.length];
    this.typed = "";
    if (!typed) return;
    if (position < 0 || position >= count) {
      return this.say(`There is no ${typed}: these are 1 to ${count}. Put a space between numbers.`);
    }
    this.moveTo(position);
    this.toggle(false);
  }

  moveTo(position) {
    this.cursor = (position + this.tiles.length) % this.tiles.length;
    if (this.zoomed) {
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
    const [before, starred] = [this.picked, this.starred];
    this.picked = new Set([...this.tiles.keys()].filter(isPicked));
    for (const at of this.tiles.keys()) {
      const now = this.picked.has(at);
      if (now === before.has(at)) continue;
      if (this.clicks.length < MOST_CLICKS) this.clicks.push([this.spentMs(), at, now]);
      // A star that was taken and put back is not offered again, until the grid is cleared.
      if (!now && starred.includes(at)) this.rejected.add(at);
      else this.rejected.delete(at);
    }
    if (!this.picked.size && before.size > 1) this.rejected.clear();
    this.touched = true;
    this.say("");
    this.saveDraft();
    this.askForSuggestions();
  }

  accept() {
    const suggestions = this.suggestions;
    if (this.pending || !suggestions.length) return;
    suggestions.forEach((at) => this.accepted.add(at));
    this.select((at) => this.picked.has(at) || suggestions.includes(at));
  }

  spentMs() {
    return Math.max(this.earlierMs + Date.now() - this.loadedAt, 0);
  }

  answer() {
    const { stars, clicks, shownAt, columns } = this;
    const accepted = [...this.accepted];
    return { picked: [...this.picked], accepted, stars, clicks, shownAt, columns };
  }

  perform(action, repeated = false) {
    const button = this.button(action);
    if (button.disabled || button.hidden || button.parentNode.hidden) return;
    switch (action) {
      case "all": return this.select(() => true);
      case "none": return this.select(() => false);
      case "invert": return this.select((at) => !this.picked.has(at));
      case "toggle": return this.toggle(false);
      case "previous": return this.moveTo(this.cursor - 1);
      case "next": return this.moveTo(this.cursor + 1);
      case "close":
      case "zoom":
        this.backdrop.hidden = action === "close" || this.zoomed;
        if (this.zoomed) this.dialog.focus();
        return this.moveTo(this.cursor);
      case "accept": return this.accept();
      case "marks":
        this.showMarks = !this.showMarks;
        if (!this.pending) this.tell({ kind: "marks", show: this.showMarks });
        this.paint();
        return this.askForSuggestions();
      case "undo": return this.finish({ kind: "undo" });
      default: return this.finishOnPurpose(action, repeated);
    }
  }

  // The tail of a double click or a held key must never answer the grid that came next.
  finishOnPurpose(kind, repeated, accepting = false) {
    const now = performance.now();
    const glanced = Date.now() - this.loadedAt < GLANCE_MS;
    const hasty = repeated || glanced || now - this.lastPress < REPEAT_MS;
    const followsAnother = this.lastPress > -Infinity && !this.touched;
    this.lastPress = now;
    if (this.pending) return;
    if (accepting && this.data.awaiting) return this.say("The stars are on their way. Press again then.");
    if (hasty && followsAnother) return this.say("This is a new grid. Look first, then press again.");
    if (accepting) this.accept();
    if (!this.button(kind).disabled) this.finish({ kind, ...this.answer(), responseMs: this.spentMs() });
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
