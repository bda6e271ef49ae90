// A scatter plot of gain against size. Variants are binned into CELL-pixel cells with one point each, so
// points never overlap and their count is bounded by about 1,000.
const CELL = 16, PLOT_LEFT = 56, PLOT_RIGHT = 28, PLOT_TOP = 12, PLOT_HEIGHT = 12 * CELL;

const isPlotted = (row) => row.plottedGain !== null && row.bytes !== null;

// Return the bounding box of `rows` as the `area` parameter: "minBytes,maxBytes,minGain,maxGain".
function computeBounds(rows) {
  return ["bytes", "plottedGain"].flatMap((key) =>
    [Math.min, Math.max].map((select) => rows.reduce((x, row) => select(x, row[key]), rows[0][key]))).join();
}

function createBoundsFilter(area) {
  const [minBytes, maxBytes, minGain, maxGain] = area.split(",").map(Number);
  return (row) => isPlotted(row) &&
    row.bytes >= minBytes && row.bytes <= maxBytes && row.plottedGain >= minGain && row.plottedGain <= maxGain;
}

class Axes {
  constructor(rows, width) {
    const findExtremum = (select, value, start) => rows.reduce((x, row) => select(x, value(row)), start);
    this.width = width - PLOT_LEFT - PLOT_RIGHT;
    this.decades = Math.ceil(Math.log10(findExtremum(Math.max, (row) => row.bytes, 100)));
    this.minGain = rows.some((row) => row.gain < 0) ? -0.25 : 0;
    this.maxGain = Math.min(1, Math.ceil(findExtremum(Math.max, (row) => row.gain, 0.25) * 4) / 4);
  }

  scaleX(bytes) {
    return PLOT_LEFT + (Math.log10(bytes) / this.decades) * this.width;
  }

  // Clamp `gain` to the axis range, so that one large loss does not compress the scale.
  scaleY(gain) {
    const fraction = (this.maxGain - gain) / (this.maxGain - this.minGain);
    return PLOT_TOP + Math.min(Math.max(fraction, 0), 1) * PLOT_HEIGHT;
  }

  // Snap `row` to a grid that has a row of cells centered on gain 0.
  findCell(row) {
    const snapToGrid = (value, origin) => origin + Math.round((value - origin) / CELL) * CELL;
    return { x: snapToGrid(this.scaleX(row.bytes), PLOT_LEFT), y: snapToGrid(this.scaleY(row.plottedGain), this.scaleY(0)) };
  }

  renderGrid() {
    const parts = [];
    for (let gain = this.minGain; gain <= this.maxGain; gain += 0.25) {
      parts.push(createSvg("path", { class: "rule", d: `M${PLOT_LEFT},${this.scaleY(gain)}h${this.width}` }),
        createSvg("text", { x: PLOT_LEFT - 10, y: this.scaleY(gain) + 4, "text-anchor": "end" },
          (gain < 0 ? "\u2264" : "") + formatPercent(gain)));
    }
    for (let decade = 0; decade <= this.decades; decade++) {
      const x = this.scaleX(10 ** decade), unit = ["B", "kB", "MB", "GB"][Math.floor(decade / 3)];
      parts.push(createSvg("path", { class: "rule", d: `M${x},${PLOT_TOP}v${PLOT_HEIGHT}` }),
        createSvg("text", { x, y: PLOT_TOP + PLOT_HEIGHT + 22, "text-anchor": "middle" },
          `${10 ** (decade % 3)} ${unit}`));
    }
    return createSvg("g", { "aria-hidden": true }, parts);
  }
}

// Draw a pie chart of `counts`: each state's slice is one dash of a circle's thick stroke.
function renderPie(counts, total) {
  const radius = Math.min(3.5 + 2 * Math.log10(total), CELL / 2 - 0.5);
  let start = 0;
  return [...counts].map(([state, count]) => {
    start += count;
    return createSvg("circle", {
      class: getStateClass(state), r: radius / 2, "stroke-width": radius, pathLength: total,
      "stroke-dasharray": `${count} ${total - count}`, "stroke-dashoffset": count - start,
    });
  });
}

// The cross distinguishes a failed check without relying on its color.
const renderCross = () => createSvg("path", { class: "cross", d: "M-5,-5L5,5M5,-5L-5,5" });

function renderColorKey(states) {
  return states.map((state) => createHtml("li", { class: getStateClass(state) },
    createSvg("svg", { viewBox: "-7 -7 14 14", "aria-hidden": true },
      state === FAILED_CHECK ? renderCross() : createSvg("circle", { r: 5 })),
    state === FAILED_CHECK ? `${state} (drawn at 0%)` : state));
}

class Chart {
  constructor(node, caption, selectArea) {
    Object.assign(this, { node, caption, selectArea, hint: caption.textContent });
  }

  fitWidth() {
    if (this.width !== this.node.clientWidth) this.drawRows(this.rows, this.area);
  }

  drawRows(rows, area) {
    const focused = this.points?.indexOf(document.activeElement) ?? -1;
    Object.assign(this, { rows, area, width: this.node.clientWidth });
    const plotted = rows.filter(isPlotted), axes = new Axes(plotted, this.width), cellsByKey = new Map();
    for (const row of plotted) {
      const cell = axes.findCell(row), key = [cell.x, cell.y].join();
      if (!cellsByKey.has(key)) cellsByKey.set(key, { ...cell, rows: [] });
      cellsByKey.get(key).rows.push(row);
    }
    const cells = [...cellsByKey.values()].sort((a, b) => a.x - b.x || a.y - b.y);
    this.points = cells.map((cell) => this.renderPoint(cell));
    this.node.replaceChildren(axes.renderGrid(), ...this.points);
    bindArrowKeys(this.points, cells);
    if (this.points[focused]) focusItem(this.points, focused);
  }

  renderPoint({ x, y, rows }) {
    const [first] = rows, area = computeBounds(rows), counts = new Map();
    for (const state of rows.map(getDisplayState)) counts.set(state, (counts.get(state) ?? 0) + 1);
    const label = (rows.length === 1 ? `${first.name}, ${first.target}, ${getDisplayState(first)}: `
      : [...counts].map(([state, count]) => `${formatCount(count, "variant")} ${state}`).join(", ") + ": about ") +
      `${formatNumber(first.bytes)} bytes, gain ${formatPercent(rows.length === 1 ? first.gain : first.plottedGain)}`;
    const point = createSvg("g", {
      class: "point" + (area === this.area ? " chosen" : ""), role: "button", "aria-label": label,
      transform: `translate(${x},${y})`,
      onclick: () => (rows.length === 1 ? openRow(first) : this.selectArea(area === this.area ? "" : area)),
    }, createSvg("rect", { x: -CELL / 2, y: -CELL / 2, width: CELL, height: CELL, rx: CELL / 2 }),
      counts.size === 1 && counts.has(FAILED_CHECK) ? [] : renderPie(counts, rows.length),
      counts.has(FAILED_CHECK) ? renderCross() : []);
    point.onpointerenter = point.onfocus = () => (this.caption.textContent = label);
    point.onpointerleave = point.onblur = () => (this.caption.textContent = this.hint);
    return point;
  }
}
