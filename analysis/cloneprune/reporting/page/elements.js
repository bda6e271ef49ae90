// Strings in `children` become text nodes, never markup, which prevents HTML injection through names.
function populateElement(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) node.append(child);
  return node;
}

const createHtml = (tag, attributes, ...children) =>
  populateElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);

const formatNumber = (number) => (number === null ? "-" : number.toLocaleString("en"));
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatPercent = (fraction) => (fraction === null ? "-" : Math.round(fraction * 100) + "%");
const formatFrequency = (frequency) => Number(frequency.toPrecision(3)) + "\u00d7";
const getStateClass = (state) => state.replaceAll(" ", "-");
// An incorrect clone is displayed in a state of its own, and not as one of the clones that gain too little.
const FAILED_CHECK = "failed a check";
const getDisplayState = (variant) => (variant.isIncorrect ? FAILED_CHECK : variant.state);
const getBaseName = (path) => path.slice(path.lastIndexOf("/") + 1);

const renderVerdict = (variant) =>
  createHtml("span", { class: "verdict " + getStateClass(getDisplayState(variant)) },
    variant.verdict, " ", createHtml("small", {}, variant.state));
const FAILURE_MARKS = [FAILED_CHECK, "changes the result"];
const renderMark = (mark) => createHtml("span", { class: FAILURE_MARKS.includes(mark) ? "mark failure" : "mark" }, mark);
const renderReason = (variant) => [...variant.marks.flatMap((mark) => [renderMark(mark), " "]), variant.reason];

// Give `items` a roving tabindex: Left, Right, Home and End move in list order, and Enter clicks. If
// `coordinates` is given, Up and Down move to the nearest item in that direction.
function bindArrowKeys(items, coordinates = []) {
  const findNearest = (from, sign) => coordinates.reduce((best, { x, y }, index) => {
    const offset = sign * (y - coordinates[from].y), distance = offset + 2 * Math.abs(x - coordinates[from].x);
    return offset > 0 && distance < best.distance ? { index, distance } : best;
  }, { index: from, distance: Infinity }).index;
  items.forEach((item, index) => {
    item.tabIndex = index ? -1 : 0;
    item.onkeydown = (event) => {
      const next = {
        ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: items.length - 1,
        ArrowUp: findNearest(index, -1), ArrowDown: findNearest(index, 1),
      }[event.key];
      const isActivation = event.key === "Enter" || event.key === " ";
      if (event.altKey || event.metaKey || (next === undefined && !isActivation)) return;
      event.preventDefault();
      if (isActivation) item.dispatchEvent(new MouseEvent("click"));
      else if (items[next]) focusItem(items, next);
    };
  });
}

function setTabStop(items, selectedIndex) {
  items.forEach((item, index) => (item.tabIndex = index === selectedIndex ? 0 : -1));
}

function focusItem(items, selectedIndex) {
  setTabStop(items, selectedIndex);
  items[selectedIndex].focus();
}
