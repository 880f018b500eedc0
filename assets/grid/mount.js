// Follows grid.js: the grid as a component by itself.

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".picker");
  (root.picker ??= new Picker(root)).update(data[0], setTriggerValue);
}
