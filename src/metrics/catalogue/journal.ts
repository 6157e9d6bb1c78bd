export const journalMetrics = {};
