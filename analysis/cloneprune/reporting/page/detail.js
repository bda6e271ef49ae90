// The dialog of one function: a tab for each variant, and the diff of the selected variant.
const BLOCKS_PER_PAGE = 40;
const dialog = getElement("detail"), chunkCache = new Map();
let currentFunction, currentVariant;

// The Close button and Escape close the dialog natively; update the URL fragment to match.
dialog.onclose = () => currentFunction && !dialog.open && closeDetail();

// The second click of a double click must not reach the element that the first one uncovered.
const DOUBLE_CLICK_MILLISECONDS = 500, DOUBLE_CLICK_PIXELS = 8;
let previousClick;

function suppressClickThrough(event) {
  // A keyboard activation has a `detail` of 0.
  if (!event.detail) return;
  const isRepeated = previousClick && previousClick.wasOpen !== dialog.open &&
    Math.hypot(event.clientX - previousClick.x, event.clientY - previousClick.y) <= DOUBLE_CLICK_PIXELS &&
    (event.detail > 1 || event.timeStamp - previousClick.time <= DOUBLE_CLICK_MILLISECONDS);
  if (isRepeated) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.type === "click") {
    previousClick = { wasOpen: dialog.open, x: event.clientX, y: event.clientY, time: event.timeStamp };
  }
}

for (const type of ["mousedown", "click"]) document.addEventListener(type, suppressClickThrough, true);

const findLinkedFunction = () => data.functions.find(({ id }) => id === getParameter("function"));

function loadDetails({ packed: [chunk, index] }) {
  if (!chunkCache.has(chunk)) {
    const bytes = Uint8Array.from(atob(data.chunks[chunk]), (character) => character.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    chunkCache.set(chunk, new Response(stream).json());
  }
  return chunkCache.get(chunk).then((functions) => functions[index]);
}

function renderDetail() {
  const owner = findLinkedFunction();
  if (!owner) return hideDetail();
  const selectedIndex = Math.max(0, owner.variants.findIndex(({ key }) => key === getParameter("variant")));
  if (owner !== currentFunction) showFunction(owner);
  const tabs = [...getElement("tabs").children];
  tabs.forEach((tab, index) => (tab.ariaSelected = index === selectedIndex));
  setTabStop(tabs, selectedIndex);
  if (!dialog.open) dialog.showModal();
  if (owner.variants[selectedIndex] !== currentVariant) showVariant(owner, selectedIndex);
}

function hideDetail() {
  const [owner, variant] = [currentFunction, currentVariant];
  currentFunction = currentVariant = null;
  dialog.close();
  // A dialog that a link opened has no previous focus to restore.
  const hasLostFocus = document.activeElement === document.body || dialog.contains(document.activeElement);
  if (owner && hasLostFocus) focusRow(owner, variant);
}

// Tabs are rebuilt only when the function changes, so that switching variants keeps the focus.
function showFunction(owner) {
  currentFunction = owner;
  const tabs = owner.variants.map((variant) => createHtml("button", {
    class: getStateClass(getDisplayState(variant)), role: "tab", title: getDisplayState(variant),
    onclick: () => setParameters({ variant: variant.key }),
  }, variant.target));
  bindArrowKeys(tabs);
  getElement("tabs").replaceChildren(...tabs);
  getElement("detail-name").replaceChildren(owner.name, " ", createHtml("small", {}, owner.place));
  getElement("advice").replaceChildren(...(data.advice[owner.advice] ?? []).map((line, index) =>
    createHtml("p", {}, index ? "" : createHtml("b", {}, "Suggested attribute: "), createHtml("code", {}, line))));
  getElement("variant").replaceChildren();
}

async function showVariant(owner, selectedIndex) {
  const variant = (currentVariant = owner.variants[selectedIndex]);
  const { quoted, obstacles, comparison } = (await loadDetails(owner))[selectedIndex];
  if (variant !== currentVariant) return;
  const graphs = [];
  getElement("variant").replaceChildren(
    createHtml("p", {}, renderVerdict(variant), ": ", renderReason(variant)),
    quoted ? createHtml("blockquote", { class: "code" }, renderSourceLine(quoted)) : "",
    variant.check ? createHtml("p", { class: "code check" }, variant.check) : "",
    obstacles.length ? createHtml("div", { class: "obstacles" }, createHtml("h3", {}, "Obstacles to vectorization"),
      createHtml("ul", {}, obstacles.map((text) => createHtml("li", {}, text)))) : "",
    ...(comparison ? renderDiff(variant, comparison, graphs) : ["No code was recorded to compare."]));
  for (const graph of graphs) graph.ensureReadableLabels();
}

const renderSourceLine = ([path, text]) =>
  createHtml("div", {}, createHtml("span", { class: "faint" }, getBaseName(path)), " ", text);

// Appends the FlowGraph of each side to `graphs`.
function renderDiff(variant, comparison, graphs) {
  const { other, added, dropped } = comparison;
  const blocks = new BlockList(comparison);
  for (const side of ["other", "variant"]) {
    const differing = new Set(blocks.differing.map((block) => block[side]));
    graphs.push(new FlowGraph(comparison[side], differing, (blockIndex) => blocks.revealBlock(side, blockIndex)));
  }
  const sizes = variant.bytes === null ? "No code of its own"
    : `${formatNumber(variant.bytes)} bytes against ${formatNumber(other.bytes)} for ${other.name}`;
  return [
    createHtml("p", { class: "faint" }, sizes,
      variant.isIncorrect ? "; incorrect code has no gain" : `; estimated gain ${formatPercent(variant.gain)}`,
      variant.measured && `; measured gain ${variant.measured}`),
    added.length + dropped.length ? createHtml("div", { class: "pair instruction-lists" },
      renderInstructions("No longer used", dropped), renderInstructions("New instructions", added)) : "",
    createHtml("div", { class: "comparison" },
      createHtml("div", { class: "graphs" }, createHtml("h3", {}, "Control flow"), renderLegend(),
        createHtml("div", { class: "pair" }, graphs.map((graph) => graph.node))),
      blocks.node),
  ];
}

function renderInstructions(title, uses) {
  const rows = uses.map(([text, count, runs, source]) => createHtml("tr", {},
    [text, formatCount(count, "use"), formatFrequency(runs) + " a call", getBaseName(source)]
      .map((cell, column) => createHtml("td", { class: column ? "faint" : "" }, cell))));
  return createHtml("div", {}, createHtml("h3", {}, title),
    createHtml("div", { class: "instructions code" }, uses.length ? createHtml("table", {}, rows) : "none"));
}

const isChangedRow = (row) => typeof row !== "string" && row[2];

class BlockList {
  constructor(comparison) {
    this.comparison = comparison;
    this.differing = comparison.blocks.filter((block) => block.rows.some(isChangedRow));
    this.tables = [];
    this.more = createHtml("button", { onclick: () => this.showBlocks(this.tables.length + BLOCKS_PER_PAGE) },
      "Show more blocks");
    const count = this.differing.length;
    const title = count ? `Differences in ${formatCount(count, "block")}, hottest first`
      : "The GIMPLE is the same apart from names and order";
    const columns = createHtml("div", { class: "columns code" },
      createHtml("b", {}, comparison.other.name), createHtml("b", {}, comparison.variant.name));
    this.node = createHtml("div", { class: "blocks" }, createHtml("h3", {}, title), columns, this.more);
    this.showBlocks(BLOCKS_PER_PAGE);
  }

  showBlocks(count) {
    for (const block of this.comparison.blocks.slice(this.tables.length, count)) {
      this.tables.push(this.renderBlock(block));
      this.more.before(this.tables.at(-1));
    }
    this.more.hidden = this.tables.length === this.comparison.blocks.length;
  }

  revealBlock(side, blockIndex) {
    const selectedIndex = this.comparison.blocks.findIndex((block) => block[side] === blockIndex);
    this.showBlocks(selectedIndex + 1);
    this.tables.forEach((table, index) => table.classList.toggle("chosen", index === selectedIndex));
    this.tables[selectedIndex]?.scrollIntoView({ block: "nearest" });
  }

  renderBlock(block) {
    const formatHeading = (side) => block[side] === null ? "(no such block)"
      : `bb${block[side]}: ${formatFrequency(this.comparison[side].frequencies[block[side]])} a call`;
    const rows = block.rows.map((row) => createHtml("tr", { class: isChangedRow(row) ? "differs" : "" },
      (typeof row === "string" ? [row, row] : row.slice(0, 2)).map((text) => createHtml("td", {}, text || []))));
    return createHtml("table", { class: "block code" }, createHtml("caption", {}, block.sources.map(renderSourceLine)),
      createHtml("tr", {}, ["other", "variant"].map((side) => createHtml("th", {}, formatHeading(side)))), rows);
  }
}
