// All UI state is in the URL fragment: search, state, area, sort, function and variant. Controls only
// change the fragment and `renderPage` only reads it, so reload, links and history need no extra code.
const getParameter = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

function buildFragment(changes) {
  const parameters = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(changes)) {
    if (value) parameters.set(name, value);
    else parameters.delete(name);
  }
  return "#" + parameters;
}

function setParameters(changes) {
  history.replaceState(history.state, "", buildFragment(changes));
  renderPage();
}

// Push a history entry for the dialog, so that the Back button closes it.
function openRow(row) {
  const fragment = buildFragment({ function: row.owner.id, variant: row.key });
  history.pushState({ followsTable: true }, "", fragment);
  renderPage();
}

function closeDetail() {
  if (history.state?.followsTable) history.back();
  else setParameters({ function: "", variant: "" });
}

function renderPage() {
  renderTable();
  renderNotices();
  renderDetail();
}

window.onpopstate = window.onpageshow = renderPage;
renderPage();
