/** The text of each file in dashboards/, by its name. */
export const dashboardFiles = (): Record<string, string> => ({});
