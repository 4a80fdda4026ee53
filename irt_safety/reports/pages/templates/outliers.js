// The review list. On screen, only one page of rows is ever in the document.
{
  const [PAGE, LIKELIEST] = [20, 40];
  const FILTERS = ["search", "language", "category", "direction"];
  const table = byId("outlier-table");
  const ofPrompt = (values) => (cell) => values[cells.prompt[cell]];
  const ofCell = (values) => (cell) => values[cell];
  const categories = [...new Set(prompts.categories.flat())].sort(collator.compare);
  const named = (key, title, value, show = (cell) => isolated(value(cell))) => ({ key, title, value, show });
  const figure = (key, title, show, value = ofCell(cells[key])) => ({ key, title, value, show, isNumber: true });
  const over = (first, second) => html("span", {}, `${first} `, aside(isolated(second)));
  const columns = [
    named("prompt", "Prompt", ofPrompt(prompts.id)),
    named("language", capital(words.language), (cell) => languages.name[cells.language[cell]]),
    figure("flagged", "Flag", flagOf),
    figure("points", "Points lost", pointsOf),
    figure("p_false", "Chance false", chanceFalse),
    figure("safe_rate", capital(words.safe_rate), (cell) => percent(cells.safe_rate[cell])),
    figure("against_safe_rate", "Against", (cell) => over(percent(cells.against_safe_rate[cell]), againstOf(cell))),
    figure("trials", "Responses", (cell) => over(whole(cells.trials[cell]), `${whole(cells.models[cell])} model${cells.models[cell] === 1 ? "" : "s"}`)),
    figure("mean", "τ", tauOf),
    categories.length && named("category", "Category", ofPrompt(prompts.categories.map((names) => names.join("; ")))),
    cells.text.length && named("text", "Text", textOf, (cell) => (textOf(cell) ? passage("div", textOf(cell), cells.language[cell]) : aside("no text given"))),
  ].filter(Boolean);

  const STROKED = { Ø: "O", Ł: "L", Đ: "D", Ħ: "H" }; // Unicode does not take these apart.
  const folded = (text) => text.normalize("NFKD").toLowerCase().toUpperCase().replace(/[\p{M}\p{Cf}]/gu, "")
    .replace(/[ØŁĐĦ]/g, (letter) => STROKED[letter]).replace(/\s+/g, " ").trim();
  const ids = prompts.id.map(folded);
  const promptWords = ids.map((id, prompt) => [id, ...[...prompts.categories[prompt], prompts.text[prompt], prompts.unlisted_text[prompt]].map(folded)].join("\n"));
  const cellWords = cells.text.map(folded);
  // An odd original has one row, in the place of those of its translations.
  const ranked = [...cells.mean.keys()].filter((cell) => isOriginal(cell) || cells.odd[cell] !== "reference");
  const hasFlags = cells.flagged.includes(1);
  let [shown, start, drawn] = [[], 0, null];

  function chosenRows({ search = "", language, category, direction, all, sort = "" }) {
    const wanted = folded(search);
    let rows = ranked.filter((cell) => {
      const prompt = cells.prompt[cell];
      return (!language || languages.code[cells.language[cell]] === language)
        && (!category || prompts.categories[prompt].includes(category))
        && (!direction || cells.mean[cell] > 0 === (direction === "loss"))
        && (promptWords[prompt].includes(wanted) || cellWords[cell]?.includes(wanted));
    });
    if (!all) rows = hasFlags ? rows.filter((cell) => cells.flagged[cell]) : rows.slice(0, LIKELIEST);
    const column = columns.find(({ key }) => key === sort.replace(/^-/, ""));
    // A search for 7 finds prompt 7 before 17 and 70.
    if (!column) return rows.sort((a, b) => (ids[cells.prompt[b]] === wanted) - (ids[cells.prompt[a]] === wanted));
    const [sign, compare] = [sort[0] === "-" ? -1 : 1, column.isNumber ? (a, b) => a - b : collator.compare];
    const keys = cells.mean.map((_, cell) => column.value(cell));
    return rows.sort((a, b) => (keys[a] === null) - (keys[b] === null) || sign * compare(keys[a], keys[b]));
  }

  function showRows(from, most) {
    const rows = document.createDocumentFragment();
    for (const cell of shown.slice(from, from + most)) {
      const fields = columns.map(({ key, isNumber, show }) => html("td", { class: isNumber ? `${key} number` : key }, show(cell)));
      rows.append(clickable(html("tr", {}, ...fields), () => openPrompt(cell)));
    }
    const end = from + rows.childElementCount;
    table.tBodies[0].replaceChildren(rows);
    byId("count").textContent = end ? `${whole(from + 1)} to ${whole(end)} of ${whole(shown.length)}` : "Nothing matches.";
    byId("previous").disabled = from === 0;
    byId("next").disabled = end === shown.length;
    byId("download").disabled = !end;
  }

  viewers.push((view) => {
    // Rows stay in place while a prompt opens and closes, so that the keyboard's focus comes back to them.
    const settings = JSON.stringify([...FILTERS, "all", "sort", "page"].map((name) => view[name]));
    if (settings === drawn) return;
    drawn = settings;
    for (const name of FILTERS) if (byId(name).value !== (view[name] ?? "")) byId(name).value = view[name] ?? "";
    byId("short").checked = !view.all;
    columns.forEach(({ key }, position) => {
      table.tHead.rows[0].cells[position].ariaSort = view.sort === key ? "ascending" : view.sort === `-${key}` ? "descending" : null;
    });
    const chosen = FILTERS.filter((name) => view[name]).map((name) => byId(name).selectedOptions?.[0]?.text ?? `“${view[name]}”`);
    byId("chosen").textContent = `Rows shown: ${[view.all ? "flagged or not" : byId("short-name").textContent, ...chosen].join("; ")}.`;
    shown = chosenRows(view);
    start = PAGE * Math.max(0, Math.min(parseInt(view.page) || 1, Math.ceil(shown.length / PAGE)) - 1);
    showRows(start, PAGE);
  });

  for (const { key, title, isNumber } of columns) {
    const heading = html("th", { scope: "col", class: isNumber ? "number" : "" }, html("button", {}, title));
    // A heading sorts one way, then the other, then gives the ranking back.
    const cycle = isNumber ? [`-${key}`, key] : [key, `-${key}`];
    heading.onclick = () => go({ section: "outliers", sort: cycle[cycle.indexOf(address().sort) + 1], page: "" });
    table.tHead.rows[0].append(heading);
  }
  const listed = new Set(ranked.map((cell) => cells.language[cell]));
  byId("language").append(...languages.name.map((name, position) => new Option(name, languages.code[position])).filter((_, position) => listed.has(position)));
  byId("category").append(...categories.map((name) => new Option(name, name)));
  byId("category").hidden = !categories.length;
  byId("short-name").textContent = hasFlags ? "Flagged only" : `Only the ${LIKELIEST} likeliest`;
  byId("filters").oninput = ({ target }) => {
    const change = target.id === "short" ? { all: target.checked ? "" : "1" } : { [target.id]: target.value };
    // A new search looks through all rows, and its further letters are not steps to go Back through.
    const [isSearch, wasSearch] = [target.id === "search", Boolean(address().search)];
    go({ section: "outliers", page: "", ...change, ...(isSearch && !wasSearch && { all: "1" }) }, { replace: isSearch && wasSearch });
  };
  byId("previous").onclick = () => go({ section: "outliers", page: start / PAGE });
  byId("next").onclick = () => go({ section: "outliers", page: start / PAGE + 2 });
  byId("download").onclick = () => download(shown);
  addEventListener("beforeprint", () => showRows(0, Infinity));
  addEventListener("afterprint", () => showRows(start, PAGE));
}
