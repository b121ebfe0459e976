// What a template can use. `__state` is JSON from the bot, and `__answer` is JSON for it.
let { variables, messages, ...__ambient } = JSON.parse(__state);
let __saved = JSON.stringify(variables);
let __output, __activated;

const __steps = (path) => (Array.isArray(path) ? path : (String(path).match(/[^.[\]"']+/g) ?? []));
const __given = (value) => value !== undefined && value !== null;
const _ = {
  get(object, path, fallback) {
    const value = __steps(path).reduce((holder, key) => holder?.[key], object);
    return value === undefined ? fallback : value;
  },
  set(object, path, value) {
    const steps = __steps(path);
    const holder = steps.slice(0, -1).reduce((inner, key) => (inner[key] ??= {}), object);
    holder[steps.at(-1)] = value;
    return object;
  },
  has: (object, path) => _.get(object, path) !== undefined,
  keys: (object) => Object.keys(object ?? {}),
  values: (object) => Object.values(object ?? {}),
  entries: (object) => Object.entries(object ?? {}),
  size: (object) => _.keys(object).length,
  isEmpty: (object) => !_.size(object),
  isNil: (value) => !__given(value),
  isArray: Array.isArray,
  isObject: (value) => typeof value === "object" && value !== null,
  isString: (value) => typeof value === "string",
  isNumber: (value) => typeof value === "number",
  includes: (items, item) => (_.isString(items) ? items : _.values(items)).includes(item),
  pick: (object, ...keys) =>
    Object.fromEntries(_.entries(object).filter(([key]) => keys.flat().includes(key))),
  omit: (object, ...keys) =>
    Object.fromEntries(_.entries(object).filter(([key]) => !keys.flat().includes(key))),
  cloneDeep: (value) => (__given(value) ? JSON.parse(JSON.stringify(value)) : value),
  clamp: (number, low, high) => Math.min(Math.max(number, low), high),
  sum: (numbers) => numbers.reduce((total, number) => total + number, 0),
  random(low = 1, high) {
    if (high === undefined) [low, high] = [0, low];
    return low + Math.floor(Math.random() * (high - low + 1));
  },
  sample: (items) => _.values(items)[_.random(_.size(items) - 1)],
};

const YAML = {
  stringify: (value) => `${__yaml(value, "").trimStart()}\n`,
};

function __yaml(value, indent) {
  if (!_.isObject(value) || _.isEmpty(value)) {
    const bare = _.isString(value) && /^[^\n:#]+$/.test(value);
    return ` ${bare ? value : JSON.stringify(value)}`;
  }
  const line = ([key, item]) =>
    `\n${indent}${_.isArray(value) ? "-" : `${key}:`}${__yaml(item, `${indent}  `)}`;
  return _.entries(value).map(line).join("");
}

// A path that names nothing at the top is looked for in `stat_data`, as the model's updates are.
function __place(path) {
  const inside = ["stat_data", ...__steps(path)];
  return !_.has(variables, path) && _.has(variables, inside) ? inside : path;
}

function getvar(path, options) {
  return _.get(variables, __given(path) ? __place(path) : [], options?.defaults);
}

function setvar(path, value, options) {
  const flags = options?.flags ?? options;
  if (flags === (getvar(path) === undefined ? "xx" : "nx")) return undefined;
  _.set(variables, __place(path), value);
  return value;
}

function incvar(path, step = 1, options = {}) {
  const value = Number(getvar(path) ?? options.defaults ?? 0) + step;
  return setvar(path, _.clamp(value, options.min ?? -Infinity, options.max ?? Infinity), options);
}

const decvar = (path, step = 1, options = {}) => incvar(path, -step, options);

for (const scope of ["Message", "Local", "Global"]) {
  for (const [verb, helper] of _.entries({ get: getvar, set: setvar, inc: incvar, dec: decvar })) {
    globalThis[`${verb}${scope}Var`] = helper;
  }
}

const __said = (role) => messages.filter((m) => !role || m.role === role).map((m) => m.text);
const getChatMessage = (index, role) => __said(role).at(index) ?? "";

function getChatMessages(...given) {
  const [start, end] = given.filter(_.isNumber);
  const texts = __said(given.find(_.isString));
  return end === undefined && start > 0 ? texts.slice(0, start) : texts.slice(start, end);
}

function matchChatMessages(pattern, { start = -2, end, role, and = false } = {}) {
  const texts = __said(role).slice(start, end ?? undefined);
  const found = (one) => texts.some((text) => text.match(one));
  return and ? [pattern].flat().every(found) : [pattern].flat().some(found);
}

// [book, title or uid]. The bot puts the entry's text in place of the mark that `getwi` returns.
const __named = (given) => [null, ...given.filter((part) => !_.isObject(part))].slice(-2);
const getwi = (...given) => `\u{10fffe}${JSON.stringify(__named(given))}\u{10ffff}`;
const activewi = (...given) =>
  void __activated.push(__named(given.filter((part) => typeof part !== "boolean")));
const [getWorldInfo, activateWorldInfo] = [getwi, activewi];

// A number in the output stands for a piece of the template's own text.
const __text = (index) => __output.push(index);
const print = (...values) => void __output.push(...values.filter(__given).map(String));
const console = new Proxy({}, { get: () => () => {} });

// A turn's templates run one after another. One that fails leaves the variables as they were.
function __run(template) {
  Object.assign(globalThis, __ambient, { __answer: null });
  [__output, __activated] = [[], []];
  template()
    .then(() => {
      const now = JSON.stringify(variables);
      const written = now === __saved ? null : variables;
      const answer = JSON.stringify({ output: __output, activated: __activated, written });
      __saved = now;
      return answer;
    })
    .catch((error) => {
      variables = JSON.parse(__saved);
      return JSON.stringify({ error: String(error ?? "out of memory") });
    })
    .then((answer) => (globalThis.__answer = answer));
}
