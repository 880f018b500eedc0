// The WCAG contrast of each visible, enabled text with the backgrounds behind it.
() => {
  const pixel = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const over = (colour, opacity, under) => {
    pixel.clearRect(0, 0, 1, 1);
    pixel.fillStyle = colour;
    pixel.fillRect(0, 0, 1, 1);
    const rgba = pixel.getImageData(0, 0, 1, 1).data;
    return under.map((value, at) => value + ((rgba[at] - value) * opacity * rgba[3]) / 255);
  };
  const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const luminance = (rgb) =>
    [0.2126, 0.7152, 0.0722].reduce((sum, share, at) => sum + share * linear(rgb[at] / 255), 0.05);
  const found = [];
  const visit = (element, under, inherited) => {
    if (element.matches(":disabled, [aria-disabled=true]")) return;
    const style = getComputedStyle(element);
    const opacity = inherited * style.opacity;
    const background = over(style.backgroundColor, opacity, under);
    const texts = [...element.childNodes].filter((node) => node instanceof Text);
    const words = texts.map((node) => node.data).join("").trim();
    if (words && opacity && element.checkVisibility({ visibilityProperty: true })) {
      const ink = over(element instanceof SVGElement ? style.fill : style.color, opacity, background);
      const ratio = luminance(ink) / luminance(background);
      found.push([words, Math.max(ratio, 1 / ratio)]);
    }
    for (const child of (element.shadowRoot ?? element).children) visit(child, background, opacity);
  };
  visit(document.body, [255, 255, 255], 1);
  return found;
}
