import { byId, element, load } from "./page.js";

// What the user chose under each title, which carries over to the next slide.
const settings = new Map();
const rgb = (colour) => `rgb(${colour})`;
const small = (text) => element("span", { className: "small" }, text);

export function showLayers(scene, address, zoom) {
  const start = scene.groups.find((group) => group.title !== "Nuclei");
  const untouched = settings.size === 0;
  for (const group of scene.groups) {
    if (!settings.has(group.title)) settings.set(group.title, { on: untouched && group === start, opacity: group.opacity });
  }
  byId("layers").replaceChildren(...scene.groups.map((group) => control(group, address, zoom.overlay())));
}

function control({ title, choices }, address, overlay) {
  const setting = settings.get(title);
  const on = element("input", { type: "checkbox", checked: setting.on });
  const which = element("select", { ariaLabel: `${title}: map`, hidden: !choices[0].name }, ...choices.map(({ name, layer }) => new Option(name, layer)));
  const opacity = element("input", { type: "range", ariaLabel: `${title}: opacity`, min: 0, max: 1, step: 0.05, value: setting.opacity });
  const legend = element("div", { className: "legend" });
  const details = element("div", {}, which, legend, element("label", { className: "small" }, "Opacity", opacity));
  which.selectedIndex = Math.max(0, choices.findIndex(({ name }) => name === setting.name));

  async function update() {
    const layer = which.value;
    which.title = choices[which.selectedIndex].name;
    setting.on = on.checked;
    details.hidden = !on.checked;
    overlay.show(on.checked && `${address}/layers/${layer}`);
    legend.replaceChildren();
    if (!on.checked) return;
    const described = await load(`${address}/layers/${layer}`);
    if (layer === which.value) legend.replaceChildren(...legendOf(described));
  }

  on.onchange = update;
  which.onchange = () => {
    setting.name = choices[which.selectedIndex].name;
    update();
  };
  opacity.oninput = () => overlay.fade((setting.opacity = opacity.valueAsNumber));
  overlay.fade(setting.opacity);
  update();
  return element("section", { ariaLabel: title }, element("label", {}, on, title), details);
}

function legendOf({ classes, outline, ramp, ticks }) {
  if (ramp) {
    const bar = element("div", { className: "ramp", style: `background: linear-gradient(to right, ${ramp.map(rgb)})` });
    return [bar, element("div", { className: "ticks" }, ...ticks.map((tick) => small(tick.replace(/^-/, "−"))))];
  }
  return classes.map(({ name, colour, count }) => {
    const swatch = element("i", { className: outline ? "outline" : "", style: `background: ${rgb(colour)}` });
    return element("div", { className: "class" }, swatch, outline ? "Outline" : name, small(count?.toLocaleString("en") ?? ""));
  });
}
