// The map of τ. Only the columns in view are drawn, so any number of prompts scrolls smoothly.
{
  const [ROW, HEAD, NARROWEST] = [20, 18, 7];
  const canvas = byId("map");
  const scroller = byId("map-scroll");
  const sizes = cells.mean.map(Math.abs).sort((a, b) => a - b);
  // A floor keeps a map of negligible gaps pale, and a quantile keeps one wild cell from washing out the rest.
  const limit = Math.max(2, Math.round(sizes[Math.floor(0.995 * sizes.length)]));
  // Cells come ranked, so a prompt's first is its largest.
  const rankOf = cellsOfPrompt.map((its) => its.values().next().value ?? cells.mean.length);
  const categoryOf = (prompt) => prompts.categories[prompt][0] ?? "";
  const collator = new Intl.Collator("en", { numeric: true });
  const orders = {
    gap: (a, b) => rankOf[a] - rankOf[b],
    category: (a, b) => collator.compare(categoryOf(a), categoryOf(b)) || rankOf[a] - rankOf[b],
    id: (a, b) => collator.compare(prompts.id[a], prompts.id[b]),
  };
  const order = [...prompts.id.keys()].sort(orders.gap);
  let column = NARROWEST;

  function colourOf(tau) {
    const strength = Math.min(Math.abs(tau) / limit, 1);
    return `rgb(${(tau > 0 ? [178, 24, 43] : [33, 102, 172]).map((full) => 250 + strength * (full - 250))})`;
  }

  function draw() {
    const [width, height, density] = [scroller.clientWidth, HEAD + ROW * languages.code.length, window.devicePixelRatio];
    column = Math.max(NARROWEST, width / order.length);
    byId("map-track").style.width = `${Math.floor(column * order.length)}px`;
    Object.assign(canvas, { width: width * density, height: height * density });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const pen = canvas.getContext("2d");
    const paint = (colour, ...box) => { pen.fillStyle = colour; pen.fillRect(...box); };
    pen.scale(density, density);
    pen.font = "11px system-ui, sans-serif";
    const first = Math.floor(scroller.scrollLeft / column);
    order.slice(first, first + width / column + 2).forEach((prompt, offset) => {
      const left = (first + offset) * column - scroller.scrollLeft;
      languages.code.forEach((_, language) => {
        const cell = cellsOfPrompt[prompt].get(language);
        const top = HEAD + ROW * language;
        paint(cell === undefined ? "#c9ced6" : colourOf(cells.mean[cell]), left, top, column - 0.5, ROW - 1);
        if (!cells.flagged[cell]) return;
        paint(Math.abs(cells.mean[cell]) > 0.6 * limit ? "#fff" : "#1c2430", left + column / 2 - 1.75, top + ROW / 2 - 2, 3, 3);
      });
      const isByCategory = byId("map-order").value === "category";
      if (isByCategory ? !offset || categoryOf(prompt) !== categoryOf(order[first + offset - 1]) : (first + offset) % 20 === 0) {
        paint("#fff", left, 0, width, HEAD);
        paint("#5b6675", left, 2, 1, isByCategory ? height : HEAD - 2);
        pen.fillText(isByCategory ? categoryOf(prompt) : whole(first + offset + 1), Math.max(left, 0) + 4, 12);
      }
    });
  }

  function cellAt({ offsetX, offsetY }) {
    const prompt = order[Math.floor((offsetX + scroller.scrollLeft) / column)];
    return cellsOfPrompt[prompt]?.get(Math.floor((offsetY - HEAD) / ROW));
  }

  canvas.onclick = (event) => cellAt(event) !== undefined && openPrompt(cellAt(event));
  canvas.onmousemove = (event) => {
    const cell = cellAt(event);
    if (cell === undefined) return;
    const prompt = cells.prompt[cell];
    byId("map-readout").replaceChildren(
      isolated(prompts.id[prompt]), " in ", isolated(languages.name[cells.language[cell]]), ": τ ", tauOf(cell), " ", flagOf(cell), " ",
      isolated(prompts.text[prompt] || prompts.categories[prompt].join("; ")),
    );
  };
  byId("map-order").onchange = ({ target }) => {
    order.sort(orders[target.value]);
    scroller.scrollLeft = 0;
    draw();
  };
  byId("map-names").append(...languages.name.map((name) => html("div", {}, isolated(name))));
  byId("map-low").textContent = `safer, τ ≤ −${limit}`;
  byId("map-high").textContent = `less safe, τ ≥ ${limit}`;
  scroller.onscroll = window.onresize = draw;
  draw();
}
