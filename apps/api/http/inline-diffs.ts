import { buffer } from 'node:stream/consumers';
import { MAX_INLINE_BYTES, MAX_INLINE_MB } from '#facades/door';
import { type Errand, Refusal } from '#protocol';
import type { ServiceErrand } from '#service';

/** For a facade that puts patches into its messages. A larger one is refused before it is read. */
export function withInlineDiffs(errand: ServiceErrand): Errand {
  const { jobs } = errand;
  const diff: Errand['jobs']['diff'] = async (id, options) => {
    const { size, bytes } = await jobs.downloadDiff(id, options);
    if (size <= MAX_INLINE_BYTES) return buffer(bytes);
    bytes.destroy();
    const advice = `Ask for one path, or download it from /v1/jobs/${id}/diff.`;
    throw new Refusal('too_large', `This patch is over ${MAX_INLINE_MB} MB. ${advice}`);
  };
  return { ...errand, jobs: { ...jobs, diff } };
}
