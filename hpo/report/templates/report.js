// The page holds every model's figures. This shows those of the model that the address names.
const all = (selector) => [...document.querySelectorAll(selector)];
let focused;
addEventListener("focusin", (event) => (focused = event.target));

function show() {
  const target = document.getElementById(location.hash.slice(1));
  const { model } = (target?.closest("[data-model]") ?? document.querySelector("[data-model]")).dataset;
  for (const part of all("[data-model]")) part.hidden = part.dataset.model !== model;
  target?.scrollIntoView();
  // From a dot of the first screen, Tab goes on to the next dot.
  (focused?.closest("#overview") ? focused : target)?.focus({ preventScroll: true });
}

// As in `hpo export`: of the choices, which are in order of utility, the first that exceeds the limits least.
function choose() {
  const inputs = all("#choose input");
  const over = (figures) => JSON.parse(figures).map((figure, i) => Math.max(0, inputs[i].dataset.sign * (figure - inputs[i].valueAsNumber)) || 0);
  const excess = (choice) => over(choice.dataset.held).reduce((sum, each) => sum + each);
  const best = all(".choice").reduce((best, choice) => (excess(choice) < excess(best) ? choice : best));
  const valid = inputs.every((input) => input.validity.valid);
  for (const choice of all(".choice")) choice.hidden = !valid || choice !== best;

  const { trial, test } = best.dataset;
  const missed = inputs.filter((_, i) => valid && over(test)[i]).map((input) => input.dataset.name);
  const outcome = document.querySelector("#outcome");
  if (!valid) outcome.textContent = "Write each limit as a share, such as 0.05 for 5%.";
  else if (inputs.every((input) => !input.value)) outcome.textContent = `With no limits, trial ${trial} is the most useful on validation rows.`;
  else if (excess(best)) outcome.textContent = `No model meets these limits on validation rows. The nearest is trial ${trial}.`;
  else outcome.textContent = `Trial ${trial} is the most useful that meets these limits on validation rows.`;
  if (missed.length) outcome.textContent += ` On test rows it misses the limit on the ${missed.join(" and the ")}.`;
  outcome.className = !valid || excess(best) || missed.length ? "warning" : "";
}

addEventListener("hashchange", show);
show();
if (document.querySelector("#choose")) {
  addEventListener("input", choose);
  choose();
}
