// Evaluates the saved model as `regreport predict` does, sorts tables and copies commands.
"use strict";

// Distributions. Continued fractions are evaluated by Lentz's (1976) method.

function logGamma(x) {
  if (x < 15) return logGamma(x + 1) - Math.log(x);
  const r = 1 / (x * x);
  return (x - 0.5) * Math.log(x) - x + 0.9189385332046727 + (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / x;
}

function fraction(first, term) {
  let value = first || 1e-300, c = value, d = 0;
  for (let i = 1; i < 1e5; i++) {
    const [a, b] = term(i);
    d = 1 / (b + a * d || 1e-300);
    c = b + a / c || 1e-300;
    value *= c * d;
    if (!(Math.abs(c * d - 1) > 1e-15)) break;
  }
  return value;
}

// The share of a gamma distribution that lies above x.
function gammaTail(shape, x) {
  const front = Math.exp(shape * Math.log(x) - x - logGamma(shape));
  if (x > shape + 1) return front / fraction(x + 1 - shape, i => [i * (shape - i), x + 2 * i + 1 - shape]);
  let sum = 0;
  for (let i = 1, term = 1 / shape; term > 1e-17 * sum; term *= x / (shape + i++)) sum += term;
  return 1 - front * sum;
}

function beta(a, b, x) {
  if (x > (a + 1) / (a + b + 2)) return 1 - beta(b, a, 1 - x);
  const front = Math.exp(a * Math.log(x) + b * Math.log1p(-x) + logGamma(a + b) - logGamma(a) - logGamma(b)) / a;
  return front / fraction(1, i => {
    const m = i >> 1;
    return [x * (i % 2 ? -(a + m) * (a + b + m) : m * (b - m)) / (a + i - 1) / (a + i), 1];
  });
}

const normal = z => (z < 0 ? gammaTail(0.5, z * z / 2) / 2 : 1 - gammaTail(0.5, z * z / 2) / 2);
const logistic = z => 1 / (1 + Math.exp(-z));
const sum = values => values.reduce((a, b) => a + b, 0);
const dot = (a, b) => sum(a.map((value, i) => value * (b[i] ?? 0)));
const clip = (value, low, high) => Math.min(Math.max(value, low ?? -Infinity), high ?? Infinity);

// The least value from which `reached` holds.
function least(reached, start) {
  let low = 0, high = start;
  while (high < 1e300 && !reached(high)) high *= 2;
  for (let i = 0; i < 200 && high - low > 1e-14 * high; i++) {
    const middle = (low + high) / 2;
    if (reached(middle)) high = middle; else low = middle;
  }
  return high;
}

function interpolated(x, xs, ys) {
  const i = clip(xs.findLastIndex(each => each <= x), 0, xs.length - 2);
  return ys[i] + (ys[i + 1] - ys[i]) * clip((x - xs[i]) / (xs[i + 1] - xs[i]), 0, 1);
}

// The design matrix's row.

const OPERATIONS = {
  "+": (a, b) => a + b, "-": (a, b) => a - b, "*": (a, b) => a * b, "/": (a, b) => a / b, "**": (a, b) => a ** b,
  "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b,
  "==": (a, b) => a === b, "!=": (a, b) => a !== b, "&": (a, b) => !!(a && b), "|": (a, b) => !!(a || b),
};

function evaluate({ op, args = [], column, value = 0, level, spread = 1 }, row) {
  const values = args.map(each => evaluate(each, row));
  if (values.some(Number.isNaN)) return NaN;
  if (op === "column") return Number(row.get(column));
  if (op === "number") return value;
  if (op === "scale") return (values[0] - value) / spread;
  if (op.startsWith("is")) return Number((row.get(column).toLowerCase() === level.trim().toLowerCase()) === (op === "is"));
  return Number((OPERATIONS[op] ?? Math[op])(...values));
}

// The same columns as R's ns(): B-splines, turned by the reflections that take out their bend at either end.
function spline(knots, value) {
  const scaled = x => (x - knots[0]) / (knots.at(-1) - knots[0]);
  const t = [0, 0, 0, ...knots.map(scaled), 1, 1, 1], at = scaled(value), inside = clip(at, 0, 1);
  const b = (i, k, x, order) => {
    if (!k) return Number(t[i] < t[i + 1] && t[i] <= x && (x < t[i + 1] || t[i + 1] === 1));
    const part = (j, rise) => (t[j + k] > t[j] ? rise / (t[j + k] - t[j]) * b(j, k - 1, x, Math.max(order - 1, 0)) : 0);
    return order ? part(i, k) - part(i + 1, k) : part(i, x - t[i]) + part(i + 1, t[i + k + 1] - x);
  };
  const basis = (x, order) => t.slice(5).map((_, i) => b(i + 1, 3, x, order));
  const slopes = basis(inside, 1);
  let rows = [basis(0, 2), basis(1, 2), basis(inside, 0).map((each, i) => each + slopes[i] * (at - inside))];
  while (rows.length > 1) {
    const mirror = rows.shift();
    mirror[0] += (mirror[0] < 0 ? -1 : 1) * Math.hypot(...mirror);
    rows = rows.map(row => row.map((each, i) => each - 2 * mirror[i] * dot(mirror, row) / dot(mirror, mirror)).slice(1));
  }
  return rows[0];
}

function designRow({ variables, terms, centre }, row) {
  const columns = (name, full) => {
    const { expression, levels, knots, degree = 1, origin = 0 } = variables.find(each => each.name === name);
    if (levels) return levels.slice(full ? 0 : 1).map(level => Number(level === row.get(expression.column)));
    const value = evaluate(expression, row);
    return knots ? spline(knots, value) : Array.from({ length: degree }, (_, i) => (value - origin) ** (i + 1));
  };
  const products = ({ variables: names, full }) =>
    names.map(name => columns(name, full.includes(name))).reduce((a, b) => b.flatMap(y => a.map(x => x * y)));
  return [1, ...terms.flatMap(products)].map((value, j) => value - centre[j]);
}

// From a logarithm or a root, and any constants in or around it, back to the target. `bias` corrects the mean.
function untransformed({ op, args = [] }, value, bias, undone) {
  const varies = each => each.column || each.args?.some(varies);
  const [inner, more] = args.filter(varies), first = inner === args[0], base = { log2: 2, log10: 10 }[op] ?? Math.E;
  if (!undone && /^(log|sqrt)/.test(op)) {
    const back = op === "sqrt" ? Math.max(value, 0) ** 2 + (bias ?? 0) : base ** value * (bias ?? 1) - (op === "log1p");
    return untransformed(inner, back, bias, true);
  }
  if (more || !["+", "-", "*", first && "/"].includes(op)) return value;
  const k = evaluate(args[first ? 1 : 0]);
  const back = { "+": value - k, "-": first ? value + k : k - value, "*": value / k, "/": value * k }[op];
  return untransformed(inner, back, bias, undone);
}

// The families.

const CHANCES = {
  logistic: (x, weights) => [logistic(dot(x, weights))],
  probit: (x, weights) => [normal(dot(x, weights))],
  ordinal(x, weights, cuts) {
    const below = [0, ...weights.slice(0, cuts).map(cut => logistic(cut - dot(x.slice(1), weights.slice(cuts)))), 1];
    return below.slice(1).map((each, i) => each - below[i]);
  },
  multinomial(x, weights, others) {
    const logs = [0, ...weights.slice(0, others).map((_, k) => dot(x, weights.filter((_, j) => j % others === k)))];
    const odds = logs.map(each => Math.exp(each - Math.max(...logs)));
    return odds.map(each => each / sum(odds));
  },
};

function textbookEnds({ family, alpha, dispersion, theta, predictor: { reach } }, centre, variance) {
  if (family === "linear") return [-1, 1].map(side => centre + side * reach * Math.sqrt(variance + dispersion));
  if (family === "gamma") {
    const shape = 1 / Math.max(dispersion + Math.expm1(variance) * (1 + dispersion), 1e-12);
    return [reach, -reach].map(z => least(x => gammaTail(shape, x) <= normal(z), shape) * centre / shape);
  }
  const own = theta ? 1 / theta : 0;
  const size = 1 / clip((own || Math.max(dispersion - 1, 0) / centre) + Math.expm1(variance) * (1 + own), 1e-10, 1e3);
  const below = k => beta(size, Math.floor(k) + 1, size / (size + centre));
  return [alpha / 2, 1 - alpha / 2].map(share => Math.round(least(k => below(k) >= share, centre + 1)));
}

function predict(model, row) {
  const { predictor, root } = model, { weights, bands, reach } = predictor, x = designRow(predictor, row);
  if (CHANCES[model.family]) return CHANCES[model.family](x, weights, model.classes?.length - 1);
  const linear = model.family === "linear", exposure = model.exposure ? Number(row.get(model.exposure)) : 1;
  const eta = dot(x, weights), centre = linear ? eta : Math.exp(eta) * exposure;
  if (!linear && !(centre > 0 && centre < 1e12)) return exposure === 0 ? [0, 0, 0] : [exposure > 0 ? centre : NaN];
  const back = (value, bias) => (predictor.bias === null ? value : untransformed(predictor.response.expression, value, bias));
  const expected = back(centre, bands?.bias ? interpolated(eta, bands.at, bands.bias) : predictor.bias);
  const variance = root ? sum(x.map((_, j) => dot(x, root.map(each => each[j] ?? 0)) ** 2)) : 0;
  if (!(bands || root) || !Number.isFinite(expected + variance)) return [expected];
  let ends;
  if (bands) {
    const [low, high] = [bands.low, bands.high].map(each => interpolated(centre, bands.at, each));
    const added = reach ** 2 * Math.max(variance - bands.variance, 0) * (linear ? 1 : centre ** 2);
    ends = [-1, 1].map(side => centre + (high + low) / 2 + side * Math.sqrt(((high - low) / 2) ** 2 + added));
  } else {
    ends = textbookEnds(model, centre, variance);
  }
  ends = ends.map(each => back(each));
  if (bands || predictor.bias !== null) ends = [Math.min(...ends, expected), Math.max(...ends, expected)];
  if (model.textbook) return [expected, ...ends];
  const floor = predictor.floor ?? -Infinity, ceiling = predictor.ceiling ?? Infinity, half = (ends[1] - ends[0]) / 2;
  return [expected, Math.max(Math.min(ends[0], ceiling - half), floor), Math.min(Math.max(ends[1], floor + half), ceiling)];
}

// The page. Names only ever go into textContent.

function element(tag, text, properties) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function whatIf(form) {
  const model = JSON.parse(form.querySelector("script").textContent), { inputs, floor, ceiling } = model.predictor;
  const fields = [...form.querySelectorAll("[data-input]")], [shown, span, warnings] = form.querySelectorAll("output");
  const amount = value => {
    const digits = Math.abs(value) >= 1e3 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
    return (value < 0 ? "-" : "") + model.unit.join(Math.abs(value).toLocaleString("en", digits));
  };
  const update = () => {
    const row = new Map(), doubts = [];
    for (const field of fields) {
      const { name, low, high } = inputs[field.dataset.input], label = field.labels[0].firstChild.textContent;
      const levels = model.predictor.variables.find(each => each.levels && each.expression.column === name)?.levels;
      const value = field.options ? levels?.[field.selectedIndex] ?? field.value : field.valueAsNumber / (field.type === "date" ? 864e5 : 1);
      row.set(name, value);
      if (Number.isNaN(value)) doubts.push(`${label} needs a value.`);
      if (low !== null && (value < low || value > high)) doubts.push(`${label} is outside the data, so the model is guessing.`);
    }
    const figures = predict(model, row), [first, low, high] = figures, known = Number.isFinite(first);
    form.dataset.figures = JSON.stringify(figures);
    const { classes } = model, top = figures.indexOf(Math.max(...figures));
    const chance = (each, i) => `${classes ? `${classes[i]}: ` : ""}${(100 * each).toPrecision(each < 0.1 ? 2 : 3)}%`;
    shown.textContent = !known ? "–" : classes ? chance(figures[top], top) : model.unit ? amount(first) : chance(first);
    span.textContent = !known || figures.length < 2 ? "" : classes ? figures.map(chance).filter((_, i) => i !== top).join(" · ")
      : `${amount(low)} to ${amount(high)}: ${span.dataset.about}.`;
    if (!known && !doubts.length) doubts.push("The model cannot take these values.");
    if (known && first !== clip(first, floor, ceiling)) doubts.push("No row in the data had such a value.");
    warnings.textContent = doubts.join(" ");
  };
  form.querySelector("fieldset").disabled = false;
  form.addEventListener("input", update);
  form.addEventListener("reset", () => setTimeout(update));
  form.addEventListener("submit", event => event.preventDefault());
  update();
}

function sortable(table) {
  const body = table.tBodies[0], rows = [...body.rows], headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, j) => {
    const text = row => row.cells[j].textContent, number = row => parseFloat(text(row).replace(/[,<]/g, ""));
    const sort = () => {
      const order = { ascending: "descending", descending: null }[header.ariaSort ?? "none"];
      const next = order === undefined ? "ascending" : order, sign = next === "descending" ? -1 : 1;
      const compare = header.className === "l"
        ? (a, b) => sign * text(a).localeCompare(text(b), undefined, { numeric: true })
        : (a, b) => Number.isNaN(number(a)) - Number.isNaN(number(b)) || sign * (number(a) - number(b));
      headers.forEach(each => (each.ariaSort = each === header ? next : null));
      body.append(...(next ? [...rows].sort(compare) : rows));
    };
    header.replaceChildren(element("button", header.textContent, { type: "button", title: "Sort", onclick: sort }));
  });
}

function copyable(block) {
  const button = element("button", "Copy", { type: "button", className: "copy", ariaLive: "polite" });
  button.onblur = () => (button.textContent = "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(block);
    const copied = await navigator.clipboard?.writeText(block.textContent).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Selected";
  };
  block.after(button);
}

document.querySelectorAll("form").forEach(whatIf);
document.querySelectorAll("table:has(tbody tr + tr + tr)").forEach(sortable);
document.querySelectorAll("pre").forEach(copyable);
