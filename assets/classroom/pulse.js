// Ask the server, cheaply, whether the class has changed, and rerun the page only if it has.

const EVERY_MS = 2000;

export default function ({ data, setTriggerValue }) {
  const state = (window.subsetlabPulse ??= {});
  state.stop?.();
  let stopped = false;

  async function check() {
    if (document.hidden) return;
    try {
      const options = { cache: "no-store", signal: AbortSignal.timeout?.(3 * EVERY_MS) };
      const response = await fetch("/_class/pulse", options);
      const now = await response.text();
      if (response.ok && !stopped && now !== data.pulse) setTriggerValue("changed", Date.now());
    } catch {
      // Out of reach for now; Streamlit says so itself.
    }
  }

  const timer = setInterval(check, EVERY_MS);
  document.addEventListener("visibilitychange", check);
  state.stop = () => {
    stopped = true;
    clearInterval(timer);
    document.removeEventListener("visibilitychange", check);
  };
  return state.stop;
}
