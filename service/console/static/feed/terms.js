// The ranker's terms in plain words, and the few groups in which a score shows them.

const HALF_LIVES = {
  "10m": "10 minutes",
  "30m": "30 minutes",
  "2h": "2 hours",
  "8h": "8 hours",
  "1d": "day",
  "3d": "3 days",
};
const counts = (name) =>
  Object.fromEntries(
    Object.entries(HALF_LIVES).map(([key, time]) => [`${name}_${key}`, `Readers, halving every ${time}`]),
  );

const GROUPS = [
  {
    title: "Your interests",
    shade: "interests",
    terms: {
      similar: "Like one article that you read",
      interest: "On a topic that you read",
      variety: "Covers more of your topics",
      passed_over: "You have passed it over",
    },
  },
  {
    title: "Other readers",
    shade: "readers",
    terms: {
      ...counts("readers"),
      readers_alone: "Readers lately, where no impressions are reported",
      ...counts("most_read"),
      trend: "Clicked more than expected",
      featured: "Shown elsewhere on the site",
      read_next: "Read after the open article",
      click_rate: "Chosen from our own pages",
      tested: "Correction once we have shown it",
    },
  },
  {
    title: "Newness",
    shade: "newness",
    terms: {
      freshness: "Fresh, halving every 12 hours",
      age: "Time since publication",
      age_rank: "Few articles are newer",
      new_article: "A first chance to be seen",
    },
  },
  { title: "Editors", shade: "editors", terms: { boost: "Boosts in force" } },
];
const UNLISTED = { title: "Other terms", shade: "other", terms: {} };

/** Every term of an item is in one group, also a term that this file does not know. */
export function groupsOf({ terms }) {
  const home = (name) => GROUPS.find((group) => Object.hasOwn(group.terms, name)) ?? UNLISTED;
  return [...GROUPS, UNLISTED]
    .map((group) => ({
      ...group,
      rows: Object.entries(terms)
        .filter(([name]) => home(name) === group)
        .map(([name, value]) => ({ name, value, meaning: group.terms[name] })),
    }))
    .filter(({ rows }) => rows.length);
}
