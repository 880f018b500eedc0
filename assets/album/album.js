// The album's cards, and two rivals side by side. Each click is sent until the server has it.

const RESEND_MS = 2500;
const DRAG_PIXELS = 5;
const KEYS = { p: "pin", x: "reject", z: "zoom" };

class Album {
  constructor(root) {
    this.root = root;
    this.dialog = root.querySelector("dialog");
    this.name = Math.random().toString(36).slice(2);
    this.sent = 0;
    this.pending = [];
    this.centre = [0.5, 0.5];
    root.addEventListener("click", (event) => this.onClick(event));
    root.addEventListener("keydown", (event) => this.onKey(event));
    root.addEventListener("pointerdown", (event) => this.onPress(event));
    root.addEventListener("pointermove", (event) => this.onDrag(event));
    root.addEventListener("scroll", (event) => this.onScroll(event.target), true);
    this.dialog.addEventListener("close", () => this.data.compared && this.tell("close"));
  }

  update(data, send) {
    Object.assign(this, { data, send });
    const { name, number } = data.settled;
    this.pending = this.pending.filter((sent) => name !== this.name || sent.number > number);
    this.root.ariaBusy = this.pending.length > 0;
    if (this.pending.length) return; // what is on its way would be painted over
    this.fill(".cards", "#card", data.cards);
    this.compare(data.compared);
  }

  tell(kind, item = null, rival = null) {
    this.pending.push({ number: ++this.sent, kind, item, rival });
    this.root.ariaBusy = true;
    this.resend();
  }

  resend() {
    clearTimeout(this.timer);
    if (!this.pending.length || !this.root.isConnected) return;
    this.send("actions", { name: this.name, actions: this.pending, at: Date.now() });
    this.timer = setTimeout(() => this.resend(), RESEND_MS);
  }

  // Elements are kept by item, so that the focus and the scroll survive a refill.
  fill(box, template, photos) {
    const parent = this.root.querySelector(box);
    const old = [...parent.children];
    const focused = this.root.getRootNode().activeElement;
    const place = old.findIndex((node) => node.contains(focused));
    const blank = this.root.querySelector(template).content.firstElementChild;
    const nodes = photos.map((photo) => {
      const node = old.find((one) => one.photo.item === photo.item) ?? blank.cloneNode(true);
      this.paint(node, photo);
      return node;
    });
    old.filter((node) => !nodes.includes(node)).forEach((node) => node.remove());
    nodes.forEach((node, at) => parent.children[at] === node || parent.insertBefore(node, parent.children[at]));
    if (place >= 0) {
      const next = nodes[Math.min(place, nodes.length - 1)]?.querySelector("button");
      (focused.isConnected ? focused : next)?.focus({ preventScroll: true });
    }
  }

  paint(node, photo) {
    const image = node.querySelector("img");
    if (node.photo?.source !== photo.source) image.src = photo.source;
    image.onload = () => {
      image.style.setProperty("--full", `${image.naturalWidth / window.devicePixelRatio}px`);
      this.align();
    };
    node.photo = photo;
    node.ariaLabel = node.title = photo.name;
    node.classList.toggle("rejected", photo.review === "reject");
    node.querySelector(".caption").textContent = photo.caption;
    for (const kind of ["pin", "reject"]) {
      node.querySelector(`[data-do=${kind}]`).ariaPressed = photo.review === kind;
    }
    const picture = node.querySelector(".picture");
    if (!picture) return;
    picture.ariaLabel = `Compare ${photo.name}`;
    picture.lastChild.textContent = photo.frames > 1 ? `1 of ${photo.frames}` : "";
  }

  compare(compared) {
    this.fill(".panes", "#pane", compared?.panes ?? []);
    if (!compared) return this.dialog.close();
    const strip = this.root.querySelector(".strip");
    const browsing = strip.contains(this.root.getRootNode().activeElement);
    strip.replaceChildren(...compared.rivals.map(({ item, name, source, caption }) => {
      const button = Object.assign(document.createElement("button"), { title: name });
      Object.assign(button.dataset, { do: "rival", item });
      button.ariaLabel = name;
      button.ariaPressed = item === compared.panes[1].item;
      button.append(Object.assign(new Image(), { src: source, alt: "" }), caption);
      return button;
    }));
    if (!this.dialog.open) {
      this.zoom(false);
      this.dialog.showModal();
    }
    if (browsing) strip.querySelector("[aria-pressed=true]")?.focus();
  }

  act(kind, target) {
    const node = target.closest(".card, .pane");
    if (kind === "close") this.dialog.close();
    else if (kind === "zoom") this.zoom(!this.zoomed);
    else if (kind === "rival") this.tell("compare", this.data.compared.panes[0].item, +target.dataset.item);
    else if (kind === "compare") this.tell("compare", node.photo.item);
    else if (node) {
      const review = node.photo.review === kind ? "clear" : kind;
      this.paint(node, { ...node.photo, review });
      this.tell(review, node.photo.item);
    }
  }

  onClick(event) {
    const button = event.target.closest("button");
    // A rejected card's place is taken at once, and a double click must not reject the newcomer.
    if (button && event.detail <= 1) this.act(button.dataset.do, button);
    const view = event.target.closest(".view");
    if (!view || this.dragged) return;
    if (!this.zoomed) this.centre = pointOf(view.firstChild, event);
    this.zoom(!this.zoomed);
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    const step = { ArrowLeft: "previous", ArrowRight: "next" }[event.key];
    if (step && this.dialog.open && !event.target.matches(".zoomed .view")) {
      const rival = this.root.querySelector(".strip [aria-pressed=true]")?.[`${step}Sibling`];
      if (rival) this.act("rival", rival);
    } else if (KEYS[event.key.toLowerCase()]) {
      this.act(KEYS[event.key.toLowerCase()], event.target);
    }
  }

  get zoomed() {
    return this.dialog.classList.contains("zoomed");
  }

  zoom(on) {
    this.dialog.classList.toggle("zoomed", on);
    this.root.querySelector("[data-do=zoom]").ariaPressed = on;
    this.align();
  }

  // Both views keep the same point of their pictures in the middle.
  align(except) {
    for (const view of this.dialog.querySelectorAll(".view")) {
      if (view === except) continue;
      view.scrollLeft = this.centre[0] * view.scrollWidth - view.clientWidth / 2;
      view.scrollTop = this.centre[1] * view.scrollHeight - view.clientHeight / 2;
      view.alignedAt = `${view.scrollLeft} ${view.scrollTop}`;
    }
  }

  onScroll(view) {
    if (!view.matches(".zoomed .view") || view.alignedAt === `${view.scrollLeft} ${view.scrollTop}`) return;
    view.alignedAt = null;
    this.centre = [
      (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth,
      (view.scrollTop + view.clientHeight / 2) / view.scrollHeight,
    ];
    this.align(view);
  }

  onPress({ clientX, clientY, target }) {
    const view = target.closest(".zoomed .view");
    this.press = view && { view, clientX, clientY, left: view.scrollLeft, top: view.scrollTop };
    this.dragged = false;
  }

  onDrag({ clientX, clientY, buttons, pointerType }) {
    if (!this.press || !buttons || pointerType === "touch") return; // a finger scrolls by itself
    const [across, down] = [clientX - this.press.clientX, clientY - this.press.clientY];
    this.dragged ||= Math.hypot(across, down) > DRAG_PIXELS;
    this.press.view.scrollTo(this.press.left - across, this.press.top - down);
  }
}

// Where a click fell in a picture that is fitted into its box, as shares of its width and height.
function pointOf(image, { clientX, clientY }) {
  const box = image.getBoundingClientRect();
  const scale = Math.min(box.width / image.naturalWidth, box.height / image.naturalHeight);
  return [
    0.5 + (clientX - box.left - box.width / 2) / (scale * image.naturalWidth),
    0.5 + (clientY - box.top - box.height / 2) / (scale * image.naturalHeight),
  ];
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".album");
  (root.album ??= new Album(root)).update(data, setTriggerValue);
}
