import {
  type DailyUsage,
  type List,
  pageOf,
  parseRequest,
  Refusal,
  type UsageOptions,
  UsageRange,
} from '#protocol';
import { DAY_MS, readUsage, type Store } from '#store';

const DEFAULT_DAYS = 30;
const MAX_DAYS = 366;

/** The range bounds it, so it is always one page. */
export async function readUsagePage(
  store: Store,
  key: string,
  range: UsageOptions,
): Promise<List<DailyUsage>> {
  const { from, to } = parseRequest(UsageRange, range);
  const last = Math.floor((to ? Date.parse(to) : Date.now()) / DAY_MS);
  const first = from ? Date.parse(from) / DAY_MS : last - DEFAULT_DAYS + 1;
  if (first > last || last - first >= MAX_DAYS) {
    throw new Refusal('invalid_request', `from: must be within ${MAX_DAYS} days before to`, 'from');
  }
  const rows = await readUsage(store, key, first, last);
  return pageOf(rows, rows.length, ({ day }) => day);
}
