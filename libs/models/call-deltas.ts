import { parseJson } from '#base';
import type { JsonObject } from '#protocol';
import type { CallDelta } from './chunk.js';

export const MAX_NAME_CHARS = 200;

export interface CallDraft {
  index?: number;
  id: string;
  name: string;
  arguments: string;
  extra_content?: JsonObject;
}

/** Adds a delta to the call that it belongs to, or to a new one. Returns how much it brought. */
export function addCallDelta(calls: CallDraft[], delta: CallDelta): number {
  const given = delta.function?.arguments ?? '';
  const piece: CallDraft = {
    index: delta.index ?? undefined,
    id: delta.id?.slice(0, MAX_NAME_CHARS) ?? '',
    name: delta.function?.name?.slice(0, MAX_NAME_CHARS) ?? '',
    arguments: typeof given === 'string' ? given : JSON.stringify(given),
    extra_content: delta.extra_content ?? undefined,
  };
  const call = ownerOf(calls, piece);
  if (!call) calls.push(piece);
  else if (opensAnother(call, piece)) calls.push({ ...piece, name: piece.name || call.name });
  else {
    call.id ||= piece.id;
    call.name ||= piece.name;
    call.extra_content ??= piece.extra_content;
    if (replaces(call, piece)) call.arguments = piece.arguments;
    else call.arguments += piece.arguments;
  }
  return piece.arguments.length + 1;
}

function ownerOf(
  calls: CallDraft[],
  { index, id, name, arguments: json }: CallDraft,
): CallDraft | undefined {
  const peers = calls.filter((call) => index === undefined || call.index === index);
  const owner = peers.findLast((call) => !id || !call.id || call.id === id);
  // A signature can come alone, under an index of its own.
  return owner ?? (id || name || json ? undefined : calls.at(-1));
}

function opensAnother(call: CallDraft, piece: CallDraft): boolean {
  if (piece.name && call.name && piece.name !== call.name) return true;
  return followsWholeObject(call, piece) && !replaces(call, piece);
}

/** Some servers open a call with `{}`, and some send its arguments once more at the end. */
function replaces(call: CallDraft, piece: CallDraft): boolean {
  const again = piece.arguments === call.arguments && (piece.id !== '' || piece.name === '');
  return (again || (call.arguments === '{}' && !piece.name)) && followsWholeObject(call, piece);
}

function followsWholeObject(call: CallDraft, piece: CallDraft): boolean {
  return (
    piece.arguments.startsWith('{') &&
    call.arguments.trimEnd().endsWith('}') &&
    parseJson(call.arguments) !== undefined
  );
}
