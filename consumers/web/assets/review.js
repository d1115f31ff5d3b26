
// The review page. It holds the next few documents, so that moving on never waits for the worker.
{
  const HELD = 3;
  const REFRESH_MS = 1500;
  const UNDO_MS = 1500;  // an answer waits this long, so that a slip that is undone at once is never learned
  const WRITE_PATIENCE_MS = 25_000;  // longer than the worker waits for Kafka
  const AWAY_MS = 300_000;  // without a key or a tap, after which others may have this reviewer's documents
  const MATCHES = 8, CHIPS = 30, ANSWERS_SHOWN = 5, UNDO_STEPS = 200;
  const UNLIKELY = 0.1;  // below this score, reasons are noise
  const REASONS = { audit: "Random sample", unsure: "Picked by the model" };

  if (!sessionStorage.getItem("reviewer")) sessionStorage.setItem("reviewer", crypto.getRandomValues(new Uint32Array(3)).join("-"));
  const reviewer = sessionStorage.getItem("reviewer");

  // A document also carries `listed`, the labels in its list, and `ticked`. The first is on show.
  let documents = [];
  // An answer is {item, labels, due, state, problem}. Its state is waiting, sending, saved or refused.
  let answers = [];
  let skipped = [];  // ids that the worker has yet to hear of
  const undoSteps = [];
  let lastActive = Date.now();

  const current = () => documents[0];
  const unsaved = () => answers.filter(({ state }) => state === "waiting" || state === "sending");

  // The labels, and finding one.

  const labels = new Map();  // each name, with its folded form and what the taxonomy says of it
  let labelsVersion, mayAddLabels = true, matches = [], highlighted = 0;

  function knowLabel(name, description = "", parent = "", group = "") {
    if (!labels.has(name)) labels.set(name, { key: folded(name), meaning: folded(description), description, parent, group });
  }

  async function loadLabels(version) {
    const answer = await ask("review/labels");
    labels.clear();
    for (const label of answer.labels) knowLabel(...label);
    for (const label of unsaved().flatMap((each) => each.labels)) knowLabel(label);
    [labelsVersion, mayAddLabels] = [version, answer.open];
  }

  // The name itself first, then names that begin with the text, then those that hold it. A new label comes last.
  function findLabels(text) {
    const wanted = folded(text);
    const rank = ({ key, meaning }) => [key === wanted, key.startsWith(wanted), key.includes(wanted), meaning.includes(wanted)].indexOf(true);
    const found = [...labels].map(([name, label]) => ({ name, rank: name === text ? 0 : rank(label) })).filter(({ rank }) => rank >= 0);
    found.sort((a, b) => a.rank - b.rank || (b.name === text) - (a.name === text) || a.name.length - b.name.length);
    const known = found.some(({ name }) => name.toLowerCase() === text.toLowerCase());
    return [...found.slice(0, MATCHES), ...(mayAddLabels && !known ? [{ name: text, isNew: true }] : [])];
  }

  function search(text) {
    byId("search").value = text;
    const wanted = text.trim().normalize("NFC");
    [matches, highlighted] = [wanted ? findLabels(wanted) : [], 0];
    showMatches();
  }

  function showMatches() {
    const options = matches.map(({ name, isNew }, place) => {
      const remark = isNew ? "add as a new label" : current().ticked.has(name) ? "untick" : labels.get(name)?.description ?? "";
      const properties = { id: `match-${place}`, role: "option", ariaSelected: place === highlighted, onclick: () => takeMatch(name) };
      return element("li", properties, isolated(name), element("small", {}, remark));
    });
    const searching = Boolean(byId("search").value.trim());
    byId("matches").replaceChildren(...(options.length ? options : [element("li", { className: "note" }, "No such label, and this model takes no new ones.")]));
    byId("matches").hidden = !searching;
    byId("search").ariaExpanded = searching;
    byId("search").setAttribute("aria-activedescendant", options[highlighted]?.id ?? "");
  }

  function endSearch() {
    search("");
    byId("document").focus({ preventScroll: true });
  }

  function takeMatch(name) {
    toggle(name);
    endSearch();
  }

  // What a reviewer does. Each act leaves a step that takes it back.

  function remember(step) {
    if (undoSteps.push(step) > UNDO_STEPS) undoSteps.shift();
  }

  const lineage = (name) => (name ? [name, ...lineage(labels.get(name)?.parent)] : []);

  // The ticks obey the taxonomy: a label brings its parents, and displaces the others of its group with their children.
  function toggled(ticked, label) {
    const added = ticked.has(label) ? [] : lineage(label);
    const groups = new Set(added.map((name) => labels.get(name)?.group).filter(Boolean));
    const leaves = (name) => !added.includes(name) && (name === label || groups.has(labels.get(name)?.group));
    return new Set([...[...ticked].filter((name) => !lineage(name).some(leaves)), ...added]);
  }

  function toggle(label) {
    const item = current(), { listed, ticked } = item;
    item.ticked = toggled(ticked, label);
    item.listed = [...new Set([...listed, ...item.ticked])];
    remember({ item, takeBack: () => Object.assign(item, { listed, ticked }) });
    show();
  }

  function save() {
    const item = documents.shift();
    const answer = { item, labels: item.listed.filter((label) => item.ticked.has(label)), due: Date.now() + UNDO_MS, state: "waiting" };
    answers.push(answer);
    answer.labels.forEach((label) => knowLabel(label));
    setTimeout(sendAnswers, UNDO_MS + 10);
    remember({
      item,
      takeBack() {
        if (answer.state === "waiting" && !answer.problem) answers = answers.filter((other) => other !== answer);
        else item.answered = answer.state !== "refused";
        skipped = skipped.filter((id) => id !== item.id);
      },
    });
    moveOn();
  }

  function skip() {
    const item = documents.shift();
    skipped.push(item.id);
    remember({ item, takeBack: () => (skipped = skipped.filter((id) => id !== item.id)) });
    moveOn();
  }

  function undo() {
    const { item, takeBack } = undoSteps.pop();
    takeBack();
    documents = [item, ...documents.filter(({ id }) => id !== item.id)];
    show();
  }

  function moveOn() {
    show();
    refresh();
  }

  // Talking to the worker.

  let sending = false, savedCount = 0;

  function send({ item, labels }) {
    const body = JSON.stringify({ id: item.id, labels, expires: item.expires, source: item.source });
    return ask("review/answers", body, { patience: WRITE_PATIENCE_MS, keepalive: true });
  }

  // One at a time, so that a correction never overtakes the answer that it corrects.
  async function sendAnswers() {
    const [answer] = unsaved();
    if (sending || !answer || answer.due > Date.now()) return;
    [sending, answer.state] = [true, "sending"];
    try {
      await send(answer);
      Object.assign(answer, { state: "saved", problem: null });
      savedCount += !answer.item.counted;
      answer.item.counted = true;
    } catch (error) {
      const final = error.status === 400 || error.status === 410;
      Object.assign(answer, { state: final ? "refused" : "waiting", problem: error.message, due: Date.now() + REFRESH_MS });
      if (final) skipped.push(answer.item.id);
      setTimeout(sendAnswers, REFRESH_MS + 10);
    }
    sending = false;
    answers = answers.filter((each, place) => each.state !== "saved" || place >= answers.length - UNDO_STEPS);
    showProgress();
    sendAnswers();
  }

  let refreshing = null, refreshAgain = false;

  function refresh() {
    refreshAgain = Boolean(refreshing);
    refreshing ??= takeDocuments().catch(showFailure).finally(() => {
      refreshing = null;
      if (refreshAgain) refresh();
    });
    return refreshing;
  }

  // Renews the hold on what the page has, and asks for more.
  async function takeDocuments() {
    if (Date.now() - lastActive > AWAY_MS && current()) return showState("paused");
    const holding = [...documents, ...unsaved().map(({ item }) => item)].map(({ id }) => id);
    const told = [...skipped];
    const request = { reviewer, holding, skipped: told, wanted: Math.max(HELD - documents.length, 0) };
    const answer = await ask("review/documents", JSON.stringify(request), { patience: WRITE_PATIENCE_MS });
    if (answer.labels_version !== labelsVersion) await loadLabels(answer.labels_version);
    skipped = skipped.filter((id) => !told.includes(id));
    const met = new Set([...documents.map(({ id }) => id), ...skipped]);
    const isAnswered = ({ id, source }) => answers.some(({ item }) => item.id === id && item.source?.offset === source?.offset);
    const fresh = answer.documents.filter((item) => !met.has(item.id) && !isAnswered(item));
    documents.push(...fresh.map((item) => ({ ...item, listed: item.suggestions.map(({ label }) => label), ticked: new Set(item.labels) })));
    dropLost(new Map(answer.lost));
    showOnly("live");
    showState("connected", "good");
    byId("warnings").replaceChildren();
    byId("summary").textContent = `${counted(answer.waiting, "document")} in the queue`;
    show();
  }

  // The document on show is not swapped under the reviewer's hands, or their next key would answer another.
  function dropLost(lost) {
    const [first, ...rest] = documents;
    if (!first) return;
    const why = lost.get(first.id);
    first.lost = why === "answered" && (first.answered || first.counted) ? undefined : why;
    if (why === "erased") Object.assign(first, { text: "", features: null, suggestions: [] });
    documents = [first, ...rest.filter(({ id, answered }) => !lost.has(id) || (answered && lost.get(id) === "answered"))];
  }

  function showFailure(error) {
    if (showRefusal(error)) return;
    showState(error.status ? "waiting" : "no answer from the worker", "bad");
    byId("warnings").replaceChildren(element("p", { className: "bad" }, `${sentence(error.message)} This page keeps trying.`));
  }

  // Drawing.

  const LOST = {
    taken: "Another reviewer has this document now.",
    answered: "This document has been labelled meanwhile. Saving replaces those labels.",
    expired: "This document has left the join window, so an answer can no longer be learned.",
    erased: "This document was erased.",
  };

  // The text, with the words that speak for the ticked labels marked. A reason may be a word's beginning.
  function marked(text, words) {
    if (!words.length) return [text];
    const patterns = words.sort((a, b) => b.length - a.length).map((word) => {
      const literal = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
      return /^[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u.test(word) ? literal : `(?<![\\p{L}\\p{N}])${literal}${word.length > 3 ? "\\p{L}*" : "(?!\\p{L})"}`;
    });
    return text.split(new RegExp(`(${patterns.join("|")})`, "iu")).map((part, place) => (place % 2 ? element("mark", {}, part) : part));
  }

  const showText = whenChanged(({ text, features, truncated, words }) => {
    const numbers = Object.entries(features ?? {}).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, String(value))]);
    const cut = truncated ? [element("p", { className: "note" }, "The rest of this document is too long to show.")] : [];
    byId("document").replaceChildren(...marked(text, words), ...cut, element("dl", {}, ...numbers));
  });

  function choice({ label, ticked, score, reasons }, place) {
    const box = element("input", { type: "checkbox", checked: ticked, ariaLabel: label, onchange: () => toggle(label) });
    const parts = [element("kbd", {}, place < 9 ? place + 1 : ""), box, isolated(label), span("note number", score?.toFixed(2) ?? "")];
    const because = telling(reasons).flatMap(([word], place) => [place ? ", " : "because of ", isolated(word)]);
    if (meaningNote(reasons)) because.push(because.length ? "; " : "", meaningNote(reasons));
    if (because.length && (ticked || score >= UNLIKELY)) parts.push(span("note because", ...because));
    return element("label", { className: "choice", title: labels.get(label)?.description ?? "" }, ...parts);
  }

  const showChoices = whenChanged((rows) => {
    const boxes = () => [...byId("choices").querySelectorAll("input")];
    const focused = boxes().indexOf(document.activeElement);
    const hint = element("p", { className: "note" }, `The model suggests nothing yet. ${labels.size ? "Choose" : "Type"} the labels that apply.`);
    byId("choices").replaceChildren(...(rows.length ? rows.map(choice) : [hint]));
    boxes()[focused]?.focus();
  });

  const showOthers = whenChanged((names) => {
    byId("others").replaceChildren(...names.map((name) => element("button", { title: labels.get(name).description, onclick: () => takeMatch(name) }, isolated(name))));
  });

  let shown;

  function showDocument(item) {
    const suggested = new Map(item.suggestions.map((each) => [each.label, each]));
    const rows = item.listed.map((label) => ({ label, ...suggested.get(label), ticked: item.ticked.has(label) }));
    const words = rows.filter(({ ticked }) => ticked).flatMap(({ reasons }) => telling(reasons).map(([word]) => word));
    const remark = item.lost ? span("problem", LOST[item.lost]) : item.answered ? span("problem", "Your earlier answer stands until you save again.") : "";
    const sent = new Date(item.timestamp).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
    byId("origin").replaceChildren(`${REASONS[item.review]} \u00b7 ${sent} \u00b7 `, element("bdi", { id: "id" }, item.id), element("br"), remark);
    showText({ text: item.text, features: item.features, truncated: item.truncated, words });
    showChoices(rows);
    showOthers(labels.size > CHIPS ? [] : [...labels.keys()].filter((name) => !item.listed.includes(name)).sort());
    byId("save-text").textContent = item.ticked.size ? `Save ${counted(item.ticked.size, "label")}` : "Save: none applies";
    if (item !== shown) {
      endSearch();
      byId("document").scrollTop = 0;
      scrollTo(0, 0);
    }
  }

  function answerRow({ excerpt, labels, state, problem }) {
    const verdict = state === "saved" ? span("saved", "\u2713 Saved") : problem ? span("problem", `Not saved: ${problem}`) : span("note", "Saving\u2026");
    const tags = labels.length ? labels.map((label) => tag("tag", label)) : [span("note", "no label")];
    return element("li", {}, element("div", { className: "excerpt", dir: "auto" }, excerpt), element("div", { className: "tags" }, ...tags), verdict);
  }

  const showAnswers = whenChanged((rows) => {
    byId("history").hidden = !rows.length;
    byId("answers").replaceChildren(...rows.map(answerRow));
  });

  function showProgress() {
    const waiting = unsaved(), refused = answers.filter(({ state }) => state === "refused");
    const failing = waiting.some(({ problem }) => problem);
    const parts = [`${formats.count(savedCount)} saved`];
    if (waiting.length) parts.push(failing ? `${waiting.length} not saved yet: trying again` : `${waiting.length} on the way`);
    if (refused.length) parts.push(`${refused.length} refused`);
    byId("saving").classList.toggle("problem", failing || answers.at(-1)?.state === "refused");
    if (byId("saving").textContent !== parts.join(", ")) byId("saving").textContent = parts.join(", ");
    showAnswers(answers.slice(-ANSWERS_SHOWN).reverse().map(({ item, labels, state, problem }) => {
      return { excerpt: item.text.slice(0, 200) || item.id, labels, state, problem };
    }));
  }

  function show() {
    const item = current();
    byId("work").hidden = !item;
    byId("empty").hidden = Boolean(item);
    byId("undo").disabled = !undoSteps.length;
    byId("skip").disabled = !item;
    byId("save").disabled = !item || item.lost === "expired" || item.lost === "erased";
    if (item) showDocument(item);
    shown = item;
    showProgress();
  }

  // Keys and buttons.

  function onSearchKey({ key }) {
    if (key === "Escape") endSearch();
    else if (key === "Enter" && matches.length) takeMatch(matches[highlighted].name);
    else if (key === "ArrowDown" || key === "ArrowUp") {
      highlighted = (highlighted + (key === "ArrowDown" ? 1 : matches.length - 1)) % (matches.length || 1);
      showMatches();
    } else return key === "Enter";
    return true;
  }

  // Returns whether the key was used.
  function onKey(event) {
    const { key, target } = event, command = event.ctrlKey || event.metaKey, inSearch = target === byId("search");
    if (inSearch && (byId("search").value.trim() || key === "Escape")) return onSearchKey(event);
    const button = command ? { z: "undo" }[key] : { Enter: "save", ArrowRight: "skip", ArrowLeft: "undo" }[key];
    if (button && !(key === "Enter" && target.matches("button, a"))) {
      if (!event.repeat) byId(button).click();  // a key that is held down must not answer unread documents
      return true;
    }
    if (command || inSearch || !current() || key === " ") return false;
    if (/^[1-9]$/.test(key)) {
      if (key <= current().listed.length) toggle(current().listed[key - 1]);
      return true;
    }
    if (key.length === 1 || key === "Process" || key === "Dead") byId("search").focus();
    return key === "/";
  }

  document.addEventListener("keydown", (event) => {
    if (!byId("live").hidden && !event.isComposing && !event.altKey && onKey(event)) event.preventDefault();
  });
  for (const kind of ["keydown", "pointerdown"]) document.addEventListener(kind, () => (lastActive = Date.now()));
  byId("search").addEventListener("input", () => search(byId("search").value));
  byId("save").addEventListener("click", save);
  byId("skip").addEventListener("click", skip);
  byId("undo").addEventListener("click", () => {
    undo();
    endSearch();
  });

  addEventListener("beforeunload", (event) => unsaved().some(({ problem }) => problem) && event.preventDefault());
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) return;
    for (const answer of unsaved()) answer.due = 0;  // a phone may end a hidden page without warning
    sendAnswers();
  });
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    sending = false;
    sendAnswers();
  });
  addEventListener("pagehide", () => {
    sending = true;
    const latest = new Map(unsaved().map((answer) => [answer.item.id, answer]));
    for (const answer of latest.values()) if (answer.state === "waiting") send(answer).catch(() => {});
    const request = { reviewer, skipped, released: documents.map(({ id }) => id) };
    ask("review/documents", JSON.stringify(request), { keepalive: true }).catch(() => {});
  });

  Object.assign(byId("other-page"), { href: "./", textContent: "Dashboard", hidden: false });
  keepRefreshing(refresh, REFRESH_MS);
}
