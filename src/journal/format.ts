import { crc32 } from 'node:zlib';

/** One line of a journal file is `{"format":1,"crc":"<CRC-32 of the record's text>","record":{"seq":...}}`. */
export const FORMAT = 1;

/** JSON escapes every quote inside a string, so no name can hold this. */
const MARK = '{"format":';
const HEAD = `${MARK}${FORMAT},"crc":"`;
const CRC_END = HEAD.length + 8;
const RECORD_START = CRC_END + '","record":'.length;
const SEQ_START = '{"seq":'.length;

/** A record's JSON, left unparsed: the API only passes it on. */
export interface Entry {
  seq: number;
  json: string;
}

export interface Decoded {
  entries: Entry[];
  /** Lines that failed their checksum or were cut short. */
  damaged: number;
  /** Lines of a later format. */
  unknown: number;
}

/** `fields` is the JSON of the record without its number. */
export const numbered = (seq: number, fields: string): Entry => ({ seq, json: `{"seq":${seq},${fields.slice(1)}` });

export const encode = ({ json }: Entry): string =>
  `${HEAD}${crc32(json).toString(16).padStart(8, '0')}","record":${json}}\n`;

export function decode(text: string): Decoded {
  const decoded: Decoded = { entries: [], damaged: 0, unknown: 0 };
  const take = (line: string) => {
    const json = line.slice(RECORD_START, -1);
    const intact =
      line.startsWith(HEAD) && json !== '' && Number(`0x${line.slice(HEAD.length, CRC_END)}`) === crc32(json);
    if (intact) decoded.entries.push({ seq: Number.parseInt(json.slice(SEQ_START, SEQ_START + 16), 10), json });
    return intact;
  };
  for (const line of text.split('\n')) {
    if (line === '' || take(line)) continue;
    // A damaged line break joins two lines, and the second is still good.
    for (const piece of line.split(/(?=\{"format":)/)) {
      // A copy through a terminal ends its lines in CRLF.
      if (take(piece.trimEnd())) continue;
      const later = piece.startsWith(MARK) && Number.parseInt(piece.slice(MARK.length), 10) > FORMAT;
      decoded[later ? 'unknown' : 'damaged']++;
    }
  }
  return decoded;
}
