// The few groups in which a score shows its terms. The service says what each term means.

import LABELS from "../labels.js";

const GROUPS = { interests: "Your interests", readers: "Other readers", newness: "Newness", editors: "Editors", other: "Other terms" };

export const sentence = (label) => label[0].toUpperCase() + label.slice(1);

export function groupsOf({ terms }) {
  const rows = Object.entries(terms).map(([name, value]) => {
    // A page may stay open while the service is upgraded.
    const [label, group] = Object.hasOwn(LABELS, name) ? LABELS[name] : ["", "other"];
    return { name, value, group, meaning: label && sentence(label) };
  });
  return Object.entries(GROUPS)
    .map(([shade, title]) => ({ title, shade, rows: rows.filter(({ group }) => group === shade) }))
    .filter((group) => group.rows.length);
}
