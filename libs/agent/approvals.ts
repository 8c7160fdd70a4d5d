import type { Action, Approval, Policy, StandingAnswers, ToolCall } from '#protocol';
import { type OpenCall, type RunState, requireStart } from './fold.js';
import { NOT_RUN, RESULT_TOOL } from './prompts.js';
import { coversTool, findRule, listRules, type Rule, ruleUnder, strictest } from './rules.js';
import { findSubjects, type Subject } from './subjects.js';
import { failedResult, type Tool, type ToolResult } from './tool.js';

/** A terminal runs any command, so an agent's list and its rules for `sh` hold for it too. */
const BOUND_BY = new Map([['run_terminal', 'sh']]);

/** The names whose rules hold for a tool. */
export function namesBinding(tool: string): string[] {
  const other = BOUND_BY.get(tool);
  return other ? [tool, other] : [tool];
}

interface Verdict {
  approval: Approval;
  /** The rules on a subject that say so. */
  subjectRules: string[];
  /** A rule on the whole tool says so. */
  isForTool: boolean;
  /** The call's subjects could not be told, so every rule on a subject has counted. */
  isUnreadable: boolean;
}

/** The strictest of what the job's own rules and those of the jobs above it say about a call. */
function judge(state: RunState, { name: tool, arguments: input }: ToolCall): Verdict {
  const { inherited = [], ...own } = requireStart(state);
  // The caller asked for the result, so no rule keeps the model from handing it in.
  const jobs = tool === RESULT_TOOL ? [] : [own, ...inherited];
  const bounds = jobs.flatMap(({ policy, standing }) => {
    const answers = mergeAnswers(standing, own.standing);
    return namesBinding(tool).map((name) => ({ policy, answers, name }));
  });
  const looksAtSubjects = bounds.some((bound) => listSubjectRules(bound).length > 0);
  const subjects = looksAtSubjects ? findSubjects(input, own.platform) : [];
  const rules = bounds.flatMap((bound) =>
    findRules(bound, subjects).map((rule) => applyAnswers(rule, bound, tool)),
  );
  const approval = strictest(rules.map((rule) => rule.approval));
  const deciding = rules.filter((rule) => rule.approval === approval);
  const onSubjects = deciding.filter(({ subject }) => subject !== undefined);
  return {
    approval,
    subjectRules: [...new Set(onSubjects.map(({ name }) => name))],
    isForTool: onSubjects.length < deciding.length,
    isUnreadable: !subjects,
  };
}

/** One job's rules and standing answers, and the name under which they hold for a tool. */
interface Bound {
  policy: Policy;
  answers: StandingAnswers;
  name: string;
}

function mergeAnswers(first: StandingAnswers, second: StandingAnswers): StandingAnswers {
  return { ...first, ...second, ...pickNevers(first) };
}

function pickNevers(answers: StandingAnswers): StandingAnswers {
  return Object.fromEntries(Object.entries(answers).filter(([, answer]) => answer === 'deny'));
}

function listSubjectRules({ policy, answers, name }: Bound): Rule[] {
  return [policy.agent, policy.job, pickNevers(answers)]
    .flatMap(listRules)
    .filter((rule) => rule.subject !== undefined && coversTool(rule, name));
}

/** The rule for each subject of a call. */
function findRules(bound: Bound, subjects: Subject[] | undefined): Rule[] {
  const { policy, answers, name } = bound;
  if (!subjects) return [ruleUnder(policy, name), ...listSubjectRules(bound)];
  if (subjects.length === 0) return [ruleUnder(policy, name)];
  // A `never` lasts for the session, so it also holds for a later job that lacks the rule.
  const withNevers = { ...policy.agent, ...policy.job, ...pickNevers(answers) };
  return subjects.map((subject) => {
    const closest = findRule(withNevers, name, subject);
    return closest && answers[closest.name] === 'deny' ? closest : ruleUnder(policy, name, subject);
  });
}

function applyAnswers(rule: Rule, { answers, name }: Bound, tool: string): Rule {
  const forTool = [answers[name], answers[tool]];
  if (forTool.includes('deny')) return { ...rule, subject: undefined, approval: 'deny' };
  const given = rule.subject === undefined ? forTool : [answers[rule.name]];
  if (given.includes('deny')) return { ...rule, approval: 'deny' };
  return rule.approval === 'ask' && given.includes('allow') ? { ...rule, approval: 'allow' } : rule;
}

/** Whether a call needs an approval that has not been asked for yet. */
export function mustAsk(state: RunState, open: OpenCall, tool: Tool | undefined): boolean {
  // The caller runs its own tools, so it need not approve them first.
  if (!tool || tool.remote === 'caller') return false;
  return !open.action && open.defect === undefined && judge(state, open.call).approval === 'ask';
}

/** The `rules` of a call's approval. */
export function listAskingRules(state: RunState, call: ToolCall): Action['rules'] {
  const { subjectRules, isForTool, isUnreadable } = judge(state, call);
  if (subjectRules.length === 0) return undefined;
  if (isUnreadable) return [];
  return isForTool ? [...subjectRules, call.name] : subjectRules;
}

/** The result of a call that a rule or an answer keeps from running. */
export function findDenial(state: RunState, { call, action }: OpenCall): ToolResult | undefined {
  if (!action) {
    const { approval, subjectRules, isForTool, isUnreadable } = judge(state, call);
    if (approval !== 'deny') return undefined;
    const forbidden = isForTool ? call.name : subjectRules.join(' or ');
    const explain = isUnreadable && !isForTool ? NOT_RUN.unreadable : NOT_RUN.notAllowed;
    return failedResult('denied', 'not_allowed', explain(forbidden));
  }
  if (action.outcome === 'allowed') return undefined;
  if (action.outcome === 'expired') return failedResult('denied', 'expired', NOT_RUN.expired);
  return failedResult('denied', 'rejected', NOT_RUN.rejected(action.reason));
}
