// Messages for a link to something that the report lacks, and for filters that match no variant.
const quoteText = (text) => `\u201c${text}\u201d`;
const OMISSION_HINT = data.omittedCount ? " Functions that got no automatic clone are listed only with --all." : "";

// Rebuild the notice only when `text` changes, so that a screen reader announces it once.
function setNotice(id, text, buttonLabel, clearedParameters) {
  const notice = getElement(id);
  if (notice.dataset.text === text) return;
  notice.dataset.text = text;
  const clearParameters = () => {
    setParameters(Object.fromEntries(clearedParameters().map((name) => [name, ""])));
    getElement("search").focus();
  };
  const button = buttonLabel ? [createHtml("button", { onclick: clearParameters }, buttonLabel)] : [];
  notice.replaceChildren(...(text ? [createHtml("span", {}, text), ...button] : []));
}

// Map each URL parameter that names something missing to its message.
function findBrokenParameters() {
  const [identifier, state] = ["function", "state"].map(getParameter), messages = {};
  if (identifier && !findLinkedFunction())
    messages.function = `This report has no function ${quoteText(identifier)}.${OMISSION_HINT}`;
  if (!identifier && getParameter("variant"))
    messages.variant = `The link names the variant ${quoteText(getParameter("variant"))}, but no function.`;
  if (state && !presentStates.includes(state))
    messages.state = `No variant in the table has the state ${quoteText(state)}, so that filter is ignored.` +
      (state === "not cloned" ? OMISSION_HINT : "");
  return messages;
}

function describeEmptyTable() {
  if (matchingRows.length) return "";
  if (!allRows.length) return `This report has no variants.${OMISSION_HINT}`;
  const [search, area] = ["search", "area"].map(getParameter), state = getElement("state").value;
  const filters = [search && quoteText(search), state && `the state ${quoteText(state)}`,
    area && "the selected point of the chart"].filter(Boolean);
  return `No variant matches ${new Intl.ListFormat("en").format(filters)}.${OMISSION_HINT}`;
}

function describeMissingVariant() {
  const owner = findLinkedFunction(), key = getParameter("variant");
  if (!owner || !key || owner.variants.some((variant) => variant.key === key)) return "";
  return `This function has no variant ${quoteText(key)}, so ${owner.variants[0].target} is shown instead.`;
}

function renderNotices() {
  setNotice("link-notice", Object.values(findBrokenParameters()).join(" "), "Dismiss",
    () => ["variant", ...Object.keys(findBrokenParameters())]);
  setNotice("empty-notice", describeEmptyTable(), allRows.length ? "Show all variants" : "",
    () => ["search", "state", "area"]);
  setNotice("variant-notice", describeMissingVariant());
}
