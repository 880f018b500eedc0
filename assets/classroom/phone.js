// Follows grid.js: a student's grid, under its heading. A submit is posted, which spares the server
// and the phone a rerun of the page. All else goes through the page, as does a submit that fails.

class Phone {
  constructor(parent) {
    this.header = parent.querySelector("header");
    this.picker = new Picker(parent.querySelector(".picker"));
    this.versions = new Map(); // a server that restarts counts anew, under another name
  }

  show(data) {
    // The page and a post reply separately, so the older of two may come last.
    if (data.version <= this.versions.get(data.server)) return;
    this.versions.set(data.server, data.version);
    this.data = data;
    const { prompt, pseudonym, number, curve, score } = data.heading;
    const part = (selector) => this.header.querySelector(selector);
    part("h1").textContent = prompt;
    part("b").textContent = pseudonym;
    part(".number").textContent = number;
    part(".curve").hidden = !curve;
    part(".curve span").textContent = score;
    if (curve) part("img").src = curve;
    this.picker.update(data, (name, message) => this.send(name, message));
  }

  async send(name, message) {
    const { postTo } = this.data;
    const reply = postTo && message.kind === "submit" && !message.attempt && (await post(postTo, message));
    if (reply) this.show(reply);
    else this.throughPage(name, message);
  }
}

async function post(address, message) {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(address, { method: "POST", headers, body: JSON.stringify(message) });
    return response.status === 200 ? await response.json() : null;
  } catch {
    return null;
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  const phone = (parentElement.querySelector("header").phone ??= new Phone(parentElement));
  phone.throughPage = setTriggerValue;
  phone.show(data);
}
