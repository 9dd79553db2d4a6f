import { byId, element } from "./page.js";

const rows = new Map();
const inOrder = new Intl.Collator("en", { numeric: true }).compare;
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const shown = (value) => (typeof value === "number" ? value.toFixed(2).replace("-", "−") : String(value ?? ""));

function title(column) {
  if (column === "risk_group") return "Group";
  if (column.startsWith("p_")) return `P(${column.slice(2)})`;
  return column[0].toUpperCase() + column.replace(/^survival_/, "survival at ").replace("_", " ").slice(1);
}

// Lists the slides, highest prediction first, and returns the top one.
export function listPatients(slides, choose) {
  const having = (test) => [...new Set(slides.flatMap(({ prediction }) => Object.keys(prediction).filter((key) => test(key, prediction[key]))))];
  const measures = having((_, value) => typeof value === "number");
  const labels = having((key) => key === "risk_group" || key === "predicted");
  const slideCounts = new Map();
  for (const { patient } of slides) slideCounts.set(patient, (slideCounts.get(patient) ?? 0) + 1);
  const value = (slide, column) => (column === "patient" ? slide.patient : slide.prediction[column]);
  let sort = measures.length ? { column: measures[0], sign: -1 } : { column: "patient", sign: 1 };

  function compare(one, other) {
    const [a, b] = [value(one, sort.column), value(other, sort.column)];
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return sort.sign * (typeof a === "number" ? a - b : inOrder(a, b));
  }

  const align = (column) => ({ className: measures.includes(column) ? "number" : "" });

  function heading(column) {
    const onclick = () => {
      sort = { column, sign: column === sort.column ? -sort.sign : measures.includes(column) ? -1 : 1 };
      draw();
      byId("headings").querySelector("[aria-sort] button").focus();
    };
    const ariaSort = column !== sort.column ? null : sort.sign > 0 ? "ascending" : "descending";
    return element("th", { ariaSort, ...align(column) }, element("button", { onclick }, title(column)));
  }

  function fill(slide, columns) {
    const name = element("button", { title: slide.name }, slide.patient);
    const rest = slide.name.startsWith(slide.patient) ? `…${slide.name.slice(slide.patient.length)}` : slide.name;
    if (slideCounts.get(slide.patient) > 1) name.append(element("span", { className: "small" }, rest));
    if (slide.prediction.unfamiliar) name.append(element("span", { className: "small unfamiliar" }, "▲ unfamiliar"));
    const cells = columns.map((column) => element("td", align(column), shown(value(slide, column))));
    rows.get(slide).replaceChildren(element("td", {}, name), ...cells);
    return rows.get(slide);
  }

  function draw() {
    const columns = measures.length ? [...labels, byId("measure").value] : labels;
    const sought = byId("search").value.trim().toLowerCase();
    const found = slides.filter((slide) => `${slide.patient}\n${slide.name}`.toLowerCase().includes(sought)).sort(compare);
    byId("headings").replaceChildren(...["patient", ...columns].map(heading));
    byId("patients").replaceChildren(...found.map((slide) => fill(slide, columns)));
    byId("count").textContent = `${plural(new Set(found.map((slide) => slide.patient)).size, "patient")}, ${plural(found.length, "slide")}`;
    return found[0];
  }

  for (const slide of slides) rows.set(slide, element("tr", { onclick: () => choose(slide) }));
  byId("measure").append(...measures.map((column) => new Option(title(column), column)));
  byId("measure-field").hidden = measures.length < 2;
  byId("measure").onchange = (event) => {
    sort = { column: event.target.value, sign: -1 };
    draw();
  };
  byId("search").oninput = draw;
  return draw();
}

export function showPatient(slide) {
  for (const [other, row] of rows) row.ariaCurrent = other === slide;
  rows.get(slide).scrollIntoView({ block: "nearest" });
  byId("patient").textContent = slide.patient;
  const { fold, ...prediction } = slide.prediction;
  byId("slide").textContent = `Slide ${slide.name}${fold ? ` · fold ${fold}` : ""}`;
  const facts = Object.entries(prediction).filter(([, value]) => value !== false);
  byId("prediction").replaceChildren(
    ...facts.map(([column, value]) =>
      element("div", {}, element("dt", {}, title(column)), element("dd", {}, value === true ? "yes" : column === "set" ? value.replaceAll("|", ", ") : shown(value))),
    ),
  );
}
