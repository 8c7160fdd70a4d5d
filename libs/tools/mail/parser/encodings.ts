import type { FieldsData } from '@kenjiuno/msgreader';
import iconv from 'iconv-lite';
import { decodeText } from '#base/disk';

const WESTERN = 'cp1252';
/** The code pages of ISO-2022-JP, which iconv-lite does not have. */
const JIS_PAGES = [50220, 50221, 50222];

/** The charset of each code page that iconv-lite does not know by its number, or reads too strictly. */
const CHARSETS: Partial<Record<number, string>> = {
  20127: WESTERN,
  28591: WESTERN,
  10000: 'macintosh',
  51932: 'euc-jp',
  51949: 'euc-kr',
  54936: 'gb18030',
  65001: 'utf-8',
};

/** Windows' 8-bit code pages, with the locales or languages and the mail encodings that imply each. */
const WINDOWS_PAGES = [
  { page: 950, locales: [0x404, 0xc04, 0x1404], mail: [] },
  { page: 936, locales: [0x04], mail: [52936, 54936] },
  { page: 932, locales: [0x11], mail: [...JIS_PAGES, 51932] },
  { page: 949, locales: [0x12], mail: [50225, 51949] },
  { page: 874, locales: [0x1e], mail: [] },
  { page: 1251, locales: [0x02, 0x19, 0x22, 0x23, 0x2f, 0x3f, 0xc1a], mail: [20866, 21866, 28595] },
  { page: 1250, locales: [0x05, 0x0e, 0x15, 0x18, 0x1a, 0x1b, 0x1c, 0x24], mail: [28592] },
  { page: 1253, locales: [0x08], mail: [28597] },
  { page: 1254, locales: [0x1f], mail: [28599] },
  { page: 1255, locales: [0x0d], mail: [28598, 38598] },
  { page: 1256, locales: [0x01, 0x20, 0x29], mail: [28596] },
  { page: 1257, locales: [0x25, 0x26, 0x27], mail: [28594, 28603] },
  { page: 1258, locales: [0x2a], mail: [] },
];
const LANGUAGE_BITS = 0x3ff;

export function decodeCodePage(bytes: Uint8Array, page: number): string {
  if (JIS_PAGES.includes(page)) return decodeText(bytes, 'iso-2022-jp');
  return iconv.decode(Buffer.from(bytes), findCharset(page) ?? WESTERN);
}

function findCharset(page = 0): string | undefined {
  const name = CHARSETS[page] ?? `cp${page}`;
  return iconv.encodingExists(name) ? name : undefined;
}

/** The internet code page is how the mail travelled, and only hints at how Outlook stored it. */
export function findStringCharset(fields: FieldsData): string {
  const { messageCodepage, messageLocaleId: locale, internetCodepage = 0 } = fields;
  const implied = WINDOWS_PAGES.find(({ page, locales, mail }) =>
    locale
      ? locales.some((known) => known === locale || known === (locale & LANGUAGE_BITS))
      : [page, ...mail].includes(internetCodepage),
  );
  return findCharset(messageCodepage) ?? findCharset(implied?.page) ?? WESTERN;
}
