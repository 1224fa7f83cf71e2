// JSON values, with every digit of an integer that is too large for JavaScript.

const exactly = (_, value, { source } = {}) => (/^-?\d{16,}$/.test(source) ? JSON.rawJSON(source) : value);

/** Undefined if it is not JSON. */
export function parsed(text) {
  try {
    return JSON.parse(text, exactly);
  } catch {
    return undefined;
  }
}

export const copyOf = (value) => parsed(JSON.stringify(value));
export const isObject = (value) => Boolean(value) && Object.getPrototypeOf(value) === Object.prototype;

/** Whatever the order of their properties. */
export function areSame(first, second) {
  const ordered = (_, value) => (isObject(value) ? Object.fromEntries(Object.keys(value).sort().map((key) => [key, value[key]])) : value);
  return JSON.stringify(first, ordered) === JSON.stringify(second, ordered);
}
