// Which approval rule holds for a tool, or for one command or path of a call.
import type { Approval, Approvals, Policy } from '#protocol';
import type { Subject } from './subjects.js';

const STRICTNESS: Record<Approval, number> = { allow: 0, ask: 1, deny: 2 };

export interface Rule {
  /** As it was written: `sh`, or `sh(git push*)`. */
  name: string;
  /** The two patterns in the name. */
  tool: string;
  subject: string | undefined;
  approval: Approval;
}

export function parseRule(name: string, approval: Approval): Rule {
  const at = name.indexOf('(');
  if (at < 0) return { name, tool: name, subject: undefined, approval };
  return { name, tool: name.slice(0, at), subject: name.slice(at + 1, -1), approval };
}

export function listRules(rules: Approvals): Rule[] {
  return Object.entries(rules).map(([name, approval]) => parseRule(name, approval));
}

export function strictest(approvals: Approval[]): Approval {
  return approvals.reduce((a, b) => (STRICTNESS[b] > STRICTNESS[a] ? b : a), 'allow');
}

/** A rule that forbids also holds in another letter case, so that `Sh: deny` is not silently no rule. */
export function coversTool(rule: Rule, tool: string): boolean {
  return rule.approval === 'allow'
    ? matchesWildcard(rule.tool, tool)
    : matchesWildcard(rule.tool.toLowerCase(), tool.toLowerCase());
}

function coversSubject({ subject: pattern, approval }: Rule, subject?: Subject): boolean {
  if (pattern === undefined) return true;
  if (!subject) return false;
  if (approval === 'allow') return matchesWildcard(pattern, subject.text);
  const fold = (text: string): string =>
    subject.ignoresCase ? text.normalize().toLowerCase() : text;
  return [subject.text, ...subject.readings].some((text) =>
    matchesWildcard(fold(pattern), fold(text)),
  );
}

/** Sorts the more exact rule first. The subject counts before the tool. */
function compareExactness(a: Rule, b: Rule, tool: string, subject?: Subject): number {
  const exactness = (pattern = '', text?: string): number =>
    pattern && pattern === text ? Number.MAX_SAFE_INTEGER : pattern.replaceAll('*', '').length;
  return (
    exactness(b.subject, subject?.text) - exactness(a.subject, subject?.text) ||
    exactness(b.tool, tool) - exactness(a.tool, tool)
  );
}

const compareStrictness = (a: Rule, b: Rule): number =>
  STRICTNESS[b.approval] - STRICTNESS[a.approval];

/** The most exact rule wins, and of two equally exact ones the stricter. */
export function findRule(rules: Approvals, tool: string, subject?: Subject): Rule | undefined {
  return listRules(rules)
    .filter((rule) => coversTool(rule, tool) && coversSubject(rule, subject))
    .toSorted((a, b) => compareExactness(a, b, tool, subject) || compareStrictness(a, b))[0];
}

/** The job's rules replace the defaults, and can only tighten the agent's. */
export function ruleUnder({ agent, job, defaults }: Policy, tool: string, subject?: Subject): Rule {
  const floor = findRule(agent, tool, subject);
  const wanted =
    findRule(job, tool, subject) ?? floor ?? findRule(defaults, tool) ?? parseRule(tool, 'allow');
  if (!floor) return wanted;
  const order = compareStrictness(floor, wanted) || compareExactness(floor, wanted, tool, subject);
  return order <= 0 ? floor : wanted;
}

/** What holds for the calls of a tool that no rule on a subject covers. */
export function approvalUnder(policy: Policy, tool: string): Approval {
  return ruleUnder(policy, tool).approval;
}

/** `*` stands for any text. A regular expression is not used: a pattern could make it run for ever. */
export function matchesWildcard(pattern: string, text: string): boolean {
  const [head = '', ...parts] = pattern.split('*');
  const tail = parts.pop();
  if (tail === undefined) return text === head;
  let end = head.length;
  for (const part of parts) {
    const start = text.indexOf(part, end);
    if (start < 0) return false;
    end = start + part.length;
  }
  return text.startsWith(head) && text.slice(end).endsWith(tail);
}
