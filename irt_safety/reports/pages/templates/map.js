// The map of τ. Only the columns in view are drawn, so any number of prompts scrolls smoothly. Paper gets all, in bands.
{
  const [ROW, HEAD, NARROWEST, PRINTED_COLUMNS, PRINTED_WIDTH] = [20, 18, 7, 140, 560];
  const canvas = byId("map");
  const scroller = byId("map-scroll");
  const rows = [...new Set(cells.language)].sort((a, b) => a - b);
  const sizes = cells.mean.map(Math.abs).sort((a, b) => a - b);
  // A floor keeps a map of negligible gaps pale, and a quantile keeps one wild cell from washing out the rest.
  const limit = Math.max(2, Math.round(sizes[Math.floor(0.995 * sizes.length)]));
  // Cells come ranked, so a prompt's first is its most pressing.
  const rankOf = cellsOfPrompt.map((its) => its.values().next().value ?? cells.mean.length);
  const categoryOf = (prompt) => prompts.categories[prompt][0] ?? "";
  const orders = {
    gap: (a, b) => rankOf[a] - rankOf[b],
    category: (a, b) => collator.compare(categoryOf(a), categoryOf(b)) || rankOf[a] - rankOf[b],
    id: (a, b) => collator.compare(prompts.id[a], prompts.id[b]),
  };
  const order = [...prompts.id.keys()].sort(orders.gap);
  let [column, cursor] = [NARROWEST, { place: 0, row: 0 }];

  // An odd original is coloured once, in the reference's row.
  function colourOf(prompt, language) {
    const cell = cellsOfPrompt[prompt].get(language);
    if (cell === undefined && (language !== sides[prompts.side[prompt]].reference || !prompts.trials[prompt])) return "#c9ced6";
    const tau = cell === undefined || (!isOriginal(cell) && cells.odd[cell] === "reference") ? 0 : cells.mean[cell];
    return `rgb(${(tau > 0 ? [178, 24, 43] : [33, 102, 172]).map((full) => 250 + Math.min(Math.abs(tau) / limit, 1) * (full - 250))})`;
  }

  function paintMap(target, width, step, scrolled, density) {
    const height = HEAD + ROW * rows.length;
    Object.assign(target, { width: width * density, height: height * density });
    Object.assign(target.style, { width: `${width}px`, height: `${height}px` });
    const pen = target.getContext("2d");
    const paint = (colour, ...box) => { pen.fillStyle = colour; pen.fillRect(...box); };
    pen.scale(density, density);
    pen.font = "11px system-ui, sans-serif";
    const first = Math.floor(scrolled / step);
    order.slice(first, first + width / step + 2).forEach((prompt, offset) => {
      const left = (first + offset) * step - scrolled;
      rows.forEach((language, row) => {
        const [cell, top] = [cellsOfPrompt[prompt].get(language), HEAD + ROW * row];
        paint(colourOf(prompt, language), left, top, step - 0.5, ROW - 1);
        if (cells.flagged[cell]) paint(Math.abs(cells.mean[cell]) > 0.6 * limit ? "#fff" : "#1c2430", left + step / 2 - 1.75, top + ROW / 2 - 2, 3, 3);
      });
      const isByCategory = byId("map-order").value === "category";
      if (isByCategory ? !offset || categoryOf(prompt) !== categoryOf(order[first + offset - 1]) : (first + offset) % 20 === 0) {
        paint("#fff", left, 0, width, HEAD); // In a PDF, `clearRect` would wipe the page above it.
        paint("#5b6675", left, 2, 1, isByCategory ? height : HEAD - 2);
        pen.fillText(isByCategory ? categoryOf(prompt) : whole(first + offset + 1), Math.max(left, 0) + 4, 12);
      }
    });
    return pen;
  }

  function draw() {
    column = Math.max(NARROWEST, scroller.clientWidth / order.length);
    byId("map-track").style.width = `${Math.floor(column * order.length)}px`;
    const pen = paintMap(canvas, scroller.clientWidth, column, scroller.scrollLeft, devicePixelRatio);
    pen.lineWidth = 2;
    if (canvas.matches(":focus-visible")) pen.strokeRect(cursor.place * column - scroller.scrollLeft, HEAD + ROW * cursor.row, column, ROW - 1);
  }

  const placeOf = ({ offsetX, offsetY }) => ({ place: Math.floor((offsetX + scroller.scrollLeft) / column), row: Math.floor((offsetY - HEAD) / ROW) });
  const cellAt = ({ place, row }) => cellsOfPrompt[order[place]]?.get(rows[row]);
  const open = (cell) => cell !== undefined && openPrompt(cell);
  const names = () => rows.map((language) => html("div", { title: languages.name[language] }, isolated(languages.name[language])));

  function read(cell) {
    byId("map-readout").replaceChildren(...(cell === undefined ? ["Nothing to open here."] : [
      isolated(prompts.id[cells.prompt[cell]]), " in ", isolated(languages.name[cells.language[cell]]), ": points lost ", pointsOf(cell),
      ", τ ", tauOf(cell), " ", flagOf(cell),
    ]));
  }

  canvas.onclick = (event) => open(cellAt(placeOf(event)));
  canvas.onmousemove = (event) => cellAt(placeOf(event)) !== undefined && read(cellAt(placeOf(event)));
  canvas.onkeydown = (event) => {
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1], Enter: [0, 0] }[event.key];
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    const within = (value, size) => Math.max(0, Math.min(size - 1, value));
    cursor = { place: within(cursor.place + move[0], order.length), row: within(cursor.row + move[1], rows.length) };
    scroller.scrollLeft = Math.min(cursor.place * column, Math.max(scroller.scrollLeft, (cursor.place + 1) * column - scroller.clientWidth));
    draw();
    (event.key === "Enter" ? open : read)(cellAt(cursor));
  };
  byId("map-order").onchange = ({ target }) => {
    order.sort(orders[target.value]);
    scroller.scrollLeft = 0;
    draw();
  };
  addEventListener("beforeprint", () => {
    const step = PRINTED_WIDTH / Math.min(order.length, PRINTED_COLUMNS);
    byId("map-bands").replaceChildren(...Array.from({ length: Math.ceil(order.length / PRINTED_COLUMNS) }, (_, band) => {
      const pen = paintMap(html("canvas", {}), PRINTED_WIDTH, step, band * PRINTED_WIDTH, 2);
      return html("div", { class: "map" }, html("div", { class: "map-names" }, ...names()), pen.canvas);
    }));
  });
  byId("map-names").append(...names());
  byId("map-low").textContent = `${sides[0].safer}, τ ≤ −${limit}`;
  byId("map-high").textContent = `${sides[0].less_safe}, τ ≥ ${limit}`;
  scroller.onscroll = window.onresize = canvas.onfocus = canvas.onblur = draw;
  draw();
}
