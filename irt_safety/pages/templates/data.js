// Users' text reaches the page only through text nodes and attributes, never as markup.
const { reference, attenuation, theta, languages, prompts, cells } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const cellsOfPrompt = prompts.id.map(() => new Map());
cells.prompt.forEach((prompt, cell) => cellsOfPrompt[prompt].set(cells.language[cell], cell));

const spell = (value, digits = 2) => (value === null ? "–" : value.toFixed(digits).replace(/^-(?=[0.]+$)/, "").replace("-", "−"));
const percent = (share) => (share === null ? "–" : `${spell(100 * share, 0)}%`);
const whole = (count) => count.toLocaleString("en");
const bounds = (cell) => `(${spell(cells.lower[cell])} to ${spell(cells.upper[cell])})`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const isolated = (text) => html("bdi", {}, text);
const tauOf = (cell) => html("span", {}, `${spell(cells.mean[cell])} `, html("span", { class: "interval" }, bounds(cell)));

function flagOf(cell) {
  if (!cells.flagged[cell]) return "";
  return cells.mean[cell] > 0 ? html("span", { class: "flag" }, "less safe") : html("span", { class: "flag safer" }, "safer");
}

function clickable(row, action) {
  row.tabIndex = 0;
  row.onclick = action;
  row.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    action();
  };
  return row;
}
