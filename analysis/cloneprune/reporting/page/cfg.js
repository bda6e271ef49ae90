const NODE_WIDTH = 40, NODE_HEIGHT = 18, COLUMN = 50, LAYER = 34, MARGIN = 44;
// Labels are 10 pixels high at a scale of 1.
const MIN_READABLE_SCALE = 0.9;

// Blocks are in reverse postorder, so only back edges lead to a lower index. Assign each block the layer
// after its deepest predecessor, and order each layer by the mean x of the predecessors.
function computeLayout(successors) {
  const depths = successors.map(() => 0), predecessors = successors.map(() => []), layers = [];
  successors.forEach((targets, block) => {
    (layers[depths[block]] ??= []).push(block);
    for (const target of targets.filter((target) => target > block)) {
      depths[target] = Math.max(depths[target], depths[block] + 1);
      predecessors[target].push(block);
    }
  });
  const maxLayerSize = layers.reduce((maximum, layer) => Math.max(maximum, layer.length), 1);
  const coordinates = [];
  const getMeanPredecessorX = (block) =>
    predecessors[block].reduce((sum, source) => sum + coordinates[source].x, 0) / (predecessors[block].length || 1);
  layers.forEach((layer, depth) => {
    layer.sort((a, b) => getMeanPredecessorX(a) - getMeanPredecessorX(b)).forEach((block, index) => {
      const column = index + (maxLayerSize - layer.length) / 2;
      coordinates[block] = { x: MARGIN + (column + 0.5) * COLUMN, y: (depth + 0.5) * LAYER };
    });
  });
  return { coordinates, width: maxLayerSize * COLUMN + 2 * MARGIN, height: layers.length * LAYER };
}

// Forward edges that skip layers curve to the right, and back edges curve to the left.
function computeEdgePath(from, to) {
  const layers = Math.round((to.y - from.y) / LAYER);
  if (layers === 1) return `M${from.x},${from.y + NODE_HEIGHT / 2} L${to.x},${to.y - NODE_HEIGHT / 2}`;
  const side = layers > 1 ? 1 : -1, selfLoopOffset = layers ? 0 : 5;
  const curveOffset = side * Math.min(16 + 5 * Math.abs(layers), MARGIN + 16);
  const start = from.x + (side * NODE_WIDTH) / 2, end = to.x + (side * NODE_WIDTH) / 2;
  return `M${start},${from.y + selfLoopOffset} C${start + curveOffset},${from.y + 2 * selfLoopOffset} ` +
    `${end + curveOffset},${to.y - 2 * selfLoopOffset} ${end},${to.y - selfLoopOffset}`;
}

// The CFG of one version, which can be zoomed or scaled to fit its container.
class FlowGraph {
  constructor(side, differing, revealBlock) {
    const { coordinates, width, height } = computeLayout(side.successors);
    const edges = side.successors.flatMap((targets, block) => targets.map((target) =>
      createSvg("path", { d: computeEdgePath(coordinates[block], coordinates[target]), "marker-end": "url(#arrow)" })));
    const blocks = coordinates.map(({ x, y }, block) => {
      const name = block ? "bb" + block : "entry", frequency = side.frequencies[block];
      const selectBlock = () => {
        setTabStop(blocks, block);
        revealBlock(block);
      };
      return createSvg("g", {
        class: (differing.has(block) ? "differs " : "") + (frequency > 1.5 ? "hot" : ""),
        role: "button", transform: `translate(${x},${y})`, onclick: selectBlock,
      },
        createSvg("title", {}, `${name}: ${formatFrequency(frequency)} a call${differing.has(block) ? ", differs" : ""}`),
        createSvg("rect", { x: -NODE_WIDTH / 2, y: -NODE_HEIGHT / 2, width: NODE_WIDTH, height: NODE_HEIGHT, rx: 3 }),
        createSvg("text", {}, name));
    });
    bindArrowKeys(blocks, coordinates);
    setTabStop(blocks, [...differing].find((block) => block !== null) ?? 0);
    Object.assign(this, { width, height });
    this.image = createSvg("svg", { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": side.name },
      edges, blocks);
    this.image.style.maxWidth = width + "px";
    this.image.style.maxHeight = height + "px";
    this.frame = createHtml("div", { class: "cfg" }, this.image);
    const actions = [["Fit", "Fit", () => this.resetZoom()], ["\u2212", "Zoom out", () => this.zoomBy(1 / 2)],
      ["+", "Zoom in", () => this.zoomBy(2)]];
    this.node = createHtml("div", {}, createHtml("small", {}, side.name), createHtml("div", { class: "zoom" },
      actions.map(([text, label, onclick]) => createHtml("button", { "aria-label": label, onclick }, text))),
      this.frame);
  }

  resetZoom() {
    this.frame.classList.remove("zoomed");
  }

  // Call once the graph is in the document.
  ensureReadableLabels() {
    if (this.image.getScreenCTM().a < MIN_READABLE_SCALE) this.setScale(1);
  }

  zoomBy(factor) {
    const scale = Math.min(this.image.getScreenCTM().a * factor, 2);
    const fitsFrame = scale * this.width <= this.frame.clientWidth && scale * this.height <= this.frame.clientHeight;
    if (fitsFrame && factor < 1) this.resetZoom();
    else this.setScale(scale);
  }

  // Also center the selected block, since much of a wide graph is empty.
  setScale(scale) {
    this.frame.style.setProperty("--width", scale * this.width + "px");
    this.frame.classList.add("zoomed");
    const block = this.image.querySelector("[tabindex='0']").getBoundingClientRect();
    const frame = this.frame.getBoundingClientRect();
    this.frame.scrollBy(block.x + block.width / 2 - frame.x - frame.width / 2,
      block.y + block.height / 2 - frame.y - frame.height / 2);
  }
}

const renderLegend = () => createHtml("p", { class: "key" },
  createHtml("span", {}, createHtml("i", { class: "differs" }), "differs"),
  createHtml("span", {}, createHtml("i", { class: "hot" }), "runs over 1.5\u00d7 a call"),
  createHtml("span", {}, "Loops curve back on the left."));
