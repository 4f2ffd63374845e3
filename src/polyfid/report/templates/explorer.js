const STEPS = 200;
const TRACE_POINTS = 25;
const fields = [];
const tracks = [];
const precisions = [];
let pendingFrame;

function connect(control) {
  const { low, high, values, digits } = JSON.parse(control.dataset.scale);
  const field = control.querySelector("select, [type=number]");
  const slider = control.querySelector("[type=range]");
  fields[control.dataset.position] = field;
  precisions[control.dataset.position] = values ? 17 : Math.max(digits, 6);
  field.addEventListener("input", update);
  if (!slider) return;
  const shares = Array.from({ length: TRACE_POINTS }, (_, i) => i / (TRACE_POINTS - 1));
  const places = shares.map((share) => (values ? values[Math.round(share * (values.length - 1))] : low + share * (high - low)));
  tracks.push({ control, slider, shares, places });
  slider.max = values ? values.length - 1 : STEPS;
  slider.disabled = values ? values.length < 2 : low === high;
  const follow = () => {
    const value = Number(field.value);
    slider.value = values ? values.filter((each) => each < value).length : (STEPS * (value - low)) / (high - low);
  };
  slider.addEventListener("input", () => {
    const place = slider.valueAsNumber;
    field.value = values ? values[place] : Number((low + ((high - low) * place) / STEPS).toPrecision(digits));
    update();
  });
  field.addEventListener("input", follow);
  follow();
}

function drawCurve(svg, { grid, band }, values) {
  const heights = [...band.flat(), ...values];
  const low = Math.min(...heights);
  const span = Math.max(...heights) - low || 1;
  const width = grid[grid.length - 1] - grid[0] || 1;
  const line = (series) => series.map((y, i) => `${(grid[i] - grid[0]) / width},${0.95 - (0.9 * (y - low)) / span}`);
  const outline = [...line(band.map((ends) => ends[0])), ...line(band.map((ends) => ends[1])).reverse()];
  svg.querySelector("polygon").setAttribute("points", outline.join(" "));
  svg.querySelector("polyline").setAttribute("points", line(values).join(" "));
}

function drawTraces(point) {
  const chosen = Number(document.querySelector("[name=traced]:checked").value);
  const lengths = displays.map((display) => (display.grid ? display.grid.length : 1));
  const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
  const start = sum(lengths.slice(0, chosen));
  const height = (at) => sum(model.predict(at).slice(start, start + lengths[chosen]));
  const open = tracks.filter(({ control }) => !control.closest("details:not([open])"));
  const traces = open.map(({ control, places }) =>
    places.map((place) => height(point.map((value, j) => (j === Number(control.dataset.position) ? place : value)))),
  );
  const here = height(point);
  const heights = [here, ...traces.flat()];
  if (!heights.every(Number.isFinite)) return;
  const low = Math.min(...heights);
  const span = Math.max(...heights) - low;
  const y = (value) => (span > 1e-12 * Math.abs(low) ? 1 - (value - low) / span : 0.5);
  open.forEach(({ control, slider, shares }, k) => {
    control.querySelector("polyline").setAttribute("points", shares.map((x, i) => `${x},${y(traces[k][i])}`).join(" "));
    const x = slider.valueAsNumber / (Number(slider.max) || 1);
    for (const [name, value] of Object.entries({ x1: x, x2: x, y1: y(here), y2: 1.3 })) {
      control.querySelector("line").setAttribute(name, value);
    }
  });
}

function update() {
  const point = fields.map((field) => parseFloat(field.value));
  const predicted = point.every(Number.isFinite) ? Array.from(model.predict(point)) : [NaN];
  const known = predicted.every(Number.isFinite);
  document.querySelectorAll(".prediction").forEach((element, place) => {
    const display = displays[place];
    const values = predicted.splice(0, display.grid ? display.grid.length : 1);
    const output = element.querySelector("output");
    const text = (value) => value.toPrecision(display.digits);
    output.dataset.values = JSON.stringify(values);
    if (!known) output.textContent = "no prediction";
    else if (!display.grid) output.textContent = text(values[0]) + display.unit;
    else {
      output.textContent = `${text(Math.min(...values))} to ${text(Math.max(...values))}${display.unit}`;
      drawCurve(element.querySelector("svg"), display, values);
    }
  });
  cancelAnimationFrame(pendingFrame);
  if (known) pendingFrame = requestAnimationFrame(() => drawTraces(point));
  const outside = model.outside(point);
  const names = model.inputs.filter((_, j) => outside[j] && Number.isFinite(point[j])).map((input) => input.name);
  document.getElementById("outside").textContent = names.length ? `Far outside the runs: ${names.join(", ")}.` : "";
}

const markers = [...document.querySelectorAll("figure [id^=design-]")];
const rowOf = (marker) => Number(marker.id.split("-")[1]);

function choose(row) {
  for (const [position, value] of Object.entries(designs[row])) {
    const field = fields[position];
    field.value = Number.isInteger(value) ? value : Number(value.toPrecision(precisions[position]));
    field.dispatchEvent(new Event("input"));
  }
  markers.forEach((marker) => marker.classList.toggle("chosen", rowOf(marker) === row));
}

function offer(marker) {
  marker.setAttribute("tabindex", 0);
  marker.setAttribute("role", "button");
  marker.setAttribute("aria-label", `Design ${rowOf(marker) + 1} of the front`);
  marker.addEventListener("keydown", (event) => event.key === "Enter" && choose(rowOf(marker)));
}

// A click anywhere in a plot takes the nearest design, as the dots are small and may overlap.
function pick(event) {
  const distance = (marker) => {
    const { x, y, width, height } = marker.querySelector("use").getBoundingClientRect();
    return Math.hypot(x + width / 2 - event.clientX, y + height / 2 - event.clientY);
  };
  const own = markers.filter((marker) => event.currentTarget.contains(marker));
  choose(rowOf(own.reduce((best, marker) => (distance(marker) < distance(best) ? marker : best))));
}

document.querySelectorAll(".control").forEach(connect);
markers.forEach(offer);
new Set(markers.map((marker) => marker.closest("svg"))).forEach((plot) => plot.addEventListener("click", pick));
document.getElementById("predictions").addEventListener("change", update);
document.querySelector("details")?.addEventListener("toggle", update);
update();
