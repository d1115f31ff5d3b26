
// The evaluation report's own charts.
{
  const byId = (id) => document.getElementById(id);
  const results = JSON.parse(byId("results").textContent);
  const share = { min: 0, max: 1 };
  const stream = { title: "documents scored", min: 0, whole: true, format: (n) => `after ${formats.count(n)} documents` };
  const curve = (history, key, more) => ({ x: history.documents, y: history[key], ...more });
  const { recent } = results;
  const rolled = recent.documents < results.documents;
  const latest = rolled ? `last ${formats.count(recent.documents)}` : "so far";

  if (byId("f1")) {
    new Chart(byId("f1"), { title: "Micro-F1 along the stream", x: stream, y: share }).update([
      curve(recent.history, "rolling_micro_f1", { name: `model, ${latest}` }),
      ...(rolled ? [curve(results.history, "micro_f1", { name: "model, so far", color: "orange" })] : []),
      curve(results.baseline.history, "rolling_micro_f1", { name: `baseline, ${latest}`, color: "grey", dashed: true }),
    ]);
    new Chart(byId("precision"), { title: "Precision and recall along the stream", x: stream, y: share }).update([
      curve(recent.history, "rolling_micro_precision", { name: `precision, ${latest}` }),
      curve(recent.history, "rolling_micro_recall", { name: `recall, ${latest}`, color: "green" }),
    ]);
  }

  const bins = results.calibration;
  const fullest = Math.max(...bins.map(({ count }) => count));
  new Chart(byId("calibration"), {
    title: "Calibration",
    x: { ...share, title: "reported score" },
    y: { ...share, title: "share that was true" },
  }).update([
    {
      x: bins.map((bin) => bin.mean_score),
      y: bins.map((bin) => bin.share_true),
      line: false,
      dots: true,
      radii: bins.map(({ count }) => Math.max(1.5, 16 * Math.sqrt(count / fullest))),
      notes: bins.map(({ count, mean_score, share_true }) => {
        return `${formats.count(count)} scores, mean ${formats.share(mean_score)}\nshare true ${formats.share(share_true)}`;
      }),
    },
    { x: [0, 1], y: [0, 1], color: "grey", dashed: true },
  ]);

  const present = results.per_label.filter(({ support }) => support > 0);
  new Chart(byId("support"), {
    title: "Each label's F1 against its support",
    x: { title: "documents with the label", min: 1, log: true },
    y: { ...share, title: "F1" },
  }).update([
    {
      x: present.map(({ support }) => support),
      y: present.map(({ f1 }) => f1),
      line: false,
      dots: true,
      notes: present.map(({ label, support, f1 }) => `${inIsolation(label)}\nF1 ${formats.share(f1)}, support ${formats.count(support)}`),
    },
  ]);

  new LabelTable(byId("labels")).update(results.per_label);
}
