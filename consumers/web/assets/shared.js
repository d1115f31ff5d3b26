
// What the worker's pages share. Like the charts, they put every string in a text node.
const PATIENCE_MS = 5000;

const byId = (id) => document.getElementById(id);
const span = (className, ...children) => element("span", { className }, ...children);
const isolated = (text) => element("bdi", {}, text);
const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");
const counted = (count, noun) => `${formats.count(count)} ${noun}${count === 1 ? "" : "s"}`;
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

function duration(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [0.001, "ms"];
  return `${Math.round(Math.max(seconds, 0) / size)} ${unit}`;
}

function tag(className, name, number) {
  return element("span", { className, title: name }, isolated(name), ...(number ? [element("small", {}, number)] : []));
}

// A label's reasons are words, after the shares of its evidence that come from meaning and from words, if it has those.
const shareOfMeaning = (reasons = []) => reasons.find(([word]) => word === "(meaning)")?.[1];

// The words that count for at least a tenth of the first.
function telling(reasons = []) {
  const words = reasons.slice(shareOfMeaning(reasons) === undefined ? 0 : 2);
  return words.filter(([, weight]) => weight >= words[0][1] / 10);
}

function meaningNote(reasons) {
  const share = shareOfMeaning(reasons);
  return share ? `${Math.round(100 * share)}% from the text's meaning` : "";
}

// Redrawing drops a reader's selection, so a part is left alone until its data changes.
function whenChanged(draw) {
  let shown;
  return (data) => {
    const json = JSON.stringify(data);
    if (json !== shown) draw(data);
    shown = json;
  };
}

// A GET, or with a body a POST. Paths are relative, so that the pages work under a proxy's prefix.
// An error has a `status` if the worker refused, and none if it did not answer.
async function ask(path, body, { patience = PATIENCE_MS, keepalive = false } = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const options = { method: body ? "POST" : "GET", body, headers, keepalive, signal: AbortSignal.timeout(patience) };
  let response, answer;
  try {
    response = await fetch(path, options);
    answer = await response.json();
  } catch {
    throw new Error(response?.ok === false ? `the request failed with status ${response.status}` : "the worker does not answer");
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

function showState(text, mood = "") {
  Object.assign(byId("state"), { className: `pill ${mood}`, hidden: false });
  if (byId("state").textContent !== text) byId("state").textContent = text;
}

function showOnly(wanted) {
  for (const id of ["live", "sign-in", "closed"]) byId(id).hidden = id !== wanted;
}

// Asks for the token, or says why the page is closed. Returns whether the error was of that kind.
function showRefusal({ status, message }) {
  if (status === 401) {
    showState("locked");
    showOnly("sign-in");
    byId("token-problem").textContent = sessionStorage.getItem("token") ? "That is not the token." : "";
    byId("token").focus();
  } else if (status === 403 || status === 404) {
    showState("closed", "bad");
    showOnly("closed");
    byId("closed").textContent = `This page is closed: ${message}.`;
  }
  return status === 401 || status === 403 || status === 404;
}

// Calls `refresh` again and again, except while the page is out of sight or waits for a token.
function keepRefreshing(refresh, pauseMs) {
  byId("sign-in").addEventListener("submit", (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", byId("token").value.trim().replace(/[^!-~]/g, " "));  // a header holds only ASCII
    byId("sign-in").reset();
    byId("sign-in").hidden = true;
    refresh();
  });
  const wanted = () => !document.hidden && byId("sign-in").hidden;
  document.addEventListener("visibilitychange", () => wanted() && refresh());
  async function poll() {
    if (wanted()) await refresh().catch(reportError);
    setTimeout(poll, pauseMs);
  }
  poll();
}
