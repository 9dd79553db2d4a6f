import { showLayers } from "./layers.js";
import { byId, load, note } from "./page.js";
import { listPatients, showPatient } from "./patients.js";
import { Zoom } from "./zoom.js";

addEventListener("unhandledrejection", (event) => note(event.reason.message));
const study = await load("study");
document.title = `${study.title} · Coverslip`;
byId("study").textContent = study.title;
const first = listPatients(study.slides, (slide) => (location.hash = encodeURIComponent(slide.name)));
const chosen = () => study.slides.find((slide) => `#${encodeURIComponent(slide.name)}` === location.hash) ?? first;
let zoom, turns = 0;

async function open() {
  const slide = chosen(), turn = ++turns;
  const address = `editions/${study.edition}/slides/${study.slides.indexOf(slide)}`;
  showPatient(slide);
  // No patient's name may stand over another's slide, even while the new one loads.
  zoom?.remove();
  for (const id of ["layers", "notes"]) byId(id).replaceChildren();
  const scene = await load(address);
  if (turn !== turns) return;
  scene.notes.forEach(note);
  zoom = new Zoom(scene, address);
  showLayers(scene, address, zoom);
}

addEventListener("hashchange", open);
if (first) open();
else note("These results hold no slides.");
