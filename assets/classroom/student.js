// Follows grid.js: a student's or a participant's page. It needs nothing newer than Safari 15.0.
// The server says which screen to show. Every request carries the link's query, with any id in it.

const TIMEOUT_MS = 15000;
const NOTICE_MS = 9000;
const RETRY_MS = 2000;
// Requests that are sent again until the server has answered, and what is true until then.
const UNTIL_SENT = {
  erase: "Your data has not been erased yet.",
  share: "What the board shows of you has not changed yet.",
  join: "You have not joined yet.",
  begin: "",
};
const UNSENT = `subsetlab-unsent${location.search}`;
const part = (selector) => document.querySelector(selector);
const parts = (selector) => [...document.querySelectorAll(selector)];
const address = (route) => `/_class/${route}${location.search}`;

class StudentPage {
  constructor() {
    this.screen = {};
    this.queue = Promise.resolve();
    this.waiting = 0;
    this.unsent = stored((storage) => JSON.parse(storage.getItem(UNSENT))) ?? {};
    const code = new URLSearchParams(location.search).get("code") ?? "";
    for (const form of parts("form")) {
      form.elements.code.value = code;
      form.onsubmit = (event) => {
        event.preventDefault();
        const { code, personal } = form.elements;
        part("[data-stage=resume] [name=code]").value = code.value;
        this.insist("join", { code: code.value, personal: personal?.value, stage: this.screen.stage });
      };
    }
    this.codeLabel = part("[data-stage=consent] label");
    this.codeLabel.hidden = Boolean(code);
    part("#decline").onclick = () => this.decline();
    part("#begin").onclick = () => this.insist("begin");
    part("#notice").onclick = () => this.say("");
    part("#comparison").ontoggle = () => this.compare();
    part("#sharing").onchange = () =>
      this.insist("share", Object.fromEntries(parts("#sharing input").map((box) => [box.name, box.checked])));
    part("#ask-to-erase").onclick = () => this.offerErasure(true);
    part("#keep").onclick = () => {
      this.setUnsent("erase", undefined);
      this.offerErasure(false);
    };
    part("#erase").onclick = () => this.insist("erase");
    // A locked phone runs no timers, so waking is the moment to catch up.
    document.addEventListener("visibilitychange", () => this.poll());
    for (const type of ["pageshow", "online"]) window.addEventListener(type, () => this.poll());
    this.sendAgain();
    this.ask("screen").then(() => this.pollLater());
  }

  // Ask, and keep asking through a lost connection or a reload.
  insist(route, message = {}) {
    this.setUnsent(route, message);
    this.ask(route, message);
  }

  setUnsent(route, message) {
    this.unsent[route] = message;
    const text = JSON.stringify(this.unsent);
    stored((storage) => (text === "{}" ? storage.removeItem(UNSENT) : storage.setItem(UNSENT, text)));
  }

  sendAgain() {
    for (const [route, message] of Object.entries(this.unsent)) if (message) this.ask(route, message);
  }

  // One request at a time, so that an older screen never replaces a newer one.
  ask(route, message = {}) {
    this.waiting += 1;
    this.queue = this.queue
      .then(() => this.request(route, message))
      .then((reply) => reply && this.receive(reply, message))
      .catch((error) => console.error(error))
      .then(() => (this.waiting -= 1));
    return this.queue;
  }

  // The reply's JSON, or its text if there is no message to send; null if none came.
  async request(route, message) {
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), TIMEOUT_MS);
    const headers = { "Content-Type": "application/json" };
    const sending = message && { method: "POST", headers, body: JSON.stringify(message) };
    let reply = null;
    try {
      const response = await fetch(address(route), { ...sending, cache: "no-store", signal: abort.signal });
      if (message) reply = await response.json(); // a proxy's error page is not JSON
      else if (response.ok) reply = await response.text();
    } catch {
      // Said below.
    }
    clearTimeout(timer);
    this.reached = reply !== null;
    if (this.reached && message && this.unsent[route] === message) this.setUnsent(route, undefined);
    const cause = navigator.onLine ? "The server is not answering." : "This device is offline.";
    const [, unsent] = Object.entries(UNTIL_SENT).find(([name]) => this.unsent[name]) ?? [];
    const kept = unsent ? `${unsent} Keep this page open, and it` : this.picker ? "Your picks are kept, and this page" : "This page";
    part("#connection").textContent = this.reached ? "" : `${cause} ${kept} will keep trying.`;
    return reply;
  }

  receive(reply, message) {
    if (reply.error) this.codeLabel.hidden = false;
    if (reply.stage) this.show(reply, message);
    this.showSharing();
    const words = reply.message ?? reply.error;
    if (words) this.say(words, !reply.message);
  }

  showSharing() {
    const sharing = this.unsent.share ?? this.screen.sharing;
    for (const box of parts("#sharing input")) box.checked = Boolean(sharing?.[box.name]);
  }

  async poll() {
    if (!this.waiting) this.sendAgain();
    if (!part("#comparison p").textContent) this.compare();
    if (!document.hidden && !this.waiting && !this.picker?.pending) {
      const version = await this.request("pulse");
      const changed = version !== null && version !== this.screen.version;
      if (changed && !this.waiting && !this.picker?.pending) await this.ask("screen");
    }
    this.pollLater();
  }

  pollLater() {
    clearTimeout(this.polling);
    const wait = (this.reached && this.screen.pollMs) || RETRY_MS;
    this.polling = setTimeout(() => this.poll(), wait);
  }

  show(screen, message) {
    const before = this.screen;
    this.screen = screen;
    const moved = screen.stage !== before.stage || screen.token !== before.token;
    const change = moved && this.whatChanged(before, message);
    if (screen.title) document.title = screen.title;
    document.body.classList.toggle("picking", screen.stage === "grid");
    for (const section of parts("[data-stage]")) section.hidden = section.dataset.stage !== screen.stage;
    for (const node of parts("[data-text]")) {
      node.textContent = node.closest("section[hidden]") ? "" : screen[node.dataset.text] ?? "";
    }
    part("#completion").hidden = !screen.completionCode;
    part("#return").hidden = !screen.completionUrl;
    part("#return").href = screen.completionUrl || "#";
    part("#own-data").hidden = !screen.joined;
    part("#sharing").hidden = !screen.sharing;
    part("#personal").hidden = !screen.personalCode;
    part("#comparison").hidden = !screen.compares;
    if (screen.stage === "grid") this.showGrid(screen, message);
    else this.removeGrid();
    if (!screen.joined) this.forget();
    if (moved) {
      // The question may have changed, so it must be in sight.
      if (change || !screen.heading || screen.heading.prompt !== before.heading?.prompt) window.scrollTo(0, 0);
      this.say(change);
      this.compare();
    }
  }

  whatChanged(before, message) {
    const now = this.screen;
    if (before.joined && !now.joined) return "Your data has been erased.";
    if (before.stage === "grid" && before.round !== now.round) {
      const lost = this.picker.picked.size && message.kind !== "submit";
      return `A new round has begun.${lost ? " The grid that you had not submitted is gone." : ""}`;
    }
    return before.practice && now.stage === "grid" && !now.practice ? "That was the last practice grid." : "";
  }

  showGrid(screen, message) {
    const { prompt, place, curve, score, verdict } = screen.heading;
    part("#prompt").textContent = prompt;
    part("#place").textContent = place;
    part("#curve").hidden = !curve;
    part("#curve span").textContent = score;
    part("#verdict").textContent = verdict;
    if (curve) part("#curve img").src = curve;
    if (!this.picker) {
      part("#picker").append(part("#grid").content.cloneNode(true));
      this.picker = new Picker(part(".picker"));
    }
    const suggestAt = screen.awaiting || screen.probabilities ? address("suggest") : null;
    const data = { ...screen, settled: message.nonce, suggestAt };
    this.picker.update(data, (name, action) => {
      if (!(action.attempt && this.waiting)) this.ask("answer", action);
    });
  }

  removeGrid() {
    this.picker = null;
    part("#picker").replaceChildren();
  }

  // Nothing of an erased student stays in the tab.
  forget() {
    stored((storage) => {
      for (const key of Object.keys(storage)) if (key.startsWith(DRAFT)) storage.removeItem(key);
    });
    for (const node of parts("#place, #verdict, #curve span, figure div, #comparison p")) node.replaceChildren();
    part("#curve img").removeAttribute("src");
    for (const details of parts("details")) details.open = false;
    this.offerErasure(false);
  }

  async compare() {
    if (!part("#comparison").open || !this.screen.compares) return;
    const reply = await this.request("compare", {});
    if (!reply?.words || !this.screen.compares) return;
    part("#comparison p").textContent = reply.words;
    for (const side of ["mine", "theirs"]) {
      const images = reply[side].map((src) => Object.assign(new Image(), { src, alt: "" }));
      part(`#${side}`).hidden = !images.length;
      part(`#${side} div`).replaceChildren(...images);
    }
  }

  decline() {
    if (this.screen.joined) return this.say("You need not take part. Close this page, or erase your data below.");
    part("[data-stage=consent] form").hidden = true;
    this.say(
      "You have not joined from this browser, and may close it. If you began in another, those answers are kept until you erase them there, under “Your data”."
    );
    window.scrollTo(0, 0);
  }

  offerErasure(offered) {
    part("#erasing").hidden = !offered;
    part("#ask-to-erase").hidden = offered;
  }

  say(words, isError = false) {
    clearTimeout(this.saying);
    part("#notice").textContent = words;
    part("#notice").classList.toggle("error", isError);
    // Below the question, which an attention check needs read.
    part("#notice").style.top = `${Math.max(6, part("header").getBoundingClientRect().bottom + 4)}px`;
    if (this.screen.stage === "grid") this.saying = setTimeout(() => this.say(""), NOTICE_MS);
    else if (words) window.scrollTo(0, 0);
  }
}

new StudentPage();
