import { type Document, isAlias, isCollection, isMap, isNode, isPair, isScalar, type Node } from 'yaml';
import { limits } from './limits.ts';

/** What any value counts for, besides its text. */
const VALUE_BYTES = 32;

export class YamlFault extends Error {
  readonly offset: number;

  constructor(node: Node, message: string) {
    super(message);
    this.offset = node.range?.[0] ?? 0;
  }
}

/**
 * Puts each anchor's value in the place of its aliases, and refuses a key given twice and a document that grows too
 * large. Parse with `uniqueKeys: false`: the parser's own ways of doing these take quadratic time, and its limit on
 * aliases does not count empty lists.
 */
export function expandAliases(document: Document): void {
  const anchors = new Map<string, Node>();
  const sizes = new Map<Node, number>();
  let total = 0;

  function grow(node: Node, bytes: number) {
    total += bytes;
    if (total > limits.expandedYamlBytes)
      throw new YamlFault(node, 'with its aliases written out, the file is too large; nest fewer of them');
  }

  function expand(node: unknown): unknown {
    if (isPair(node)) return Object.assign(node, { key: expand(node.key), value: expand(node.value) });
    if (!isNode(node)) return node;
    if (isAlias(node)) {
      const target = anchors.get(node.source);
      if (!target) throw new YamlFault(node, 'no anchor of this name stands above; quote a value that starts with *');
      const size = sizes.get(target);
      if (size === undefined) throw new YamlFault(node, 'expected anchors that expand to a finite size');
      grow(node, size);
      return target;
    }
    const before = total;
    if (node.anchor) anchors.set(node.anchor, node);
    grow(node, VALUE_BYTES + (isScalar(node) ? (node.source?.length ?? 0) : 0));
    if (isCollection(node)) node.items = node.items.map(expand) as typeof node.items;
    if (isMap(node)) refuseRepeats(node.items.map(({ key }) => key));
    if (node.anchor) sizes.set(node, total - before);
    return node;
  }

  expand(document.contents);
}

function refuseRepeats(keys: unknown[]): void {
  const seen = new Set<unknown>();
  for (const key of keys.filter((key) => isScalar(key))) {
    if (seen.has(key.value)) throw new YamlFault(key, 'this key is given twice');
    seen.add(key.value);
  }
}
