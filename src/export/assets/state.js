// All that a reader can choose. It is kept in the address, and every control and view is drawn from
// it, so a reload, Back, Forward and a copied link all show the same.
import { el, keepingFocus } from "./dom.js";

export const state = (() => {
  const fromAddress = () => new URLSearchParams(location.hash.slice(1));
  let values = fromAddress();
  /** @type {(() => void)[]} */
  const listeners = [];
  let latestSeries = "";
  const draw = (/** @type {string | undefined} */ focus = undefined) =>
    keepingFocus(() => listeners.forEach((listener) => listener()), focus);

  addEventListener("hashchange", () => {
    values = fromAddress();
    latestSeries = "";
    draw();
  });

  return {
    /** @type {(key: string, otherwise?: string) => string} */
    text: (key, otherwise = "") => values.get(key) ?? otherwise,
    /** @type {(key: string, otherwise: number) => number} */
    number: (key, otherwise) =>
      Number.isFinite(parseFloat(values.get(key) ?? ""))
        ? parseFloat(values.get(key) ?? "")
        : otherwise,
    /** @type {(key: string, otherwise?: boolean) => boolean} */
    flag: (key, otherwise = false) => (values.has(key) ? values.get(key) === "true" : otherwise),

    /**
     * @param {Record<string, string | number | boolean>} changes An empty text removes its key.
     * @param {{replace?: boolean, series?: string, focus?: string}} how With `replace`, Back skips the
     *   present state. Changes in a row with one `series`, as by arrow keys, are one step of the history.
     */
    set(changes, { replace = false, series = "", focus } = {}) {
      const before = values.toString();
      const goesOn = series !== "" && series === latestSeries;
      for (const [key, value] of Object.entries(changes)) {
        if (value === "") values.delete(key);
        else values.set(key, String(value));
      }
      try {
        if (values.toString() !== before) {
          if (!replace) latestSeries = series;
          history[replace || goesOn ? "replaceState" : "pushState"](null, "", `#${values}`);
        }
      } catch {
        // A page in a notebook's frame has no address of its own, and works on without one.
      }
      draw(focus);
    },

    /** @param {() => void} listener Is called in the order of registration, after each change. */
    onChange(listener) {
      listeners.push(listener);
    },
    draw,
  };
})();

// Each of these controls stands for one key of the state.

/** @type {(label: string, key: string, otherwise?: boolean) => HTMLElement} */
export const checkbox = (label, key, otherwise = false) => {
  const change = () => state.set({ [key]: box.checked === otherwise ? "" : box.checked });
  const box = el("input", { type: "checkbox", autocomplete: "off", "data-key": key, change });
  state.onChange(() => (box.checked = state.flag(key, otherwise)));
  return el("label", {}, box, ` ${label}`);
};

/** @type {(label: string, key: string) => HTMLInputElement} */
export const searchField = (label, key) => {
  // All the letters of one query are one step of the history.
  const input = () => state.set({ [key]: field.value }, { replace: state.text(key) !== "" });
  const field = el("input", {
    type: "search",
    autocomplete: "off",
    placeholder: label,
    "aria-label": label,
    "data-key": key,
    input,
  });
  state.onChange(() => {
    if (field.value !== state.text(key)) field.value = state.text(key);
  });
  return field;
};

/** @type {(label: string, key: string, options: string[]) => HTMLElement} The first option is the default. */
export const choice = (label, key, options) => {
  const change = () => state.set({ [key]: list.selectedIndex ? list.value : "" });
  const list = el(
    "select",
    { autocomplete: "off", "data-key": key, change },
    ...options.map((option) => el("option", {}, option)),
  );
  state.onChange(() => (list.selectedIndex = Math.max(0, options.indexOf(state.text(key)))));
  return el("label", {}, `${label} `, list);
};
