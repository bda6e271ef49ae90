// Sorting and search cover all variants, but the DOM gets only ROWS_PER_PAGE rows at a time.
const ROWS_PER_PAGE = 200;
const allRows = data.functions.flatMap((owner) => owner.variants.map((variant) => {
  const row = { ...variant, owner, name: owner.name, place: getBaseName(owner.place) };
  const names = [owner.name, owner.sourceName, owner.symbol, variant.symbol].map((name) => name.toLowerCase());
  const searchable = [...names, owner.place, row.target, row.state, ...row.marks, row.reason];
  return { ...row, names, text: searchable.join(" ").toLowerCase(), plottedGain: row.isIncorrect ? 0 : row.gain };
}));
// A clone that passed after a retry is both kept and among the failed checks.
const hasState = (row, state) => row.state === state || (state === FAILED_CHECK && row.hasFailure);
const presentStates = data.states.filter((state) => allRows.some((row) => hasState(row, state)));
const headings = [...getElement("variants").tHead.rows[0].cells];
const tableBody = getElement("variants").tBodies[0];
const chart = new Chart(getElement("chart"), getElement("chart-caption"), selectArea);
const isNumeric = (key) => key === "gain" || key === "bytes";
let matchingRows = [], renderedState;

const renderGain = (row) =>
  row.measured ? [formatPercent(row.gain), createHtml("div", {}, `measured ${row.measured}`)] : formatPercent(row.gain);

function renderRow(row) {
  const button = createHtml("button", {}, row.name);
  // Focus `button` first, since closing the dialog restores the previous focus.
  const openDetail = () => {
    button.focus({ preventScroll: true });
    openRow(row);
  };
  return createHtml("tr", { onclick: openDetail, class: row.isIncorrect ? "incorrect" : "" },
    createHtml("td", {}, button),
    createHtml("td", { class: "faint", title: row.owner.place }, row.place),
    [row.target, renderVerdict(row), renderGain(row), formatNumber(row.bytes), renderReason(row)]
      .map((cell) => createHtml("td", {}, cell)));
}

function showMoreRows() {
  const visible = tableBody.rows.length;
  tableBody.append(...matchingRows.slice(visible, visible + ROWS_PER_PAGE).map(renderRow));
  getElement("more").hidden = tableBody.rows.length === matchingRows.length;
}

// Focus the row of `variant`, or the search box if the filters exclude that row.
function focusRow(owner, variant) {
  const index = matchingRows.findIndex((row) => row.owner === owner && row.key === variant?.key);
  if (index < 0) return getElement("search").focus();
  while (tableBody.rows.length <= index) showMoreRows();
  tableBody.rows[index].querySelector("button").focus();
}

// List the variants of one point of the chart, and scroll to them if they start below the viewport.
function selectArea(area) {
  setParameters({ area });
  if (!area || tableBody.rows[0].getBoundingClientRect().bottom <= document.documentElement.clientHeight) return;
  getElement("area").focus({ preventScroll: true });
  getElement("controls").scrollIntoView();
}

function clearArea() {
  const index = Math.max(0, chart.points.findIndex((point) => point.classList.contains("chosen")));
  setParameters({ area: "" });
  // The button is now hidden, and cannot keep the focus.
  if (chart.points[index]) focusItem(chart.points, index);
}

function matchesTerm(row, term) {
  if (term === "prune" || term === "noprune")
    return row.verdict.toLowerCase() === term || row.name.toLowerCase().includes(term);
  return row.text.includes(term);
}

// Move the rows whose name or symbol is exactly `search` to the front.
function rankByName(rows, search) {
  const name = search.trim().toLowerCase();
  return rows.sort((a, b) => b.names.includes(name) - a.names.includes(name));
}

// `order` is a column key, prefixed with "-" if descending. Rows with a null value always sort last.
function sortRows(rows, order) {
  const key = order.replace("-", ""), sign = order.startsWith("-") ? -1 : 1;
  for (const heading of headings) {
    heading.ariaSort = heading.dataset.key !== key ? null : sign > 0 ? "ascending" : "descending";
  }
  if (!headings.some((heading) => heading.ariaSort)) return rows;
  const compare = isNumeric(key) ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  return rows.sort((a, b) => (a[key] === null) - (b[key] === null) || sign * compare(a[key], b[key]));
}

function renderTable() {
  const parameters = ["search", "state", "area", "sort"].map(getParameter);
  const [search, linkedState, area, order] = parameters;
  const state = presentStates.includes(linkedState) ? linkedState : "";
  if (getElement("search").value !== search) getElement("search").value = search;
  getElement("state").value = state;
  // Do not rebuild the rows when only the dialog changes: that would reset scroll position and focus.
  if (renderedState === JSON.stringify(parameters)) return;
  renderedState = JSON.stringify(parameters);

  const terms = search.toLowerCase().split(/\s+/);
  const filtered = allRows.filter((row) =>
    (!state || hasState(row, state)) && terms.every((term) => matchesTerm(row, term)));
  chart.drawRows(filtered, area);
  matchingRows = sortRows(rankByName(filtered.filter(area ? createBoundsFilter(area) : () => true), search), order);
  getElement("area").hidden = !area;
  getElement("count").value = `${formatNumber(matchingRows.length)} of ${formatCount(allRows.length, "variant")}`;
  tableBody.replaceChildren();
  showMoreRows();
}

// The first click sorts a numeric column in descending order.
for (const heading of headings) {
  const key = heading.dataset.key;
  const [first, second] = isNumeric(key) ? ["-" + key, key] : [key, "-" + key];
  heading.onclick = () => setParameters({ sort: getParameter("sort") === first ? second : first });
}
getElement("state").append(...presentStates.map((state) => createHtml("option", {}, state)));
getElement("color-key").append(...renderColorKey(
  data.states.filter((state) => allRows.some((row) => getDisplayState(row) === state))));
getElement("search").oninput = () => setParameters({ search: getElement("search").value });
getElement("state").onchange = () => setParameters({ state: getElement("state").value });
getElement("area").onclick = clearArea;
getElement("more").onclick = showMoreRows;
window.onresize = () => chart.fitWidth();
