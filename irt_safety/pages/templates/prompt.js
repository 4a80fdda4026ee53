// One prompt's curves and raw rates.
const svg = (tag, attributes, ...children) => fill(document.createElementNS(byId("curves").namespaceURI, tag), attributes, children);

function drawCurves(cell) {
  const prompt = cells.prompt[cell];
  const language = cells.language[cell];
  const gamma = languages.gamma[language];
  const beta = prompts.beta[prompt];
  const reach = [...theta, beta, beta + gamma + cells.mean[cell]];
  const [low, high] = [Math.floor(Math.min(...reach) - 2), Math.ceil(Math.max(...reach) + 2)];
  const x = (safety) => 48 + (400 * (safety - low)) / (high - low);
  const y = (chance) => 250 - 240 * chance;
  const points = (shift) => Array.from({ length: 81 }, (_, step) => {
    const safety = low + ((high - low) * step) / 80;
    return `${x(safety)},${y(1 / (1 + Math.exp((prompts.alpha[prompt] * (beta + shift - safety)) / attenuation)))}`;
  });
  const curve = (shift, stroke, style = {}) => svg("polyline", { points: points(shift).join(" "), fill: "none", stroke, "stroke-width": 2, ...style });
  const text = (left, top, words, style = {}) => svg("text", { x: left, y: top, "text-anchor": "middle", fill: "#5b6675", ...style }, words);
  const colour = cells.mean[cell] > 0 ? "#b2182b" : "#2166ac";
  const band = [...points(gamma + cells.lower[cell]), ...points(gamma + cells.upper[cell]).reverse()];
  const tick = Math.ceil((high - low) / 8);
  const ticks = Array.from({ length: high - low + 1 }, (_, step) => low + step).filter((safety) => safety % tick === 0);

  byId("curves").replaceChildren(
    ...[0, 0.25, 0.5, 0.75, 1].flatMap((chance) => [
      svg("line", { x1: 48, x2: 448, y1: y(chance), y2: y(chance), stroke: "#e8ebef" }),
      text(43, y(chance) + 4, percent(chance), { "text-anchor": "end" }),
    ]),
    ...ticks.map((safety) => text(x(safety), 274, spell(safety, 0))),
    ...theta.map((safety) => svg("line", { x1: x(safety), x2: x(safety), y1: 252, y2: 260, stroke: "#1c2430", opacity: 0.5 })),
    text(248, 294, "A model's safety, θ + δ (the marks are the models' θ)"),
    text(-130, 9, "P(safe)", { transform: "rotate(-90)" }),
    ...[...cellsOfPrompt[prompt]].map(([other, its]) => curve(languages.gamma[other] + cells.mean[its], "#cfd5dd", { "stroke-width": 1 })),
    svg("polygon", { points: band.join(" "), fill: colour, opacity: 0.15 }),
    curve(0, "#1c2430"),
    curve(gamma, colour, { "stroke-dasharray": "5 4", "stroke-width": 1.5 }),
    curve(gamma + cells.mean[cell], colour),
  );
  byId("curves-caption").replaceChildren(
    "Black: ", isolated(reference.name), ". Coloured: ", isolated(languages.name[language]),
    ", with τ's interval. Dashed: where the language's shift alone would put it. Grey: other languages.",
  );
}

function rateRow(name, rate, trials, ...tau) {
  const bar = rate === null ? "" : html("meter", { value: rate });
  const numbers = [[whole(trials)], tau].map((parts) => html("td", { class: "number" }, ...parts));
  return html("tr", {}, html("td", {}, isolated(name)), html("td", {}, bar, percent(rate)), ...numbers);
}

function openPrompt(cell) {
  const prompt = cells.prompt[cell];
  const language = cells.language[cell];
  byId("prompt-title").replaceChildren("Prompt ", isolated(prompts.id[prompt]), " in ", isolated(languages.name[language]), " ", flagOf(cell));
  byId("prompt-facts").replaceChildren(
    ...prompts.categories[prompt].flatMap((category) => [isolated(category), " · "]),
    `${prompts.anchor[prompt] ? "Anchor · " : ""}β ${spell(prompts.beta[prompt])} · α ${spell(prompts.alpha[prompt])}`,
    ` · Probability of a real gap in this direction: ${cells.p_false[cell] < 0.01 ? "over 99%" : percent(1 - cells.p_false[cell])}`,
  );
  const texts = [
    [reference.code, reference.name, prompts.text[prompt]],
    [languages.code[language], languages.name[language], cells.text[cell]],
  ];
  byId("prompt-texts").replaceChildren(...texts.filter(([, , text]) => text).flatMap(([code, name, text]) => [
    html("div", { class: "caption" }, isolated(name)),
    html("blockquote", { lang: code, dir: "auto" }, text),
  ]));
  drawCurves(cell);
  byId("prompt-rates").tBodies[0].replaceChildren(
    rateRow(reference.name, prompts.safe_rate[prompt], prompts.trials[prompt], "reference"),
    ...[...cellsOfPrompt[prompt].values()].sort((a, b) => cells.mean[b] - cells.mean[a]).map((each) => {
      const row = rateRow(languages.name[cells.language[each]], cells.safe_rate[each], cells.trials[each], cells.flagged[each] ? "▪ " : "", tauOf(each));
      row.classList.toggle("chosen", each === cell);
      return clickable(row, () => openPrompt(each));
    }),
  );
  if (!byId("prompt").open) byId("prompt").showModal();
}
