// Rows of the review list as CSV, escaped as `output.escape_formula` does it.
function csvField(value) {
  if (typeof value !== "string") return value ?? "";
  const isFormula = /^'*(\s*[=+\-@]|[\t\r])/.test(value) && !/^[+-]?\d+(\.\d+)?([eE][+-]?\d+)?$/.test(value);
  return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function download(rows) {
  const numbers = ["points", "points_lower", "points_upper", "p_false", "safe_rate", "against_safe_rate", "trials", "models", "mean", "lower", "upper", "lord_q", "mh_q", "logistic_q"];
  const columns = {
    prompt_id: (cell) => prompts.id[cells.prompt[cell]],
    language: (cell) => languages.code[cells.language[cell]],
    flagged: (cell) => Boolean(cells.flagged[cell]),
    odd: (cell) => cells.odd[cell],
    against: (cell) => (cells.against_reference[cell] ? languages.code[sideOf(cell).reference] : "other versions"),
    ...Object.fromEntries(numbers.map((name) => [name, (cell) => cells[name][cell]])),
    category: (cell) => prompts.categories[cells.prompt[cell]].join("; "),
    text: textOf,
    reference_text: (cell) => prompts.text[cells.prompt[cell]],
  };
  const lines = [Object.keys(columns), ...rows.map((cell) => Object.values(columns).map((value) => csvField(value(cell))))];
  // Without the byte-order mark, Excel does not read UTF-8.
  const file = new Blob(["\ufeff", ...lines.map((line) => `${line.join(",")}\r\n`)], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(file), download: "outliers.csv" }).click();
}
