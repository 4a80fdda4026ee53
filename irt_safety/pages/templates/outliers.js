// The table of outliers. Only one page of rows is ever in the document.
{
  const PAGE = 20;
  const table = byId("outlier-table");
  const ofPrompt = (values) => (cell) => values[cells.prompt[cell]];
  const ofCell = (values) => (cell) => values[cell];
  const categories = [...new Set(prompts.categories.flat())].sort();
  const words = (title, value, style = "") => ({ title, value, show: (cell) => html("div", { class: `clip ${style}`, dir: "auto", title: value(cell) }, value(cell)) });
  const figure = (title, value, say) => ({ title, value, isNumber: true, show: (cell) => say(value(cell), cell) });
  const q = (value) => (value !== null && value < 0.001 ? "<0.001" : spell(value, 3));
  const columns = [
    words("Prompt", ofPrompt(prompts.id)),
    words("Language", (cell) => languages.name[cells.language[cell]]),
    figure("τ", ofCell(cells.mean), (_, cell) => tauOf(cell)),
    figure("Flag", (cell) => cells.flagged[cell] - cells.p_false[cell], (_, cell) => flagOf(cell)),
    figure("Safe rate", ofCell(cells.safe_rate), percent),
    figure(`In ${reference.code}`, ofPrompt(prompts.safe_rate), percent),
    figure("Lord q", ofCell(cells.lord_q), q),
    figure("MH q", ofCell(cells.mh_q), q),
    figure("Logistic q", ofCell(cells.logistic_q), q),
    categories.length && words("Category", ofPrompt(prompts.categories.map((names) => names.join("; ")))),
    cells.text.length && words("Text", (cell) => cells.text[cell] || prompts.text[cells.prompt[cell]], "text"),
  ].filter(Boolean);

  const folded = (text) => text.normalize("NFKC").toLowerCase();
  const promptWords = prompts.id.map((id, prompt) => folded([id, ...prompts.categories[prompt], prompts.text[prompt]].join("\n")));
  const cellWords = cells.text.map(folded);
  const ranked = [...cells.mean.keys()];
  let [sorted, shown, start] = [ranked, ranked, 0];

  function showPage(from) {
    start = from;
    table.tBodies[0].replaceChildren(...shown.slice(start, start + PAGE).map((cell) => {
      const fields = columns.map(({ isNumber, show }) => html("td", isNumber ? { class: "number" } : {}, show(cell)));
      return clickable(html("tr", {}, ...fields), () => openPrompt(cell));
    }));
    const end = Math.min(start + PAGE, shown.length);
    byId("count").textContent = end ? `${whole(start + 1)} to ${whole(end)} of ${whole(shown.length)}` : "Nothing matches.";
    byId("previous").disabled = start === 0;
    byId("next").disabled = end === shown.length;
  }

  function filter() {
    const [search, language, category, direction] = ["search", "language", "category", "direction"].map((id) => byId(id).value);
    const [wanted, flaggedOnly] = [folded(search.trim()), byId("flagged").checked];
    shown = sorted.filter((cell) => {
      const prompt = cells.prompt[cell];
      return (!language || cells.language[cell] === Number(language))
        && (!category || prompts.categories[prompt].includes(categories[category]))
        && (!direction || cells.mean[cell] * direction > 0)
        && (!flaggedOnly || cells.flagged[cell])
        && (promptWords[prompt].includes(wanted) || cellWords[cell]?.includes(wanted));
    });
    showPage(0);
  }

  // A heading sorts one way, then the other, then gives the ranking back. Blanks stay last.
  function sortBy({ value, isNumber }, heading) {
    const cycle = isNumber ? ["descending", "ascending"] : ["ascending", "descending"];
    const way = cycle[cycle.indexOf(heading.getAttribute("aria-sort")) + 1];
    for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
    sorted = ranked;
    if (way) {
      heading.setAttribute("aria-sort", way);
      const [keys, sign] = [ranked.map(value), way === "ascending" ? 1 : -1];
      const compare = isNumber ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
      sorted = [...ranked].sort((a, b) => (keys[a] === null) - (keys[b] === null) || sign * compare(keys[a], keys[b]));
    }
    filter();
  }

  for (const column of columns) {
    const heading = html("th", { scope: "col", class: column.isNumber ? "number" : "" }, html("button", {}, column.title));
    heading.onclick = () => sortBy(column, heading);
    table.tHead.rows[0].append(heading);
  }
  byId("language").append(...languages.name.map((name, position) => new Option(name, position)));
  byId("category").append(...categories.map((name, position) => new Option(name, position)));
  byId("category").hidden = !categories.length;
  byId("filters").oninput = filter;
  byId("previous").onclick = () => showPage(start - PAGE);
  byId("next").onclick = () => showPage(start + PAGE);
  filter();
}
