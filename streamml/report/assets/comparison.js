
// The comparison report's charts.
{
  const runs = JSON.parse(document.getElementById("results").textContent);
  const colors = ["grey", "blue", "orange", "green", "red"];
  const stream = { title: "documents scored", min: 0, whole: true, format: (n) => `after ${formats.count(n)} documents` };
  const curves = runs.map(({ name, history }, place) => ({
    name,
    x: history.documents,
    y: history.rolling_micro_f1,
    color: colors[place % colors.length],
    dashed: place >= colors.length,
  }));
  new Chart(document.getElementById("f1"), { title: "Micro-F1 along the stream", x: stream, y: { min: 0, max: 1 } }).update(curves);

  const [first] = curves;
  const leads = curves.map((curve) => ({ ...curve, y: curve.y.map((f1, index) => (index in first.y ? f1 - first.y[index] : null)) }));
  const signed = (lead) => lead.toLocaleString("en", { signDisplay: "exceptZero", maximumFractionDigits: 3 });
  new Chart(document.getElementById("lead"), { title: "Lead along the stream", x: stream, y: { tick: signed, format: signed } }).update(leads);
}
