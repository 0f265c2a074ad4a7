// Draws the plots, and shows the model that the reader selects. Every figure is already in the page.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

const INK = "#1c2430";
const AXIS = { gridcolor: "#edf0f3", linecolor: "#b6bec9", zeroline: false, automargin: true, fixedrange: true, nticks: 5, showline: true, ticklabelstandoff: 3, title: { standoff: 8, font: { size: 13 } } };
const LOOK = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: INK },
  colorway: ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"],
  xaxis: AXIS,
  yaxis: AXIS,
  legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
  hovermode: "closest",
  hoverlabel: { bgcolor: "white", font: { color: INK }, align: "left" },
  margin: { l: 8, r: 12, t: 8, b: 8 },
};
const CONFIG = { displayModeBar: false, responsive: true };

// A hidden plot has no size, so each is drawn when it comes into view.
function draw(selector = ".plot") {
  for (const plot of all(selector).filter((plot) => !plot.data && plot.checkVisibility())) {
    const { data, layout } = JSON.parse(plot.dataset.plot);
    Plotly.newPlot(plot, data, { ...layout, template: { layout: LOOK } }, CONFIG);
    plot.on("plotly_click", ({ points }) => points[0].customdata === undefined || select(points[0].customdata, plot));
  }
}

const models = document.querySelector("#models");
const form = document.querySelector("#limits");
const sliders = all("#limits input");
const explorer = document.querySelector("#explorer .plot");
// [trial, its upper limits...], the most useful first: as in `hpo export`, the first within the limits is taken.
const choices = form ? JSON.parse(form.dataset.choices) : [];
const limits = () => sliders.map((slider) => (slider.value === slider.max ? Infinity : slider.valueAsNumber));
// Limits are held against 1 less an impact ratio, and the ratio is shown. This turns either into the other.
const turned = (value, axis) => ("origin" in sliders[axis].dataset ? sliders[axis].dataset.origin - value : value);

function show(trial, outcome = "") {
  for (const model of all("#models article")) model.hidden = model.dataset.trial !== String(trial);
  draw();
  if (!form) return;
  const within = limits();
  all("output", form).forEach((output, i) => (output.value = within[i] < Infinity ? turned(within[i], i).toFixed(sliders[i].dataset.digits) : "no limit"));
  document.querySelector("#outcome").textContent = outcome;
  const { x, y, customdata } = explorer.data[0];
  const opacity = x.map((_, i) => (within.every((limit, axis) => turned([x, y][axis][i], axis) <= limit) ? 1 : 0.2));
  const at = customdata.indexOf(trial);
  const ring = { type: "circle", xsizemode: "pixel", ysizemode: "pixel", xanchor: x[at], yanchor: y[at], x0: -11, x1: 11, y0: -11, y1: 11, line: { color: INK, width: 2 } };
  const lines = within.flatMap((limit, axis) => {
    const [along, across] = axis ? "yx" : "xy";
    const ends = { [`${along}0`]: turned(limit, axis), [`${along}1`]: turned(limit, axis), [`${across}0`]: 0, [`${across}1`]: 1, [`${across}ref`]: "paper" };
    return limit < Infinity ? [{ ...ends, type: "line", line: { color: "#08649c", width: 1.5 } }] : [];
  });
  Plotly.update(explorer, { "marker.opacity": [opacity] }, { shapes: at < 0 ? lines : [...lines, ring] });
}

function select(trial, from) {
  if (from) models.classList.add("chosen");
  for (const slider of sliders) slider.value = slider.max;
  show(trial);
  if (from && from !== explorer) models.scrollIntoView();
}

sliders.forEach((slider, axis) => {
  const values = choices.map((choice) => choice[axis + 1]);
  const digits = Math.max(0, 3 - Math.max(0, Math.ceil(Math.log10(Math.max(...values)))));
  const steps = (round, value, more) => ((round(value * 10 ** digits) + more) / 10 ** digits).toFixed(digits);
  Object.assign(slider, { step: 10 ** -digits, min: steps(Math.floor, Math.min(...values), 0), max: steps(Math.ceil, Math.max(...values), 1) });
  slider.dataset.digits = digits;
  slider.oninput = () => {
    models.classList.add("chosen");
    const within = limits();
    const [trial] = choices.find(([, ...upper]) => upper.every((value, i) => value <= within[i])) ?? [];
    show(trial, trial === undefined ? "No model meets these limits." : `Trial ${trial} is the most useful within these limits.`);
  };
});
for (const row of all(".selects tbody tr")) {
  row.tabIndex = 0;
  row.onclick = () => select(Number(row.cells[0].textContent), row);
  row.onkeydown = ({ key }) => key === "Enter" && row.click();
}
for (const fold of all("details")) fold.ontoggle = () => draw();

// Paper gets every section, with each plot scaled to its width.
addEventListener("beforeprint", () => {
  const closed = all("details:not([open])");
  for (const fold of closed) fold.open = true;
  draw(".plot:not(.cube)");
  for (const svg of all(".main-svg")) {
    const [width, height] = ["width", "height"].map((side) => svg.getAttribute(side));
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    svg.closest(".plot").style.setProperty("--shape", width / height);
  }
  addEventListener("afterprint", () => {
    for (const fold of closed) fold.open = false;
    for (const svg of all(".main-svg")) svg.removeAttribute("viewBox");
  }, { once: true });
});

select(Number(document.querySelector("#models article")?.dataset.trial));
