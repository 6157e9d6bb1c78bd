const OPERATORS: Record<string, (value: number, operand: number) => boolean> = {
  '==': (value, operand) => value === operand,
  '!=': (value, operand) => value !== operand,
  '>=': (value, operand) => value >= operand,
  '<=': (value, operand) => value <= operand,
  '>': (value, operand) => value > operand,
  '<': (value, operand) => value < operand,
};

/** A label's value ends in a quote, so nothing inside the braces can match here. */
const AT_END = /(==|!=|>=|<=|>|<)\s*([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)\s*$/i;

/** Splits `role{group="a"} == 2` into its selector and its test. A selector alone has no test. */
export function splitComparison(source: string): { selector: string; holds?: (value: number) => boolean } {
  const found = AT_END.exec(source);
  const compare = OPERATORS[found?.[1] ?? ''];
  if (!found || !compare) return { selector: source };
  return { selector: source.slice(0, found.index), holds: (value) => compare(value, Number(found[2])) };
}
