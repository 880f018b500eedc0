// A simulated student, inside a real page: clicks tiles and Submit, and times the next grid.

({ taste, seed }) => {
  const PATIENCE_MS = 120000;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const until = (time) => new Promise((resolve) => setTimeout(resolve, time - Date.now()));
  const picker = () =>
    [...document.querySelectorAll(".st-key-grid *")]
      .map((host) => host.shadowRoot?.querySelector(".picker"))
      .find(Boolean);
  const student = { answers: [] };

  function pick() {
    const root = picker();
    const tiles = [...root.querySelectorAll(".tile")];
    root.querySelector('[data-do="none"]').click();
    // One verdict in ten is a slip, so that no two students answer alike.
    const picked = tiles.map((tile) => tile.ariaLabel.includes(taste) !== random() < 0.1);
    tiles.forEach((tile, at) => picked[at] && tile.click());
    const hidden = root.querySelector('[data-do="accept"]').disabled;
    const predicted = hidden ? null : tiles.map((tile) => tile.classList.contains("predicted"));
    return { items: tiles.map((tile) => tile.ariaLabel), picked, predicted };
  }

  function submit() {
    const root = picker();
    const token = root.dataset.token;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error("No next grid came")), PATIENCE_MS);
      const observer = new MutationObserver(() => {
        if (root.dataset.token === token) return;
        observer.disconnect();
        clearTimeout(timer);
        resolve();
      });
      observer.observe(root, { attributeFilter: ["data-token"] });
      root.querySelector('[data-do="submit"]').click();
    });
  }

  // Each wait runs from the moment that the submit was due, so a busy browser hides no delay.
  async function answerAt(times) {
    const waits = [];
    for (const time of times) {
      if (time) await until(time - 1000);
      const answer = pick();
      const due = Math.max(time, Date.now());
      if (time) await until(due);
      await submit();
      waits.push(Date.now() - due);
      student.answers.push(answer);
    }
    return waits;
  }

  student.begin = (times) => void (student.waits = answerAt(times));
  window.student = student;
};
