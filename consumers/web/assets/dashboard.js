
// The live dashboard. A figure that is not known now is a dash, and an old one says how old it is.
{
  const POLL_MS = 1000;
  const PREDICT_PATIENCE_MS = 35_000;  // longer than the worker's own
  const OLD_SECONDS = 3600;  // since the last scored document, after which accuracy is greyed
  const UNKNOWN = "\u2013";

  const brief = (count) => (count < 1e6 ? formats.count(Math.round(count)) : formats.compact(count));
  const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
  const moment = (seconds) => new Date(seconds * 1000).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
  const mean = (values) => values.reduce((a, b) => a + b, 0) / (values.length || 1);
  const terms = (rows) => rows.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);

  // A round number above the values, for the top of an axis.
  function ceiling(values, least = 10) {
    const most = Math.max(least, ...values);
    const unit = 10 ** Math.floor(Math.log10(most));
    return unit * [1, 2, 2.5, 4, 5, 8, 10].find((factor) => unit * factor >= most);
  }

  // What is wrong with the worker, if anything: a few words for the header, and a sentence or two.
  function trouble({ time, state, stuck, silent_seconds, blocked, unsent, connected, contact_time, kafka_problem, registry_problem, brokers }) {
    const contact = contact_time ? `Its last contact with Kafka was at ${clock(contact_time)}.` : "";
    const held = unsent.predictions ? `${counted(unsent.predictions, "prediction")} cannot be sent.` : "";
    const cause = kafka_problem ? `The last error: ${kafka_problem}` : "";
    if (stuck || (silent_seconds && state === "ready" && !kafka_problem)) {
      return [stuck ?? "not moving", `The worker has done nothing since ${clock(time - (silent_seconds ?? 0))}. ${contact}`];
    }
    if (!connected && (kafka_problem || state === "ready")) {
      return ["waiting for Kafka", `Waiting for Kafka at ${brokers.join(", ")}. ${contact} ${held} ${cause}`];
    }
    if (registry_problem) return ["waiting for the schema registry", `Documents are not being tagged: ${registry_problem}`];
    if (blocked) return ["cannot write", `The worker has been ${blocked}. ${held} Look at the broker and at the worker's log.`];
    return null;
  }

  const showWarnings = whenChanged((rows) => {
    byId("warnings").replaceChildren(...rows.map(([className, text]) => element("p", { className }, text)));
  });

  function showHeader(status, problem) {
    const { state, group, topic, partitions, model, review } = status;
    if (problem) showState(problem[0], "bad");
    else showState(state, state === "ready" ? "good" : "");
    const alerts = (model?.alerts ?? []).filter(({ active }) => active).map(({ message }) => ["alert", message]);
    if (model?.keeps_precision === false) alerts.push(["alert", "The model cannot reach --min-precision yet, so it chooses no labels."]);
    showWarnings([...(problem ? [["bad", problem[1]]] : []), ...alerts]);
    const share = partitions.length ? counted(partitions.length, "partition") : "no partition";
    byId("summary").replaceChildren("Group ", isolated(group), `, tagging ${share} of ${topic}`);
    const textContent = review?.waiting ? `Review ${counted(review.waiting, "document")}` : "Review";
    Object.assign(byId("other-page"), { href: "review", textContent, hidden: !review });
  }

  const showTiles = whenChanged((tiles) => {
    byId("tiles").replaceChildren(...tiles.map(([title, value, note, old]) => {
      return element("div", { className: old ? "tile old" : "tile" }, span("", title), element("strong", {}, value), span("", note));
    }));
  });

  const range = ({ interval }) => (interval ? `likely ${interval.map((end) => end.toFixed(2)).join(" to ")}` : "");

  function accuracyTile({ model, time }) {
    if (!model?.rolling.documents) return ["Micro-F1", UNKNOWN, model ? "nothing scored yet" : "not loaded yet"];
    const { rolling, title, scored_at } = model;
    const age = scored_at ? time - scored_at : 0;
    const note = [range(rolling), `on ${title} (${formats.count(rolling.documents)})`, age > 60 && `${duration(age)} old`];
    return ["Micro-F1", formats.share(rolling.micro_f1), note.filter(Boolean).join("; "), age > OLD_SECONDS];
  }

  function tiles(status, problem) {
    const { model, counters, traffic, lag, median_latency, partitions, contact_time, unsent, blocked } = status;
    const unknown = contact_time ? `unknown since ${clock(contact_time)}` : "not known yet";
    const latency = median_latency === null || problem ? "documents" : `median latency ${duration(median_latency)}`;
    const lagTile = !lag ? [UNKNOWN, unknown] : !partitions.length ? [UNKNOWN, "no partition to read"]
      : blocked ? [brief(lag.documents + unsent.predictions), "documents unread or unanswered"] : [brief(lag.documents), latency];
    const flowing = lag && traffic.tagged.length;
    return [
      accuracyTile(status),
      ["Tagged", brief(counters.predictions), "since its start"],
      ["Learned", model ? brief(model.learned) : UNKNOWN, model ? `examples of ${counted(model.labels, "label")}` : "not loaded yet"],
      ["Throughput", ...(flowing ? [problem ? "0" : brief(mean(traffic.tagged.slice(-5))), "documents a second"] : [UNKNOWN, lag ? "not known yet" : unknown])],
      ["Lag", ...lagTile],
      ["Dead letters", brief(counters.dead_letters), `${brief(counters.unmatched_feedback)} unmatched feedback`],
    ];
  }

  const accuracy = new Chart(byId("accuracy"), {
    title: "Micro-F1 along the stream",
    x: { title: "documents scored", min: 0, whole: true, format: (count) => `after ${counted(count, "document")}` },
    y: { min: 0, max: 1 },
  });
  const labels = new LabelTable(byId("labels"), { limit: 200 });

  const CAVEATS = {
    audit: "It is drawn at random, so it speaks for the whole stream.",
    labelled: "It speaks for the whole stream only if they are typical of it.",
    feedback: "Reviewers seldom choose typical documents, so the true figure may be far higher or lower. Set --audit-rate to measure it.",
  };

  const showAccuracy = whenChanged(({ history = { documents: [] }, rolling, drifts = [], per_label = [], source, title, marks }) => {
    const x = history.documents;
    const curves = x.length ? [
      { x, y: history.rolling_micro_f1, name: `last ${formats.count(rolling.documents)}` },
      { x, y: history.micro_f1, name: "so far", color: "orange" },
    ] : [];
    const drift = drifts.length ? [{ x: [], y: [], name: "drift", color: "red", dashed: true }] : [];
    const events = source === "labelled" ? marks.map(([x, name]) => ({ x, name, color: "grey" })) : [];
    accuracy.update([...curves, ...drift], [...drifts.map((x) => ({ x })), ...events]);
    labels.update(per_label);
    byId("labels-note").textContent = x.length ? `On ${title}, from the beginning.` : "They appear once documents are scored.";
    byId("accuracy-note").textContent = x.length
      ? `Micro-F1 of the served tags on ${title}. ${CAVEATS[source]}`
      : "It appears once labelled documents or feedback come. The model's own picks for review are never scored.";
  });

  const showSamples = whenChanged((rows) => byId("samples").replaceChildren(...terms(rows)));

  function samples({ samples = {}, audit }) {
    const rows = Object.values(samples).filter(({ rolling }) => rolling.documents).map(({ title, rolling, cumulative, scored_at }) => {
      const latest = `${formats.share(rolling.micro_f1)} on the last ${formats.count(rolling.documents)}`;
      const all = cumulative.documents > rolling.documents && `${formats.share(cumulative.micro_f1)} on all ${formats.count(cumulative.documents)}`;
      return [sentence(title).slice(0, -1), [latest, range(rolling), all, scored_at && `until ${moment(scored_at)}`].filter(Boolean).join("; ")];
    });
    return audit?.marked ? [...rows, ["Documents in the audit", `${formats.count(audit.answered)} answered of ${formats.count(audit.marked)} marked`]] : rows;
  }

  // Its axis ends at the worker's present, so a curve that has stopped is seen to have stopped.
  function timeChart(id, title, curves, { least = 10, format = brief, height = 140 } = {}) {
    const ago = (seconds) => (Math.round(seconds) ? `${-seconds < 600 ? `${Math.round(-seconds)} s` : duration(-seconds)} ago` : "now");
    const axes = { x: { max: 0, whole: true, tick: ago, format: ago }, y: { min: 0, whole: least > 1, format } };
    const chart = new Chart(byId(id), { title, height, ...axes });
    return (history, now) => {
      const x = (history?.time ?? []).map((time) => Math.min(time - now, 0));
      const series = curves.map((curve) => ({ x, y: history?.[curve.key] ?? [], ...curve }));
      chart.x.min = Math.min(x[0] ?? 0, -8);
      chart.y.max = ceiling(series.flatMap(({ y }) => y), least);
      chart.update(series);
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
  const showServedCurves = timeChart("served", "Tags served", [
    { key: "tags_per_document", name: "tags a document" },
    { key: "empty_share", name: "share with no tag", color: "orange" },
  ], { least: 1, format: (value) => value.toFixed(2), height: 190 });

  function meter(share) {
    const bar = element("div");
    bar.style.width = `${100 * share}%`;
    return element("div", { className: "meter" }, bar);
  }

  const showMix = whenChanged((mix) => {
    byId("mix").replaceChildren(...mix.map(({ label, share, usual }) => {
      const figures = usual === null ? percent(share) : `${percent(share)}, usually ${percent(usual)}`;
      return element("div", { className: "score" }, isolated(label), meter(share), span("number", figures));
    }));
  });

  function showServed(served, now) {
    showServedCurves(served?.history, now);
    showMix(served?.mix ?? []);
    byId("served-note").textContent = served
      ? `${served.tags_per_document.toFixed(2)} tags a document, and none on ${percent(served.empty_share)}, over the ${formats.count(served.documents)} documents until ${moment(served.time)}.`
      : "These figures need no labels. They appear once enough documents have been tagged.";
  }

  function prediction({ time, id, text, chosen, truth, unsent }) {
    const verdict = (label) => (!truth ? "" : truth.includes(label) ? "right" : "wrong");
    const missed = (truth ?? []).filter((label) => !chosen.some(([name]) => name === label));
    const tags = [
      ...chosen.map(([label, score]) => tag(`tag ${verdict(label)}`, label, score.toFixed(2))),
      ...missed.map((label) => tag("tag missed", label)),
      ...(chosen.length ? [] : [span("note", "no tag chosen")]),
    ];
    const excerpt = element("p", { className: text ? "excerpt" : "note", dir: "auto", title: text }, text || "Numeric features");
    const origin = span("origin", ...(unsent ? [span("problem", "not sent yet"), " \u00b7 "] : []), `${clock(time)} \u00b7 `, isolated(id));
    return element("li", {}, excerpt, element("div", { className: "tags" }, ...tags, origin));
  }

  function deadLetters({ total, time, source, reason, value }) {
    const head = [element("strong", {}, `${formats.count(total)} \u00d7`), span("problem", reason), span("origin", `${clock(time)} \u00b7 ${source}`)];
    return element("li", {}, element("div", { className: "tags" }, ...head), element("code", {}, value));
  }

  const showPredictions = whenChanged((rows) => byId("predictions").replaceChildren(...rows.map(prediction)));
  const showDeadLetters = whenChanged((rows) => byId("dead-letters").replaceChildren(...rows.map(deadLetters)));
  const showDetails = whenChanged((rows) => byId("details").replaceChildren(...terms(rows)));
  const showPastAlerts = whenChanged((alerts) => {
    byId("past-alerts").replaceChildren(...alerts.map(({ raised, message }) => {
      return element("li", {}, span("note", `An alert of ${moment(raised)}, now over`), element("p", {}, message));
    }));
  });

  function details({ model, counters, topic, partitions, waiting_documents, join_window, checkpoint_time }) {
    const { rankers, decision, memory_mb } = model?.settings ?? {};
    return [
      ["Model", model?.id || UNKNOWN],
      ["Rankers", rankers?.map(({ name }) => name).join(", ") ?? UNKNOWN],
      ["Decision", decision?.name ?? UNKNOWN],
      ["Model size", model ? `${(model.model_bytes / 2 ** 20).toFixed(1)} of ${formats.count(memory_mb)} MB` : UNKNOWN],
      ["Partitions", partitions.length ? `${topic}[${partitions.join(", ")}]` : "none"],
      ["Kept for feedback", model ? `${counted(waiting_documents, "tagged document")}, for ${join_window} each` : UNKNOWN],
      ["Matched feedback", formats.count(counters.matched_feedback)],
      ...(model?.emptied_sets ? [["Not learned", `${counted(model.emptied_sets, "example")} with no allowed label`]] : []),
      ["Drifts", model ? formats.count(model.drift_count) : UNKNOWN],
      ["Last checkpoint", checkpoint_time ? moment(checkpoint_time) : model ? "none yet" : UNKNOWN],
    ];
  }

  function score(label, probability, reasons) {
    const parts = [isolated(label), meter(probability), span("number", probability.toFixed(2))];
    const words = telling(reasons).map(([word, weight]) => tag("reason", word, `+${weight.toFixed(2)}`));
    const because = [...(words.length ? [span("note", "because of"), ...words] : []), span("note", meaningNote(reasons))];
    if (words.length || meaningNote(reasons)) parts.push(element("div", { className: "tags" }, ...because));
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

  function isJsonObject(text) {
    try {
      return JSON.parse(text).constructor === Object;
    } catch {
      return false;
    }
  }

  let latest, attempt = 0;  // the last status that came; and a number for each text, so that a late answer is dropped

  function showAnswer(nodes, busy = false) {
    byId("answer").replaceChildren(...nodes);
    byId("answer").ariaBusy = busy;
  }

  byId("try").addEventListener("submit", async (event) => {
    event.preventDefault();
    const text = byId("text").value, own = ++attempt;
    const body = isJsonObject(text) ? text : JSON.stringify({ [latest.text_field]: text });
    showAnswer([element("p", { className: "note" }, "Tagging\u2026")], true);
    const problem = ({ message }) => [element("p", { className: "problem" }, message)];
    const nodes = await ask("predict?explain=true", body, { patience: PREDICT_PATIENCE_MS }).then(answer, problem);
    if (own === attempt) showAnswer(nodes);
  });

  byId("text").addEventListener("input", () => {
    attempt++;
    showAnswer([]);
  });

  byId("text").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    byId("try").requestSubmit();
  });

  function show(status) {
    const { time, model, traffic, marks, unsent, connected, blocked } = (latest = status);
    const problem = trouble(status);
    showOnly("live");
    byId("live").classList.remove("stale");
    showHeader(status, problem);
    showTiles(tiles(status, problem));
    showAccuracy({ ...model, time: null, marks });
    showSamples(samples(model ?? {}));
    showServed(model?.served, time);
    showThroughput(traffic, time);
    showLag(traffic, time);
    const isUnsent = (place) => Boolean(blocked || !connected) && place < unsent.predictions;
    if (!byId("hold").checked) showPredictions(status.predictions.map((row, place) => ({ ...row, unsent: isUnsent(place) })));
    showDeadLetters(status.dead_letters);
    showDetails(details(status));
    showPastAlerts((model?.alerts ?? []).filter(({ active }) => !active));
  }

  function showFailure(error) {
    if (showRefusal(error)) return;
    showState("no answer from the worker", "bad");
    const since = latest ? `The worker last answered at ${clock(latest.time)}, and all below is from then.` : "The worker does not answer.";
    showWarnings([["bad", `${since} This page keeps trying.`]]);
    byId("live").classList.add("stale");
    if (latest) showTiles(tiles(latest).map(([title, value]) => [title, UNKNOWN, value === UNKNOWN ? "" : `${value} at ${clock(latest.time)}`]));
  }

  keepRefreshing(() => ask("status").then(show, showFailure), POLL_MS);
}
