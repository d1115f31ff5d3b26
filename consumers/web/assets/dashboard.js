
// The live dashboard. Like the charts, it puts every string in a text node.
{
  const POLL_MS = 1000;
  const PATIENCE_MS = 10_000;
  const UNKNOWN = "\u2013";

  const byId = (id) => document.getElementById(id);
  const span = (className, ...children) => element("span", { className }, ...children);
  const isolated = (text) => element("bdi", {}, text);
  const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");
  const brief = (count) => (count < 1e6 ? formats.count(Math.round(count)) : formats.compact(count));
  const counted = (count, noun) => `${formats.count(count)} ${noun}${count === 1 ? "" : "s"}`;
  const mean = (values) => values.reduce((a, b) => a + b, 0) / (values.length || 1);

  function duration(seconds) {
    const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
    const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [0.001, "ms"];
    return `${Math.round(Math.max(seconds, 0) / size)} ${unit}`;
  }

  // A round number above the values, for the top of an axis.
  function ceiling(values) {
    const most = Math.max(10, ...values);
    const unit = 10 ** Math.floor(Math.log10(most));
    return unit * [1, 2, 2.5, 4, 5, 8, 10].find((factor) => unit * factor >= most);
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

  // Paths are relative, so that the page works under a proxy's prefix.
  async function ask(path, options) {
    const token = sessionStorage.getItem("token");
    const response = await fetch(path, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
    const body = await response.json();
    if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
    return body;
  }

  function showState(text, mood = "") {
    Object.assign(byId("state"), { className: `pill ${mood}`, hidden: false });
    if (byId("state").textContent !== text) byId("state").textContent = text;
  }

  function showHeader({ state, stuck, connected, group, topic, partitions }) {
    if (stuck) showState(stuck, "bad");
    else if (!connected && state === "ready") showState("waiting for Kafka", "bad");
    else showState(state, state === "ready" ? "good" : "");
    const share = partitions.length ? counted(partitions.length, "partition") : "no partition";
    byId("summary").replaceChildren("Group ", isolated(group), `, tagging ${share} of ${topic}`);
  }

  const showTiles = whenChanged((tiles) => {
    byId("tiles").replaceChildren(...tiles.map(([title, value, note]) => {
      return element("div", { className: "tile" }, span("", title), element("strong", {}, value), span("", note));
    }));
  });

  function tiles({ model, counters, traffic, lag, median_latency }) {
    const scored = model?.rolling.documents;
    const latency = median_latency === null ? "documents" : `median latency ${duration(median_latency)}`;
    return [
      ["Micro-F1", scored ? formats.share(model.rolling.micro_f1) : UNKNOWN, scored ? `last ${formats.count(scored)} scored` : "nothing scored yet"],
      ["Tagged", brief(counters.predictions), "since the start"],
      ["Learned", model ? brief(model.learned) : UNKNOWN, counted(model?.labels ?? 0, "label")],
      ["Throughput", brief(mean(traffic.tagged.slice(-5))), "documents a second"],
      ["Lag", brief(lag.documents), latency],
      ["Dead letters", brief(counters.dead_letters), `${brief(counters.unmatched_feedback)} unmatched feedback`],
    ];
  }

  const accuracy = new Chart(byId("accuracy"), {
    title: "Micro-F1 along the stream",
    x: { title: "documents scored", min: 0, whole: true, format: (count) => `after ${counted(count, "document")}` },
    y: { min: 0, max: 1 },
  });
  const labels = new LabelTable(byId("labels"), { limit: 200 });

  const showAccuracy = whenChanged((model) => {
    const { history = { documents: [] }, rolling, drifts = [], per_label = [] } = model ?? {};
    const x = history.documents;
    const curves = x.length ? [
      { x, y: history.rolling_micro_f1, name: `last ${formats.count(rolling.documents)}` },
      { x, y: history.micro_f1, name: "so far", color: "orange" },
    ] : [];
    const drift = drifts.length ? [{ x: [], y: [], name: "drift", color: "red", dashed: true }] : [];
    accuracy.update([...curves, ...drift], drifts.map((x) => ({ x })));
    labels.update(per_label);
    byId("accuracy-note").textContent = x.length
      ? "Micro-F1 of the tags that were served, against the labels that came."
      : "It appears once labelled documents or feedback come.";
  });

  function timeChart(id, title, curves) {
    const ago = (seconds) => (Math.round(seconds) ? `${Math.round(-seconds)} s ago` : "now");
    const axes = { x: { max: 0, whole: true, tick: ago, format: ago }, y: { min: 0, whole: true, format: brief } };
    const chart = new Chart(byId(id), { title, height: 140, ...axes });
    return (traffic) => {
      const x = traffic.time.map((time) => time - traffic.time.at(-1));
      chart.x.min = Math.min(x[0] ?? 0, -8);
      chart.y.max = ceiling(curves.flatMap(({ key }) => traffic[key]));
      chart.update(curves.map((curve) => ({ x, y: traffic[curve.key], ...curve })));
    };
  }

  const showThroughput = timeChart("throughput", "Documents a second", [
    { key: "tagged", name: "tagged a second" },
    { key: "learned", name: "learned a second", color: "green" },
  ]);
  const showLag = timeChart("lag", "Records not yet read", [
    { key: "documents_lag", name: "documents" },
    { key: "feedback_lag", name: "feedback", color: "green" },
    { key: "journal_lag", name: "journal", color: "grey" },
  ]);

  function tag(className, name, number) {
    return element("span", { className, title: name }, isolated(name), ...(number ? [element("small", {}, number)] : []));
  }

  function prediction({ time, id, text, chosen, truth }) {
    const verdict = (label) => (!truth ? "" : truth.includes(label) ? "right" : "wrong");
    const missed = [...new Set(truth)].filter((label) => !chosen.some(([name]) => name === label));
    const tags = [
      ...chosen.map(([label, score]) => tag(`tag ${verdict(label)}`, label, score.toFixed(2))),
      ...missed.map((label) => tag("tag missed", label)),
      ...(chosen.length ? [] : [span("note", "no tag chosen")]),
    ];
    const excerpt = element("p", { className: text ? "excerpt" : "note", dir: "auto", title: text }, text || "Numeric features");
    const origin = span("origin", `${clock(time)} \u00b7 `, isolated(id));
    return element("li", {}, excerpt, element("div", { className: "tags" }, ...tags, origin));
  }

  function deadLetter({ time, source, reason, value }) {
    const head = element("div", { className: "tags" }, span("problem", reason), span("origin", `${clock(time)} \u00b7 ${source}`));
    return element("li", {}, head, element("code", {}, value));
  }

  const showPredictions = whenChanged((rows) => byId("predictions").replaceChildren(...rows.map(prediction)));
  const showDeadLetters = whenChanged((rows) => byId("dead-letters").replaceChildren(...rows.map(deadLetter)));
  const showDetails = whenChanged((rows) => {
    byId("details").replaceChildren(...rows.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
  });

  function details({ model, counters, topic, partitions, waiting_documents, checkpoint_time }) {
    const { rankers, decision, memory_mb } = model?.settings ?? {};
    const saved = checkpoint_time && new Date(checkpoint_time * 1000).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
    return [
      ["Rankers", rankers?.map(({ name }) => name).join(", ") ?? UNKNOWN],
      ["Decision", decision?.name ?? UNKNOWN],
      ["Model size", model ? `${(model.model_bytes / 2 ** 20).toFixed(1)} of ${formats.count(memory_mb)} MB` : UNKNOWN],
      ["Partitions", partitions.length ? `${topic}[${partitions.join(", ")}]` : "none"],
      ["Waiting documents", formats.count(waiting_documents)],
      ["Matched feedback", formats.count(counters.matched_feedback)],
      ["Drifts", model ? formats.count(model.drift_count) : UNKNOWN],
      ["Last checkpoint", saved || "none yet"],
    ];
  }

  function score(label, probability, reasons) {
    const bar = element("div");
    bar.style.width = `${100 * probability}%`;
    const parts = [isolated(label), element("div", { className: "meter" }, bar), span("number", probability.toFixed(2))];
    if (reasons?.length) {
      const telling = reasons.filter(([, weight]) => weight >= reasons[0][1] / 10);
      const words = telling.map(([word, weight]) => tag("reason", word, `+${weight.toFixed(2)}`));
      parts.push(element("div", { className: "tags" }, span("note", "because of"), ...words));
    }
    return element("div", { className: reasons ? "score chosen" : "score" }, ...parts);
  }

  function answer({ labels, scores, explanations, learned }) {
    const others = Object.keys(scores).filter((label) => !labels.includes(label)).sort((a, b) => scores[b] - scores[a]);
    const none = learned ? "No tag was chosen." : "The model has learned nothing yet.";
    return [
      ...(labels.length ? [] : [element("p", { className: "note" }, none)]),
      ...labels.map((label) => score(label, scores[label], explanations[label])),
      ...others.slice(0, Math.max(4 - labels.length, 1)).map((label) => score(label, scores[label])),
    ];
  }

  let textField;

  byId("try").addEventListener("submit", async (event) => {
    event.preventDefault();
    const text = byId("text").value;
    const body = /^\s*\{\s*"/.test(text) ? text : JSON.stringify({ [textField]: text });
    const problem = (error) => [element("p", { className: "problem" }, error.status ? error.message : "The worker does not answer.")];
    byId("answer").replaceChildren(...(await ask("predict?explain=true", { method: "POST", body }).then(answer, problem)));
  });

  byId("text").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    byId("try").requestSubmit();
  });

  byId("sign-in").addEventListener("submit", (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", byId("token").value.trim().replace(/[^!-~]/g, " "));  // a header holds only ASCII
    byId("sign-in").reset();
    refresh();
  });

  function showOnly(wanted) {
    for (const id of ["live", "sign-in", "closed"]) byId(id).hidden = id !== wanted;
  }

  function show(status) {
    showOnly("live");
    byId("live").classList.remove("stale");
    textField = status.text_field;
    showHeader(status);
    showTiles(tiles(status));
    showAccuracy(status.model);
    showThroughput(status.traffic);
    showLag(status.traffic);
    if (!byId("hold").checked) showPredictions(status.predictions);
    showDeadLetters(status.dead_letters);
    showDetails(details(status));
  }

  function showFailure({ status, message }) {
    if (status === 401) {
      showState("locked");
      showOnly("sign-in");
      byId("token-problem").textContent = sessionStorage.getItem("token") ? "That is not the token." : "";
      byId("token").focus();
    } else if (status === 403) {
      showState("closed", "bad");
      showOnly("closed");
      byId("closed").textContent = `The dashboard is closed: ${message}.`;
    } else {
      showState("no answer from the worker", "bad");
      byId("live").classList.add("stale");
    }
  }

  const refresh = () => ask("status", { signal: AbortSignal.timeout(PATIENCE_MS) }).then(show, showFailure);

  async function poll() {
    if (!document.hidden && byId("sign-in").hidden) await refresh().catch(reportError);
    setTimeout(poll, POLL_MS);
  }

  poll();
}
